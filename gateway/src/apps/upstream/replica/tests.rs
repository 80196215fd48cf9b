use std::{collections::HashSet, net::SocketAddr};

use axum::{Router, extract::ConnectInfo};
use http_body_util::BodyExt;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};

use super::*;

async fn replica_named(host: &str) -> (Replica, TcpListener) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{host}:{}", listener.local_addr().unwrap().port());
    (Replica::new(&url.parse().unwrap(), &[], Share::default()), listener)
}

#[tokio::test]
async fn connections_are_kept_until_the_name_leaves_their_address() {
    let (replica, listener) = replica_named("localhost").await;
    let peer = async |ConnectInfo(peer): ConnectInfo<SocketAddr>| peer.to_string();
    let app = Router::new().fallback(peer).into_make_service_with_connect_info::<SocketAddr>();
    tokio::spawn(axum::serve(listener, app).into_future());
    let connection_used = async || {
        let answer = replica.send(Request::default()).await.unwrap();
        answer.into_body().collect().await.unwrap().to_bytes()
    };

    let first = connection_used().await;
    replica.sweep().await;
    assert_eq!(connection_used().await, first);
    replica.connector.name_is_at(&HashSet::from([[127, 0, 0, 2].into()]));
    assert_ne!(connection_used().await, first);
}

#[tokio::test]
async fn a_server_that_ignores_a_half_closed_connection_is_asked_outright() {
    let (replica, listener) = replica_named("127.0.0.1").await;
    let serve = async {
        let _ignored = listener.accept().await.unwrap();
        let (mut asked, _) = listener.accept().await.unwrap();
        let mut start = [0; 10];
        asked.read_exact(&mut start).await.unwrap();
        assert_eq!(&start, b"OPTIONS * ");
        asked.write_all(b"HTTP/1.1 400 Bad Request\r\ncontent-length: 0\r\n\r\n").await.unwrap();
        (_ignored, asked)
    };
    let (pinged, _open) = tokio::join!(replica.ping(), serve);
    assert!(pinged.is_ok() && replica.take_answered());
}
