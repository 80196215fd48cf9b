//! Lets a connected agent wait for the person's answer, since it cannot watch the page.

use std::time::Duration;

use tokio::time::timeout;

use super::{Approvals, State, store};
use crate::{base::push::Push, identity::oauth::Agent};

/// With the call that follows, this stays under the 60 seconds that clients wait.
const ANSWER_WAIT: Duration = Duration::from_secs(25);

impl Approvals {
    /// Returns once `agent`'s request is no longer pending, or the wait is over.
    pub async fn wait_for_answer(&self, sub: &str, agent: &Agent, id: &str) {
        let [_, mut hints] = self.push.subscribe(sub);
        let answered = async {
            while let Ok(Some(approval)) = store::find(self.database.readers(), sub, id).await
                && approval.request.belongs_to(&approval.request.session, Some(agent))
                && approval.current_state() == State::Pending
            {
                while hints.recv().await.is_ok_and(|hint| !matches!(hint, Push::Approvals)) {}
            }
        };
        _ = timeout(ANSWER_WAIT, answered).await;
    }
}
