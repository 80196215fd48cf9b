use std::{fs, time::Duration};

use tempfile::TempDir;

use super::*;

mod schema;

/// Four lines, so what a test appends starts at line 5.
const BASE: &str = r#"public_url = "http://loggia.localhost:8080"
signin.demo.personas.chen = { name = "Chen", roles = ["employee"] }
apps.wiki.upstream = "http://127.0.0.1:9101"
apps.wiki.roles = ["employee"]
"#;
const SHOP: &str = "[apps.shop]\nupstream = 'http://shop:80'\nroles = ['employee']\n";

fn parse(extra: &str) -> Result<Config, Mistakes> {
    Config::parse("etc/loggia.toml", &format!("{BASE}{extra}"))
}

fn only_mistake(result: Result<Config, Mistakes>) -> String {
    let mistakes = result.unwrap_err();
    assert_eq!(mistakes.0.len(), 1, "{mistakes}");
    mistakes.0[0].to_string()
}

/// Loads `BASE` and `extra` with `apps/*.toml` included, from a directory with an awkward name.
fn with_files(extra: &str, files: &[(&str, &str)]) -> Result<Config, Mistakes> {
    let directory = TempDir::with_prefix("[etc] ").unwrap();
    fs::create_dir(directory.path().join("apps")).unwrap();
    for (name, text) in files {
        fs::write(directory.path().join(name), text).unwrap();
    }
    let text = format!("{BASE}include = ['apps/*.toml']\n{extra}");
    Config::parse(directory.path().join("loggia.toml"), &text)
}

#[test]
fn defaults_fill_what_is_left_out() {
    let config = parse("").unwrap();
    assert_eq!(config.listen.to_string(), "127.0.0.1:8080");
    assert_eq!(config.store, "sqlite:etc/loggia.db");
    assert_eq!(config.session.idle, Duration::from_secs(8 * 3600));
    assert_eq!(config.session.lifetime, Duration::from_secs(24 * 3600));
    let wiki = config.app("wiki").unwrap();
    assert_eq!((&*wiki.title, wiki.tools.name(), wiki.shared_origin), ("Wiki", "none", false));
}

#[test]
fn every_setting_is_read() {
    let config = parse(
        r#"store = "sqlite:/var/a.db"
        trusted_proxies = ["10.0.0.0/8", "::1"]
        session = { idle = "1h 30m", lifetime = "7d" }
        apps.wiki.health_path = "/up?deep"
        apps.wiki.claim_headers = { X-Forwarded-User = "sub" }"#,
    );
    let config = config.unwrap();
    assert_eq!(config.store, "sqlite:/var/a.db");
    assert_eq!(config.trusted_proxies[1].to_string(), "::1/128");
    assert_eq!((config.session.idle.as_secs(), config.session.lifetime.as_secs()), (5400, 604_800));
    assert_eq!(config.apps[0].health_path.as_deref(), Some("/up?deep"));
    assert_eq!(config.apps[0].claim_headers["x-forwarded-user"], Claim::Sub);
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let saved = format!("\u{feff}{BASE}")
        .replace("http://loggia.localhost:8080", "HTTP://Loggia.LocalHost:8080/")
        .replace(":9101", ":9101/")
        .replace('\n', "\r\n");
    let mut saved = Config::parse("etc/loggia.toml", &saved).unwrap();
    let clean = parse("").unwrap();
    // A digest is of the file's bytes, which do differ.
    saved.sources.digests.clone_from(&clean.sources.digests);
    assert_eq!(format!("{saved:?}"), format!("{clean:?}"));

    let case = "cases = [{ roles = [], tool = 'wiki_a', expect = 'deny', args.a = '''x\r\ny''' }]";
    assert_eq!(parse(case).unwrap().cases[0].question.args["a"], "x\ny");
}

#[test]
fn google_is_asked_for_consent_and_not_for_a_forced_sign_in() {
    let google = "signin.oidc = { issuer = 'https://accounts.google.com/', client_id = 'a', \
                  client_secret = 'b', roles.employee = 'c' }";
    let settings = parse(google).unwrap().signin.oidc.unwrap();
    assert_eq!(settings.parameters, [("prompt".into(), "consent".into())]);
    assert!(!settings.forced_sign_in);
}

fn service(id: &str, token: &str) -> String {
    format!("signin.services.{id} = {{ token = {token}, roles = ['deployer'], access = 'apps' }}\n")
}

#[test]
fn a_service_grants_its_roles_and_has_a_token_of_its_own() {
    let token = format!("'{:-<32}'", "hunter2");
    let route = "routes = [{ app = 'wiki', roles = ['deployer'] }]";
    let config = parse(&(service("a", &token) + route)).unwrap();
    assert!(config.loose_ends.is_empty() && !format!("{config:?}").contains("hunter2"));
    let mistake = only_mistake(parse(&(service("a", &token) + &service("b", &token))));
    assert!(mistake.contains("another service has the same token"), "{mistake}");
}

