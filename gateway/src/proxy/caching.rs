//! Keeps an app's responses out of shared caches. Each one needed a session, which a cache in front
//! of the gateway would not ask of the next client.

use std::borrow::Cow;

use http::{HeaderValue, StatusCode, header::CACHE_CONTROL, response::Parts};

/// Directives that let a shared cache store a response. `private` can, if it names fields.
const SHARED_DIRECTIVES: [&str; 4] = ["public", "private", "s-maxage", "proxy-revalidate"];

/// Whether a CDN or a proxy would obey this header in place of `Cache-Control`.
pub fn overrides_cache_control(name: &str) -> bool {
    // `CDN-Cache-Control`, and each vendor's own (RFC 9213).
    name.ends_with("-cache-control")
        || matches!(name, "surrogate-control" | "edge-control" | "x-accel-expires")
}

/// Leaves one `Cache-Control` line: `private`, then what the app told the browser.
pub fn make_private(head: &mut Parts, is_navigation: bool) {
    // A document passes the gateway each time, which may have a bridge to put in it by then. And
    // `private` alone on a 304 would erase a `no-cache` that the browser has stored.
    let must_revalidate = is_navigation
        || (head.status == StatusCode::NOT_MODIFIED && !head.headers.contains_key(CACHE_CONTROL));
    let mut line = Cow::from(if must_revalidate { "private, no-cache" } else { "private" });
    for value in head.headers.get_all(CACHE_CONTROL) {
        for directive in directives(value.to_str().unwrap_or("no-store")) {
            let name = directive.split('=').next().unwrap_or_default().trim();
            let is_shared = SHARED_DIRECTIVES.iter().any(|it| it.eq_ignore_ascii_case(name));
            let is_repeat = must_revalidate && directive == "no-cache";
            if !is_shared && !is_repeat {
                line.to_mut().extend([", ", directive]);
            }
        }
    }
    let line = match line {
        Cow::Borrowed(plain) => HeaderValue::from_static(plain),
        Cow::Owned(line) => line.try_into().expect("it is visible ASCII"),
    };
    head.headers.insert(CACHE_CONTROL, line);
}

fn directives(line: &str) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    let is_separator = move |c: char| {
        is_quoted ^= c == '"';
        c == ',' && !is_quoted
    };
    line.split(is_separator).map(str::trim).filter(|directive| !directive.is_empty())
}
