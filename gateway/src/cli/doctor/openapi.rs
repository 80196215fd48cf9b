//! Finds an app's OpenAPI document, and says what the config makes of it.

use std::{sync::Arc, time::Duration};

use glob::Pattern;
use serde::Serialize;
use tokio::time::timeout;

use super::{Level, Report, Signer};
use crate::{
    apps::App,
    config::{AppConfig, Document, ImportConfig, OpenApiConfig},
    tools::{
        Availability, ToolCache,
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
/// The text stays within a screen. `--json` has every name.
const MAX_NAMED: usize = 6;

/// A document's operations, by what becomes of them.
#[derive(Default, Serialize)]
pub struct Operations {
    pub reading: Vec<String>,
    pub need_approval: Vec<String>,
    pub unattended: Vec<String>,
    pub left_out: Vec<LeftOut>,
    pub not_included: usize,
}

#[derive(Serialize)]
pub struct LeftOut {
    name: String,
    reason: String,
}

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
                return Some((config, Operations::of(&loaded)));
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
    let ImportConfig { include, exclude, unattended, changing, .. } = &config.import;
    for (key, globs, level) in [
        ("include", include, Level::Warning),
        ("unattended", unattended, Level::Warning),
        // A mistake in these two lets something through.
        ("exclude", exclude, Level::Fault),
        ("changing", changing, Level::Fault),
    ] {
        let is_idle = |glob: &&Pattern| !loaded.in_document.iter().any(|name| glob.matches(name));
        for glob in globs.iter().filter(is_idle).map(Pattern::as_str) {
            let nearest = loaded.in_document.iter().min_by_key(|it| strsim::levenshtein(it, glob));
            let fix = nearest.map_or("remove it".into(), |name| format!("did you mean {name:?}?"));
            let problem = format!("`{key}` has {glob:?}, which matches no operation");
            report.add(level, "unmatched_operation", problem, fix);
        }
    }
    let operations = Operations::of(&loaded);
    report.tools = operations.offered();
    if report.tools == 0 {
        report.fault("no_tools", "no operation is offered", "name some in `include`");
    }
    report.names = Some(loaded.names());
    report.operations = Some(operations);
}

async fn load(app: &AppConfig, config: &OpenApiConfig, signer: &Signer) -> Result<Loaded, String> {
    let cache = Arc::new(ToolCache::new(&app.id));
    let app = Arc::new(App::new(app.clone(), &signer.issuer, signer.keys.clone()));
    let loaded = Loader::default().load_if_changed(&app, config, &cache).await?;
    Ok(loaded.expect("a new loader has seen no version"))
}

impl Operations {
    fn of(loaded: &Loaded) -> Self {
        let not_included = loaded.in_document.len() - loaded.tools.tools.len();
        let mut all = Self { not_included, ..Self::default() };
        for (name, availability) in &loaded.tools.tools {
            let tool = match availability {
                Availability::Available(tool) | Availability::NotNow(tool, _) => &tool.declared,
                Availability::Closed(why) => {
                    let (name, reason) = (name.local().into(), why.message.clone());
                    all.left_out.push(LeftOut { name, reason });
                    continue;
                }
            };
            let group = match tool.annotations {
                hints if hints.consequential_hint => &mut all.need_approval,
                hints if hints.read_only_hint => &mut all.reading,
                _ => &mut all.unattended,
            };
            group.push(tool.name.clone());
        }
        all
    }

    pub fn offered(&self) -> usize {
        self.reading.len() + self.need_approval.len() + self.unattended.len()
    }

    pub fn lines(&self) -> Vec<String> {
        let more = |count: usize| match count.saturating_sub(MAX_NAMED) {
            0 => None,
            more => Some(format!("and {more} more")),
        };
        let mut lines = Vec::new();
        for (label, names) in [
            ("read only", &self.reading),
            ("need approval", &self.need_approval),
            ("change without approval", &self.unattended),
        ] {
            let shown = names.iter().take(MAX_NAMED).cloned().chain(more(names.len()));
            let line = format!("{label} ({}): {}", names.len(), Vec::from_iter(shown).join(", "));
            lines.extend((!names.is_empty()).then_some(line));
        }
        if !self.left_out.is_empty() {
            lines.push(format!("left out ({}):", self.left_out.len()));
            let each = self.left_out.iter().map(|it| format!("{}: {}", it.name, it.reason));
            let shown = each.take(MAX_NAMED).chain(more(self.left_out.len()));
            lines.extend(shown.map(|line| format!("  {line}")));
        }
        if self.not_included > 0 {
            lines.push(format!("not included ({})", self.not_included));
        }
        lines
    }
}
