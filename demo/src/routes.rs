//! What the demo adds to the gateway, under `/_loggia/demo/`.

use std::sync::Arc;

use axum::{Router, extract::State, http::StatusCode, routing::post};
use include_dir::{Dir, include_dir};
use loggia::{Gateway, Refused, SignedIn, files};
use loggia_kit::Refusal;

use crate::apps::Apps;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/web");

pub fn router(apps: Arc<Apps>) -> Router<Arc<Gateway>> {
    Router::new()
        .route("/reset", post(move |State(gateway), _: SignedIn| reset(apps, gateway)))
        .route("/{*file}", files(&FILES))
}

async fn reset(apps: Arc<Apps>, gateway: Arc<Gateway>) -> Result<StatusCode, Refused> {
    // A task of its own, so that closing the tab cannot leave the demo half reset.
    let reset = tokio::spawn(async move {
        apps.reset().await?;
        gateway.reset_personas().await.map_err(|refusal| anyhow::anyhow!(refusal.message))
    });
    reset.await.map_err(anyhow::Error::from).flatten().map_err(|cause| {
        let message = format!("The reset did not finish: {cause:#}");
        Refused(Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "reset_failed", message))
    })?;
    Ok(StatusCode::NO_CONTENT)
}
