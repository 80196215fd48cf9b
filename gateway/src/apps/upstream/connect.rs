//! Opens a connection to one replica of an app.

use std::{
    collections::HashSet,
    io,
    net::IpAddr,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;
use rustls::{
    ClientConfig,
    pki_types::{CertificateDer, ServerName},
};
use rustls_platform_verifier::ConfigVerifierExt;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpStream, lookup_host},
    time::timeout,
};
use tokio_rustls::TlsConnector;
use url::{Host, Url};

use super::{connection::Connection, idle::Activity};
use crate::base::{open_files::Share, socket::Socket, trust};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

static SYSTEM_TRUST: LazyLock<Result<Arc<ClientConfig>, rustls::Error>> =
    LazyLock::new(|| ClientConfig::with_platform_verifier().map(Arc::new));

pub struct Connector {
    host: String,
    port: u16,
    pub share: Share,
    tls: Option<Result<Arc<ClientConfig>, rustls::Error>>,
    /// How often the name has left an address that was in use.
    generation: AtomicU32,
    /// Where this generation's connections lead.
    in_use: Mutex<HashSet<IpAddr>>,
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
            _ => trust::only(ca).map(Arc::new),
        });
        Self { host, port, share, tls, generation: <_>::default(), in_use: <_>::default() }
    }

    pub async fn connect(&self) -> io::Result<Connection> {
        let connect = async {
            let file = self.share.open();
            let stream = TcpStream::connect((self.host.as_str(), self.port)).await?;
            let generation = self.note_use(stream.peer_addr()?.ip());
            let activity = Activity::default();
            let stream = Socket::new(stream, file, activity.clone());
            let mut connection = match &self.tls {
                None => Connection::over(stream, activity).await?,
                Some(trust) => {
                    let tls = TlsConnector::from(trust.clone().map_err(io::Error::other)?);
                    let name = ServerName::try_from(self.host.clone()).map_err(io::Error::other)?;
                    Connection::over(tls.connect(name, stream).await?, activity).await?
                }
            };
            connection.generation = generation;
            Ok(connection)
        };
        timeout(CONNECT_TIMEOUT, connect).await?
    }

    /// Completes once the server's own code has acted on a connection, which takes no request. The
    /// kernel alone accepts connections for a process that hangs.
    pub async fn ping(&self) -> io::Result<()> {
        if self.tls.is_some() {
            return self.connect().await.map(drop);
        }
        let _file = self.share.open();
        let connect = TcpStream::connect((self.host.as_str(), self.port));
        let mut stream = timeout(CONNECT_TIMEOUT, connect).await??;
        // A server that reads the end of a connection closes its own side, or resets it.
        _ = stream.shutdown().await;
        _ = stream.read(&mut [0]).await;
        Ok(())
    }

    /// A connection of an earlier generation is not used again.
    pub fn generation(&self) -> u32 {
        self.generation.load(Relaxed)
    }

    /// Looks the name up again. A lookup that fails changes nothing.
    pub async fn follow_name(&self) {
        if self.in_use.lock().is_empty() {
            return;
        }
        let lookup = lookup_host((self.host.as_str(), self.port));
        if let Ok(Ok(found)) = timeout(CONNECT_TIMEOUT, lookup).await {
            self.name_is_at(&found.map(|address| address.ip()).collect());
        }
    }

    pub(super) fn name_is_at(&self, addresses: &HashSet<IpAddr>) {
        let mut in_use = self.in_use.lock();
        if !in_use.is_subset(addresses) {
            in_use.clear();
            self.generation.fetch_add(1, Relaxed);
        }
    }

    fn note_use(&self, address: IpAddr) -> u32 {
        let mut in_use = self.in_use.lock();
        // An address cannot move, though a connection to 0.0.0.0 names another.
        if self.host.parse::<IpAddr>().is_err() {
            in_use.insert(address);
        }
        self.generation()
    }
}
