//! Apps that join with an OpenAPI document. How documents and arguments are translated is tested
//! beside the code; here the requests cross real sockets.

mod calls;
mod commands;
mod documents;
mod once;

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use async_compression::tokio::bufread::GzipEncoder;
use axum::{
    Json, Router,
    body::Body,
    extract::{Path, Request, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::{any, get},
};
use futures_util::stream;
use loggia_tests::{Client, Mock, Stack, eventually_eq};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

/// An API whose one path answers as its last segment says.
struct Api {
    mock: Mock,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    document: Mutex<String>,
    fetches: AtomicUsize,
    /// The method and target of each request for an operation.
    requests: Mutex<Vec<String>>,
}

fn document() -> Value {
    let operation =
        |id: &str| json!({ "operationId": id, "summary": format!("The {id} operation") });
    let mut item = json!({ "get": operation("read"), "put": operation("write"), "delete": operation("remove") });
    item["parameters"] =
        json!([{ "name": "q", "in": "query" }, { "name": "X-Person", "in": "header" }]);
    item["patch"] = json!({
        "operationId": "xml",
        "requestBody": { "content": { "text/xml": { "schema": { "type": "object" } } } },
    });
    json!({
        "openapi": "3.1.0",
        "servers": [{ "url": "http://127.0.0.1:1/v1" }],
        "paths": { "/do/{how}": item, "/act/{how}": { "get": operation("act") } },
    })
}

impl Api {
    fn start() -> Self {
        let shared = Arc::new(Shared { document: document().to_string().into(), ..<_>::default() });
        let serve_document = async |State(shared): State<Arc<Shared>>| {
            shared.fetches.fetch_add(1, SeqCst);
            shared.document.lock().unwrap().clone()
        };
        let router = Router::new()
            .route("/openapi.json", get(serve_document))
            .route("/v1/{verb}/{how}", any(answer));
        Self { mock: Mock::serve(router.with_state(shared.clone())), shared }
    }

    /// `source` is the `openapi` table's keys.
    fn config(&self, source: &str) -> String {
        let app = self.mock.config("api", "openapi");
        format!("{app}\nclaim_headers = {{ X-Person = 'email' }}\n[apps.api.openapi]\n{source}")
    }

    async fn behind_gateway(more: &str) -> (Self, Stack, Client) {
        let api = Self::start();
        let source =
            format!("document = '/openapi.json'\ninclude = ['*']\nchanging = ['act']\n{more}");
        let stack = Stack::gateway(&api.config(&source)).await;
        let chen = stack.client("chen").await;
        wait_for_tools(&chen, &["act", "read", "remove", "write"]).await;
        (api, stack, chen)
    }

    fn requests(&self) -> Vec<String> {
        self.shared.requests.lock().unwrap().clone()
    }
}

async fn wait_for_tools(client: &Client, names: &[&str]) {
    let names = Vec::from_iter(names.iter().map(|name| format!("api_{name}")));
    eventually_eq("the tools", names, async || client.tools("api_").await).await;
}

async fn answer(
    State(shared): State<Arc<Shared>>,
    Path((_, how)): Path<(String, String)>,
    request: Request,
) -> Response {
    let (head, _) = request.into_parts();
    shared.requests.lock().unwrap().push(format!("{} {}", head.method, head.uri));
    let gzipped = async |text: String| {
        let mut bytes = Vec::new();
        GzipEncoder::new(text.as_bytes()).read_to_end(&mut bytes).await.unwrap();
        ([(header::CONTENT_ENCODING, "gzip"), (header::CONTENT_TYPE, "application/json")], bytes)
    };
    match how.as_str() {
        "hang" => std::future::pending().await,
        // The server drops the connection before it has sent anything.
        "drop" => Body::from_stream(stream::iter([Err::<String, _>("dropped")])).into_response(),
        "gzip" => gzipped("[123456789012345678901234567890]".into()).await.into_response(),
        "long" => {
            Json(json!(vec![json!({ "id": 1, "text": "x".repeat(1000) }); 3000])).into_response()
        }
        "huge" => " ".repeat(17 << 20).into_response(),
        "away" => {
            (StatusCode::TEMPORARY_REDIRECT, [(header::LOCATION, "/v1/do/echo")]).into_response()
        }
        _ => {
            let status = how.parse().unwrap_or(StatusCode::OK);
            let headers =
                head.headers.iter().map(|(name, it)| (name.as_str(), it.to_str().unwrap()));
            let echo = json!({ "message": "As asked", "headers": Value::from_iter(headers) });
            (status, Json(echo)).into_response()
        }
    }
}

fn how(text: &str) -> Value {
    json!({ "how": text })
}
