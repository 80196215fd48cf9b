//! A TCP proxy that a test can make drop all traffic.

use std::net::SocketAddr;

use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
};

use crate::Port;

/// Carries TCP to a port on loopback.
pub struct TcpProxy {
    port: Port,
    is_silent: watch::Sender<bool>,
}

impl TcpProxy {
    pub async fn to(far_end: &Port) -> Self {
        let (port, far_end) = (Port::reserve(), far_end.address());
        let listener = TcpListener::bind(port.address()).await.expect("a reserved port");
        let (is_silent, silence) = watch::channel(false);
        tokio::spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                tokio::spawn(forward(near, far_end, silence.clone()));
            }
        });
        Self { port, is_silent }
    }

    pub fn port(&self) -> &Port {
        &self.port
    }

    /// Every connection stays open, and carries nothing ever again.
    pub fn go_silent(&self) {
        self.is_silent.send_replace(true);
    }

    /// New connections work, as after a failover.
    pub fn come_back(&self) {
        self.is_silent.send_replace(false);
    }
}

async fn forward(mut near: TcpStream, far_end: SocketAddr, mut silence: watch::Receiver<bool>) {
    let Ok(mut far) = TcpStream::connect(far_end).await else { return };
    _ = (near.set_nodelay(true), far.set_nodelay(true));
    tokio::select! {
        biased;
        _ = silence.wait_for(|is_silent| *is_silent) => {}
        _ = copy_bidirectional(&mut near, &mut far) => return,
    }
    while silence.changed().await.is_ok() {}
}
