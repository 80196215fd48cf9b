//! Signed statements that the chain had a certain head.

use anyhow::{Context, ensure};
use jiff::Timestamp;
use jsonwebtoken::{
    Algorithm, DecodingKey, Validation,
    jwk::{Jwk, JwkSet},
};
use loggia_database::{Database, Transaction};
use loggia_protocol::chain::Head;
use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;

use super::{catch_up, chain};
use crate::base::{
    keys::Keys,
    store::lock::{self, Lock},
};

/// A checkpoint as it is kept outside the store, with what it takes to check it there.
#[derive(Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    #[serde(flatten)]
    pub head: Head,
    pub at: Timestamp,
    /// A JWT of the fields above.
    signed: String,
    key: Jwk,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Statement {
    #[serde(flatten)]
    head: Head,
    at: Timestamp,
}

/// Signed as the token's type, so that a checkpoint cannot be passed off as leave to prune.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Latest,
    PrunedThrough,
}

impl Checkpoint {
    /// Signs the present head, and keeps it as the store's latest checkpoint.
    pub async fn make(database: &Database, keys: &Keys) -> sqlx::Result<Self> {
        catch_up(database).await?;
        let mut transaction = lock::begin(database, Lock::Chain).await?;
        let checkpoint = Self::sign(keys, Purpose::Latest, chain::head(&mut transaction).await?);
        // A checkpoint that the chain no longer matches is evidence, and stays.
        match is_latest_intact(&mut transaction, &keys.all_public()).await? {
            true => checkpoint.store(&mut transaction, Purpose::Latest).await?,
            false => tracing::error!("the audit log has been damaged; run `loggia audit verify`"),
        }
        transaction.commit().await?;
        Ok(checkpoint)
    }

    /// Reads a checkpoint's file, and checks it against the key in it.
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let checkpoint: Self = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .context("it is not what `loggia audit checkpoint` writes")?;
        let own_key = JwkSet { keys: vec![checkpoint.key.clone()] };
        ensure!(checkpoint.is_signed_by(&own_key), "its signature does not match its contents");
        Ok(checkpoint)
    }

    pub fn is_signed_by(&self, keys: &JwkSet) -> bool {
        open(&self.signed, Purpose::Latest, keys)
            == Some(Statement { head: self.head, at: self.at })
    }

    pub(super) fn sign(keys: &Keys, purpose: Purpose, head: Head) -> Self {
        let at = Timestamp::now();
        let signed = keys.sign(purpose.token_type(), &Statement { head, at });
        let key = signer(&signed, purpose, &keys.all_public()).expect("its key is listed").clone();
        Self { head, at, signed, key }
    }

    pub(super) async fn store(&self, to: &mut Transaction, purpose: Purpose) -> sqlx::Result<()> {
        sqlx::query(
            "INSERT INTO audit_checkpoints VALUES ($1, $2, $3)
             ON CONFLICT (purpose) DO UPDATE SET seq = $2, signed = $3",
        )
        .bind(purpose.token_type())
        .bind(self.head.seq)
        .bind(&self.signed)
        .execute(&mut **to)
        .await
        .map(drop)
    }
}

impl Purpose {
    fn token_type(self) -> &'static str {
        match self {
            Self::Latest => "loggia-checkpoint+jwt",
            Self::PrunedThrough => "loggia-pruned+jwt",
        }
    }

    /// The head in the store's checkpoint for this purpose: the start of the chain if there is no
    /// checkpoint, and `None` if there is one that these keys did not sign.
    pub async fn head(
        self,
        store: &mut AnyConnection,
        keys: &JwkSet,
    ) -> sqlx::Result<Option<Head>> {
        let Some((seq, signed)) = self.row(store).await? else { return Ok(Some(Head::GENESIS)) };
        Ok(open(&signed, self, keys).map(|it| it.head).filter(|head| head.seq == seq))
    }

    /// Its number alone, unverified.
    pub async fn seq(self, store: &mut AnyConnection) -> sqlx::Result<i64> {
        Ok(self.row(store).await?.map_or(0, |(seq, _)| seq))
    }

    async fn row(self, store: &mut AnyConnection) -> sqlx::Result<Option<(i64, String)>> {
        let query = sqlx::query_as("SELECT seq, signed FROM audit_checkpoints WHERE purpose = $1");
        query.bind(self.token_type()).fetch_optional(store).await
    }
}

async fn is_latest_intact(store: &mut AnyConnection, keys: &JwkSet) -> sqlx::Result<bool> {
    let Some(latest) = Purpose::Latest.head(store, keys).await? else { return Ok(false) };
    Ok(latest == Head::GENESIS || chain::at(store, latest.seq).await? == Some(latest))
}

fn open(signed: &str, purpose: Purpose, keys: &JwkSet) -> Option<Statement> {
    let key = DecodingKey::from_jwk(signer(signed, purpose, keys)?).ok()?;
    let mut timeless = Validation::new(Algorithm::ES256);
    timeless.required_spec_claims.clear();
    jsonwebtoken::decode(signed, &key, &timeless).ok().map(|token| token.claims)
}

fn signer<'a>(signed: &str, purpose: Purpose, keys: &'a JwkSet) -> Option<&'a Jwk> {
    let header = jsonwebtoken::decode_header(signed).ok()?;
    keys.find(&header.kid?).filter(|_| header.typ.as_deref() == Some(purpose.token_type()))
}
