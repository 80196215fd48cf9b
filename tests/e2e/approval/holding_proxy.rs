//! A TCP proxy between the gateway and an app, which can hold an approved call or its answer.

use std::{net::SocketAddr, sync::Arc};

use loggia_tests::{Port, eventually_eq};
use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hold {
    /// The gateway has sent the call, and the app has not seen it.
    Call,
    /// The app has acted, and the gateway has not heard.
    Answer,
}

#[derive(Clone, Copy, Default)]
struct Gate {
    hold: Option<Hold>,
    held: usize,
    grants: usize,
}

pub struct HoldingProxy {
    pub port: Port,
    gate: Arc<watch::Sender<Gate>>,
}

impl HoldingProxy {
    pub async fn to(app: &Port) -> Self {
        let (port, app, gate) = (Port::reserve(), app.address(), Arc::default());
        let listener = TcpListener::bind(port.address()).await.unwrap();
        let proxy = Self { port, gate: Arc::clone(&gate) };
        tokio::spawn(async move {
            while let Ok((gateway, _)) = listener.accept().await {
                tokio::spawn(carry(gateway, app, gate.clone()));
            }
        });
        proxy
    }

    pub fn hold(&self, hold: Hold) {
        self.gate.send_modify(|gate| (gate.hold, gate.held) = (Some(hold), 0));
    }

    pub async fn wait_until_holding(&self) {
        eventually_eq("what the proxy holds", 1, async || self.gate.borrow().held).await;
    }

    /// Cuts the connection that it holds. What was held is lost.
    pub fn cut(&self) {
        self.gate.send_modify(|gate| gate.hold = None);
    }

    pub fn grants_seen(&self) -> usize {
        self.gate.borrow().grants
    }
}

async fn carry(
    mut gateway: TcpStream,
    app: SocketAddr,
    gate: Arc<watch::Sender<Gate>>,
) -> io::Result<()> {
    let mut app = TcpStream::connect(app).await?;
    let (mut up, mut down, mut has_grant) = ([0; 16 * 1024], [0; 16 * 1024], false);
    loop {
        let (bytes, to, step) = tokio::select! {
            count = gateway.read(&mut up) => (&up[..count?], &mut app, Hold::Call),
            count = app.read(&mut down) => (&down[..count?], &mut gateway, Hold::Answer),
        };
        if String::from_utf8_lossy(bytes).contains("x-loggia-grant") {
            gate.send_modify(|gate| gate.grants += 1);
            has_grant = true;
        }
        if bytes.is_empty() {
            return Ok(());
        }
        if has_grant && gate.borrow().hold == Some(step) {
            gate.send_modify(|gate| gate.held += 1);
            _ = gate.subscribe().wait_for(|gate| gate.hold.is_none()).await;
            return Ok(());
        }
        has_grant &= step == Hold::Call;
        to.write_all(bytes).await?;
    }
}
