//! A provider that says whatever a test has scripted. It checks PKCE and the client's secret, and
//! rotates refresh tokens.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
};

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use axum::{
    Json, Router,
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode, Uri},
    response::Redirect,
    routing::get,
};
use base64::prelude::*;
use jsonwebtoken::{Algorithm, EncodingKey, Header, jwk::Jwk};
use loggia_protocol::{Digest, random_id};
use loggia_tests::Mock;
use reqwest::Url;
use serde_json::{Value, json};

pub const SECRET: &str = "mock-client-secret";

pub struct Provider {
    script: Arc<Mutex<Script>>,
    server: Mock,
}

pub struct Script {
    issuer: String,
    /// Who signs in next.
    pub subject: String,
    /// Each is laid over the usual members, and a null removes one.
    pub discovery: Value,
    pub id_token: Value,
    pub user_info: Value,
    pub token_answer: Value,
    pub header: Header,
    pub signer: EncodingKey,
    published: Vec<Jwk>,
    pub is_down: bool,
    /// A request to sign in that has this text is sent back with an error.
    pub refuses: &'static str,
    /// Each unused code and refresh token, with the request that it came from.
    pub grants: HashMap<String, HashMap<String, String>>,
    /// Whether a sign-in voids every earlier refresh token.
    pub keeps_one_grant: bool,
    pub refreshes: usize,
    pub refusals: usize,
    /// Every code and token so far.
    pub handed_out: Vec<String>,
}

impl Provider {
    pub fn start() -> Self {
        let script = Arc::new(Mutex::new(Script {
            issuer: String::new(),
            subject: "ada".into(),
            discovery: json!({}),
            id_token: json!({ "name": "Ada Okafor", "groups": ["Staff", "Finance"] }),
            user_info: json!({ "email": "ada@example.com" }),
            token_answer: json!({}),
            header: Header::new(Algorithm::ES256),
            signer: new_key(),
            published: Vec::new(),
            is_down: false,
            refuses: "nothing at all",
            grants: HashMap::new(),
            keeps_one_grant: false,
            refreshes: 0,
            refusals: 0,
            handed_out: Vec::new(),
        }));
        let routes = Router::new().route("/authorize", get(authorize)).fallback(answer);
        let server = Mock::serve(routes.with_state(script.clone()));
        let provider = Self { script, server };
        provider.script().issuer = provider.server.url();
        provider.script().rotate_keys();
        provider
    }

    pub fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap()
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    /// Signs the person in at once. Returns the path that their browser is sent back to.
    pub fn admit(&self, request: &Url) -> String {
        let mut asked: HashMap<_, _> = request.query_pairs().into_owned().collect();
        let (mut script, state) = (self.script(), asked["state"].clone());
        asked.insert("sub".into(), script.subject.clone());
        let code = script.hand_out(random_id());
        script.grants.insert(code.clone(), asked);
        format!("/_loggia/signin/callback?code={code}&state={state}")
    }
}

impl Script {
    pub fn rotate_keys(&mut self) {
        (self.signer, self.header.kid) = (new_key(), Some(random_id()));
        let mut public = Jwk::from_encoding_key(&self.signer, Algorithm::ES256).unwrap();
        public.common.key_id.clone_from(&self.header.kid);
        self.published = vec![public];
    }

    pub fn sign(&mut self, claims: Value, changes: &Value) -> String {
        let now = jiff::Timestamp::now().as_second();
        let usual = json!({ "iss": self.issuer, "aud": "loggia", "iat": now, "exp": now + 300 });
        let claims = overlay(overlay(usual, &claims), changes);
        self.hand_out(jsonwebtoken::encode(&self.header, &claims, &self.signer).unwrap())
    }

    fn hand_out(&mut self, secret: String) -> String {
        self.handed_out.push(secret.clone());
        secret
    }

    fn tokens(&mut self, form: &HashMap<String, String>) -> Option<Value> {
        let asked = self.grants.remove(form.get("code").or(form.get("refresh_token"))?)?;
        if form.contains_key("code") {
            let proof = BASE64_URL_SAFE_NO_PAD.encode(Digest::of_bytes(&form["code_verifier"]).0);
            let is_same = form["redirect_uri"] == asked["redirect_uri"];
            (is_same && proof == asked["code_challenge"]).then_some(())?;
            if self.keeps_one_grant {
                self.grants.clear();
            }
        } else {
            self.refreshes += 1;
        }
        let now = jiff::Timestamp::now().as_second();
        let claims = json!({ "sub": asked["sub"], "nonce": asked["nonce"], "auth_time": now });
        let usual = json!({
            "token_type": "Bearer",
            "id_token": self.sign(claims, &self.id_token.clone()),
            "access_token": self.hand_out(format!("{}.{}", random_id(), asked["sub"])),
            "refresh_token": self.hand_out(random_id()),
        });
        self.grants.insert(usual["refresh_token"].as_str()?.into(), asked);
        Some(overlay(usual, &self.token_answer))
    }
}

async fn authorize(State(script): State<Arc<Mutex<Script>>>, uri: Uri) -> Redirect {
    Redirect::to(match uri.to_string().contains(script.lock().unwrap().refuses) {
        true => "http://loggia.localhost/_loggia/signin/callback?error=invalid_request",
        false => "/login",
    })
}

async fn answer(
    State(script): State<Arc<Mutex<Script>>>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Json<Value>, (StatusCode, Json<Value>)> {
    let mut script = script.lock().unwrap();
    let refuse = |status, error: &str| (status, Json(json!({ "error": error })));
    let credentials = headers.get("authorization").map_or("", |value| value.to_str().unwrap());
    let at = |path: &str| format!("{}/{path}", script.issuer);
    Ok(Json(match uri.path() {
        _ if script.is_down => return Err(refuse(StatusCode::BAD_GATEWAY, "down")),
        "/.well-known/openid-configuration" => {
            let usual = json!({
                "issuer": script.issuer,
                "authorization_endpoint": at("authorize"),
                "token_endpoint": at("token"),
                "jwks_uri": at("keys"),
                "userinfo_endpoint": at("me"),
                "end_session_endpoint": at("leave"),
                "id_token_signing_alg_values_supported": ["ES256", "HS256", "none"],
            });
            overlay(usual, &script.discovery)
        }
        "/keys" => json!({ "keys": [{ "kty": "future" }, script.published[0]] }),
        "/me" => overlay(json!({ "sub": credentials.rsplit('.').next() }), &script.user_info),
        _ if credentials
            != format!("Basic {}", BASE64_STANDARD.encode(format!("loggia:{SECRET}"))) =>
        {
            return Err(refuse(StatusCode::UNAUTHORIZED, "invalid_client"));
        }
        _ => {
            let form = Url::parse(&format!("form:?{}", str::from_utf8(&body).unwrap())).unwrap();
            let tokens = script.tokens(&form.query_pairs().into_owned().collect());
            script.refusals += usize::from(tokens.is_none());
            tokens.ok_or(refuse(StatusCode::BAD_REQUEST, "invalid_grant"))?
        }
    }))
}

pub fn new_key() -> EncodingKey {
    let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
    EncodingKey::from_ec_der(pair.to_pkcs8v1().unwrap().as_ref())
}

fn overlay(mut base: Value, changes: &Value) -> Value {
    let members = base.as_object_mut().unwrap();
    members.extend(changes.as_object().unwrap().clone());
    members.retain(|_, value| !value.is_null());
    base
}
