//! Seeded property tests of the headers that the gateway parses itself. Each strings together the
//! pieces that parsers trip on, and judges what comes out as a browser or an app would read it.

use std::net::IpAddr;

use proptest::{prelude::*, strategy::ValueTree, test_runner::TestRunner};
use reqwest::Url;

use super::Rig;

fn samples(pattern: &str) -> Vec<String> {
    let (strategy, mut runner) = (pattern, TestRunner::deterministic());
    (0..200).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

const COOKIES: &str =
    "((__Host-loggia|__host-LOGGIA-app|a|é|)(=1|=|| =\"x\")(; |;|;\t|;;|=|, )){1,4}";

fn pairs(line: &str) -> Vec<&str> {
    line.split(';').map(str::trim).filter(|pair| !pair.is_empty()).collect()
}

fn is_the_gateways(pair: &str) -> bool {
    pair.to_lowercase().starts_with("__host-loggia")
}

#[tokio::test]
async fn an_app_receives_all_of_its_own_cookies_and_none_of_the_gateways() {
    let mut rig = Rig::start().await;
    for line in samples(COOKIES) {
        let request = rig.received("/apps/wiki/", &format!("Cookie: {line}\n")).await;
        let mut own = pairs(&line);
        own.retain(|pair| !is_the_gateways(pair));
        assert_eq!(pairs(&request.all("cookie").join(";")), own, "{line:?}");
    }
}

#[tokio::test]
async fn a_cookie_that_an_app_sets_stays_with_the_app() {
    let mut rig = Rig::start().await;
    let pattern = "[= ]{0,2}(__Host-loggia|__HOST-loggia-app|a|b)=1\
                   (;[ \t]?(Domain|dOMAIN |Path|path\t|Secure)(|=|= /|=/x|=/apps/wikis|=localhost)){0,4}";
    let mut passed = 0;
    for cookie in samples(pattern) {
        for set in rig.returned(&format!("Set-Cookie: {cookie}\n")).await.all("set-cookie") {
            passed += 1;
            assert!(!is_the_gateways(set.trim_start_matches(['=', ' '])), "{cookie:?}");
            for attribute in set.split(';').skip(1) {
                let (name, value) = attribute.split_once('=').unwrap_or((attribute, ""));
                let (name, path) = (name.trim().to_lowercase(), format!("{}/", value.trim()));
                assert_ne!(name, "domain", "{cookie:?}");
                let is_path = name == "path" && value.trim().starts_with('/');
                assert!(!is_path || path.starts_with("/apps/wiki/"), "{cookie:?}: {set}");
            }
        }
    }
    assert!(passed > 50, "only {passed} cookies passed");
}

#[tokio::test]
async fn a_redirect_to_the_app_stays_below_its_mount_and_one_elsewhere_is_kept() {
    let mut rig = Rig::start().await;
    let inside: Url = rig.app.port.url().parse().unwrap();
    let outside: Url = format!("{}/apps/wiki/", rig.stack.url).parse().unwrap();
    let pattern = r"(|/|//|/\t/|/\\|\\|http://|HTTP://|https://)(APP|APP|other\.example|)(/a|/|/apps/wikis|\?q|#f|/%2F){0,3}";
    for to in samples(pattern) {
        let to = to.replace("APP", inside.authority());
        let Ok(meant) = inside.join(&to) else { continue };
        let response = rig.returned(&format!("Location: {to}\n")).await;
        let reached = outside.join(response.all("location")[0]).unwrap();
        if meant.authority() == inside.authority() {
            let below = format!(
                "{outside}{}",
                &meant.as_str()[meant.origin().ascii_serialization().len() + 1..]
            );
            assert_eq!(reached.as_str(), below, "{to:?}");
        } else {
            assert_eq!(reached, meant, "{to:?}");
        }
    }
}

#[tokio::test]
async fn only_the_public_name_is_served_as_the_page() {
    let rig = Rig::start().await;
    let pattern = r"(|||wiki\.|x|a@|\.)(loggia|LOGGIA)\.(localhost|LocalHost)(|||\.|\.x|@x|/)(|:|:80|:8x|:1:2)";
    for host in samples(pattern) {
        let mut wire = loggia_tests::Wire::to(rig.stack.port("gateway")).await;
        wire.send(&format!("GET /_loggia/site HTTP/1.1\nHost: {host}\n\n")).await;
        let is_public = Url::parse(&format!("http://{host}/probe")).is_ok_and(|url| {
            (url.host_str(), url.username(), url.path()) == (Some("loggia.localhost"), "", "/probe")
        });
        assert_eq!(wire.head().await.status() == 200, is_public, "{host}");
    }
}

#[tokio::test]
async fn a_return_address_never_leaves_the_origin() {
    let rig = Rig::start().await;
    let page: Url = rig.stack.url.parse().unwrap();
    for next in samples(r"(/|\\|\.|\.\.|\t|\n| |%2F|%09|@|:|http:|HOST|other\.example){1,7}") {
        let next = next.replace("HOST", rig.host());
        let form = [("persona", "ruiz"), ("next", &next)];
        let request = rig.chen.http.post(page.join("/_loggia/signin/demo").unwrap()).form(&form);
        let response = request.send().await.unwrap();
        let reached = page.join(response.headers()["location"].to_str().unwrap()).unwrap();
        assert_eq!(reached.origin(), page.origin(), "{next:?}");
    }
}

#[tokio::test]
async fn only_trusted_proxies_stand_between_the_client_and_the_gateway() {
    let mut rig = Rig::with("trusted_proxies = ['127.0.0.1', '10.0.0.0/8']").await;
    let hop = r"(10\.0\.0\.[1-3]|10\.1\.1\.1|192\.0\.2\.[1-3]|2001:db8::1|unknown|10\.0\.0|)";
    for claim in samples(&format!("({hop}(,|, |\nX-Forwarded-For: )){{0,5}}{hop}")) {
        let request = rig.received("/apps/wiki/", &format!("X-Forwarded-For: {claim}\n")).await;
        let chain = request.all("x-forwarded-for").concat();
        let mut hops: Vec<_> = chain.split(", ").collect();
        assert_eq!(hops.pop(), Some("127.0.0.1"));
        assert!(hops.iter().all(|hop| hop.parse::<IpAddr>().is_ok()), "{chain}");
        assert!(hops.iter().skip(1).all(|hop| hop.starts_with("10.")), "{claim:?}: {chain}");
        let flat = claim.replace("\nX-Forwarded-For: ", ",").replace(' ', "");
        assert!(flat.ends_with(&hops.join(",")), "{claim:?}: {chain}");
    }
}