#[test]
fn each_mistake_has_its_line_and_a_fix() {
    let app = "{ upstream = 'http://a', roles = ['r'] }";
    let route = |keys| format!("routes = [{{ app = 'wiki', session = 'optional', {keys} }}]");
    let token = format!("'{:-<32}'", "hunter2");
    for (line, expected) in [
        ("lisen = 1", "lisen: unknown key\n  fix: did you mean `listen`?"),
        ("listen = 8080", "expected text, found a number"),
        ("listen = 'localhost:80'", "not an IP address and a port"),
        ("listen = '0.0.0.0:80'", "allow_remote"),
        ("listen = 127.0.0.1:80", "not valid TOML"),
        ("listen =\u{a0}'127.0.0.1:80'", "no-break"),
        ("listen = “127.0.0.1:80”", "curly quotes"),
        ("```toml", "Markdown fence"),
        ("store = 'mysql://u:hunter2@db'", "SQLite or PostgreSQL"),
        ("store = { env = 'LOGGIA_TEST_UNSET' }", "the environment has no LOGGIA_TEST_UNSET"),
        ("store = { file = 'absent' }", "cannot read etc/absent"),
        ("session.idle = '0s'", "not a duration"),
        ("session.idle = '-1h'", "not a duration"),
        ("include = ['shop.toml']", "there is no file etc/shop.toml"),
        ("apps.wiki.roles = ['again']", "set each key and table once"),
        ("apps.wiki.tools = 'Server'", "did you mean `server`?"),
        ("apps.wiki.shared_origin = 'true'", "without quotes"),
        ("apps.wiki.health_path = 'up'", "not a path"),
        ("apps.wiki.allow = ['camra']", "did you mean `camera`?"),
        ("apps.wiki.allow = ['tools']", "set `tools = \"page\"`"),
        ("apps.wiki.called_from = ['wik']", "no app is named \"wik\""),
        ("apps.wiki.called_from = ['https://a.example']", "by its id"),
        (
            "apps.a = { upstream = 'http://a', roles = ['employee'], tools = 'page', open = 'tab' }",
            "remove `open`",
        ),
        (
            "apps.a = { upstream = 'http://a', roles = ['employee'], shared_origin = true, open = 'tab' }",
            "a host of its own",
        ),
        (
            "apps.a = { upstream = 'http://a', roles = ['employee'], shared_origin = true, allow = ['service-workers'] }",
            "could answer for the page",
        ),
        ("apps.wiki.claim_headers.X_Loggia_Grant = 'sub'", "already gives this header"),
        ("apps.wiki.claim_headers.Content-Length = 'sub'", "already gives this header"),
        ("apps.wiki.claim_headers.COOKIE = 'sub'", "already gives this header"),
        ("apps.wiki.claim_headers = { X-U = 'sub', x_u = 'name' }", "set twice"),
        ("apps.wiki.host_header = 'own'", "`upstream`"),
        ("routes = [{ app = 'wiki' }]", "this route changes nothing"),
        ("routes = [{ app = 'wicki', roles = ['employee'] }]", "did you mean `wiki`?"),
        ("routes = [{ app = 'wiki', session = 'optional' }]", "must name its paths"),
        (&route("paths = ['/a'], roles = ['employee']"), "has no roles"),
        (&route("path = ['/a']"), "did you mean `paths`?"),
        (&route("paths = ['api/*']"), "does not start with a slash"),
        (&route("paths = ['/a%20b']"), "not a plain path"),
        (&route("paths = ['/a/**']"), "one `*` already"),
        (&route("paths = ['/a'], methods = ['GET, PUT']"), "not one method"),
        (&service("a", "'hunter2'"), "at least 32 characters"),
        (&service("a", &format!("'{:<32}'", "hunter2")), "with no space"),
        (&service("'a:b'", &token), "cannot be a service's id"),
        (&service("a", &token).replace(", access = 'apps'", ""), "`access` is missing"),
        ("apps.a = { upstream = 'http://a' }", "add `roles = [\"employee\"]`"),
        ("apps.a = { upstream = 'http://a', role = ['r'] }", "did you mean `roles`?"),
        ("apps.a = { upstream = 'http://a', roles = [] }", "the list is empty"),
        ("apps.a = { upstream = 'http://a', roles = ['a, b'] }", "quote each role"),
        ("apps.a = { upstream = 'a:80', roles = ['r'] }", "does not start with http"),
        ("apps.a = { upstream = 'http://u:hunter2@a', roles = ['r'] }", "no path or user"),
        ("apps.a = { upstream = ['http://a', 'http://A/'], roles = ['r'] }", "listed twice"),
        (&format!("apps.My_App = {app}"), "such as `my-app`"),
        (&format!("apps.\"é\" = {app}"), "such as `team-wiki`"),
        (&format!("apps.call = {app}"), "the gateway's own"),
    ] {
        let mistake = only_mistake(parse(line));
        assert!(mistake.starts_with("etc/loggia.toml:5: "), "{mistake}");
        assert!(mistake.contains(expected) && !mistake.contains("hunter2"), "{line}\n{mistake}");
    }
}

