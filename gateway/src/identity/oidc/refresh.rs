//! Asking the provider, in the background, whether each session in use should go on.
//!
//! A refresh token may work only once, so a gateway first takes a lease on the session's link. The
//! others read its result.

use std::{sync::Arc, time::Duration};

use loggia_database::{QUERY_TIMEOUT, Transaction, with_timeout};
use loggia_protocol::random_id;
use serde_json::json;
use tokio::{
    sync::Semaphore,
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    Oidc, ProviderError,
    claims::{self, Identity},
    links::{self, ProviderSession, Tokens},
    provider::{Issued, Provider},
    shared_token,
    verify::IdToken,
};
use crate::{
    audit::{self, Kind},
    base::store::lock::{self, Lock},
    identity::session::{Session, store},
};

const TICK: Duration = Duration::from_millis(500);
/// Outlasts every request of one refresh, at their timeouts.
const LEASE: Duration = Duration::from_secs(90);
const MIN_BACKOFF: Duration = Duration::from_secs(20);
const STORE_RETRY: Duration = Duration::from_secs(5);
/// Enough for 100,000 sessions in five minutes, from a provider that takes a quarter of a second.
const MAX_CONCURRENT_REFRESHES: usize = 96;

/// What checking one session found.
enum CheckResult {
    /// Check again after this long.
    Unchanged(Duration),
    /// The stored session is different, or has ended.
    Changed,
    /// Another gateway is asking.
    Pending,
}

/// A drain waits for `tasks`, so that a rotated token is not lost.
pub async fn run(oidc: Arc<Oidc>, stopping: CancellationToken, tasks: TaskTracker) {
    // A request that waits does not queue behind routine refreshes.
    let queues = [(); 2].map(|()| Arc::new(Semaphore::new(MAX_CONCURRENT_REFRESHES)));
    let wanted = || timeout(TICK, oidc.sessions.check_wanted());
    while stopping.run_until_cancelled(wanted()).await.is_some() {
        for session in oidc.sessions.take_due() {
            let queue = queues[usize::from(session.is_confirmed())].clone();
            tasks.spawn(check(oidc.clone(), session, queue, stopping.clone()));
        }
    }
}

async fn check(
    oidc: Arc<Oidc>,
    session: Arc<Session>,
    queue: Arc<Semaphore>,
    stopping: CancellationToken,
) {
    let Some(_turn) = stopping.run_until_cancelled(queue.acquire()).await else { return };
    let result = timeout(LEASE, Box::pin(refresh(&oidc, &session))).await;
    // A store that fails or hangs is reported by the upkeep.
    let Ok(Ok(result)) = result else {
        let pause = if session.is_confirmed() { STORE_RETRY } else { TICK };
        return oidc.sessions.check_after(&session, pause);
    };
    match result {
        CheckResult::Unchanged(time) => {
            session.mark_confirmed();
            oidc.sessions.check_after(&session, time);
        }
        CheckResult::Changed => oidc.sessions.invalidate(&session.id),
        CheckResult::Pending => oidc.sessions.check_after(&session, TICK / 2),
    }
}

/// A refresh that changes nothing about the person takes no lock: the lease fences each statement.
async fn refresh(oidc: &Oidc, session: &Session) -> sqlx::Result<CheckResult> {
    let (id, writers) = (&session.id, oidc.database.writers());
    let link = with_timeout(QUERY_TIMEOUT, links::find(oidc.database.readers(), id)).await?;
    let provider = oidc.provider();
    let longest_wait = provider.as_ref().map_or(LEASE, |it| it.settings.refresh.max(LEASE));
    let link = match due(link, session, longest_wait) {
        Ok(link) => link,
        Err(result) => return Ok(result),
    };
    let lease = random_id();
    if !with_timeout(QUERY_TIMEOUT, links::schedule(writers, id, &link, LEASE, Some(&lease)))
        .await?
    {
        return Ok(CheckResult::Pending);
    }
    let Some(provider) = provider.filter(|it| it.settings.issuer == link.issuer) else {
        let ending = async {
            let resumed = resume(oidc, session, &lease).await?;
            let Some((transaction, _)) = resumed else { return Ok(CheckResult::Pending) };
            end(transaction, session, "provider_removed").await
        };
        return with_timeout(QUERY_TIMEOUT, ending).await;
    };

    let exchanged = if provider.settings.one_refresh_token {
        shared_token::exchange(&oidc.database, &provider, session, link.tokens).await?
    } else {
        let exchanged = exchange(&provider, &link.tokens).await;
        if let Ok((tokens, _)) = &exchanged {
            // The old token is spent, whatever happens next.
            let sealed = provider.tokens.seal(tokens);
            with_retries(|| links::keep_tokens(writers, id, &lease, &sealed)).await;
        }
        exchanged
    };
    let answer = match exchanged {
        Ok((tokens, issued)) => identify(&provider, session, &tokens, &issued).await,
        Err(error) => Err(error),
    };
    let settings = &provider.settings;
    if let Ok(Identity { person, report }) = &answer
        && *person == session.person
    {
        let confirm = || links::mark_confirmed(writers, settings, id, Some(&lease), report);
        return Ok(match with_retries(confirm).await {
            true => CheckResult::Unchanged(settings.refresh),
            false => CheckResult::Pending,
        });
    }
    let settling = async {
        let resumed = resume(oidc, session, &lease).await?;
        let Some((transaction, link)) = resumed else { return Ok(CheckResult::Pending) };
        settle(transaction, &provider, session, &link, answer).await
    };
    with_timeout(QUERY_TIMEOUT, settling).await
}

