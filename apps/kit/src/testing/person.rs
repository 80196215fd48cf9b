//! One person's requests to an app under test.

use axum::{
    Router,
    body::Body,
    http::{Request, request::Builder},
};
use loggia_protocol::{
    Caller, Claims, Digest, Grant, Method, Review, Scope, ToolList, header, random_id,
};
use serde_json::Value;

use super::{Issuer, Reply};

/// A signed-in person. Calls come from their agent, unless made [`by_hand`](Self::by_hand).
#[derive(Clone)]
pub struct Person {
    /// Change these to be somebody else, or in another session.
    pub claims: Claims,
    caller: Caller,
    context: Option<String>,
    issuer: Issuer,
    router: Router,
}

impl Person {
    pub(super) fn new(claims: Claims, issuer: Issuer, router: Router) -> Self {
        Self { claims, caller: Caller::Agent, context: None, issuer, router }
    }

    /// The same person, pressing a button on the app's page.
    #[must_use]
    pub fn by_hand(&self) -> Self {
        Self { caller: Caller::Person, ..self.clone() }
    }

    /// The same person, in a tab whose agent was last given `context`.
    #[must_use]
    pub fn in_context(&self, context: &str) -> Self {
        Self { context: Some(context.into()), ..self.clone() }
    }

    /// The names of the tools that an agent is offered.
    pub async fn tools(&self) -> Vec<String> {
        let offered = self.list().await.tools.into_iter();
        offered.filter(|tool| !tool.person_only).map(|tool| tool.name).collect()
    }

    pub async fn list(&self) -> ToolList {
        self.send(Scope::Tools, Request::get("/_loggia/tools"), Body::empty()).await.json()
    }

    /// Calls an action with no grant.
    pub async fn call(&self, action: &str, arguments: Value) -> Reply {
        self.post(Request::post(format!("/_loggia/tools/{action}")), &arguments).await
    }

    pub async fn review(&self, action: &str, arguments: Value) -> Reply {
        self.post(Request::post(format!("/_loggia/tools/{action}/review")), &arguments).await
    }

    /// Reviews a call, approves it and makes it. A refused review is the reply.
    pub async fn approve(&self, action: &str, arguments: Value) -> Reply {
        match self.try_grant(action, &arguments).await {
            Ok(grant) => self.call_with(&grant, action, arguments).await,
            Err(refused) => *refused,
        }
    }

    /// Reviews a call and approves it, to be made later with [`call_with`](Self::call_with).
    pub async fn grant(&self, action: &str, arguments: Value) -> Grant {
        self.try_grant(action, &arguments).await.expect("the review succeeds")
    }

    pub async fn call_with(&self, grant: &Grant, action: &str, arguments: Value) -> Reply {
        let request = Request::post(format!("/_loggia/tools/{action}"));
        let request = request.header(header::GRANT, self.issuer.sign(Grant::TYPE, grant));
        self.post(request, &arguments).await
    }

    /// Opens a page.
    pub async fn get(&self, path: &str) -> Reply {
        self.send(Scope::Browse, Request::get(path), Body::empty()).await
    }

    /// Posts a form whose one field is a file.
    pub async fn upload(&self, path: &str, field: &str, file_name: &str, bytes: &[u8]) -> Reply {
        let boundary = random_id();
        let head = format!(
            "--{boundary}\r\n\
             Content-Disposition: form-data; name=\"{field}\"; filename=\"{file_name}\"\r\n\r\n"
        );
        let body = [head.as_bytes(), bytes, format!("\r\n--{boundary}--\r\n").as_bytes()].concat();
        let kind = format!("multipart/form-data; boundary={boundary}");
        self.send(Scope::Browse, Request::post(path).header("content-type", kind), body).await
    }

    /// Sends any request with this person's assertion.
    pub async fn send(&self, scope: Scope, request: Builder, body: impl Into<Body>) -> Reply {
        let request = request.header(header::ASSERTION, self.assertion(scope)).body(body.into());
        super::send(&self.router, request.expect("a valid request")).await
    }

    pub fn assertion(&self, scope: Scope) -> String {
        self.issuer.sign(Claims::TYPE, &Claims { scope, ..self.claims.clone() })
    }

    async fn post(&self, request: Builder, arguments: &Value) -> Reply {
        let mut request = request.header(header::CALLER, self.caller.as_str());
        if let Some(context) = &self.context {
            request = request.header(header::CONTEXT, context);
        }
        self.send(Scope::Tools, request, arguments.to_string()).await
    }

    async fn try_grant(&self, action: &str, arguments: &Value) -> Result<Grant, Box<Reply>> {
        let reply = self.review(action, arguments.clone()).await;
        let review = match reply.status.is_success() {
            true => serde_json::from_value(reply.data()).expect("a review"),
            false if reply.body.is_empty() => Review::default(),
            false => return Err(Box::new(reply)),
        };
        let id = random_id();
        Ok(Grant {
            iss: self.claims.iss.clone(),
            aud: self.claims.aud.clone(),
            sub: self.claims.sub.clone(),
            exp: self.claims.exp,
            tool: action.into(),
            arguments_digest: Digest::of(arguments),
            state_digest: review.state_digest,
            request_digest: Digest::of_bytes(&id),
            method: Method::Click,
            approved_at: self.claims.iat,
            approvers: Vec::new(),
            id,
        })
    }
}
