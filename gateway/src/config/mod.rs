//! The config, as the rest of the gateway sees it: parsed, checked and complete.
//!
//! `load.rs` reads the top-level keys, and each table has a function of its own. A key that nothing
//! reads is reported as unknown. `schemas/config.json` describes each key for editors, and a test
//! holds the two together.

mod app;
mod cases;
mod exposure;
mod flows;
mod frame;
mod import;
mod include;
mod load;
mod mcp_endpoint;
mod mistake;
mod oidc;
mod operations;
mod public_url;
mod redirect_uri;
mod routes;
pub mod rules;
mod services;
mod signin;
mod source;
mod surface;
mod table;
#[cfg(test)]
mod tests;
mod tls;
mod value;

use std::{collections::BTreeMap, net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Context;
use rustls::{pki_types::CertificateDer, sign::CertifiedKey};
use serde::Deserialize;
use url::Url;

use self::rules::Rule;
pub use self::{
    cases::{Case, Decision, Question},
    flows::Flow,
    frame::{FEATURES, SERVICE_WORKERS},
    import::{Document, ImportConfig, McpConfig, OpenApiConfig},
    include::Sources,
    mcp_endpoint::McpEndpoint,
    mistake::{Mistake, Mistakes, Place, choose_from, nearest},
    oidc::OidcSignIn,
    operations::{ApprovalConfig, AuditConfig, KeptArguments, Log},
    public_url::PublicUrl,
    redirect_uri::{RedirectUri, is_loopback_name},
    routes::{PathPattern, Route, RouteEffect},
    services::{Service, ServiceAccess, is_service_id},
    surface::SurfaceConfig,
};
use self::{include::KnownApps, table::Table, value::Value};

#[derive(Clone, Debug)]
pub struct Config {
    pub public_url: PublicUrl,
    pub listen: SocketAddr,
    /// `sqlite:FILE` or `postgres://…`.
    pub store: String,
    pub tls: Option<Arc<CertifiedKey>>,
    /// Where health and metrics are served.
    pub admin: Option<SocketAddr>,
    /// Between failing `/readyz` and closing the port.
    pub shutdown_delay: Duration,
    pub log: Log,
    /// Load balancers whose forwarding headers are believed.
    pub trusted_proxies: Vec<ipnet::IpNet>,
    pub session: SessionLimits,
    pub signin: SignIn,
    pub approval: ApprovalConfig,
    /// In the order of the page's navigation.
    pub apps: Vec<AppConfig>,
    /// Sorted by name.
    pub rules: Vec<Rule>,
    pub cases: Vec<Case>,
    pub flows: Vec<Flow>,
    /// Who may see the status.
    pub operator_roles: Vec<String>,
    pub audit: AuditConfig,
    pub surface: SurfaceConfig,
    pub mcp: Option<McpEndpoint>,
    pub sources: Sources,
    /// Mentions of apps whose included file is absent, and of roles that nothing grants. They fail
    /// `loggia check` but not the gateway, so that one team's change need not wait for another's.
    pub loose_ends: Vec<Mistake>,
}

#[derive(Clone, Copy, Debug)]
pub struct SessionLimits {
    pub idle: Duration,
    pub lifetime: Duration,
}

#[derive(Clone, Debug)]
pub struct SignIn {
    pub demo: Option<DemoSignIn>,
    pub oidc: Option<OidcSignIn>,
    pub services: Vec<Service>,
}

/// One-click sign-in, with no password.
#[derive(Clone, Debug)]
pub struct DemoSignIn {
    pub allow_remote: bool,
    pub personas: Vec<Persona>,
}

#[derive(Clone, Debug)]
pub struct Persona {
    pub id: String,
    pub name: String,
    pub email: String,
    pub roles: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AppConfig {
    /// A DNS label without an underscore: the app's host, mount and tool prefix.
    pub id: String,
    pub title: String,
    /// Origins of the app's replicas. Never empty.
    pub upstreams: Vec<Url>,
    /// The only authorities trusted for an https upstream. Empty for the system's.
    pub ca: Vec<CertificateDer<'static>>,
    /// Who may enter. Never empty.
    pub roles: Vec<String>,
    pub tools: ToolSource,
    pub open: Open,
    pub shared_origin: bool,
    /// Browser features, from [`FEATURES`].
    pub allow: Vec<String>,
    /// The ids of the apps whose pages may fetch from it and embed it.
    pub called_from: Vec<String>,
    /// Paths to which another site may post, to finish the app's own login.
    pub callback_paths: Vec<String>,
    /// A path that answers below 500 while a replica can serve.
    pub health_path: Option<String>,
    /// Plain request headers, in lower case, that carry a claim for an app that reads no assertion.
    pub claim_headers: BTreeMap<String, Claim>,
    pub host_header: HostHeader,
    /// How long its pages may take to begin an answer, if not the default.
    pub timeout: Option<Duration>,
    /// Those of the central file's `[[routes]]` that name it.
    pub routes: Vec<Route>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ToolSource {
    Server,
    Page,
    OpenApi(Arc<OpenApiConfig>),
    Mcp(Arc<McpConfig>),
    None,
}

/// Which name a proxied request has in `Host`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostHeader {
    Public,
    Upstream,
}

/// Where an app's pages are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Open {
    Frame,
    /// As a top-level document on its own host.
    Tab,
    /// It has only tools, and no request is proxied to it.
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Claim {
    Sub,
    Name,
    Email,
    Roles,
    Subject,
    Username,
}

impl Config {
    pub fn is_operator(&self, roles: &[String]) -> bool {
        self.operator_roles.iter().any(|role| roles.contains(role))
    }

    pub fn is_auditor(&self, roles: &[String]) -> bool {
        self.audit.roles.iter().any(|role| roles.contains(role))
    }

    pub fn app(&self, id: &str) -> Option<&AppConfig> {
        self.apps.iter().find(|app| app.id == id)
    }

    /// For an id that a person typed.
    pub fn app_named(&self, id: &str) -> anyhow::Result<&AppConfig> {
        self.app(id).with_context(|| {
            let ids: Vec<_> = self.apps.iter().map(|app| app.id.as_str()).collect();
            format!("no app is named {id:?}; {}", choose_from(id, &ids))
        })
    }
}

impl AppConfig {
    pub fn has_service_workers(&self) -> bool {
        self.allow.iter().any(|feature| feature == SERVICE_WORKERS)
    }

    pub fn admits(&self, roles: &[String]) -> bool {
        self.roles.iter().any(|role| roles.contains(role))
    }
}

impl ToolSource {
    pub fn has_tools(&self) -> bool {
        !matches!(self, Self::None)
    }

    /// Whether the app's own script registers its tools, and so needs the bridge.
    pub fn runs_in_page(&self) -> bool {
        match self {
            Self::Page => true,
            Self::Server | Self::OpenApi(_) | Self::Mcp(_) | Self::None => false,
        }
    }

    pub fn import(&self) -> Option<&ImportConfig> {
        match self {
            Self::OpenApi(config) => Some(&config.import),
            Self::Mcp(config) => Some(&config.import),
            Self::Server | Self::Page | Self::None => None,
        }
    }

    /// As the config writes it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Server => "server",
            Self::Page => "page",
            Self::OpenApi(_) => "openapi",
            Self::Mcp(_) => "mcp",
            Self::None => "none",
        }
    }
}
