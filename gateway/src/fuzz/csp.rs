//! A `Content-Security-Policy` header, before and after it admits the bridge.

use std::collections::{BTreeMap, BTreeSet};

use http::{HeaderMap, HeaderValue, header::CONTENT_SECURITY_POLICY};

use crate::proxy::inject::{csp, script::Script};

type Sources = BTreeSet<String>;

pub fn check(input: &[u8]) -> Option<()> {
    let (text, path, version) = <_>::default();
    let script = Script { text, path, version, url: "bridge-url".into(), hash: "bridge".into() };
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_SECURITY_POLICY, HeaderValue::from_bytes(input).ok()?);
    let element = csp::admit(&mut headers, &script, "");

    let (own, amended) = (policies(input), policies(headers[CONTENT_SECURITY_POLICY].as_bytes()));
    assert_eq!(own.len(), amended.len());
    for (mut own, mut amended) in own.into_iter().zip(amended) {
        match (take_for_elements(&mut own), take_for_elements(&mut amended)) {
            (Some(own), Some(amended)) => {
                let is_allowed = match amended.contains("'strict-dynamic'") {
                    true => amended.contains("'bridge'") && element.contains("integrity"),
                    false => amended.contains("'self'") || amended.contains("bridge-url"),
                };
                assert!(is_allowed, "{amended:?} blocks the bridge");
                let mut changed = own.symmetric_difference(&amended);
                let is_idle = |it: &str| it == "'none'" || it.ends_with("unsafe-eval'");
                assert!(changed.all(|it| it.contains("bridge") || is_idle(it)), "{amended:?}");
            }
            (own, amended) => assert_eq!(own, amended),
        }
        assert_eq!(own, amended);
    }
    Some(())
}

/// As CSP Level 3 parses a header: of two directives with one name, the first counts.
fn policies(header: &[u8]) -> Vec<BTreeMap<String, Sources>> {
    let policy = |text: &str| {
        let directives = text.rsplit(';').filter_map(|directive| {
            let mut words = directive.split_ascii_whitespace().map(String::from);
            Some((words.next()?, words.collect()))
        });
        directives.collect()
    };
    String::from_utf8_lossy(header).to_ascii_lowercase().split(',').map(policy).collect()
}

fn take_for_elements(policy: &mut BTreeMap<String, Sources>) -> Option<Sources> {
    let own = policy.remove("script-src-elem");
    own.or_else(|| policy.get("script-src").or(policy.get("default-src")).cloned())
}
