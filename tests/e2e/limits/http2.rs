//! HTTP/2 clients that send frames no browser would.

use std::sync::Arc;

use loggia_tests::{Authority, Client, Stack, WAIT_TIMEOUT};
use rustls::{
    ClientConfig, RootCertStore,
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, pem::PemObject},
};
use tokio::{
    io::{self, AsyncWriteExt},
    net::TcpStream,
    time::timeout,
};
use tokio_rustls::TlsConnector;

use super::{MEMORY_CAP, restart_after};

const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const SETTINGS: u8 = 4;
const CONTINUATION: u8 = 9;
const END_STREAM_AND_HEADERS: u8 = 5;
/// `GET https://loggia.localhost/` in HPACK.
const GET: &[u8] = b"\x82\x87\x84\x01\x10loggia.localhost";

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let length = &(payload.len() as u32).to_be_bytes()[1..];
    [length, &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

/// Sends `frames` on a new connection, which the gateway must then close.
async fn assert_cut(stack: &Stack, authority: &Authority, frames: Vec<u8>) {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(authority.pem().as_bytes()).unwrap()).unwrap();
    let config = ClientConfig::builder_with_provider(default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap();
    let mut config = config.with_root_certificates(roots).with_no_client_auth();
    config.alpn_protocols = vec![b"h2".into()];
    let socket = TcpStream::connect(stack.port("gateway").address()).await.unwrap();
    let name = "loggia.localhost".try_into().unwrap();
    let socket = TlsConnector::from(Arc::new(config)).connect(name, socket).await.unwrap();

    let (mut reading, mut writing) = io::split(socket);
    let preface = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_vec();
    let bytes = [preface, frame(SETTINGS, 0, 0, &[]), frames].concat();
    let send = async { _ = (writing.write_all(&bytes).await, writing.flush().await) };
    let closed = async { _ = io::copy(&mut reading, &mut io::sink()).await };
    timeout(WAIT_TIMEOUT, async { tokio::join!(send, closed) })
        .await
        .expect("the gateway hangs up");
}

#[tokio::test]
async fn floods_and_huge_headers_are_cut_while_others_are_served() {
    let (mut stack, authority) = (Stack::gateway("").await, Authority::generate());
    stack.url = stack.url.replace("http:", "https:");
    let names = ["loggia.localhost", "*.loggia.localhost"];
    stack.write_config(&authority.issue(&stack.directory().join("gateway"), &names));
    restart_after(&mut stack, MEMORY_CAP).await;
    let http = authority.client().build().unwrap();
    let chen = Client { http, ..stack.anonymous() }.sign_in("chen").await;

    let resets = (1..20_000).step_by(2).flat_map(|stream| {
        let cancel = frame(RST_STREAM, 0, stream, &8_u32.to_be_bytes());
        [frame(HEADERS, END_STREAM_AND_HEADERS, stream, GET), cancel].concat()
    });
    let continued = |payload: &[u8], count| {
        [frame(HEADERS, 0, 1, GET), frame(CONTINUATION, 0, 1, payload).repeat(count)].concat()
    };
    let fillers = [&b"\x00\x01x\x7e"[..], &[b'x'; 126]].concat().repeat(100);
    for frames in [resets.collect(), continued(&fillers, 100), continued(&[], 10_000)] {
        let ((), surface) = tokio::join!(assert_cut(&stack, &authority, frames), chen.surface());
        assert_eq!(surface["user"]["sub"], "chen");
    }
    chen.call_ok("get_signin_status", serde_json::json!({})).await;
}
