//! Finds an app's OpenAPI document, and says what the config makes of it.

use std::{sync::Arc, time::Duration};

use tokio::time::timeout;

use super::{
    Report, Signer,
    import::{self, Operations},
};
use crate::{
    apps::App,
    config::{AppConfig, Document, ImportConfig, OpenApiConfig},
    tools::{
        ToolCache,
        openapi::{Loaded, Loader},
    },
};

/// Where FastAPI, springdoc, ASP.NET, Gitea, NestJS, Quarkus, Django REST framework, Rails and
/// others put it.
const USUAL_PATHS: [&str; 17] = [
    "/openapi.json",
    "/openapi.yaml",
    "/swagger.json",
    "/swagger.yaml",
    "/swagger.v1.json",
    "/v3/api-docs",
    "/v2/api-docs",
    "/swagger/v1/swagger.json",
    "/openapi/v1.json",
    "/swagger/doc.json",
    "/api-json",
    "/q/openapi",
    "/api/schema/",
    "/api/openapi.json",
    "/api/v1/openapi.json",
    "/api/v3/openapi.json",
    "/api-docs/v1/swagger.yaml",
];
const SEARCH_TIMEOUT: Duration = Duration::from_secs(45);

/// The first usable document at a usual path, with all of its operations included.
pub async fn discover(app: &AppConfig, signer: &Signer) -> Option<(OpenApiConfig, Operations)> {
    let search = async {
        for path in USUAL_PATHS {
            let config = OpenApiConfig {
                document: Document::Served(path.into()),
                base_path: None,
                keep_slashes: Vec::new(),
                import: ImportConfig::everything(),
            };
            if let Ok(loaded) = load(app, &config, signer).await {
                return Some((config, Operations::of(&loaded.in_document, &loaded.tools)));
            }
        }
        None
    };
    timeout(SEARCH_TIMEOUT, search).await.ok()?
}

/// It calls no operation.
pub async fn check(app: &AppConfig, config: &OpenApiConfig, signer: &Signer, report: &mut Report) {
    let loaded = match load(app, config, signer).await {
        Ok(loaded) => loaded,
        Err(why) => {
            let fix = "correct the document, or the `document` or `file` that names it";
            return report.fault("no_document", format!("{}: {why}", config.document), fix);
        }
    };
    import::check(&config.import, "operation", &loaded.in_document, &loaded.tools, report);
}

async fn load(app: &AppConfig, config: &OpenApiConfig, signer: &Signer) -> Result<Loaded, String> {
    let cache = Arc::new(ToolCache::new(&app.id));
    let app = Arc::new(App::new(app.clone(), &signer.issuer, signer.keys.clone()));
    let loaded = Loader::default().load_if_changed(&app, config, &cache).await?;
    Ok(loaded.expect("a new loader has seen no version"))
}
