//! Finds an app's MCP server, and lists its tools. It calls none.

use std::{sync::Arc, time::Duration};

use tokio::time::timeout;

use super::{
    Report, Signer,
    import::{self, Operations},
};
use crate::{
    apps::{App, upstream::Failure},
    config::{AppConfig, ImportConfig, McpConfig},
    tools::{Inspection, inspect_mcp},
};

const USUAL_PATHS: [&str; 3] = ["/mcp", "/mcp/", "/api/mcp"];
const TIMEOUT: Duration = Duration::from_secs(10);

/// The first server at a usual path, with all of its tools included.
pub async fn discover(app: &AppConfig, signer: &Signer) -> Option<(Arc<McpConfig>, Operations)> {
    for path in USUAL_PATHS {
        let config = Arc::new(McpConfig { path: path.into(), import: ImportConfig::everything() });
        if let Ok(Inspection { names, tools }) = inspect(app, &config, signer).await {
            return Some((config, Operations::of(&names, &tools)));
        }
    }
    None
}

pub async fn check(app: &AppConfig, config: &Arc<McpConfig>, signer: &Signer, report: &mut Report) {
    match inspect(app, config, signer).await {
        Ok(Inspection { names, tools }) => {
            import::check(&config.import, "tool", &names, &tools, report)
        }
        Err(failure) => {
            let fix = "set `path` to its Streamable HTTP endpoint, and any credential in `headers`; \
                       the doctor asks as the gateway, with no `claim_headers`";
            report.fault("no_mcp_server", format!("{}: {failure}", config.path), fix);
        }
    }
}

async fn inspect(
    app: &AppConfig,
    config: &Arc<McpConfig>,
    signer: &Signer,
) -> Result<Inspection, Failure> {
    let app = App::new(app.clone(), &signer.issuer, signer.keys.clone());
    timeout(TIMEOUT, inspect_mcp(app.into(), config.clone()))
        .await
        .unwrap_or(Err(Failure::TimedOut))
}
