//! Empties an app's cookies and storage when the person at the browser changes.
//!
//! `Clear-Site-Data: "cookies"` would clear those of the whole registrable domain, so cookies are
//! expired by name. A request shows only the cookies for its own path, so each cookie for another
//! path leaves a note at the root, which lives as long as it does.

use std::time::Duration;

use http::{HeaderMap, HeaderValue, header};
use loggia_protocol::Digest;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, percent_encode};

use super::cookie;

/// The longest that browsers keep a cookie.
pub const FOREVER: Duration = Duration::from_secs(400 * 86_400);
/// Followed by `name;path`, escaped as web/frame/cookies.js escapes it.
const NOTE: &str = "__Host-loggia-path.";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
/// Browsers keep about 150 cookies for the page and all its apps, and each note is one more.
const MAX_NOTES: usize = 50;
/// Evicting one cookie takes four `Set-Cookie` headers.
const MAX_EVICTED_PER_RESPONSE: usize = 4;

/// The notes that a request came with, oldest first.
pub struct Notes(Vec<Vec<u8>>);

impl Notes {
    pub fn of(request: &HeaderMap) -> Self {
        let notes = cookie::pairs(request).filter(|pair| pair.starts_with(NOTE.as_bytes()));
        Self(notes.map(<[u8]>::to_vec).collect())
    }

    /// Adds a note for each cookie that a response to `path` sets for another path than the root.
    /// Past the limit old cookies go with their notes, first those of a name that is being set.
    pub fn add(mut self, response: &mut HeaderMap, path: &str) {
        let set = response.get_all(header::SET_COOKIE).iter();
        let added: Vec<_> = set.filter_map(|cookie| note_of(cookie.as_bytes(), path)).collect();
        if added.is_empty() {
            return;
        }
        let is_added = |start: &[u8]| added.iter().any(|note| note.as_bytes().starts_with(start));
        self.0.retain(|pair| !is_added(pair));
        self.0.sort_by_key(|pair| {
            !memchr::memmem::find(pair, b"%3B").is_some_and(|end| is_added(&pair[..end + 3]))
        });
        let excess = (self.0.len() + added.len()).saturating_sub(MAX_NOTES);
        let evicted = self.0.iter().take(excess.min(MAX_EVICTED_PER_RESPONSE));
        for line in evicted.flat_map(|pair| expire(pair)).chain(added) {
            response.append(header::SET_COOKIE, line);
        }
    }
}

/// Marks the host as this person's. If it was not, or may not have been, it is emptied.
pub fn switch_person(sub: &str, request: &HeaderMap, response: &mut HeaderMap) {
    let person = Digest::of_bytes(sub).to_string();
    response.append(header::SET_COOKIE, cookie::set(cookie::PERSON, &person, FOREVER));
    let previous = cookie::get(request, cookie::PERSON);
    if previous == Some(&person) {
        return;
    }
    let expired: Vec<_> = cookie::pairs(request).flat_map(expire).collect();
    // Clearing the cache can take seconds, too long for every first visit to every app.
    let is_unused = previous.is_none() && expired.is_empty();
    let cleared = if is_unused { r#""storage""# } else { r#""cache", "storage""# };
    response.insert("clear-site-data", HeaderValue::from_static(cleared));
    for cookie in expired {
        response.append(header::SET_COOKIE, cookie);
    }
}

fn note_of(set_cookie: &[u8], request_path: &str) -> Option<HeaderValue> {
    let mut parts = set_cookie.split(|byte| *byte == b';').map(<[u8]>::trim_ascii);
    let (name, _) = name_and_value(parts.next()?);
    let mut path = request_path.rsplit_once('/').map_or("", |(folder, _)| folder).as_bytes();
    let mut lifetime = Vec::new();
    for attribute in parts {
        let (key, value) = name_and_value(attribute);
        match &*key.to_ascii_lowercase() {
            b"path" if value.starts_with(b"/") => path = value,
            b"expires" | b"max-age" => lifetime.extend([b"; ", attribute].concat()),
            _ => {}
        }
    }
    if matches!(path, b"" | b"/") {
        return None;
    }
    let noted = [name, b";", path].concat();
    let note = format!("{NOTE}{}=1; Path=/; Secure; HttpOnly", percent_encode(&noted, ESCAPED));
    HeaderValue::from_bytes(&[note.as_bytes(), &lifetime].concat()).ok()
}

/// The headers that remove one of a request's cookies, and the cookie that it is a note of.
fn expire(pair: &[u8]) -> Vec<HeaderValue> {
    let (name, _) = name_and_value(pair);
    let noted = name.strip_prefix(NOTE.as_bytes()).map(|it| Vec::from_iter(percent_decode(it)));
    if noted.is_none() && cookie::is_reserved(name) && name != cookie::ONWARD.as_bytes() {
        return Vec::new();
    }
    let noted = noted.as_ref().and_then(|noted| {
        let mut parts = noted.split(|byte| *byte == b';');
        Some((parts.next().filter(|name| !cookie::is_reserved(name))?, parts.next()?))
    });
    let cookies = [(name, &b"/"[..])].into_iter().chain(noted);
    let lines = cookies.flat_map(|(name, path)| {
        // A partitioned cookie is another cookie than the plain one of its name.
        [&b""[..], b"; Partitioned"]
            .map(|kind| [name, b"=x; Max-Age=0; Secure; Path=", path, kind].concat())
    });
    lines.filter_map(|line| HeaderValue::from_bytes(&line).ok()).collect()
}

/// Without `=`, it is all value.
fn name_and_value(pair: &[u8]) -> (&[u8], &[u8]) {
    match pair.iter().position(|byte| *byte == b'=') {
        Some(at) => (pair[..at].trim_ascii(), pair[at + 1..].trim_ascii()),
        None => (b"", pair),
    }
}