/// For a write that is safe to repeat, and whose loss would cost the session. It is retried until
/// the lease's timeout.
pub(super) async fn with_retries<T, F: Future<Output = sqlx::Result<T>>>(
    write: impl Fn() -> F,
) -> T {
    loop {
        match with_timeout(QUERY_TIMEOUT, write()).await {
            Ok(done) => return done,
            Err(_) => sleep(STORE_RETRY / 5).await,
        }
    }
}

/// Locks the person and reads the link again, unless the lease was lost.
async fn resume(
    oidc: &Oidc,
    session: &Session,
    lease: &str,
) -> sqlx::Result<Option<(Transaction, ProviderSession)>> {
    let mut transaction = lock::begin(&oidc.database, Lock::Person(&session.person.sub)).await?;
    // This locks the row, since whoever takes over a lease does not lock the person.
    let hold = sqlx::query("UPDATE oidc_links SET lease = $2 WHERE session = $1 AND lease = $2");
    hold.bind(&session.id).bind(lease).execute(&mut *transaction).await?;
    let link = links::find(&mut *transaction, &session.id).await?;
    Ok(link.filter(|link| link.lease.as_deref() == Some(lease)).map(|link| (transaction, link)))
}

fn due(
    link: Option<ProviderSession>,
    session: &Session,
    longest_wait: Duration,
) -> Result<ProviderSession, CheckResult> {
    let is_current = |link: &ProviderSession| {
        serde_json::from_str(&link.person).is_ok_and(|stored| session.person.eq(&stored))
    };
    let link = link.filter(is_current).ok_or(CheckResult::Changed)?;
    match link.due_in_ms {
        ..=0 => Ok(link),
        // The clock has stepped back, or `refresh` was shortened.
        ms if ms > (longest_wait + MIN_BACKOFF).as_millis() as i64 => Ok(link),
        _ if link.lease.is_some() => Err(CheckResult::Pending),
        ms => Err(CheckResult::Unchanged(Duration::from_millis(ms.unsigned_abs()))),
    }
}

pub(super) async fn exchange(
    provider: &Provider,
    sealed: &str,
) -> Result<(Tokens, Issued), ProviderError> {
    let unavailable = |why: &str| ProviderError::Unavailable(why.into());
    let tokens = provider.tokens.open::<Tokens>(sealed);
    let tokens = tokens.ok_or(unavailable("the session began under another `client_secret`"))?;
    let token = tokens.refresh.as_ref().ok_or(unavailable("it issued no refresh token"))?;
    let issued = provider.refresh(token).await?;
    Ok((tokens.updated(&issued), issued))
}

/// OpenID Connect Core, section 12.2. No claim carries over from an earlier answer.
async fn identify(
    provider: &Provider,
    session: &Session,
    tokens: &Tokens,
    issued: &Issued,
) -> Result<Identity, ProviderError> {
    let mut sources = Vec::new();
    if let Some(token) = &issued.extra_fields().id_token {
        let IdToken { claims, audiences, .. } = provider.id_token(token).await?;
        if audiences != tokens.audiences {
            return Err(ProviderError::untrusted("the token's `aud` is not this session's"));
        }
        if claims.get("nonce").is_some_and(|nonce| *nonce != tokens.nonce) {
            return Err(ProviderError::untrusted("the token's `nonce` is not this session's"));
        }
        sources.push(claims);
    }
    sources.extend(provider.user_info(issued).await?);
    if sources.is_empty() {
        return Err(ProviderError::Unavailable(
            "a refresh brought no ID token and no UserInfo".into(),
        ));
    }
    claims::identify(&provider.settings, &session.person.subject, &sources)
}

async fn settle(
    mut transaction: Transaction,
    provider: &Provider,
    session: &Session,
    link: &ProviderSession,
    answer: Result<Identity, ProviderError>,
) -> sqlx::Result<CheckResult> {
    let (settings, id) = (&provider.settings, &session.id);
    let unconfirmed = Duration::from_millis(link.unconfirmed_ms.try_into().unwrap_or_default());
    let left = (settings.refresh + settings.grace).saturating_sub(unconfirmed);
    if let Err(error) = &answer {
        tracing::warn!(sub = session.person.sub, session = id, "cannot refresh. {error}");
    }
    let result = match answer {
        Ok(Identity { person, report }) => {
            links::mark_confirmed(&mut *transaction, settings, id, link.lease.as_deref(), &report)
                .await?;
            if person.roles != session.person.roles {
                let entry = audit::Entry::new(Kind::Signin, "roles_changed")
                    .by(&session.person.sub, &session.id);
                let entry = entry.with_detail(json!({ "roles": person.roles }));
                audit::append(&mut transaction, &entry).await?;
            }
            store::set_person(&mut transaction, id, &person).await?;
            CheckResult::Changed
        }
        Err(ProviderError::Refused(_)) => {
            return end(transaction, session, "refresh_refused").await;
        }
        Err(ProviderError::Untrusted(_)) => {
            return end(transaction, session, "refresh_untrusted").await;
        }
        Err(ProviderError::Unavailable(_)) if left.is_zero() => {
            return end(transaction, session, "grace_over").await;
        }
        Err(ProviderError::Unavailable(_)) => {
            let overdue = unconfirmed.saturating_sub(settings.refresh);
            let backoff = overdue.max(MIN_BACKOFF).min(settings.refresh);
            let pause = backoff.mul_f64(rand::random_range(0.5..1.0)).min(left);
            links::schedule(&mut *transaction, id, link, pause, None).await?;
            CheckResult::Unchanged(pause)
        }
    };
    transaction.commit().await.map(|()| result)
}

async fn end(
    mut transaction: Transaction,
    session: &Session,
    why: &str,
) -> sqlx::Result<CheckResult> {
    store::sign_out(&mut transaction, &session.id, &session.person.sub, why).await?;
    transaction.commit().await.map(|()| CheckResult::Changed)
}
