//! Health checks of each replica.

use std::{sync::Arc, time::Duration};

use loggia_protocol::Scope;
use serde::Serialize;
use tokio::time::timeout;

use super::{
    App,
    upstream::{Failure, Replica, Replicas},
};

const PROBE_WHILE_UP: Duration = Duration::from_secs(2);
const PROBE_WHILE_DOWN: Duration = Duration::from_millis(500);
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Hash, Serialize)]
pub struct ReplicaCount {
    up: usize,
    total: usize,
}

impl ReplicaCount {
    /// `Some` while some of the app's replicas are up and others are down.
    pub fn if_degraded(app: &App) -> Option<Self> {
        let all = [&app.replicas].into_iter().chain(&app.tool_upstream).flat_map(Replicas::all);
        let (up, total) = (all.clone().filter(|it| it.is_up()).count(), all.count());
        (1..total).contains(&up).then_some(Self { up, total })
    }
}

/// Checks until the app is retired.
pub fn monitor(app: Arc<App>) -> Arc<App> {
    let of_pages = app.replicas.all().iter().map(|it| (it, app.config.health_path.clone()));
    let of_tools = app.tool_upstream.iter().flat_map(Replicas::all).map(|it| (it, None));
    for (replica, path) in of_pages.chain(of_tools) {
        let (app, replica) = (app.clone(), replica.clone());
        tokio::spawn(app.retired.clone().run_until_cancelled_owned(async move {
            follow_health(&app, &replica, path.as_deref()).await;
        }));
    }
    app
}

async fn follow_health(app: &App, replica: &Replica, path: Option<&str>) {
    let mut was_up = true;
    loop {
        let probed = probe(app, replica, path).await;
        let is_up = probed.is_ok();
        replica.set_up(is_up);
        match probed {
            Ok(()) if !was_up => {
                tracing::info!(app = app.id(), %replica, "an upstream is up")
            }
            Err(cause) if was_up => {
                tracing::warn!(app = app.id(), %replica, %cause, "an upstream is down")
            }
            _ => {}
        }
        if is_up != was_up {
            app.health_changed.send_replace(());
        }
        was_up = is_up;
        replica.sweep().await;
        let pause = if is_up { PROBE_WHILE_UP } else { PROBE_WHILE_DOWN };
        _ = timeout(pause, replica.health_check_requested()).await;
    }
}

async fn probe(app: &App, replica: &Replica, path: Option<&str>) -> Result<(), Failure> {
    let Some(path) = path else {
        replica.take_answered();
        // A server with a long queue is slow to reach the ping, and does not hang.
        let unless_busy = |_| replica.take_answered().then_some(()).ok_or(Failure::TimedOut);
        return timeout(PROBE_TIMEOUT, replica.ping()).await.unwrap_or_else(unless_busy);
    };
    let request = App::request(path, app.assertion(None, Scope::Browse), None);
    let answer = timeout(PROBE_TIMEOUT, replica.send(request)).await.or(Err(Failure::TimedOut))?;
    match answer?.status() {
        status if status.is_server_error() => Err(Failure::Invalid(format!("is {status}"))),
        _ => Ok(()),
    }
}
