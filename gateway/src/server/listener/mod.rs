//! Accepts connections, and drains them at the end.

mod bodies;
mod capacity;
mod connection;
mod idle;
pub mod lasting;
mod write_timeout;

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use anyhow::anyhow;
use tokio::net::{TcpListener, TcpSocket};

use self::capacity::Capacity;
use super::{Gateway, route::Client};
use crate::base::socket::Socket;

/// Longer than any tool call.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(25);
/// Room for every tab reconnecting at once.
const BACKLOG: u32 = 4096;

pub fn bind(address: SocketAddr) -> anyhow::Result<TcpListener> {
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(cfg!(unix))?;
        socket.set_keepalive(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    listen().map_err(|cause| match cause.kind() {
        io::ErrorKind::AddrInUse => anyhow!(
            "cannot listen on {address}: the port is taken. Stop the program that has it, or \
             choose another port."
        ),
        _ => anyhow!("cannot listen on {address}: {cause}"),
    })
}

/// Serves until `stop` completes, then lets requests and calls in flight finish.
pub async fn serve(gateway: Arc<Gateway>, listener: TcpListener, stop: impl Future<Output = ()>) {
    tokio::select! {
        () = accept(&gateway, listener) => {}
        () = stop => {}
    }
    tracing::info!("draining");
    gateway.stopping.cancel();
    gateway.in_flight.close();
    if tokio::time::timeout(DRAIN_TIMEOUT, gateway.in_flight.wait()).await.is_err() {
        tracing::warn!(unfinished = gateway.in_flight.len(), "stopped waiting for the drain");
    }
    gateway.snapshot().registry.retire_apps_not_in(None);
    crate::audit::upkeep::finish(&gateway.audit, &gateway.database, &gateway.keys).await;
    crate::audit::feed::finish(&gateway.database, &gateway.keys, &gateway.snapshot().config).await;
    gateway.database.close().await;
}

async fn accept(gateway: &Arc<Gateway>, listener: TcpListener) {
    let endpoints = bodies::bounded(crate::server::endpoints::router(gateway));
    let mut capacity = Capacity::from_open_files();
    let tls = connection::acceptor(gateway);
    loop {
        match listener.accept().await {
            Ok((stream, peer)) => {
                let Some(file) = capacity.admit() else {
                    capacity.reject(stream, tls.is_some());
                    continue;
                };
                let stream = Socket::new(stream, file, write_timeout::WRITE_TIMEOUT);
                let client = Client::new(gateway.clone(), endpoints.clone(), peer.ip());
                gateway.in_flight.spawn(connection::serve_connection(stream, tls.clone(), client));
            }
            // Usually no file descriptor is free, and asking again at once would spin.
            Err(cause) => {
                tracing::warn!(%cause, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}
