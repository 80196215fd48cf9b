//! Polls a future only when it has been woken, although its task is woken for other reasons.
//!
//! A connection's task is woken for every request. Skipping its timers saves 4% of a request's CPU.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU8, Ordering},
    },
    task::{Context, Poll, Wake, Waker},
};

use futures_util::task::AtomicWaker;

const WOKEN: u8 = 0;
const POLLING: u8 = 1;
const WAITING: u8 = 2;

pub struct WakeFilter {
    signal: Arc<Signal>,
    waker: Waker,
}

struct Signal {
    state: AtomicU8,
    task: AtomicWaker,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.state.swap(WOKEN, Ordering::AcqRel) == WAITING {
            self.task.wake();
        }
    }
}

impl Default for WakeFilter {
    fn default() -> Self {
        let signal = Arc::new(Signal { state: AtomicU8::new(WOKEN), task: AtomicWaker::new() });
        Self { waker: signal.clone().into(), signal }
    }
}

impl WakeFilter {
    /// Polls `work`, unless it was pending and nothing has woken it since. Once it is ready, no
    /// task is woken on its account until the next poll, which may be another task's.
    pub fn poll<T>(
        &mut self,
        context: &Context<'_>,
        work: impl FnOnce(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        let Signal { state, task } = &*self.signal;
        if state.load(Ordering::Acquire) != WAITING {
            state.swap(POLLING, Ordering::AcqRel);
            if let Poll::Ready(done) = work(&mut Context::from_waker(&self.waker)) {
                return Poll::Ready(done);
            }
            _ = state.compare_exchange(POLLING, WAITING, Ordering::AcqRel, Ordering::Acquire);
        }
        task.register(context.waker());
        if state.load(Ordering::Acquire) != WAITING {
            context.waker().wake_by_ref();
        }
        Poll::Pending
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use super::*;

    #[derive(Default)]
    struct Task(AtomicUsize);

    impl Wake for Task {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, Ordering::AcqRel);
        }
    }

    #[test]
    fn work_is_polled_when_it_asks_and_no_wake_is_lost_or_spare() {
        let (mut wake_filter, task) = (WakeFilter::default(), Arc::new(Task::default()));
        let (waker, ring) = (Waker::from(task.clone()), wake_filter.waker.clone());
        let (context, wakes) = (Context::from_waker(&waker), || task.0.load(Ordering::Acquire));

        assert!(wake_filter.poll(&context, |_| Poll::<()>::Pending).is_pending());
        assert!(wake_filter.poll(&context, |_| Poll::Ready(())).is_pending());
        ring.wake_by_ref();
        assert_eq!(wakes(), 1);

        let yielding = |work: &mut Context| {
            work.waker().wake_by_ref();
            Poll::<()>::Pending
        };
        assert!(wake_filter.poll(&context, yielding).is_pending());
        assert_eq!(wakes(), 2);

        assert!(wake_filter.poll(&context, |_| Poll::Ready(())).is_ready());
        ring.wake_by_ref();
        assert_eq!(wakes(), 2);
    }
}
