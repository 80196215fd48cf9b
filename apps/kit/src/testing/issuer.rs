//! The signing half of a gateway.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard},
};

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use axum::{Json, Router, routing::get};
use jsonwebtoken::{
    Algorithm, EncodingKey, Header,
    jwk::{Jwk, JwkSet},
};
use loggia_protocol::random_id;
use serde::Serialize;
use tokio::net::TcpListener;

/// Signs tokens, and publishes its key on a loopback port until the test's runtime ends.
#[derive(Clone)]
pub struct Issuer {
    address: SocketAddr,
    keys: Arc<Mutex<KeyPair>>,
}

struct KeyPair {
    private: EncodingKey,
    public: Jwk,
    fetches: usize,
}

impl Issuer {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let address = listener.local_addr().expect("a bound address");
        let issuer = Self { address, keys: Arc::new(Mutex::new(KeyPair::generate())) };
        let publisher = issuer.clone();
        let publish = async move || {
            let mut keys = publisher.keys();
            keys.fetches += 1;
            Json(JwkSet { keys: vec![keys.public.clone()] })
        };
        let router = Router::new().route("/.well-known/jwks.json", get(publish));
        tokio::spawn(axum::serve(listener, router).into_future());
        issuer
    }

    pub fn url(&self) -> String {
        format!("http://gateway.localhost:{}", self.address.port())
    }

    /// A JWT whose `typ` header is `kind`.
    pub fn sign(&self, kind: &str, claims: &impl Serialize) -> String {
        let keys = self.keys();
        let mut header = Header::new(Algorithm::ES256);
        header.typ = Some(kind.into());
        header.kid.clone_from(&keys.public.common.key_id);
        jsonwebtoken::encode(&header, claims, &keys.private).expect("a generated key signs")
    }

    /// Replaces the key.
    pub fn rotate(&self) {
        let mut keys = self.keys();
        *keys = KeyPair { fetches: keys.fetches, ..KeyPair::generate() };
    }

    /// How often the key has been fetched.
    pub fn fetches(&self) -> usize {
        self.keys().fetches
    }

    fn keys(&self) -> MutexGuard<'_, KeyPair> {
        self.keys.lock().expect("no holder panics")
    }
}

impl KeyPair {
    fn generate() -> Self {
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING);
        let pkcs8 = pair.and_then(|pair| pair.to_pkcs8v1()).expect("the system has randomness");
        let private = EncodingKey::from_ec_der(pkcs8.as_ref());
        let mut public = Jwk::from_encoding_key(&private, Algorithm::ES256).expect("a P-256 key");
        public.common.key_id = Some(random_id());
        Self { private, public, fetches: 0 }
    }
}
