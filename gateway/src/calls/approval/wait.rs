//! What a connected agent needs of its approvals, since it cannot watch the page.

use std::time::Duration;

use loggia_protocol::Refusal;
use tokio::time::timeout;

use super::{Approvals, Event, Request, State, store};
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
                && approval.present_state() == State::Pending
            {
                while hints.recv().await.is_ok_and(|hint| !matches!(hint, Push::Approvals)) {}
            }
        };
        _ = timeout(ANSWER_WAIT, answered).await;
    }

    /// Ends the requests of a connection that has ended. Those with approvers are the person's.
    pub async fn end_with(&self, sub: &str, connection: &str) -> Result<(), Refusal> {
        let mut tx = self.begin(sub).await?;
        let ended = async {
            for mut approval in tx.live().await? {
                let Request { agent, approvers, .. } = &approval.request;
                if approvers.is_none()
                    && agent.as_ref().is_some_and(|it| it.connection == connection)
                {
                    tx.settle(&mut approval, Event::Lapse).await?;
                }
            }
            Ok(())
        };
        let ended = ended.await;
        tx.commit(ended).await
    }
}
