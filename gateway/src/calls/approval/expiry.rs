//! Ends requests that nobody answered: their time ran out, or what they depend on is gone.

use loggia_protocol::Refusal;

use super::{Approval, Approvals, Event, transaction::ApprovalTx};
use crate::base::store::lock::{self, Lock};

impl Approvals {
    /// Records lapses, so that the audit log has them and dialogs close. An approval that is due
    /// is refused whether or not this has run.
    pub async fn record_lapses(&self) -> sqlx::Result<()> {
        let due = sqlx::query_scalar::<_, String>(
            "SELECT DISTINCT sub FROM approvals, clock WHERE live = 1 AND (expires_ms <= now_ms
                OR session <> '' AND NOT EXISTS (SELECT 1 FROM sessions WHERE sessions.id = session))
             LIMIT 100",
        );
        for sub in due.fetch_all(self.database.readers()).await? {
            let free = lock::begin_if_free(&self.database, Lock::Person(&sub)).await?;
            let Some(transaction) = free else { continue };
            let mut tx = ApprovalTx::new(self, transaction, &sub);
            tx.live().await?;
            tx.transaction.commit().await?;
        }
        Ok(())
    }

    /// Ends all of a person's live requests, because the data that they describe is gone.
    pub async fn outdate_all(&self, sub: &str) -> Result<(), Refusal> {
        self.end_live(sub, |it| {
            Some(if it.state.is_open() { Event::Outdate } else { Event::Lapse })
        })
        .await
    }

    /// Ends the requests of a connection that has ended. Those with approvers are the person's.
    pub async fn end_with(&self, sub: &str, connection: &str) -> Result<(), Refusal> {
        self.end_live(sub, |Approval { request, .. }| {
            let is_its_own = request.agent.as_ref().is_some_and(|it| it.connection == connection);
            (is_its_own && request.approvers.is_none()).then_some(Event::Lapse)
        })
        .await
    }

    async fn end_live(
        &self,
        sub: &str,
        event_for: impl Fn(&Approval) -> Option<Event>,
    ) -> Result<(), Refusal> {
        let mut tx = self.begin(sub).await?;
        let ended = async {
            for mut approval in tx.live().await? {
                if let Some(event) = event_for(&approval) {
                    tx.settle(&mut approval, event).await?;
                }
            }
            Ok(())
        };
        let ended = ended.await;
        tx.commit(ended).await
    }
}
