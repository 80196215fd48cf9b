//! The person's side of an approval: what the page shows, and what its buttons send.

use loggia_protocol::{Method, Refusal};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::OwnedMutexGuard;
use webauthn_rs::prelude::PublicKeyCredential;

use super::{
    Approval, Approvals, Consent,
    state::Event,
    store::{self, ApprovalTx},
};
use crate::{
    base::{
        json::{self, Json},
        store::{
            transaction::{TxError, TxResult},
            unavailable,
        },
    },
    config::ApprovalConfig,
    identity::{
        passkey::{self, Ceremony, Purpose},
        session::Session,
    },
};

/// What the Approve button sends.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ApproveRequest {
    /// The click's `isTrusted`.
    #[serde(default)]
    pub trusted: bool,
    pub assertion: Option<PublicKeyCredential>,
}

#[derive(Serialize)]
struct List<'a> {
    approvals: Vec<ListItem<'a>>,
    method: Method,
    has_passkey: bool,
}

#[derive(Serialize)]
struct ListItem<'a> {
    #[serde(flatten)]
    summary: Value,
    arguments: &'a Json,
    review: &'a Option<Json>,
}

impl Approvals {
    /// The person's live requests, as the page shows them. `least` is the method in the config.
    /// The next reader waits until the guard is dropped.
    pub async fn list(
        &self,
        session: &Session,
        least: Method,
    ) -> sqlx::Result<(Json, OwnedMutexGuard<()>)> {
        let (sub, readers) = (&session.person.sub, self.database.readers());
        let turn = self.listing.of(sub).lock_owned().await;
        let live = store::live(readers, sub).await?;
        let approvals = live.iter().filter(|approval| !approval.is_due()).map(|approval| {
            let request = &approval.request;
            let declared: Value = json::parse(request.declared.get()).unwrap_or_default();
            let summary = json!({
                "id": approval.id,
                "state": approval.state,
                "app": request.app,
                "tool": request.tool,
                "description": declared["description"],
                "reasons": request.reasons,
                "caller": request.caller,
                "client_name": request.agent.as_ref().map(|it| &it.client_name),
                "is_verified": request.agent.as_ref().map(|it| it.is_verified),
                "from_this_session": request.session == session.id,
                "expires_in_ms": approval.left_ms(),
            });
            ListItem { summary, arguments: &request.arguments, review: &request.review }
        });
        let approvals = approvals.collect();
        let has_passkey = passkey::store::any(readers, sub).await?;
        let method = if has_passkey { Method::Passkey } else { least };
        Ok((json::raw(&List { approvals, method, has_passkey }), turn))
    }

    /// Tells the page how a request ended, once it has left the list.
    pub async fn outcome(&self, sub: &str, id: &str) -> Result<Value, Refusal> {
        let found = store::find(self.database.readers(), sub, id).await.map_err(unavailable)?;
        let approval = found.ok_or_else(super::wording::unknown)?;
        let result = approval.outcome.as_ref();
        let refusal =
            result.and_then(|it| Some(json!({ "code": it.code()?, "message": it.message() })));
        Ok(json!({ "state": approval.present_state(), "refusal": refusal }))
    }

    pub async fn challenge(&self, id: &str, ceremony: &Ceremony<'_>) -> Result<Value, Refusal> {
        let mut tx = self.begin(&ceremony.person.sub).await?;
        let options = async {
            let approval = answerable(&mut tx, id).await?;
            ceremony.challenge(&mut tx.transaction, purpose(&approval)).await
        };
        let options = options.await;
        tx.commit(options).await
    }

    pub async fn approve(
        &self,
        id: &str,
        ceremony: &Ceremony<'_>,
        gesture: ApproveRequest,
        settings: ApprovalConfig,
    ) -> Result<Approval, Refusal> {
        let mut tx = self.begin(&ceremony.person.sub).await?;
        let approved = async {
            let mut approval = answerable(&mut tx, id).await?;
            let proof = prove(&mut tx, &approval, ceremony, gesture, settings.method).await;
            if let Err(TxError::Refused(refusal)) = &proof {
                let evidence = json!({ "answered_in": ceremony.session });
                // Nothing shows that it was the person who tried.
                tx.audit(&approval, None, Some(&refusal.code), evidence).await?;
            }
            let (method, mut evidence) = proof?;
            evidence["answered_in"] = json!(ceremony.session);
            approval.consent =
                Some(Consent { method, at_ms: approval.now_ms, sends: <_>::default() });
            tx.advance(&mut approval, Event::Approve, settings.use_within, evidence).await?;
            Ok(approval)
        };
        let approved = approved.await;
        tx.commit(approved).await
    }

    /// Ends all of a person's live requests, because the data that they describe is gone.
    pub async fn outdate_all(&self, sub: &str) -> Result<(), Refusal> {
        let mut tx = self.begin(sub).await?;
        let ended = async {
            for mut approval in tx.live().await? {
                let event = if approval.state.is_open() { Event::Outdate } else { Event::Lapse };
                tx.settle(&mut approval, event).await?;
            }
            Ok(())
        };
        let ended = ended.await;
        tx.commit(ended).await
    }

    /// Declines or revokes. Saying no needs no proof.
    pub async fn refuse(&self, sub: &str, id: &str, event: Event) -> Result<Approval, Refusal> {
        let mut tx = self.begin(sub).await?;
        let refused = async {
            let mut approval = tx.find(id).await?;
            tx.settle(&mut approval, event).await?;
            Ok(approval)
        };
        let refused = refused.await;
        tx.commit(refused).await
    }
}

async fn answerable(tx: &mut ApprovalTx<'_>, id: &str) -> TxResult<Approval> {
    let approval = tx.find(id).await?;
    match approval.state.after(Event::Approve) {
        Some(_) => Ok(approval),
        None => Err(approval.refusal().into()),
    }
}

/// How the gesture shows the person's approval, with the evidence to keep.
async fn prove(
    tx: &mut ApprovalTx<'_>,
    approval: &Approval,
    ceremony: &Ceremony<'_>,
    gesture: ApproveRequest,
    least: Method,
) -> TxResult<(Method, Value)> {
    if !gesture.trusted {
        let message = "A script pressed Approve, so nothing was approved. The person presses it.";
        return Err(Refusal::forbidden("scripted_click", message).into());
    }
    let transaction = &mut tx.transaction;
    let click_is_enough = least == Method::Click
        && !passkey::store::any(&mut **transaction, &ceremony.person.sub).await?;
    if click_is_enough {
        return Ok((Method::Click, json!({})));
    }
    let evidence = ceremony.verify(transaction, purpose(approval), gesture.assertion).await?;
    Ok((Method::Passkey, evidence))
}

fn purpose(approval: &Approval) -> Purpose<'_> {
    Purpose::Approve { id: &approval.id, digest: approval.request.digest() }
}
