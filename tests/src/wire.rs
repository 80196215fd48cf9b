//! HTTP by hand, for what a well-behaved client or server would never send.

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::mpsc,
    time::timeout,
};

use crate::{Port, WAIT_TIMEOUT};

/// One end of a TCP connection.
pub struct Wire {
    stream: TcpStream,
    unread: String,
}

/// The head of a request or a response.
#[derive(Debug)]
pub struct Head(pub String);

impl Wire {
    pub async fn to(port: &Port) -> Self {
        let stream = TcpStream::connect(port.address()).await.expect("the server listens");
        Self { stream, unread: String::new() }
    }

    /// Sends `text`, each of whose lines ends as HTTP's do. The peer may have hung up.
    pub async fn send(&mut self, text: &str) {
        _ = self.stream.write_all(text.replace('\n', "\r\n").as_bytes()).await;
    }

    /// Everything up to and including `end`.
    pub async fn read_through(&mut self, end: &str) -> String {
        loop {
            if let Some(at) = self.unread.find(end) {
                return self.unread.drain(..at + end.len()).collect();
            }
            assert!(self.fill().await, "closed before {end:?}, after {:?}", self.unread);
        }
    }

    pub async fn head(&mut self) -> Head {
        Head(self.read_through("\r\n\r\n").await)
    }

    /// Everything until the peer closes the connection.
    pub async fn rest(mut self) -> String {
        while self.fill().await {}
        self.unread
    }

    async fn fill(&mut self) -> bool {
        let mut bytes = [0; 4096];
        let read = timeout(WAIT_TIMEOUT, self.stream.read(&mut bytes)).await;
        let count = read.unwrap_or_else(|_| panic!("silence after {:?}", self.unread)).unwrap_or(0);
        self.unread += &String::from_utf8_lossy(&bytes[..count]);
        count > 0
    }
}

impl Head {
    pub fn first_line(&self) -> &str {
        self.0.lines().next().unwrap_or_default()
    }

    pub fn status(&self) -> u16 {
        self.0.split(' ').nth(1).and_then(|it| it.parse().ok()).expect("a status line")
    }

    pub fn all(&self, name: &str) -> Vec<&str> {
        let headers = self.0.lines().skip(1).filter_map(|line| line.split_once(": "));
        headers.filter(|(it, _)| it.eq_ignore_ascii_case(name)).map(|(_, value)| value).collect()
    }
}

/// An upstream whose every byte the test writes.
pub struct WireServer {
    pub port: Port,
    connections: mpsc::UnboundedReceiver<Wire>,
}

impl WireServer {
    pub async fn start() -> Self {
        let port = Port::reserve();
        let listener = TcpListener::bind(port.address()).await.expect("a reserved port");
        let (accepted, connections) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let accepted = accepted.clone();
                tokio::spawn(async move {
                    // A health check connects and says nothing.
                    if stream.peek(&mut [0]).await.is_ok_and(|count| count > 0) {
                        _ = accepted.send(Wire { stream, unread: String::new() });
                    }
                });
            }
        });
        Self { port, connections }
    }

    /// The next new connection that brings a request, and that request's head.
    pub async fn accept(&mut self) -> (Wire, Head) {
        let accepted = timeout(WAIT_TIMEOUT, self.connections.recv()).await;
        let mut wire = accepted.ok().flatten().expect("a request reaches the upstream");
        let head = wire.head().await;
        (wire, head)
    }
}
