//! What a changing transaction locks. It takes every lock as it begins, and then reads.

use std::fmt;

use loggia_database::{Database, Transaction};

#[derive(Clone, Copy, Debug)]
pub enum Lock<'a> {
    /// Everything that one `sub` owns: sessions and all that ends with them, approvals, passkeys.
    Person(&'a str),
    /// Which session a browser has, by one of its cookies.
    Browser(&'a str),
    /// The recorded definitions of one app's tools.
    Tools(&'a str),
    /// The audit chain's head and its checkpoints.
    Chain,
    /// The numbering of notices.
    Notices,
    /// Deleting what has expired.
    Sweep,
    SigningKeys,
    Pauses,
    /// The counts of observed rules, whose rows two gateways could otherwise lock in two orders.
    Observations,
}

pub async fn begin(database: &Database, lock: Lock<'_>) -> sqlx::Result<Transaction> {
    begin_all(database, [lock]).await
}

pub async fn begin_all<'a>(
    database: &Database,
    locks: impl AsRef<[Lock<'a>]>,
) -> sqlx::Result<Transaction> {
    let names = Vec::from_iter(locks.as_ref().iter().map(Lock::to_string));
    database.write_locking(&names).await
}

/// For work that any gateway may do: `None` if another is doing it.
pub async fn begin_if_free(
    database: &Database,
    lock: Lock<'_>,
) -> sqlx::Result<Option<Transaction>> {
    let (transaction, taken) = database.write_if_free(&[lock.to_string()]).await?;
    Ok(taken[0].then_some(transaction))
}

/// Every release must spell a lock alike, so no variant is ever renamed.
impl fmt::Display for Lock<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Person(sub) => write!(f, "person {sub}"),
            Self::Browser(cookie) => write!(f, "browser {cookie}"),
            Self::Tools(app) => write!(f, "tools {app}"),
            other => write!(f, "{other:?}"),
        }
    }
}
