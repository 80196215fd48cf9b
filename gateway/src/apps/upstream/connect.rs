//! Opens a connection to one replica of an app.

use std::{
    io,
    sync::{Arc, LazyLock},
    time::Duration,
};

use rustls::{
    ClientConfig, RootCertStore,
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, ServerName},
};
use rustls_platform_verifier::ConfigVerifierExt;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use url::{Host, Url};

use super::{connection::Connection, idle::Activity};
use crate::base::{open_files::Share, socket::Socket};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

static SYSTEM_TRUST: LazyLock<Result<Arc<ClientConfig>, rustls::Error>> =
    LazyLock::new(|| ClientConfig::with_platform_verifier().map(Arc::new));

pub struct Connector {
    host: String,
    port: u16,
    pub share: Share,
    tls: Option<Result<Arc<ClientConfig>, rustls::Error>>,
}

impl Connector {
    /// With no `ca`, the system's authorities are trusted.
    pub fn new(url: &Url, ca: &[CertificateDer<'static>], share: Share) -> Self {
        let host = match url.host() {
            Some(Host::Ipv6(address)) => address.to_string(),
            _ => url.host_str().unwrap_or_default().into(),
        };
        let port = url.port_or_known_default().unwrap_or_default();
        let tls = (url.scheme() == "https").then(|| match ca {
            [] => SYSTEM_TRUST.clone(),
            _ => private_trust(ca),
        });
        Self { host, port, share, tls }
    }

    pub async fn connect(&self) -> io::Result<Connection> {
        let connect = async {
            let file = self.share.open();
            let stream = TcpStream::connect((self.host.as_str(), self.port)).await?;
            let activity = Activity::default();
            let stream = Socket::new(stream, file, activity.clone());
            let Some(trust) = &self.tls else { return Connection::over(stream, activity).await };
            let trust = trust.clone().map_err(io::Error::other)?;
            let name = ServerName::try_from(self.host.clone()).map_err(io::Error::other)?;
            Connection::over(TlsConnector::from(trust).connect(name, stream).await?, activity).await
        };
        tokio::time::timeout(CONNECT_TIMEOUT, connect).await?
    }
}

fn private_trust(ca: &[CertificateDer<'static>]) -> Result<Arc<ClientConfig>, rustls::Error> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(ca.iter().cloned());
    let builder = ClientConfig::builder_with_provider(default_provider().into());
    let builder = builder.with_safe_default_protocol_versions()?;
    Ok(Arc::new(builder.with_root_certificates(roots).with_no_client_auth()))
}
