//! TLS towards browsers and towards apps.

use std::{fs, path::Path, sync::Arc};

use axum::{Router, http::HeaderMap, routing::any};
use loggia_tests::{Authority, Browser, Client, Mock, Port, Stack, Wire, button, eventually_eq};
use reqwest::Version;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpStream};

const NAMES: [&str; 2] = ["loggia.localhost", "*.loggia.localhost"];

fn echo() -> Mock {
    let echo = async |headers: HeaderMap, body: String| {
        let header = |name| headers.get(name).map_or("", |value| value.to_str().unwrap());
        format!("{} {} {body}", header("x-forwarded-proto"), header("cookie"))
    };
    Mock::serve(Router::new().fallback(any(echo)))
}

/// Restarts the gateway on https, with `config` and a certificate from `authority`.
async fn secure(stack: &mut Stack, authority: &Authority, config: &str) {
    stack.url = stack.url.replace("http:", "https:");
    let tls = authority.issue(&stack.directory().join("gateway"), &NAMES);
    stack.write_config(&format!("{config}{tls}"));
    stack.restart("gateway").await;
}

async fn sign_in(stack: &Stack, http: reqwest::ClientBuilder) -> Client {
    Client { http: http.build().unwrap(), ..stack.anonymous() }.sign_in("chen").await
}

/// Puts TLS in front of `app`, with the certificate at `stem`.
async fn terminate_tls(stem: &Path, app: &Mock) -> Port {
    let chain = vec![CertificateDer::from_pem_file(stem.with_extension("pem")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(stem.with_extension("key")).unwrap();
    let provider = rustls::crypto::aws_lc_rs::default_provider().into();
    let builder = rustls::ServerConfig::builder_with_provider(provider);
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let tls =
        tokio_rustls::TlsAcceptor::from(Arc::new(builder.with_single_cert(chain, key).unwrap()));
    let (port, app) = (Port::reserve(), app.port().address());
    let listener = TcpListener::bind(port.address()).await.unwrap();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let accepting = tls.accept(stream);
            tokio::spawn(async move {
                let (mut near, mut far) = (accepting.await?, TcpStream::connect(app).await?);
                tokio::io::copy_bidirectional(&mut near, &mut far).await
            });
        }
    });
    port
}

#[tokio::test]
async fn both_versions_of_http_are_served_with_hsts() {
    let (app, authority) = (echo(), Authority::generate());
    let mut stack = Stack::gateway("").await;
    secure(&mut stack, &authority, &app.config("echo", "none")).await;
    for (http, version) in
        [(authority.client(), Version::HTTP_2), (authority.client().http1_only(), Version::HTTP_11)]
    {
        let chen = sign_in(&stack, http).await;
        let request = chen.post("/apps/echo/").header("cookie", "a=1").header("cookie", "b=2");
        let response = request.body("hello").send().await.unwrap();
        assert_eq!(response.version(), version);
        assert_eq!(response.headers()["strict-transport-security"], "max-age=31536000");
        assert_eq!(response.text().await.unwrap(), "https a=1; b=2 hello");

        let head = chen.http.head(&stack.url).send().await.unwrap();
        let page = chen.get("/").send().await.unwrap().bytes().await.unwrap();
        assert_eq!(head.headers()["content-length"], page.len().to_string());
        assert_eq!(head.bytes().await.unwrap(), "");
    }

    let mut plain = Wire::to(stack.port("gateway")).await;
    plain.send("GET / HTTP/1.1\nHost: loggia.localhost\n\n").await;
    assert!(!plain.rest().await.contains("HTTP/1.1"));
}

#[tokio::test]
async fn the_page_its_frames_and_its_socket_work_in_chromium_over_http2() {
    let (app, authority) = (echo(), Authority::generate());
    let mut stack = Stack::gateway("").await;
    secure(&mut stack, &authority, &app.config("echo", "none")).await;
    let browser =
        Browser::with_flags(&["--enable-features=WebMCP", "--ignore-certificate-errors"]).await;
    let chen = sign_in(&stack, authority.client()).await;
    browser.set_cookie(&stack.url, chen.cookie.as_ref().unwrap()).await;
    let tab = browser.open(&format!("{}/apps/echo/", stack.url)).await;
    tab.app("echo").await.wait_for_text("https").await;
    tab.wait_for_tool("find_tools").await;
    assert_eq!(
        tab.eval("performance.getEntriesByType('navigation')[0].nextHopProtocol").await,
        "h2"
    );

    chen.sign_out().await;
    tab.wait_for_tool_count("find_tools", 0).await;
    assert!(!tab.has(button("Sign out")).await);
}

