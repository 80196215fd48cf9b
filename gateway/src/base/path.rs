//! Which paths may be forwarded to an app.
//!
//! A path is forwarded byte for byte or not at all. Servers disagree on what a path means, so it is
//! judged by the most generous reading that any of them has.

use std::{borrow::Cow, collections::BTreeSet};

use loggia_protocol::Refusal;
use percent_encoding::percent_decode;

use super::refusal;

/// Some stacks decode once in a proxy and again in a framework.
const DECODINGS: usize = 3;

/// Refuses a path that an app could read as climbing out of its root, or as a protocol endpoint.
pub fn check(path: &str) -> Result<(), Refusal> {
    for name in segments(&decoded(path)) {
        if name == b".." {
            return Err(refusal::bad_request("bad_path", "A path cannot have a `..` segment."));
        }
        if is_reserved(name) {
            return Err(refusal::not_found());
        }
    }
    Ok(())
}

/// Whether an app could read `path` as `endpoint`, or as a path below it.
pub fn reaches(path: &str, endpoint: &str) -> bool {
    let endpoint = normalized(&String::from_utf8_lossy(&decoded(endpoint))).to_ascii_lowercase();
    let endpoint = endpoint.trim_end_matches('/');
    readings(path).iter().any(|reading| {
        let reading = reading.to_ascii_lowercase();
        let below = reading.trim_end_matches('/').strip_prefix(endpoint);
        below.is_some_and(|it| it.is_empty() || (it.starts_with('/') && !endpoint.is_empty()))
    })
}

/// Each path that some server could take `path` for, letter case aside.
pub fn readings(path: &str) -> BTreeSet<String> {
    let mut parsed = BTreeSet::new();
    let mut bytes = path.as_bytes().to_vec();
    for _ in 0..=DECODINGS {
        let text = String::from_utf8_lossy(&bytes);
        for ends in [&[][..], &['?', '#', '\0'], &['?', '#', '\0', ';']] {
            let cut = text.split(ends).next().unwrap_or_default();
            parsed.extend([cut, after_authority(cut)].map(String::from));
        }
        let Some(decoded) = decoded_once(&bytes) else { break };
        bytes = decoded;
    }
    let mut readings = BTreeSet::from_iter(parsed.iter().map(|path| normalized(path)));
    // A server may decode only after it has dropped a host or parameters, with any `%2F` in them.
    for path in parsed.iter().filter(|path| path.contains('%')) {
        for path in [path, &without_parameters(path)] {
            readings.insert(normalized(&String::from_utf8_lossy(&decoded(path))));
        }
    }
    readings.extend(parsed);
    readings
}

fn without_parameters(path: &str) -> String {
    Vec::from_iter(path.split('/').filter_map(|segment| segment.split(';').next())).join("/")
}

/// To a URL parser, `//host/a` has the path `/a`.
fn after_authority(path: &str) -> &str {
    let rest = path.trim_start_matches(['/', '\\']);
    match path.len() - rest.len() {
        0 | 1 => path,
        _ => rest.find(['/', '\\']).map_or("/", |at| &rest[at..]),
    }
}

/// Without empty segments, parameters, or the final dots and spaces that Windows ignores.
fn normalized(path: &str) -> String {
    let mut normal = String::new();
    for segment in segments(path.as_bytes()).map(String::from_utf8_lossy) {
        match segment.trim_end_matches(['.', ' ']) {
            "" => {}
            name => normal.extend(["/", name]),
        }
    }
    if normal.is_empty() || path.ends_with('/') {
        normal.push('/');
    }
    normal
}

fn decoded(path: &str) -> Cow<'_, [u8]> {
    let mut reading = Cow::Borrowed(path.as_bytes());
    for _ in 0..DECODINGS {
        let Some(decoded) = decoded_once(&reading) else { break };
        reading = decoded.into();
    }
    reading
}

/// `None` if it has no escape. A URL parser skips tabs and line ends, and final control characters.
fn decoded_once(path: &[u8]) -> Option<Vec<u8>> {
    let Cow::Owned(mut decoded) = Cow::<[u8]>::from(percent_decode(path)) else { return None };
    decoded.retain(|byte| !matches!(byte, 1..0x20));
    Some(decoded)
}

fn segments(reading: &[u8]) -> impl Iterator<Item = &[u8]> {
    reading.split(|byte| matches!(byte, b'/' | b'\\')).map(|segment| {
        let end = segment.iter().position(|byte| matches!(byte, b';' | b'?' | b'#' | 0));
        segment[..end.unwrap_or(segment.len())].trim_ascii()
    })
}

/// Any segment counts: to a URL parser, `//x/_loggia` has the path `/_loggia`.
fn is_reserved(name: &[u8]) -> bool {
    name.split_at_checked("_loggia".len()).is_some_and(|(start, rest)| {
        start.eq_ignore_ascii_case(b"_loggia") && rest.iter().all(|byte| b". ".contains(byte))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn ordinary_paths_pass() {
        for path in ["", "/", "/a/b.c", "/id/a%2Fb", "/a//b", "/a..b/...", "/_loggias", "/100%"] {
            assert_eq!(check(path), Ok(()), "{path}");
        }
    }

    #[test]
    fn climbing_is_refused_in_every_spelling() {
        for path in [
            "/..",
            "/a/../b",
            "/%2e%2E/b",
            "/..;x/b",
            "/a%5C..%5Cb",
            "/%252e%252e/",
            "/a%2f..",
            "/.%09./b",
            "/..%01",
        ] {
            assert_eq!(check(path).unwrap_err().code, "bad_path", "{path}");
        }
    }

    #[test]
    fn protocol_endpoints_are_hidden_in_every_spelling() {
        for path in [
            "/_loggia",
            "/_LOGGIA/tools",
            "//_loggia/tools",
            "//host/_loggia/tools",
            "/./_loggia/tools",
            "/%5floggia/tools",
            "/_loggia;x/tools",
            "/_loggia%2ftools",
            "/_loggia./tools",
            "/_loggia%20./tools",
            "/_log%0Agia/tools",
            "/\\_loggia\\tools",
        ] {
            assert_eq!(check(path).unwrap_err().code, "not_found", "{path}");
        }
    }

    #[test]
    fn an_endpoint_is_reached_in_every_spelling() {
        for path in ["/mcp", "/MCP/", "/mcp/x", "//mcp", "/./m%63p;x", "/mcp.", "//host/mcp"] {
            assert!(reaches(path, "/mcp") && reaches(path, "/mcp/?key=1"), "{path}");
        }
        for path in ["", "/", "/mcpx", "/docs/mcp"] {
            assert!(!reaches(path, "/mcp"), "{path}");
        }
        assert!(reaches("/", "/") && reaches("/;x", "/") && !reaches("/docs", "/"));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            cases: 2000,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_url_parser_never_reads_a_passed_path_as_leaving_the_app(
            parts in prop::collection::vec(
                prop::sample::select(&["/", "\\", ".", "..", "%2e", "%2F", "_loggia", "a", ";"][..]),
                0..8,
            ),
        ) {
            let path = format!("/{}", parts.concat());
            if check(&path).is_ok() {
                let read = url::Url::parse(&format!("http://host/app{path}")).unwrap();
                prop_assert!(read.path().starts_with("/app/"), "{path} became {read}");
                prop_assert!(!read.path().contains("/_loggia/"), "{path} became {read}");
            }
        }
    }
}
