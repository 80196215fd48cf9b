//! A transaction whose refusal is worth keeping: it may have spent a challenge or noted a lapse.

use loggia_database::Transaction;
use loggia_protocol::Refusal;

use super::unavailable;

pub type TxResult<T> = Result<T, TxError>;

#[derive(Debug, thiserror::Error)]
pub enum TxError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Failed(#[from] sqlx::Error),
}

/// Commits, unless the database itself failed.
pub async fn commit<T>(transaction: Transaction, attempt: TxResult<T>) -> Result<T, Refusal> {
    let result = match attempt {
        Ok(value) => Ok(value),
        Err(TxError::Refused(refusal)) => Err(refusal),
        Err(TxError::Failed(cause)) => return Err(unavailable(cause)),
    };
    transaction.commit().await.map_err(unavailable)?;
    result
}

/// Reads a column that holds JSON.
pub fn decode<T: serde::de::DeserializeOwned>(column: &str) -> sqlx::Result<T> {
    serde_json::from_str(column).map_err(|cause| sqlx::Error::Decode(cause.into()))
}
