//! The keys that sign assertions, grants and audit checkpoints.

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use bytes::Bytes;
use jsonwebtoken::{
    Algorithm, EncodingKey, Header,
    jwk::{Jwk, JwkSet, PublicKeyUse},
};
use loggia_database::{Database, Transaction};
use serde::Serialize;

use super::store::lock::{self, Lock};

/// A replaced key stays published for this long, which outlasts everything that it signed for apps.
const RETIREMENT_MS: i64 = 3_600_000;

pub struct Keys {
    database: Database,
    ring: ArcSwap<Ring>,
}

struct Ring {
    signer: Key,
    published: Bytes,
    all: JwkSet,
}

#[derive(Clone)]
struct Key {
    private: EncodingKey,
    public: Jwk,
    signs_from_ms: i64,
}

impl Keys {
    /// Loads the keys, making the first if the store has none.
    pub async fn open(database: Database) -> sqlx::Result<Self> {
        let any = || sqlx::query("SELECT 1 FROM signing_keys LIMIT 1");
        if any().fetch_optional(database.readers()).await?.is_none() {
            let mut transaction = lock::begin(&database, Lock::SigningKeys).await?;
            if any().fetch_optional(&mut *transaction).await?.is_none() {
                insert_key(&mut transaction, Duration::ZERO).await?;
            }
            transaction.commit().await?;
        }
        Ok(Self { ring: ArcSwap::from_pointee(Ring::load(&database).await?), database })
    }

    /// Picks up keys that were added since, and the one whose turn has come.
    pub async fn refresh(&self) -> sqlx::Result<()> {
        self.ring.store(Arc::new(Ring::load(&self.database).await?));
        Ok(())
    }

    /// A JWT whose `typ` header is `kind`.
    pub fn sign(&self, kind: &str, claims: &impl Serialize) -> String {
        let signer = &self.ring.load().signer;
        let mut header = Header::new(Algorithm::ES256);
        header.typ = Some(kind.into());
        header.kid.clone_from(&signer.public.common.key_id);
        jsonwebtoken::encode(&header, claims, &signer.private).expect("a loaded key signs")
    }

    /// The body of `/.well-known/jwks.json`.
    pub fn published(&self) -> Bytes {
        self.ring.load().published.clone()
    }

    /// Every public key that this store has ever had.
    pub fn all_public(&self) -> JwkSet {
        self.ring.load().all.clone()
    }
}

/// Adds a key that is published at once and signs after `lead`. Returns its id.
pub async fn insert_key(transaction: &mut Transaction, lead: Duration) -> sqlx::Result<String> {
    let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING);
    let pkcs8 = pair.and_then(|pair| pair.to_pkcs8v1()).expect("the system has randomness");
    let kid = loggia_protocol::random_id()[..12].to_owned();
    sqlx::query("INSERT INTO signing_keys SELECT $1, $2, now_ms + $3 FROM clock")
        .bind(&kid)
        .bind(pkcs8.as_ref())
        .bind(lead.as_millis() as i64)
        .execute(&mut **transaction)
        .await?;
    Ok(kid)
}

impl Ring {
    async fn load(database: &Database) -> sqlx::Result<Self> {
        let rows: Vec<(String, Vec<u8>, i64, i64)> = sqlx::query_as(
            "SELECT kid, pkcs8, signs_from_ms, now_ms FROM signing_keys, clock
             ORDER BY signs_from_ms, kid",
        )
        .fetch_all(database.readers())
        .await?;
        let now = rows.first().ok_or(sqlx::Error::RowNotFound)?.3;
        let keys = rows.into_iter().map(|(kid, pkcs8, from, _)| Key::parse(kid, &pkcs8, from));
        let keys =
            keys.collect::<Result<Vec<_>, _>>().map_err(|e| sqlx::Error::Decode(e.into()))?;

        let signer_at = |time| keys.iter().rposition(|key| key.signs_from_ms <= time).unwrap_or(0);
        let set = |keys: &[Key]| JwkSet { keys: keys.iter().map(|k| k.public.clone()).collect() };
        let published = serde_json::json!(set(&keys[signer_at(now - RETIREMENT_MS)..]));
        Ok(Self {
            signer: keys[signer_at(now)].clone(),
            published: published.to_string().into(),
            all: set(&keys),
        })
    }
}

impl Key {
    fn parse(kid: String, pkcs8: &[u8], signs_from_ms: i64) -> jsonwebtoken::errors::Result<Self> {
        let private = EncodingKey::from_ec_der(pkcs8);
        let mut public = Jwk::from_encoding_key(&private, Algorithm::ES256)?;
        public.common.key_id = Some(kid);
        public.common.public_key_use = Some(PublicKeyUse::Signature);
        Ok(Self { private, public, signs_from_ms })
    }
}
