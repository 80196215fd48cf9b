//! A request's target, as the gateway judges it and as models of real servers read it.

use std::sync::LazyLock;

use http::Request;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::{
    apps::Readings,
    base::path,
    config::{AppConfig, Config},
};

/// Is open only where a route says so.
static CLOSED: LazyLock<AppConfig> =
    LazyLock::new(|| app("{ app = 'a', paths = ['/api/*', '/*.git/*'], session = 'optional' }"));
/// Is open wherever no route restricts it.
static OPEN: LazyLock<AppConfig> = LazyLock::new(|| {
    app("{ app = 'a', paths = ['/*'], session = 'optional' },
         { app = 'a', paths = ['/admin/*', '/reset'], roles = ['admin'] }")
});

pub fn check(input: &[u8]) -> Option<()> {
    let request = Request::get(input).body(()).ok()?;
    let sent = Some(request.uri().path()).filter(|it| it.starts_with('/'))?;
    path::check(sent).ok()?;
    let readings = Readings::of(&request, sent);
    let (is_opened, is_restricted) = (readings.is_open(&CLOSED), !readings.is_open(&OPEN));
    let reaches_mcp = path::reaches(sent, "/mcp");

    // A proxy in front of the server may have decoded the path already.
    for received in [sent, &decode(sent)] {
        for server in [url_parser, nginx, servlet, iis] {
            let Some(read) = server(received) else { continue };
            let is_below = |folder| read.starts_with(folder);
            assert!(!read.contains("/../") && !is_below("/_loggia/"), "{sent} escapes as {read}");
            let may_open = is_below("/api/") || read.contains(".git/");
            assert!(!is_opened || may_open, "{sent} is open as {read}");
            let needs_role = is_below("/admin/") || read == "/reset/";
            assert!(is_restricted || !needs_role, "{sent} is not restricted as {read}");
            assert!(reaches_mcp || !is_below("/mcp/"), "{sent} is proxied as {read}");
        }
    }
    Some(())
}

fn app(routes: &str) -> AppConfig {
    let text = format!(
        "public_url = 'http://loggia.localhost'
         signin.demo.personas.chen = {{ name = 'Chen', roles = ['admin'] }}
         apps.a = {{ upstream = 'http://a', roles = ['admin'] }}
         routes = [{routes}]"
    );
    Config::parse("", &text).unwrap().apps.remove(0)
}

/// `new URL(request.url, base)`, and then a router that decodes.
fn url_parser(path: &str) -> Option<String> {
    let under_root = Url::parse(&format!("http://a/root{path}")).ok()?;
    assert!(under_root.path().starts_with("/root/"), "{path} climbs to {under_root}");
    Some(join(decode(under_root.join(path).ok()?.path()).split('/')))
}

fn nginx(path: &str) -> Option<String> {
    Some(join(decode(without_query(path)).split('/')))
}

/// Removes each segment's parameters before it decodes.
fn servlet(path: &str) -> Option<String> {
    let names = without_query(path).split('/').filter_map(|segment| segment.split(';').next());
    Some(join(decode(&Vec::from_iter(names).join("/")).split('/')))
}

/// Ignores case, and the dots and spaces that end a name.
fn iis(path: &str) -> Option<String> {
    let path = decode(without_query(path)).to_ascii_lowercase();
    let names = path.split(['/', '\\']);
    Some(join(
        names.map(|name| if name == ".." { name } else { name.trim_end_matches(['.', ' ']) }),
    ))
}

fn without_query(path: &str) -> &str {
    path.split(['?', '#']).next().unwrap_or_default()
}

fn decode(path: &str) -> String {
    percent_decode_str(path).decode_utf8_lossy().into()
}

/// With one slash before and after each name.
fn join<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names = names.filter(|name| !matches!(*name, "" | "."));
    names.fold("/".into(), |path, name| path + name + "/")
}