#[test]
fn no_mistake_hides_another() {
    let extra = "listen = 1\nstore = oops\ntrusted_proxies = [\n1,\n'x']\n[apps.b]\nupstream = 2\nroles = 3";
    let lines: Vec<_> = parse(extra).unwrap_err().0.iter().flat_map(|m| m.place.line).collect();
    assert_eq!(lines, [5, 6, 8, 9, 11, 12]);
}

#[test]
fn somebody_must_be_able_to_sign_in() {
    for text in ["", "[signin]"] {
        let text = format!("public_url = 'https://a.example'\n{text}");
        assert!(only_mistake(Config::parse("c", &text)).contains("nobody can sign in"));
    }
}

#[test]
fn exposure_is_checked_again_after_an_override() {
    let mut config = parse("").unwrap();
    config.public_url = "https://tunnel.example".parse().unwrap();
    assert!(config.check_exposure().unwrap_err().to_string().contains("allow_remote"));
    config.signin.demo.as_mut().unwrap().allow_remote = true;
    assert_eq!(config.check_exposure(), Ok(()));

    for url in ["http://localhost:1", "http://127.0.0.1:1", "http://[::1]:1"] {
        config.public_url = url.parse().unwrap();
        config.apps[0].shared_origin = false;
        assert!(config.check_exposure().unwrap_err().to_string().contains("shared_origin"));
        config.apps[0].shared_origin = true;
        assert_eq!(config.check_exposure(), Ok(()));
    }
}

#[test]
fn a_secret_comes_from_a_file_or_the_environment() {
    let config = with_files("store = { file = 'url' }", &[("url", "postgres://u:p@db/x\r\n")]);
    assert_eq!(config.unwrap().store, "postgres://u:p@db/x");
    let config = with_files("store = { file = 'url' }", &[("url", "sqlite:a.db\n# The old one\n")]);
    assert!(only_mistake(config).contains("not one line"));
    let source = source::Source::parse("c".as_ref(), "key = { env = 'CARGO_PKG_NAME' }");
    assert_eq!(source.with_root(|root| root.optional("key", Value::secret)).unwrap(), "loggia");
}

#[test]
fn an_included_file_adds_its_app_and_the_centre_grants_the_origin() {
    let files = [("apps/shop.toml", SHOP), ("apps/.#shop.toml", "an editor's lock")];
    let config = with_files("apps.shop.shared_origin = true", &files).unwrap();
    let apps: Vec<_> = config.apps.iter().map(|app| (&*app.id, app.shared_origin)).collect();
    assert_eq!(apps, [("wiki", false), ("shop", true)]);
    assert_eq!(config.sources.files.len(), 2);
    assert!(config.sources.globs[0].ends_with("/apps/*.toml") && config.loose_ends.is_empty());

    let without = with_files("apps.shop.shared_origin = true", &[]).unwrap();
    assert_eq!((without.apps.len(), without.loose_ends.len()), (1, 1));
}

#[test]
fn a_team_s_frame_settings_meet_the_centre_s_grants_without_stopping_the_gateway() {
    let shop = format!("{SHOP}open = 'tab'\ncalled_from = ['wiki', 'gone']");
    let grants = "apps.shop = { shared_origin = true, allow = ['camera'] }";
    let config = with_files(grants, &[("apps/shop.toml", &shop)]).unwrap();
    let shop = config.app("shop").unwrap();
    assert_eq!((shop.shared_origin, &*shop.allow.concat()), (false, "camera"));
    let keys = Vec::from_iter(config.loose_ends.iter().map(|it| &it.place.key));
    assert_eq!(keys, ["apps.shop", "apps.shop.called_from"]);
}

#[test]
fn an_included_file_sets_nothing_else() {
    for (name, text, expected) in [
        ("shop", format!("{SHOP}shared_origin = true"), "shop.toml:4: apps.shop.shared_origin"),
        ("shop", format!("{SHOP}allow = ['camera']"), "cannot grant itself a browser feature"),
        ("shop", format!("{SHOP}[[rules]]"), "shop.toml:4: rules"),
        ("shop", format!("{SHOP}[[flows]]"), "shop.toml:4: flows"),
        ("shop", format!("include = ['*']\n{SHOP}"), "shop.toml:1: include"),
        ("shop", format!("{SHOP}[apps.wiki]\nroles = ['all']"), "shop.toml:4: apps.wiki"),
        ("shop", String::new(), "does not define `shop`"),
        ("wiki", SHOP.replace("shop", "wiki"), "`wiki` is already defined"),
    ] {
        let mistake = only_mistake(with_files("", &[(&format!("apps/{name}.toml"), &text)]));
        assert!(mistake.contains(expected), "{mistake}");
    }
}

#[test]
fn a_file_that_cannot_be_read_says_why() {
    assert!(only_mistake(Config::load("absent.toml")).starts_with("absent.toml: cannot read"));
    let huge = "#".repeat(1024 * 1024 + 1);
    assert!(only_mistake(with_files("", &[("apps/a.toml", &huge)])).contains("1 MiB"));
}
