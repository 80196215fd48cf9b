//! Stands between the gateway and an app, and spoils the app's answers on demand.

use std::{io, net::SocketAddr};

use loggia_tests::{Port, eventually_eq};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Hang,
    Reset,
    Garbage,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Healthy,
    /// Begins at the worst moment: the app has acted on a POST, and the gateway has not heard.
    Armed(Fault),
    Failing(Fault),
}

pub struct Saboteur {
    pub port: Port,
    state: watch::Sender<State>,
}

impl Saboteur {
    pub async fn before(app: &Port) -> Self {
        let (port, app) = (Port::reserve(), app.address());
        let listener = TcpListener::bind(port.address()).await.unwrap();
        let state = watch::Sender::new(State::Healthy);
        let saboteur = Self { port, state: state.clone() };
        tokio::spawn(async move {
            while let Ok((gateway, _)) = listener.accept().await {
                tokio::spawn(carry(gateway, app, state.clone()));
            }
        });
        saboteur
    }

    /// Returns once the fault has struck.
    pub async fn begin(&self, fault: Fault) {
        self.state.send_replace(State::Armed(fault));
        eventually_eq("the saboteur", State::Failing(fault), async || *self.state.borrow()).await;
    }

    pub fn end(&self) {
        self.state.send_replace(State::Healthy);
    }
}

async fn carry(
    mut gateway: TcpStream,
    app: SocketAddr,
    state: watch::Sender<State>,
) -> io::Result<()> {
    let mut app = TcpStream::connect(app).await?;
    let (mut up, mut down, mut is_changing) = ([0; 16 * 1024], [0; 16 * 1024], false);
    loop {
        let answer = tokio::select! {
            count = app.read(&mut down) => &down[..count?],
            count = gateway.read(&mut up) => {
                let request = &up[..count?];
                if request.is_empty() {
                    return Ok(());
                }
                let text = String::from_utf8_lossy(request);
                // A read, or the relay asking where to resume, changes nothing.
                let marks = ["idempotency-key", "specversion", "POST /do/", "tools/call"];
                is_changing |= marks.iter().any(|mark| text.contains(mark));
                app.write_all(request).await?;
                continue;
            }
        };
        let mut now = *state.borrow();
        if let (State::Armed(fault), true) = (now, std::mem::take(&mut is_changing)) {
            now = State::Failing(fault);
            state.send_replace(now);
        }
        match now {
            _ if answer.is_empty() => return Ok(()),
            State::Healthy | State::Armed(_) => gateway.write_all(answer).await?,
            State::Failing(Fault::Reset) => return gateway.set_zero_linger(),
            State::Failing(Fault::Garbage) => {
                let not_json = b"HTTP/1.1 200 OK\r\ncontent-length: 4\r\n\r\n{\xff\0[";
                let garbage = if answer.len() % 2 == 0 { &not_json[..] } else { b"\xff\0\r\n\r\n" };
                return gateway.write_all(garbage).await;
            }
            State::Failing(Fault::Hang) => {
                _ = state.subscribe().wait_for(|state| *state != now).await;
                return Ok(());
            }
        }
    }
}