#[tokio::test]
async fn a_renewed_certificate_is_served_without_a_restart_and_a_broken_one_is_not() {
    let (old, new) = (Authority::generate(), Authority::generate());
    let mut stack = Stack::gateway("").await;
    secure(&mut stack, &old, "").await;
    let (url, stem) = (stack.url.clone(), stack.directory().join("gateway"));
    let is_trusted =
        async |by: &Authority| by.client().build().unwrap().get(&url).send().await.is_ok();
    assert!(is_trusted(&old).await && !is_trusted(&new).await);

    new.issue(&stem, &NAMES);
    eventually_eq("the new certificate", true, async || is_trusted(&new).await).await;
    fs::write(stem.with_extension("pem"), old.pem()).unwrap();
    stack.process("gateway").wait_for_line("are no pair").await;
    assert!(is_trusted(&new).await);
}

#[tokio::test]
async fn check_says_which_host_the_certificate_lacks() {
    let (app, authority) = (echo(), Authority::generate());
    let mut stack = Stack::gateway("").await;
    secure(&mut stack, &authority, &app.config("echo", "none")).await;
    stack.run_ok(&["check"]).await;
    authority.issue(&stack.directory().join("gateway"), &NAMES[..1]);
    let checked = stack.run(&["check"]).await;
    assert!(checked.output.contains("not valid for echo.loggia.localhost"), "{}", checked.output);
}

#[tokio::test]
async fn an_https_upstream_is_trusted_only_through_its_own_ca() {
    let (app, folder) = (echo(), TempDir::new().unwrap());
    let (private, other) = (Authority::generate(), Authority::generate());
    private.issue(&folder.path().join("app"), &["127.0.0.1"]);
    let port = terminate_tls(&folder.path().join("app"), &app).await;
    let mut config = String::new();
    for (id, authority) in [("right", Some(&private)), ("wrong", Some(&other)), ("system", None)] {
        config += &format!("[apps.{id}]\nupstream = 'https://{port}'\nroles = ['employee']\n");
        if let Some(authority) = authority {
            fs::write(folder.path().join(id), authority.pem()).unwrap();
            config += &format!("ca = {:?}\n", folder.path().join(id));
        }
    }
    let stack = Stack::gateway(&config).await;
    let chen = stack.client("chen").await;
    for (id, status) in [("right", 200), ("wrong", 503), ("system", 503)] {
        assert_eq!(chen.get_status(&format!("/apps/{id}/")).await, status, "{id}");
    }
}

#[tokio::test]
async fn a_self_signed_certificate_is_trusted_as_its_own_ca() {
    let (app, folder) = (echo(), TempDir::new().unwrap());
    let cases = [
        ("named", &["127.0.0.1"][..], 4000, "named", 200),
        ("nameless", &[], 4000, "nameless", 200),
        ("misnamed", &["other.example"], 4000, "misnamed", 503),
        ("expired", &["127.0.0.1"], 2020, "expired", 503),
        ("unlisted", &["127.0.0.1"], 4000, "named", 503),
    ];
    let (mut config, mut ports) = (String::new(), Vec::new());
    for (id, names, last_year, ca, _) in cases {
        Authority::self_signed(&folder.path().join(id), names, last_year);
        let port = terminate_tls(&folder.path().join(id), &app).await;
        let ca = folder.path().join(ca).with_extension("pem");
        config += &format!(
            "[apps.{id}]\nupstream = 'https://{port}'\nroles = ['employee']\nca = {ca:?}\n"
        );
        ports.push(port);
    }
    let stack = Stack::gateway(&config).await;
    let chen = stack.client("chen").await;
    for (id, .., status) in cases {
        let answer = chen.get(&format!("/apps/{id}/")).send().await.unwrap();
        assert_eq!(answer.status(), status, "{id}");
    }
}

#[tokio::test]
async fn behind_a_load_balancer_the_public_url_decides_the_scheme() {
    let app = echo();
    let config = format!("public_url = 'https://loggia.localhost'\n{}", app.config("echo", "none"));
    let stack = Stack::gateway(&config).await;
    let response = stack.client("chen").await.get("/apps/echo/").send().await.unwrap();
    assert!(response.headers().contains_key("strict-transport-security"));
    assert_eq!(response.text().await.unwrap().trim(), "https");
}
