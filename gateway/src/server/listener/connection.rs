//! One client's connection: TLS if there is any, then HTTP/1.1 or HTTP/2 until it ends or drains.

use std::{convert::Infallible, io, pin::Pin, sync::Arc, time::Duration};

use axum::response::Response;
use futures_util::{FutureExt, future::BoxFuture};
use http::{HeaderValue, Request, StatusCode, Version, header};
use hyper::{
    body::Incoming,
    server::conn::{http1, http2},
    service::service_fn,
};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use parking_lot::Mutex;
use rustls::{
    ServerConfig,
    crypto::aws_lc_rs::default_provider,
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    time::timeout,
};
use tokio_rustls::TlsAcceptor;

use super::{
    idle,
    lasting::{self, Lasting},
    write_timeout::WriteTimeout,
};
use crate::{
    base::{open_files, socket::Socket},
    server::{Gateway, route::Client},
};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HEADER_BYTES: u32 = 64 * 1024;

/// Presents the certificate of whichever config is in force.
pub fn acceptor(gateway: &Arc<Gateway>) -> Option<TlsAcceptor> {
    gateway.snapshot().config.tls.as_ref()?;
    let certificate = Arc::new(CurrentCertificate(gateway.clone()));
    let mut config = ServerConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()
        .expect("the default provider has the default versions")
        .with_no_client_auth()
        .with_cert_resolver(certificate);
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Some(Arc::new(config).into())
}

struct CurrentCertificate(Arc<Gateway>);

impl ResolvesServerCert for CurrentCertificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.snapshot().config.tls.clone()
    }
}

impl std::fmt::Debug for CurrentCertificate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("CurrentCertificate")
    }
}

pub async fn serve_connection(
    stream: Socket<WriteTimeout>,
    tls: Option<TlsAcceptor>,
    client: Client,
) {
    let connection = Arc::new(Connection { client, requests: <_>::default() });
    // Boxed, so that a connection's task is no larger than its own protocol needs.
    let Some(tls) = tls else { return connection.serve_http1(stream).await };
    match timeout(HANDSHAKE_TIMEOUT, Box::pin(tls.accept(stream))).await {
        Ok(Ok(stream)) if stream.get_ref().1.alpn_protocol() == Some(b"h2") => {
            Box::pin(connection.serve_http2(stream)).await;
        }
        Ok(Ok(stream)) => Box::pin(connection.serve_http1(stream)).await,
        Ok(Err(cause)) => tracing::debug!(%cause, "a TLS handshake failed"),
        Err(_) => tracing::debug!("a TLS handshake took too long"),
    }
}

trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}
impl<S: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for S {}

struct Connection {
    client: Client,
    requests: idle::Requests,
}

impl Connection {
    async fn serve_http1(self: Arc<Self>, stream: impl Stream) {
        if let Some(lasting) = Box::pin(self.answer_http1(stream)).await {
            _ = lasting.await;
        }
    }

    /// Until the connection ends, or has a response that is written without hyper.
    async fn answer_http1(
        self: Arc<Self>,
        stream: impl Stream,
    ) -> Option<BoxFuture<'static, io::Result<()>>> {
        let lasting = Mutex::new(None);
        let service = service_fn(|request| {
            self.clone().answer(request).map(|Ok(response)| {
                if response.extensions().get::<Lasting>().is_none() {
                    return Ok(response);
                }
                *lasting.lock() = Some(Box::new(response));
                Err("hyper stops here, and writes nothing")
            })
        });
        let mut serving = http1::Builder::new()
            .max_header_size(MAX_HEADER_BYTES as usize)
            .serve_connection(TokioIo::new(stream), service)
            .with_upgrades();
        self.supervise(&mut serving, |mut it| Pin::new(&mut **it).graceful_shutdown()).await;
        let response = lasting.lock().take()?;
        Some(lasting::write(serving.into_parts()?.io.into_inner(), response).boxed())
    }

    async fn serve_http2(self: Arc<Self>, stream: impl Stream) {
        // Boxed, because each stream's future is moved several times on its way into a task.
        let service = service_fn(|request| Box::pin(self.clone().answer(request)));
        let serving = http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .keep_alive_interval(idle::PERIOD)
            .max_header_list_size(MAX_HEADER_BYTES)
            .serve_connection(TokioIo::new(stream), service);
        self.supervise(serving, |serving| serving.graceful_shutdown()).await;
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response, Infallible> {
        self.requests.count_one();
        let is_http1 = request.version() < Version::HTTP_2;
        let mut response = self.client.handle(request).await;
        // Kept alive, the clients that one app turns away would hold the files that others need.
        if is_http1
            && response.status() == StatusCode::SERVICE_UNAVAILABLE
            && open_files::are_scarce()
        {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        Ok(response)
    }

    fn supervise<C: Future<Output = hyper::Result<()>>>(
        &self,
        serving: C,
        shut_down: impl FnOnce(Pin<&mut C>),
    ) -> impl Future<Output = ()> {
        let stopping = self.client.gateway.stopping.child_token();
        self.requests.supervise(serving, shut_down, idle::PERIOD, stopping)
    }
}
