//! Ten thousand open tabs.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use axum::{
    extract::Request,
    middleware::{self, Next},
};
use futures_util::{StreamExt, future::join_all, stream};
use loggia_tests::Mock;
use tokio::{net::TcpStream, sync::broadcast};
use tokio_tungstenite::{
    WebSocketStream, client_async_with_config,
    tungstenite::{client::IntoClientRequest, protocol::WebSocketConfig},
};

use crate::{
    gateway::{Gateway, HOST, app},
    measure::{at_most, figure, peak_megabytes},
    surface::server_app,
};

const TABS: usize = 10_000;
/// Tabs come back over a few seconds, by their jittered backoff.
const ARRIVING_AT_ONCE: usize = 500;

pub async fn ten_thousand() {
    let changes = broadcast::Sender::new(1);
    let (asking, most_asking) = <(Arc<AtomicUsize>, Arc<AtomicUsize>)>::default();
    let most = most_asking.clone();
    let count = middleware::from_fn(move |request: Request, next: Next| {
        let asking = asking.clone();
        most.fetch_max(asking.fetch_add(1, SeqCst) + 1, SeqCst);
        async move { (next.run(request).await, asking.fetch_sub(1, SeqCst)).0 }
    });
    let delay = Duration::from_millis(5);
    let watched = Mock::serve(server_app(12, delay, changes.clone()).layer(count));
    let others = Mock::serve(server_app(12, delay, broadcast::Sender::new(1)));
    let apps = [("a", &watched), ("b", &others), ("c", &others)];
    let config = apps.map(|(id, mock)| app(id, mock.port(), "server")).concat();
    // Only a persona's session survives the restart.
    let people = (0..TABS).map(|n| {
        format!("signin.demo.personas.person-{n} = {{ name = 'person-{n}', roles = ['staff'] }}\n")
    });
    let config = String::from_iter(people) + &config;
    let mut gateway = Gateway::start(&config).await;
    let cookies = gateway.add_sessions(TABS).await;

    let mut sockets = open_tabs(&gateway, &cookies).await;
    let began = Instant::now();
    changes.send(()).unwrap();
    join_all(sockets.iter_mut().map(async |socket| {
        while !socket.next().await.unwrap().unwrap().to_text().unwrap().contains(r#""app":"a""#) {}
    }))
    .await;
    at_most("seconds to push a change to 10,000 tabs", began.elapsed().as_secs_f64(), 1.0);
    at_most("MB at the gateway's peak", peak_megabytes(&gateway.process), 200.0);

    gateway.process.respawn();
    gateway.process.wait_for_port(&gateway.port).await;
    drop(sockets);
    let began = Instant::now();
    let _sockets = open_tabs(&gateway, &cookies).await;
    figure("all back, with their tools, after a restart", began.elapsed().as_secs_f64(), "s");
    figure("most requests at one app at once", most_asking.load(SeqCst) as f64, "");
}

pub async fn open_socket(gateway: SocketAddr, cookie: &str) -> WebSocketStream<TcpStream> {
    let mut request = format!("ws://{HOST}/_loggia/live").into_client_request().unwrap();
    request.headers_mut().insert("cookie", cookie.parse().unwrap());
    let stream = TcpStream::connect(gateway).await.unwrap();
    let small = WebSocketConfig::default().read_buffer_size(256);
    client_async_with_config(request, stream, Some(small)).await.unwrap().0
}

/// Does what the page does: connects, then fetches the surface until it is whole.
async fn open_tabs(gateway: &Gateway, cookies: &[String]) -> Vec<WebSocketStream<TcpStream>> {
    let open = async |cookie: &String| {
        let socket = open_socket(gateway.port.address(), cookie).await;
        loop {
            let surface =
                gateway.client.http.get(format!("{}/_loggia/surface", gateway.client.origin));
            let surface = surface.header("cookie", cookie).send().await.unwrap().text().await;
            if surface.unwrap().matches(r#""status":"up""#).count() == 3 {
                return socket;
            }
        }
    };
    stream::iter(cookies).map(open).buffer_unordered(ARRIVING_AT_ONCE).collect().await
}
