//! Waiting for a condition, in place of sleeping.

use std::{fmt::Debug, time::Duration};

use tokio::time::{Instant, sleep};

/// How long anything may take. Only a failing test waits this long.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(45);

/// Repeats `probe` until it gives a value. Its error says what it saw instead.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Result<T, String>) -> T {
    let deadline = Instant::now() + WAIT_TIMEOUT;
    let mut pause = Duration::from_millis(10);
    loop {
        match probe().await {
            Ok(value) => return value,
            Err(seen) => assert!(Instant::now() < deadline, "gave up waiting for {what}: {seen}"),
        }
        sleep(pause).await;
        pause = (pause * 2).min(Duration::from_millis(150));
    }
}

/// Repeats `probe` until it gives `expected`.
pub async fn eventually_eq<T, E>(what: &str, expected: E, mut probe: impl AsyncFnMut() -> T)
where
    T: PartialEq<E> + Debug,
    E: Debug,
{
    eventually(&format!("{what} to be {expected:?}"), async || {
        let seen = probe().await;
        if seen == expected { Ok(()) } else { Err(format!("it is {seen:?}")) }
    })
    .await;
}
