//! For a provider that keeps one refresh token for each person, as Dex does. A second sign-in voids
//! the first one's token, so all of a person's sessions use whichever was issued last.

use std::time::Duration;

use loggia_database::{Database, QUERY_TIMEOUT, Transaction, with_timeout};
use tokio::time::sleep;

use super::{
    ProviderError,
    links::{self, Tokens},
    provider::{Issued, Provider},
    refresh,
};
use crate::{
    base::store::lock::{self, Lock},
    identity::session::Session,
};

/// For another session to store the token that has just voided this one's.
const HANDOVER_DELAY: Duration = Duration::from_secs(2);

/// Gives a new sign-in's tokens to all of the person's sessions. The caller has locked the person.
pub async fn share_with_sessions(
    transaction: &mut Transaction,
    sub: &str,
    sealed: &str,
) -> sqlx::Result<()> {
    let update = sqlx::query(
        "UPDATE oidc_links SET tokens = $2 WHERE session IN (SELECT id FROM sessions WHERE sub = $1)",
    );
    update.bind(sub).bind(sealed).execute(&mut **transaction).await.map(drop)
}

/// Refreshes, and stores the new tokens for every session that had the `sealed` ones.
pub async fn exchange(
    database: &Database,
    provider: &Provider,
    session: &Session,
    mut sealed: String,
) -> sqlx::Result<Result<(Tokens, Issued), ProviderError>> {
    loop {
        let answer = refresh::exchange(provider, &sealed).await;
        match &answer {
            Ok((tokens, _)) => {
                let new = provider.tokens.seal(tokens);
                refresh::with_retries(|| replace(database, &session.person.sub, &sealed, &new))
                    .await;
            }
            Err(ProviderError::Refused(_)) => {
                sleep(HANDOVER_DELAY).await;
                let link =
                    with_timeout(QUERY_TIMEOUT, links::find(database.readers(), &session.id))
                        .await?;
                if let Some(link) = link.filter(|link| link.tokens != sealed) {
                    sealed = link.tokens;
                    continue;
                }
            }
            Err(_) => {}
        }
        return Ok(answer);
    }
}

async fn replace(database: &Database, sub: &str, old: &str, new: &str) -> sqlx::Result<()> {
    let mut transaction = lock::begin(database, Lock::Person(sub)).await?;
    let update = sqlx::query(
        "UPDATE oidc_links SET tokens = $3
         WHERE session IN (SELECT id FROM sessions WHERE sub = $1) AND tokens = $2",
    );
    update.bind(sub).bind(old).bind(new).execute(&mut *transaction).await?;
    transaction.commit().await
}
