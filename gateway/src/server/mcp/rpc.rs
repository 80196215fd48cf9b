//! JSON-RPC over Streamable HTTP: reading a request of either era, and writing its answer.

use std::borrow::Cow;

use axum::response::{IntoResponse, Response};
use http::{HeaderMap, HeaderValue, StatusCode};
use loggia_protocol::{Refusal, random_id};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};

use crate::{
    base::{
        json::present,
        mcp::{self, LEGACY, MODERN},
    },
    server::reply,
};

/// An older client declares its capabilities once. This one travels back in its session id.
const OPENS_LINKS: &str = "opens-links.";

#[derive(Deserialize)]
pub struct Message<'a> {
    #[serde(borrow)]
    jsonrpc: Cow<'a, str>,
    #[serde(default, borrow, deserialize_with = "present")]
    pub id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Option<Text<'a>>,
    params: Option<&'a RawValue>,
    #[serde(default, deserialize_with = "present")]
    result: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
}

/// Borrows even inside an `Option`, which a bare `Cow` does not.
#[derive(Deserialize)]
pub struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// A request whose headers agree with it.
pub struct Rpc<'a> {
    pub id: &'a RawValue,
    pub method: Cow<'a, str>,
    pub params: Params<'a>,
    pub is_modern: bool,
}

/// The parameters of every method, in one struct.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Params<'a> {
    #[serde(rename = "_meta", borrow, default)]
    meta: Meta<'a>,
    pub name: Option<Text<'a>>,
    pub arguments: Option<&'a RawValue>,
    pub request_state: Option<Text<'a>>,
    pub input_responses: Option<&'a RawValue>,
    pub cursor: Option<Text<'a>>,
    pub notifications: Option<&'a RawValue>,
    pub protocol_version: Option<Text<'a>>,
    capabilities: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct Meta<'a> {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion", borrow)]
    version: Option<Text<'a>>,
    #[serde(rename = "io.modelcontextprotocol/clientCapabilities")]
    capabilities: Option<&'a RawValue>,
}

pub enum Answer<'a> {
    Ready(Response),
    Error(Option<&'a RawValue>, Error),
    /// To a notification or a response.
    Accepted,
}

#[derive(Serialize)]
pub struct Error {
    #[serde(skip)]
    status: StatusCode,
    code: i64,
    message: String,
    #[serde(skip_serializing_if = "Value::is_null")]
    data: Box<Value>,
}

#[derive(Serialize)]
struct Envelope<'a, R> {
    jsonrpc: &'static str,
    id: &'a RawValue,
    result: Typed<'a, R>,
}

#[derive(Serialize)]
struct Typed<'a, R> {
    #[serde(rename = "resultType", skip_serializing_if = "Option::is_none")]
    kind: Option<&'static str>,
    #[serde(flatten)]
    fields: &'a R,
}

pub fn versions() -> Vec<&'static str> {
    [MODERN].into_iter().chain(LEGACY).collect()
}

pub fn header_version(headers: &HeaderMap) -> Option<&str> {
    headers.get(mcp::PROTOCOL_VERSION).map(|version| version.to_str().unwrap_or_default())
}

impl<'a> Message<'a> {
    /// `None` for a notification or a response. The gateway waits for neither.
    pub fn parse(json: &'a [u8]) -> Result<Option<Self>, Error> {
        let message: Self = serde_json::from_slice(json)?;
        let is_response = message.result.is_some() || message.error.is_some();
        let is_id = |id: &RawValue| id.get().starts_with('"') || id.get().parse::<i64>().is_ok();
        match (&message.method, message.id) {
            _ if message.jsonrpc != "2.0" => Err(Error::invalid(r#"`jsonrpc` must be "2.0"."#)),
            (Some(_), Some(id)) if is_id(id) => Ok(Some(message)),
            (Some(_), Some(_)) => Err(Error::invalid("`id` must be a string or a whole number.")),
            (None, _) if !is_response => Err(Error::invalid("`method` is missing.")),
            _ => Ok(None),
        }
    }

    pub fn validate(self, headers: &HeaderMap) -> Result<Rpc<'a>, Error> {
        let (Some(id), Some(Text(method))) = (self.id, self.method) else {
            return Err(Error::invalid("This is not a request."));
        };
        let in_header = header_version(headers);
        let mut rpc =
            Rpc { id, method, params: Params::default(), is_modern: in_header == Some(MODERN) };
        if let Some(params) = self.params.map(RawValue::get) {
            // serde would read a struct from an array too.
            let params = if params.starts_with('{') { params } else { "0" };
            rpc.params = serde_json::from_str(params).map_err(|cause| {
                rpc.invalid_params(format!("`params` cannot be read: {cause}."))
            })?;
        }

        let in_body = rpc.params.meta.version.as_deref();
        if in_body.is_some() && in_body != in_header {
            return Err(mismatch("MCP-Protocol-Version"));
        }
        let is_known = |it: &&str| *it == MODERN || LEGACY.contains(it);
        let is_handshake = rpc.method == "initialize" && in_body.is_none();
        if let Some(requested) = in_header.filter(|it| !is_known(it) && !is_handshake) {
            let data = json!({ "supported": versions(), "requested": requested }).into();
            let error = Error::new(mcp::UNSUPPORTED_VERSION, "Unsupported protocol version.");
            return Err(Error { data, ..error });
        }
        if rpc.is_modern && (in_body.is_none() || rpc.params.meta.capabilities.is_none()) {
            return Err(
                rpc.invalid_params("`_meta` lacks the protocol version or the capabilities.")
            );
        }

        // A balancer may have routed by these, so they must be true even where they are optional.
        let name = rpc.params.name.as_deref().filter(|_| rpc.method == "tools/call");
        for (header, label, text) in
            [(mcp::METHOD, "Mcp-Method", Some(&*rpc.method)), (mcp::NAME, "Mcp-Name", name)]
        {
            let mut values = headers.get_all(header).iter().peekable();
            let is_missing = rpc.is_modern && values.peek().is_none();
            if text.is_some_and(|text| is_missing || !values.all(|it| mcp::header_says(it, text))) {
                return Err(mismatch(label));
            }
        }
        Ok(rpc)
    }
}

impl<'a> Rpc<'a> {
    /// Keeps `guard` until the answer is written.
    pub fn answer(&self, result: &impl Serialize, guard: impl Send + 'static) -> Answer<'a> {
        let envelope = self.envelope("complete", result);
        Answer::Ready(reply::json_holding(StatusCode::OK, &envelope, guard))
    }

    pub fn envelope<'r>(
        &'r self,
        kind: &'static str,
        fields: &'r impl Serialize,
    ) -> impl Serialize {
        let result = Typed { kind: self.is_modern.then_some(kind), fields };
        Envelope { jsonrpc: "2.0", id: self.id, result }
    }

