//! Lets the bridge, and nothing else, past an app's content security policy.
//!
//! A policy in a `<meta>` needs no change: it governs only what follows it, and the bridge is first.

use std::cell::Cell;

use http::{HeaderMap, header};

use super::script::Script;
use crate::proxy::outbound::edit;

/// The first of these that a policy has governs a script element.
const DIRECTIVES: [&str; 3] = ["script-src-elem", "script-src", "default-src"];

/// Amends each policy, and returns the element that they all allow.
pub fn admit(headers: &mut HeaderMap, script: &Script, attributes: &str) -> String {
    let needs_integrity = Cell::new(headers.contains_key("integrity-policy"));
    for name in [header::CONTENT_SECURITY_POLICY, header::CONTENT_SECURITY_POLICY_REPORT_ONLY] {
        edit(headers, name, |policies| {
            let amended: Vec<_> = policies.split(',').map(|it| amend(it, script)).collect();
            let amended = amended.join(",");
            needs_integrity.set(needs_integrity.get() || amended.contains(&script.hash));
            Some(amended)
        });
    }
    // Only where needed: during an upgrade, another gateway may serve another version.
    let integrity = match needs_integrity.get() {
        true => format!(r#" integrity="{}" crossorigin="""#, script.hash),
        false => String::new(),
    };
    format!(r#"<script src="{}?{}"{integrity}{attributes}></script>"#, script.path, script.version)
}

/// The addition goes in `script-src-elem`, so that it allows no worker, handler or image.
fn amend(policy: &str, script: &Script) -> String {
    let directives: Vec<Vec<_>> =
        policy.split(';').map(|it| it.split_ascii_whitespace().collect()).collect();
    let named = |name: &str| {
        directives.iter().position(|it| it.first().is_some_and(|it| it.eq_ignore_ascii_case(name)))
    };
    let Some(at) = DIRECTIVES.into_iter().find_map(named) else { return policy.into() };
    let mut sources = directives[at][1..].to_vec();
    let has = |keyword: &str| sources.iter().any(|it| it.eq_ignore_ascii_case(keyword));

    // `'strict-dynamic'` ignores addresses. Elsewhere a hash could turn `'unsafe-inline'` off.
    let addition = if has("'strict-dynamic'") {
        format!("'{}'", script.hash)
    } else if has("'self'") {
        return policy.into();
    } else {
        script.url.clone()
    };
    let is_dropped = |it: &str| {
        ["'none'", "'unsafe-eval'", "'wasm-unsafe-eval'"].iter().any(|k| it.eq_ignore_ascii_case(k))
    };
    sources.retain(|it| !is_dropped(it));
    sources.push(&addition);
    let elements = format!("{} {}", DIRECTIVES[0], sources.join(" "));
    // A browser ignores a repeated directive, and would obey it once the first was gone.
    let is_kept =
        |words: &[&str]| words.first().is_some_and(|it| !it.eq_ignore_ascii_case(DIRECTIVES[0]));
    let kept = policy.split(';').zip(&directives).filter(|(_, words)| is_kept(words));
    kept.map(|(it, _)| it.trim_ascii()).chain([&*elements]).collect::<Vec<_>>().join("; ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_policy_gains_only_the_bridge() {
        let script = Script {
            text: Default::default(),
            path: "",
            url: "URL".into(),
            version: String::new(),
            hash: "HASH".into(),
        };
        for (policy, amended) in [
            ("img-src 'none'", "img-src 'none'"),
            ("script-src 'self' 'nonce-a'", "script-src 'self' 'nonce-a'"),
            ("default-src 'none';", "default-src 'none'; script-src-elem URL"),
            (
                "default-src 'self'; Script-Src 'unsafe-inline' 'unsafe-eval'",
                "default-src 'self'; Script-Src 'unsafe-inline' 'unsafe-eval'; \
                 script-src-elem 'unsafe-inline' URL",
            ),
            (
                "script-src-elem 'self' 'nonce-a' 'strict-dynamic'; script-src 'none'",
                "script-src 'none'; script-src-elem 'self' 'nonce-a' 'strict-dynamic' 'HASH'",
            ),
            ("script-src-elem a; Script-Src-Elem *", "script-src-elem a URL"),
            (
                "\u{a0}img-src *; script-src a",
                "\u{a0}img-src *; script-src a; script-src-elem a URL",
            ),
        ] {
            assert_eq!(amend(policy, &script), amended);
        }
    }
}
