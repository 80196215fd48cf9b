//! The gateway's cookies. All are `__Host-`, so no app's host can set or shadow one.

use std::time::Duration;

use http::{HeaderMap, HeaderValue, header};

/// Every name of the gateway's starts like this. No app receives or sets one.
const RESERVED: &str = "__Host-loggia";
/// The session, on the page's host.
pub const SESSION: &str = "__Host-loggia";
/// The session, on an app's host and for that app alone.
pub const APP: &str = "__Host-loggia-app";
/// The prefix of the cookies that identify a browser during the hand-off to an app's host.
pub const BROWSER: &str = "__Host-loggia-browser";
/// Tells this browser from another while its person is away at the sign-in provider.
pub const SIGNIN: &str = "__Host-loggia-signin";
/// Where the person was going, if that is too long to take to the sign-in provider.
pub const NEXT: &str = "__Host-loggia-next";
/// Who last used the apps on a host in this browser.
pub const PERSON: &str = "__Host-loggia-person";
/// Set by an app's frame as it navigates, to `get` or `post`. A frame inside it sets none.
pub const OWN_FRAME: &str = "__Host-loggia-frame";
/// The other site to which a post last redirected an app's frame.
pub const ONWARD: &str = "__Host-loggia-onward";

/// Browsers drop a cookie whose name and value pass 4,096 bytes.
const MAX_VALUE_BYTES: usize = 4000;

pub fn is_reserved(name: &[u8]) -> bool {
    name.get(..RESERVED.len()).is_some_and(|start| start.eq_ignore_ascii_case(RESERVED.as_bytes()))
}

/// Each `name=value` that a request carries. They are bytes, since an app's need not be text.
pub fn pairs(headers: &HeaderMap) -> impl Iterator<Item = &[u8]> {
    let lines = headers.get_all(header::COOKIE).into_iter();
    let pairs = lines.map(HeaderValue::as_bytes).flat_map(|line| {
        let mut start = 0;
        let ends = memchr::memchr_iter(b';', line).chain([line.len()]);
        ends.map(move |end| &line[std::mem::replace(&mut start, end + 1)..end])
    });
    pairs.map(<[u8]>::trim_ascii).filter(|pair| !pair.is_empty())
}

pub fn get<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let value = pairs(headers).find_map(|it| it.strip_prefix(name.as_bytes())?.strip_prefix(b"="));
    str::from_utf8(value?).ok()
}

/// The value of each cookie whose name starts with `start`.
pub fn starting<'a>(headers: &'a HeaderMap, start: &'a str) -> impl Iterator<Item = &'a str> {
    let rests = pairs(headers).filter_map(|pair| pair.strip_prefix(start.as_bytes()));
    rests.filter_map(|rest| Some(str::from_utf8(rest).ok()?.split_once('=')?.1))
}

/// Whether a value has the shape of `random_id`, and so can be set again.
pub fn looks_issued(value: &str) -> bool {
    value.len() == 32 && value.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
}

/// A `Set-Cookie` for a value that the gateway made.
pub fn set(name: &str, value: &str, lifetime: Duration) -> HeaderValue {
    set_with(name, value, lifetime, "Lax")
}

/// Like [`set`], but a value that is too long empties the cookie, so that no older one stays.
pub fn set_if_fits(name: &str, value: &str, lifetime: Duration) -> HeaderValue {
    set(name, if value.len() <= MAX_VALUE_BYTES { value } else { "" }, lifetime)
}

pub fn set_with(name: &str, value: &str, lifetime: Duration, same_site: &str) -> HeaderValue {
    let seconds = lifetime.as_secs();
    // The page and its apps share one site's quota of cookies, and Chromium evicts these last.
    let flags = "Path=/; Secure; HttpOnly; Priority=High";
    format!("{name}={value}; {flags}; SameSite={same_site}; Max-Age={seconds}")
        .try_into()
        .expect("the gateway's cookies are ASCII")
}
