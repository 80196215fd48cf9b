//! How long no byte has moved on a connection to an app.
//!
//! This one measure covers a hung app, a stalled upload or download, a silent tunnel and an unused
//! pooled connection, and costs a request no timer of its own.

use std::{
    future::poll_fn,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
    time::Duration,
};

use tokio::time::{Instant, Sleep, sleep};

use crate::base::socket::Watcher;

/// For an app to begin its answer, counted from the last byte that it was sent.
pub const RESPONSE_TIMEOUT: Duration = Duration::from_secs(60);
/// For anything else.
pub const IDLE_TIMEOUT: Duration = Duration::from_secs(600);
pub const TICK: Duration = Duration::from_secs(10);

/// A request with this extension has it in place of [`RESPONSE_TIMEOUT`].
#[derive(Clone, Copy)]
pub struct ResponseTimeout(pub Duration);

/// Whether a byte has moved since the last tick.
#[derive(Clone, Default)]
pub struct Activity(Arc<AtomicBool>);

impl Watcher for Activity {
    fn on_read(&mut self) {
        self.0.store(true, Relaxed);
    }

    fn on_write(&mut self) {
        self.0.store(true, Relaxed);
    }
}

impl Activity {
    pub async fn stopped(self) {
        let mut idle_timer = IdleTimer::new(self);
        poll_fn(|context| idle_timer.poll_lasted(IDLE_TIMEOUT, context)).await;
    }
}

pub struct IdleTimer {
    pub activity: Activity,
    pub so_far: Duration,
    /// What each tick adds to `so_far`. Only tests tick faster than this.
    step: Duration,
    period: Duration,
    tick: Pin<Box<Sleep>>,
}

impl IdleTimer {
    pub fn new(activity: Activity) -> Self {
        Self::ticking(activity, TICK)
    }

    fn ticking(activity: Activity, period: Duration) -> Self {
        Self { activity, so_far: Duration::ZERO, step: TICK, period, tick: Box::pin(sleep(period)) }
    }

    /// Starts the count again. A limit is overrun by at most one `step`.
    pub fn restart(&mut self, step: Duration) {
        (self.so_far, self.step, self.period) = (Duration::ZERO, step, step);
        self.tick.as_mut().reset(Instant::now() + step);
    }

    pub fn poll_lasted(&mut self, limit: Duration, context: &mut Context<'_>) -> Poll<()> {
        loop {
            ready!(self.tick.as_mut().poll(context));
            self.tick.as_mut().reset(Instant::now() + self.period);
            self.so_far = match self.activity.0.swap(false, Relaxed) {
                true => Duration::ZERO,
                false => self.so_far + self.step,
            };
            if self.so_far >= limit {
                return Poll::Ready(());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl IdleTimer {
        pub fn hurried() -> Self {
            Self::ticking(Activity::default(), Duration::from_millis(1))
        }
    }

    #[tokio::test]
    async fn a_byte_in_either_direction_starts_the_count_again() {
        for moved in [Activity::on_read, Activity::on_write] {
            let mut idle_timer = IdleTimer::hurried();
            poll_fn(|context| idle_timer.poll_lasted(RESPONSE_TIMEOUT, context)).await;
            moved(&mut idle_timer.activity);
            poll_fn(|context| idle_timer.poll_lasted(TICK, context)).await;
            assert_eq!(idle_timer.so_far, TICK);
        }
    }
}
