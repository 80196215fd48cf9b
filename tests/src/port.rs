//! A loopback port that stays reserved for a test while its servers restart.

use std::{
    fmt,
    net::{Ipv4Addr, SocketAddr},
};

use tokio::net::TcpSocket;

/// Holds a socket that is bound and never listens. The kernel gives its port to nobody who asks
/// for a free one, yet a server that names it can listen there, again and again.
pub struct Port {
    address: SocketAddr,
    _holder: TcpSocket,
}

impl Port {
    pub fn reserve() -> Self {
        let holder = TcpSocket::new_v4().expect("a socket");
        holder.set_reuseaddr(true).expect("SO_REUSEADDR");
        holder.bind((Ipv4Addr::LOCALHOST, 0).into()).expect("a free port");
        Self { address: holder.local_addr().expect("a bound socket"), _holder: holder }
    }

    pub fn number(&self) -> u16 {
        self.address.port()
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Such as `http://127.0.0.1:40123`.
    pub fn url(&self) -> String {
        format!("http://{self}")
    }
}

/// Such as `127.0.0.1:40123`.
impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(f)
    }
}
