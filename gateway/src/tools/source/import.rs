//! What the sources share whose tools were not written for Loggia: the operator chooses the tools,
//! whatever may change something needs approval, and no result is trusted.

use axum::body::Body;
use http::{HeaderMap, Request, Response};
use hyper::body::Incoming;
use loggia_protocol::{Annotations, Scope, Tool, header::ASSERTION};

use crate::{
    apps::{App, AppAccess, upstream::Failure},
    config::ImportConfig,
    tools::tool_cache::Descriptors,
};

/// A tool that cannot be offered.
pub struct LeftOut {
    pub name: String,
    pub reason: String,
}

/// The tools that the config offers, with the annotations that it gives them. A source sets only
/// their `read_only_hint`.
pub fn descriptors(
    config: &ImportConfig,
    tools: impl IntoIterator<Item = Result<Tool, LeftOut>>,
) -> Descriptors {
    let offered = tools.into_iter().filter(|tool| {
        config.offers(tool.as_ref().map_or_else(|left_out| &left_out.name, |tool| &tool.name))
    });
    let annotated = offered.map(|tool| {
        let tool = tool?;
        let reads_only = config.reads_only(&tool.name, tool.annotations.read_only_hint);
        let annotations = Annotations {
            read_only_hint: reads_only,
            untrusted_content_hint: true,
            consequential_hint: !reads_only && !config.is_unattended(&tool.name),
        };
        Ok(Tool { annotations, person_only: false, ..tool })
    });
    Descriptors::new(annotated)
}

/// Sends `request` to the configured upstream, as the person of `access` or else as the gateway.
/// The gateway's headers go on last, so that none of the request's own stands in for them.
pub async fn send(
    app: &App,
    config: &ImportConfig,
    access: Option<&AppAccess>,
    mut request: Request<Body>,
) -> Result<Response<Incoming>, Failure> {
    add_credentials(app, config, access, request.headers_mut());
    app.tool_replicas().send(request).await
}

pub fn add_credentials(
    app: &App,
    config: &ImportConfig,
    access: Option<&AppAccess>,
    headers: &mut HeaderMap,
) {
    for (name, value) in &config.headers {
        headers.insert(name, value.clone());
    }
    match access {
        Some(access) => access.identify(headers, Scope::Tools),
        None => _ = headers.insert(ASSERTION, app.assertion(None, Scope::Relay)),
    }
}
