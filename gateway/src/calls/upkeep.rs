//! Keeps the pipeline in step with the store, so that no call has to ask it.

use std::{sync::Arc, time::Duration};

use loggia_database::{QUERY_TIMEOUT, with_timeout};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Pipeline;

const PAUSES_INTERVAL: Duration = Duration::from_millis(500);
const OBSERVATIONS_INTERVAL: Duration = Duration::from_secs(1);

impl Pipeline {
    /// Runs until `stopping`. A failure waits for the next round, and the server's own upkeep logs
    /// a store that is away.
    pub async fn follow_store(self: Arc<Self>, stopping: CancellationToken) {
        // Separate loops, so that a slow write never delays a pause.
        let read_pauses = async {
            loop {
                sleep(PAUSES_INTERVAL).await;
                _ = with_timeout(QUERY_TIMEOUT, self.pauses.refresh()).await;
            }
        };
        let save_observations = async {
            loop {
                let wait = timeout(OBSERVATIONS_INTERVAL, stopping.cancelled());
                let is_last = wait.await.is_ok();
                _ = with_timeout(QUERY_TIMEOUT, self.observations.save()).await;
                if is_last {
                    break;
                }
            }
        };
        tokio::select! {
            () = read_pauses => {}
            () = save_observations => {}
        }
    }
}
