//! A tool's result as the agent reads it. Whatever the app wrote in it stays as the app's bytes.

use std::borrow::Cow;

use http::StatusCode;
use loggia_protocol::{Next, Refusal};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};

use crate::base::json::{self, Json};

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ToolResult {
    #[serde(skip)]
    pub status: StatusCode,
    ok: bool,
    code: Option<Cow<'static, str>>,
    message: Option<Json>,
    #[serde(default, deserialize_with = "json::present")]
    pub data: Option<Json>,
    pub next: Option<Box<NextCall>>,
    /// The gateway's note on what it left out of `data`.
    pub note: Option<Json>,
    /// MCP's image blocks. They are outside `data`, which may be cut.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Json>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NextCall {
    pub tool: String,
    #[serde(default = "no_input")]
    input: Json,
}

/// A refusal of the gateway's, or one that carries an app's data.
#[derive(Clone, Debug)]
pub enum CallError {
    Gateway(Refusal),
    App(ToolResult),
}

impl ToolResult {
    pub fn done(data: Json) -> Self {
        Self { ok: true, data: Some(data), ..Self::default() }
    }

    /// Checks a result that an app sent with `status`.
    pub fn received(self, status: StatusCode) -> Result<Self, &'static str> {
        if self.ok {
            let data = self.data.unwrap_or_else(|| RawValue::NULL.to_owned());
            return Ok(Self { next: self.next, ..Self::done(data) });
        }
        if self.code.is_none() || self.message.as_ref().is_none_or(|it| !it.get().starts_with('"'))
        {
            return Err("a refusal needs a `code` and a `message`");
        }
        let status = match status.as_u16() {
            // From the gateway, 401 means that the person is signed out.
            401 => StatusCode::BAD_GATEWAY,
            400..600 => status,
            _ => StatusCode::CONFLICT,
        };
        Ok(Self { status, note: None, images: Vec::new(), ..self })
    }

    /// `None` for a success.
    pub fn code(&self) -> Option<&str> {
        self.code.as_deref()
    }

    pub fn message(&self) -> String {
        self.message.as_ref().and_then(|it| json::parse(it.get()).ok()).unwrap_or_default()
    }

    #[must_use]
    pub fn with_advice(self, message: &str, next: Next) -> Self {
        Self { message: Some(json::raw(&message)), next: Some(Box::new(next.into())), ..self }
    }

    #[must_use]
    pub fn with_message(self, message: Option<String>) -> Self {
        Self { message: message.as_ref().map(json::raw), ..self }
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let next = self.next.as_ref();
        let parts =
            [&self.message, &self.data, &self.note].into_iter().flatten().chain(&self.images);
        parts.chain(next.map(|next| &next.input)).map(|part| part.get().len()).sum::<usize>()
            + next.map_or(0, |next| next.tool.len())
            + self.code().map_or(0, str::len)
    }
}

impl From<Refusal> for ToolResult {
    fn from(Refusal { status, code, message, next, data }: Refusal) -> Self {
        Self {
            status,
            ok: false,
            code: Some(code),
            message: Some(json::raw(&message)),
            data: data.as_ref().map(json::raw),
            next: next.map(|next| Box::new((*next).into())),
            note: None,
            images: Vec::new(),
        }
    }
}

impl From<Next> for NextCall {
    fn from(Next { tool, input }: Next) -> Self {
        Self { tool, input: json::raw(&input) }
    }
}

impl CallError {
    pub fn code(&self) -> &str {
        match self {
            Self::Gateway(refusal) => &refusal.code,
            Self::App(result) => result.code().unwrap_or_default(),
        }
    }

    /// The `data` of a refusal of the gateway's.
    pub fn data(&self) -> Option<&Value> {
        let Self::Gateway(refusal) = self else { return None };
        refusal.data.as_deref()
    }
}

impl From<Refusal> for CallError {
    fn from(refusal: Refusal) -> Self {
        Self::Gateway(refusal)
    }
}

pub fn outcome_unknown(status: StatusCode, tool: &str) -> Refusal {
    let message = format!(
        "The call to {tool} was sent and its answer was lost, so it may or may not have run. \
         Read the app's present state before you repeat it."
    );
    Refusal::new(status, "outcome_unknown", message)
}

fn no_input() -> Json {
    json::raw(&json!({}))
}
