//! An app believes only a current assertion that its gateway made for it.

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use loggia_tests::{APPS, Stack, http};
use serde_json::{Value, json};

fn sign(claims: &Value, kid: &str, key: &EncodingKey) -> String {
    let header = Header { kid: Some(kid.into()), ..Header::new(Algorithm::ES256) };
    jsonwebtoken::encode(&header, claims, key).unwrap()
}

/// The key of this test's own gateway, so that each bad assertion differs from a good one in one way.
async fn signing_key(stack: &Stack) -> (String, EncodingKey) {
    let store = stack.store().await;
    let key = sqlx::query_as("SELECT kid, pkcs8 FROM signing_keys").fetch_one(store.readers());
    let (kid, pkcs8): (String, Vec<u8>) = key.await.unwrap();
    (kid, EncodingKey::from_ec_der(&pkcs8))
}

#[tokio::test]
async fn each_app_refuses_a_missing_forged_expired_or_foreign_assertion() {
    let stack = Stack::processes("").await;
    let (kid, key) = signing_key(&stack).await;
    let stranger = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
    let stranger = EncodingKey::from_ec_der(stranger.to_pkcs8v1().unwrap().as_ref());
    let now = jiff::Timestamp::now().as_second();
    let http = http();

    for (app, other_app) in APPS.into_iter().zip(APPS.into_iter().cycle().skip(1)) {
        for (path, scope) in [("/_loggia/tools", "tools"), ("/", "browse")] {
            let good = json!({
                "iss": stack.url, "aud": app, "sub": "tanaka", "sid": "session", "name": "Yuki",
                "email": "", "roles": ["employee", "manager"], "iat": now, "exp": now + 300,
                "scope": scope,
            });
            let with = |claim: &str, value: Value| {
                let mut claims = good.clone();
                claims[claim] = value;
                sign(&claims, &kid, &key)
            };
            let unsigned = [json!({"alg": "none", "typ": "JWT", "kid": kid}), good.clone()]
                .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()) + ".")
                .concat();
            let status = async |assertion: Option<String>| {
                let mut request = http.get(stack.port(app).url() + path);
                if let Some(assertion) = assertion {
                    request = request.header("x-loggia-assertion", assertion);
                }
                request.send().await.unwrap().status().as_u16()
            };

            assert!(status(Some(sign(&good, &kid, &key))).await < 400, "{app}{path}");
            for (fault, assertion) in [
                ("missing", None),
                ("not a token", Some("tanaka".into())),
                ("unsigned", Some(unsigned)),
                ("forged", Some(sign(&good, &kid, &stranger))),
                ("expired", Some(with("exp", json!(now - 120)))),
                ("another app's", Some(with("aud", json!(other_app)))),
                ("another gateway's", Some(with("iss", json!("https://other.example")))),
            ] {
                assert_eq!(status(assertion).await, 401, "{app}{path}: {fault}");
            }
            if scope == "tools" {
                let browsing = status(Some(with("scope", json!("browse")))).await;
                assert!([401, 403].contains(&browsing), "{app}: browse scope gave {browsing}");
            }
        }
    }
}
