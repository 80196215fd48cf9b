//! An OpenID provider that signs anyone in. It keeps nothing: a code or a token says whose it is.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use axum::{
    Form, Json, Router,
    http::HeaderMap,
    routing::{get, post},
};
use jsonwebtoken::{Algorithm, EncodingKey, Header, jwk::Jwk};
use loggia_protocol::random_id;
use loggia_tests::{Client, Mock};
use reqwest::{Url, header};
use serde_json::json;

use crate::gateway::cookies_set_by;

/// A real provider is not on loopback.
pub const REFRESH_TIME: Duration = Duration::from_millis(100);

pub struct Provider {
    server: Mock,
    refreshes: Arc<AtomicU64>,
}

impl Provider {
    pub fn start() -> Self {
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
        let key = EncodingKey::from_ec_der(pair.to_pkcs8v1().unwrap().as_ref());
        let keys = json!({ "keys": [Jwk::from_encoding_key(&key, Algorithm::ES256).unwrap()] });
        let issuer =
            |headers: &HeaderMap| format!("http://{}", headers[header::HOST].to_str().unwrap());
        let discovery = async move |headers: HeaderMap| {
            let issuer = issuer(&headers);
            Json(json!({
                "authorization_endpoint": format!("{issuer}/authorize"),
                "token_endpoint": format!("{issuer}/token"),
                "jwks_uri": format!("{issuer}/keys"),
                "id_token_signing_alg_values_supported": ["ES256"],
                "issuer": issuer,
            }))
        };
        let refreshes = Arc::<AtomicU64>::default();
        let counter = refreshes.clone();
        let token = async move |headers: HeaderMap, Form(form): Form<HashMap<String, String>>| {
            if form.contains_key("refresh_token") {
                tokio::time::sleep(REFRESH_TIME).await;
                counter.fetch_add(1, Relaxed);
            }
            let grant = form.get("code").or(form.get("refresh_token")).unwrap();
            let [sub, nonce, ..] = Vec::from_iter(grant.split('.'))[..] else { panic!("{grant}") };
            let now = jiff::Timestamp::now().as_second();
            let claims = json!({
                "iss": issuer(&headers), "aud": "loggia", "iat": now, "exp": now + 300,
                "sub": sub, "nonce": nonce, "name": sub, "groups": ["Staff"],
            });
            Json(json!({
                "token_type": "Bearer",
                "id_token": jsonwebtoken::encode(&Header::new(Algorithm::ES256), &claims, &key).unwrap(),
                "access_token": "unused",
                "refresh_token": format!("{sub}.{nonce}.{}", random_id()),
            }))
        };
        let router = Router::new()
            .route("/.well-known/openid-configuration", get(discovery))
            .route("/keys", get(Json(keys)))
            .route("/token", post(token));
        Self { server: Mock::serve(router), refreshes }
    }

    pub fn config(&self) -> String {
        format!(
            "[signin.oidc]\nissuer = '{}'\nclient_id = 'loggia'\nclient_secret = 'benchmark'\n\
             roles = {{ staff = ['Staff'] }}\n",
            self.server.url()
        )
    }

    pub fn refreshes(&self) -> u64 {
        self.refreshes.load(Relaxed)
    }
}

/// A new browser's whole sign-in, as `sub`.
pub async fn sign_in(anonymous: &Client, sub: &str) -> Client {
    let sent = anonymous.get("/_loggia/signin/oidc").send().await.unwrap();
    let request: Url = sent.headers()[header::LOCATION].to_str().unwrap().parse().unwrap();
    let asked = HashMap::<_, _>::from_iter(request.query_pairs());
    let answer = [("state", &*asked["state"]), ("code", &format!("{sub}.{}", asked["nonce"]))];
    let callback = anonymous.get("/_loggia/signin/callback").query(&answer);
    let back = callback.header(header::COOKIE, cookies_set_by(&sent)).send().await.unwrap();
    assert_eq!(back.status(), 303, "{}", back.text().await.unwrap());
    Client { cookie: Some(cookies_set_by(&back)), ..anonymous.clone() }
}
