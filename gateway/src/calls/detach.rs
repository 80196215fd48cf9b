//! Lets a call outlive a caller who hangs up, without the cost of a task for those who stay.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use futures_util::future::BoxFuture;
use tokio_util::task::TaskTracker;

#[derive(Clone, Default)]
pub struct Detach(Arc<AtomicBool>);

struct Running<'a, T: Send + 'static> {
    work: Option<BoxFuture<'static, T>>,
    detach: Detach,
    tasks: &'a TaskTracker,
}

impl Detach {
    /// From now on the work is finished even if nobody waits for it.
    pub fn arm(&self) {
        self.0.store(true, Relaxed);
    }

    pub async fn run<T: Send + 'static>(
        self,
        tasks: &TaskTracker,
        work: BoxFuture<'static, T>,
    ) -> T {
        let mut running = Running { work: None, detach: self, tasks };
        let output = running.work.insert(work).await;
        running.work = None;
        output
    }
}

impl<T: Send + 'static> Drop for Running<'_, T> {
    fn drop(&mut self) {
        let is_armed = self.detach.0.load(Relaxed) && !std::thread::panicking();
        if let Some(work) = self.work.take().filter(|_| is_armed) {
            self.tasks.spawn(work);
        }
    }
}
