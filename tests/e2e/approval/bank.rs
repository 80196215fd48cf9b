//! An app that trusts the gateway entirely, so that whatever the gateway lets through shows.

use std::sync::{Arc, Mutex, MutexGuard};

use axum::{
    Json, Router,
    body::Bytes,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    response::{Html, IntoResponse, Response},
    routing::{get, post},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use loggia_tests::{Mock, Stack};
use serde_json::{Value, json};

pub const PAY: &str = "bank_pay";

pub struct Bank {
    mock: Mock,
    books: Arc<Mutex<Books>>,
}

#[derive(Default)]
pub struct Books {
    /// Each call that arrived: `{tool, arguments, caller, context, grant}`.
    pub calls: Vec<Value>,
    /// What `pay`'s review describes.
    pub balance: u32,
    /// Answers calls with this status and a refusal.
    pub failing: Option<StatusCode>,
    pub lists_nothing: bool,
}

type Shared = State<Arc<Mutex<Books>>>;

impl Bank {
    pub async fn behind_gateway(extra_config: &str) -> (Self, Stack) {
        let bank = Self::open();
        let stack = Stack::gateway(&bank.config(extra_config)).await;
        (bank, stack)
    }

    pub fn open() -> Self {
        let books = Arc::default();
        let page = r#"<script src="/_loggia/bridge.js"></script><h1>Bank</h1>"#;
        let router = Router::new()
            .route("/", get(Html(page)))
            .route("/_loggia/tools", get(list))
            .route("/_loggia/tools/{name}", post(call))
            .route("/_loggia/tools/pay/review", post(review));
        Self { mock: Mock::serve(router.with_state(Arc::clone(&books))), books }
    }

    pub fn config(&self, extra: &str) -> String {
        format!("{extra}\n{}", self.mock.config("bank", "server"))
    }

    pub fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().unwrap()
    }

    pub fn calls(&self) -> Vec<Value> {
        self.books().calls.clone()
    }
}

pub fn pay(amount: u32) -> Value {
    json!({ "amount": amount })
}

async fn list(State(books): Shared) -> Json<Value> {
    let tool = |name: &str, consequential: bool| {
        let properties = json!({ "amount": { "type": "number" }, "to": { "type": "string" } });
        json!({
            "name": name,
            "description": "Moves money.",
            "inputSchema": { "type": "object", "properties": properties, "additionalProperties": false },
            "annotations": { "consequentialHint": consequential, "untrustedContentHint": name == "tip" },
            "personOnly": name == "close",
        })
    };
    let tools = [tool("pay", true), tool("close", true), tool("tip", false), tool("save", false)];
    let listed = if books.lock().unwrap().lists_nothing { &[][..] } else { &tools };
    Json(json!({ "tools": listed }))
}

async fn review(State(books): Shared, Json(arguments): Json<Value>) -> Response {
    if arguments["amount"] == 0 {
        return refusal(StatusCode::UNPROCESSABLE_ENTITY, "nothing_to_pay");
    }
    let to = arguments["to"].as_str().unwrap_or("Ada");
    let review = json!({
        "title": format!("Pay {to}"),
        "summary": format!("{to} gets it today."),
        "facts": [{ "label": to, "value": to }],
        "table": { "columns": [to], "rows": [[to]] },
        "state_digest": books.lock().unwrap().balance.to_string(),
    });
    Json(json!({ "result": { "ok": true, "data": review } })).into_response()
}

async fn call(
    State(books): Shared,
    Path(tool): Path<String>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let arguments: Value = serde_json::from_slice(&body).unwrap();
    let header = |name: &str| headers.get(name).map(|value| value.to_str().unwrap());
    let grant = header("x-loggia-grant").map(|token| {
        let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1).unwrap()).unwrap();
        serde_json::from_slice::<Value>(&claims).unwrap()
    });
    let mut books = books.lock().unwrap();
    books.calls.push(json!({
        "tool": tool, "arguments": arguments, "grant": grant, "body": str::from_utf8(&body).ok(),
        "caller": header("x-loggia-caller"), "context": header("x-loggia-context"),
    }));
    match books.failing {
        Some(status) => refusal(status, "vault_jammed"),
        None => Json(json!({ "result": { "ok": true, "data": "paid" } })).into_response(),
    }
}

fn refusal(status: StatusCode, code: &str) -> Response {
    (status, Json(json!({ "result": { "ok": false, "code": code, "message": "No." } })))
        .into_response()
}
