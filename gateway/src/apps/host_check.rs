//! Finds out whether an upstream serves only its own name, as an ingress that routes by name does.

use std::{sync::Arc, time::Duration};

use axum::body::Body;
use http::{HeaderValue, Request, StatusCode, header};
use loggia_protocol::Scope;
use tokio::time::{sleep, timeout};

use super::{App, Via, upstream::Replicas};
use crate::config::HostHeader;

const TIMEOUT: Duration = Duration::from_secs(10);
const BETWEEN_CHECKS: Duration = Duration::from_secs(60);

/// How servers turn away a name that they do not know.
pub fn may_refuse_host(status: StatusCode) -> bool {
    matches!(status.as_u16(), 400 | 403 | 404 | 421)
}

/// The status that `request` gets under the `public` name, if it fares better under the upstream's.
pub async fn refusal_of(
    replicas: &Replicas,
    public: &HeaderValue,
    request: impl Fn() -> Request<Body>,
) -> Option<StatusCode> {
    let mut named = request();
    named.headers_mut().insert(header::HOST, public.clone());
    let refused = status_of(replicas, named).await.filter(|status| may_refuse_host(*status))?;
    let served = status_of(replicas, request()).await?;
    (!may_refuse_host(served) && !served.is_server_error()).then_some(refused)
}

async fn status_of(replicas: &Replicas, request: Request<Body>) -> Option<StatusCode> {
    Some(timeout(TIMEOUT, replicas.send(request)).await.ok()?.ok()?.status())
}

/// Call when the app has refused its own root. Leaves a hint if `host_header` is the cure.
pub fn begin(app: &Arc<App>, via: Via) {
    if app.config.host_header == HostHeader::Upstream {
        return;
    }
    let Ok(turn) = app.host_check.clone().try_lock_owned() else { return };
    let app = app.clone();
    tokio::spawn(app.retired.clone().run_until_cancelled_owned(async move {
        let request = || App::request("/", app.assertion(None, Scope::Browse), None);
        if let Some(status) = refusal_of(&app.replicas, &app.addresses(via).host, request).await {
            let message = format!(
                "It answers {status} to its public name, and serves its upstream's name. Set \
                 `host_header = \"upstream\"`."
            );
            app.hints.note("host_header", message);
        }
        sleep(BETWEEN_CHECKS).await;
        drop(turn);
    }));
}
