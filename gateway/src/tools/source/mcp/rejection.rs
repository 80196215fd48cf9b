//! An answer that is not a result, and what it proves.

use std::fmt;

use http::{Response, StatusCode, Uri, header};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;

use super::{
    connection::Connection,
    message::{Message, RpcError},
};
use crate::apps::upstream::Failure;
use crate::base::mcp;

const MAX_BODY_BYTES: usize = 16 * 1024;
/// How much of a server's message goes in a line of the log.
const SHOWN_CHARS: usize = 200;

/// How the SDKs say that a session is missing. A tool's own error may speak of a session too, and
/// must not be retried.
const NO_SESSION: [&str; 5] = [
    "no valid session id",
    "invalid or missing session id",
    "missing session id",
    "mcp-session-id header",
    "server not initialized",
];
/// The TypeScript SDK's code, which a bridge gives while the tool behind it may still be running.
const REQUEST_TIMEOUT: i64 = -32001;

/// Why a request has no result.
#[derive(Debug)]
pub enum Error {
    Failed(Failure),
    Rejected(Rejection),
    /// No session could be had in which to run it.
    NotRun(Failure),
}

/// A JSON-RPC error, or an HTTP status other than success.
#[derive(Debug)]
pub struct Rejection {
    pub status: StatusCode,
    /// The code is 0 if the answer is not JSON-RPC.
    pub error: RpcError,
    /// It has the request's id, so the request may have reached its handler.
    pub is_response: bool,
}

impl Error {
    /// Whether what was agreed with the server no longer holds.
    pub fn needs_handshake(&self, connection: &Connection) -> bool {
        let Self::Rejected(rejection) = self else { return self.proves_not_run(connection) };
        rejection.error.code == mcp::UNSUPPORTED_VERSION
            || match connection.session_id {
                Some(_) => rejection.means_no_session(),
                // As a server with sessions answers a request that has none.
                None => rejection.status == StatusCode::BAD_REQUEST && !rejection.is_response,
            }
    }

    /// Whether the request was turned away before any tool saw it, for want of a new handshake.
    pub fn proves_not_run(&self, connection: &Connection) -> bool {
        let has_session = connection.session_id.is_some();
        match self {
            Self::Failed(failure) | Self::NotRun(failure) => has_session && !failure.may_have_run(),
            Self::Rejected(it) if it.error.code == mcp::UNSUPPORTED_VERSION => {
                it.status == StatusCode::BAD_REQUEST
            }
            Self::Rejected(it) => has_session && it.means_no_session() && !it.is_response,
        }
    }
}

impl Rejection {
    pub async fn read(response: Response<Incoming>, id: u64) -> Self {
        let (head, body) = response.into_parts();
        let mut rejection = Self { status: head.status, error: <_>::default(), is_response: false };
        if let Some(Ok(target)) =
            head.headers.get(header::LOCATION).map(|it| Uri::try_from(it.as_bytes()))
        {
            // Only the path: the host is the app's private one.
            let path = target.path();
            rejection.error.message =
                format!("it redirects to {path}, and no redirect is followed");
            return rejection;
        }
        let Ok(text) = Limited::new(body, MAX_BODY_BYTES).collect().await.map(|it| it.to_bytes())
        else {
            // What cannot be read may have had the request's id.
            return Self { is_response: true, ..rejection };
        };
        let messages = Message::parse_all(&text).unwrap_or_default();
        rejection.is_response = messages.iter().any(|message| message.responds_to(id));
        match messages.iter().find_map(Message::error).filter(|error| error.code != 0) {
            Some(error) => rejection.error = error,
            // A web server's error page says no more than its status.
            None if text.starts_with(b"<") => {}
            None => rejection.error.message = String::from_utf8_lossy(&text).trim().into(),
        }
        rejection
    }

    /// The specification says 404. The SDKs' own examples answer 400, and so do their copies.
    fn means_no_session(&self) -> bool {
        let message = self.error.message.to_lowercase();
        let says_so = NO_SESSION.iter().any(|words| message.contains(words));
        self.status == StatusCode::NOT_FOUND || (self.status == StatusCode::BAD_REQUEST && says_so)
    }

    /// Whether the server may speak another revision than the one that it was asked in.
    pub fn may_mean_other_revision(&self) -> bool {
        let is_the_callers = matches!(self.status.as_u16(), 401 | 403 | 408 | 429 | 502..=504);
        !is_the_callers && !self.status.is_redirection()
    }

    /// Whether the server broke down, perhaps halfway through its work.
    pub fn is_server_failure(&self) -> bool {
        let is_plain_refusal = self.status.is_success() || self.status.is_client_error();
        !is_plain_refusal
            || self.status == StatusCode::REQUEST_TIMEOUT
            || self.error.code == mcp::INTERNAL_ERROR
            || (self.error.code == REQUEST_TIMEOUT && self.is_response)
    }
}

/// Ends the sentence "The answer is …". A precision bounds the server's words.
impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status.is_success() {
            true => write!(f, "the error {}", self.error.code)?,
            false => write!(f, "{}", self.status)?,
        }
        let shown = f.precision().unwrap_or(SHOWN_CHARS);
        match self.error.message.replace(char::is_control, " ").as_str() {
            "" => Ok(()),
            message => write!(f, " ({message:.shown$})"),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Failed(failure) | Error::NotRun(failure) => failure,
            Error::Rejected(rejection) => Self::Invalid(format!("is {rejection}")),
        }
    }
}
