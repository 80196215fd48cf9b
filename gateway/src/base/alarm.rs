//! Lets one task carry several pieces of work, and look at each only when it has asked.
//!
//! A connection's task is woken for every request. Polling all that it carries each time would
//! cost more than finding the session does.

use std::{
    sync::{
        Arc,
        atomic::{
            AtomicU8,
            Ordering::{AcqRel, Acquire},
        },
    },
    task::{Context, Poll, Wake, Waker},
};

use futures_util::task::AtomicWaker;

const RUNG: u8 = 0;
const WORKING: u8 = 1;
const ASLEEP: u8 = 2;

pub struct Alarm {
    bell: Arc<Bell>,
    waker: Waker,
}

struct Bell {
    state: AtomicU8,
    task: AtomicWaker,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.state.swap(RUNG, AcqRel) == ASLEEP {
            self.task.wake();
        }
    }
}

impl Default for Alarm {
    fn default() -> Self {
        let bell = Arc::new(Bell { state: AtomicU8::new(RUNG), task: AtomicWaker::new() });
        Self { waker: bell.clone().into(), bell }
    }
}

impl Alarm {
    /// Polls `work`, unless it was pending and nothing has woken it since. Once it is ready, no
    /// task is woken on its account until the next poll, which may be another task's.
    pub fn poll<T>(
        &mut self,
        context: &Context<'_>,
        work: impl FnOnce(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        let Bell { state, task } = &*self.bell;
        if state.load(Acquire) != ASLEEP {
            state.swap(WORKING, AcqRel);
            if let Poll::Ready(done) = work(&mut Context::from_waker(&self.waker)) {
                return Poll::Ready(done);
            }
            _ = state.compare_exchange(WORKING, ASLEEP, AcqRel, Acquire);
        }
        task.register(context.waker());
        if state.load(Acquire) != ASLEEP {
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
            self.0.fetch_add(1, AcqRel);
        }
    }

    #[test]
    fn work_is_polled_when_it_asks_and_no_wake_is_lost_or_spare() {
        let (mut alarm, task) = (Alarm::default(), Arc::new(Task::default()));
        let (waker, ring) = (Waker::from(task.clone()), alarm.waker.clone());
        let (context, wakes) = (Context::from_waker(&waker), || task.0.load(Acquire));

        assert!(alarm.poll(&context, |_| Poll::<()>::Pending).is_pending());
        assert!(alarm.poll(&context, |_| Poll::Ready(())).is_pending());
        ring.wake_by_ref();
        assert_eq!(wakes(), 1);

        let yielding = |work: &mut Context| {
            work.waker().wake_by_ref();
            Poll::<()>::Pending
        };
        assert!(alarm.poll(&context, yielding).is_pending());
        assert_eq!(wakes(), 2);

        assert!(alarm.poll(&context, |_| Poll::Ready(())).is_ready());
        ring.wake_by_ref();
        assert_eq!(wakes(), 2);
    }
}