    /// Whether the client has declared URL elicitation.
    pub fn opens_links(&self, headers: &HeaderMap) -> bool {
        let id = headers.get(mcp::SESSION_ID);
        match self.is_modern {
            true => has_url_elicitation(self.params.meta.capabilities),
            false => id.is_some_and(|id| id.as_bytes().starts_with(OPENS_LINKS.as_bytes())),
        }
    }

    /// For the answer to `initialize`.
    pub fn session_id(&self) -> Option<HeaderValue> {
        let id = format!("{OPENS_LINKS}{}", random_id());
        id.try_into().ok().filter(|_| has_url_elicitation(self.params.capabilities))
    }

    pub fn invalid_params(&self, message: impl Into<String>) -> Error {
        self.in_era(Error::new(mcp::INVALID_PARAMS, message))
    }

    pub fn unknown_method(&self) -> Error {
        let error =
            Error::new(mcp::METHOD_NOT_FOUND, "Method not found. This server has only tools.");
        self.in_era(Error { status: StatusCode::NOT_FOUND, ..error })
    }

    /// An older client takes any status but 200 for a failure of the transport.
    fn in_era(&self, error: Error) -> Error {
        if self.is_modern { error } else { Error { status: StatusCode::OK, ..error } }
    }
}

impl Error {
    fn new(code: i64, message: impl Into<String>) -> Self {
        Self {
            status: StatusCode::BAD_REQUEST,
            code,
            message: message.into(),
            data: <_>::default(),
        }
    }

    pub fn invalid(message: &str) -> Self {
        Self::new(mcp::INVALID_REQUEST, message)
    }

    pub fn into_response(self, id: Option<&RawValue>) -> Response {
        #[derive(Serialize)]
        struct Failure<'a> {
            jsonrpc: &'static str,
            id: Option<&'a RawValue>,
            error: Error,
        }
        reply::json(self.status, &Failure { jsonrpc: "2.0", id, error: self })
    }
}

impl From<Refusal> for Error {
    fn from(Refusal { status, code, message, .. }: Refusal) -> Self {
        let number =
            if status.is_server_error() { mcp::INTERNAL_ERROR } else { mcp::INVALID_REQUEST };
        Self { status, data: json!({ "code": code }).into(), ..Self::new(number, message) }
    }
}

impl From<serde_json::Error> for Error {
    fn from(cause: serde_json::Error) -> Self {
        let code = if cause.is_data() { mcp::INVALID_REQUEST } else { mcp::PARSE_ERROR };
        Self::new(code, format!("The message cannot be read: {cause}."))
    }
}

impl IntoResponse for Answer<'_> {
    fn into_response(self) -> Response {
        match self {
            Self::Ready(response) => response,
            Self::Error(id, error) => error.into_response(id),
            Self::Accepted => StatusCode::ACCEPTED.into_response(),
        }
    }
}

impl std::ops::Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

fn mismatch(header: &str) -> Error {
    Error::new(mcp::HEADER_MISMATCH, format!("`{header}` is missing, or differs from the body."))
}

fn has_url_elicitation(capabilities: Option<&RawValue>) -> bool {
    let parsed = capabilities.and_then(|it| serde_json::from_str::<Value>(it.get()).ok());
    parsed.is_some_and(|it| it["elicitation"]["url"].is_object())
}
