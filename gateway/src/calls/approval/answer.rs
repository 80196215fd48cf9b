//! The person's side of an approval: what the page's buttons send.

use loggia_protocol::{Method, Refusal};
use serde::Deserialize;
use serde_json::{Value, json};
use webauthn_rs::prelude::PublicKeyCredential;

use super::{Approval, Approvals, Consent, Event, State, transaction::ApprovalTx, wording};
use crate::{
    base::store::transaction::{TxError, TxResult},
    config::ApprovalConfig,
    identity::passkey::{self, Ceremony, Purpose},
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

impl Approvals {
    pub async fn challenge(&self, id: &str, ceremony: &Ceremony<'_>) -> Result<Value, Refusal> {
        if let Some(found) = self.find_for_approver(ceremony.person, id).await? {
            return self.challenge_approver(&found, ceremony).await;
        }
        let mut tx = self.begin(&ceremony.person.sub).await?;
        let options = async {
            let approval = answerable(&mut tx, id, ceremony).await?;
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
        if let Some(found) = self.find_for_approver(ceremony.person, id).await? {
            return self.approve_as_approver(&found, ceremony, gesture, settings).await;
        }
        let mut tx = self.begin(&ceremony.person.sub).await?;
        let approved = async {
            let mut approval = answerable(&mut tx, id, ceremony).await?;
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
            if approval.unmet().next().is_some() {
                let actor = approval.actor(Event::Approve);
                tx.audit(&approval, actor, Some("asker_approved"), evidence).await?;
                tx.save_and_notify(&approval).await?;
            } else {
                let lifetime = match approval.request.approvers {
                    Some(_) => settings.approvers_within,
                    None => settings.use_within,
                };
                tx.advance(&mut approval, Event::Approve, lifetime, evidence).await?;
            }
            Ok(approval)
        };
        let approved = approved.await;
        tx.commit(approved).await
    }

    /// Declines or revokes, as the asker or as an approver. Saying no needs no proof.
    pub async fn reject(
        &self,
        id: &str,
        by: &Ceremony<'_>,
        event: Event,
    ) -> Result<Approval, Refusal> {
        match self.find_for_approver(by.person, id).await? {
            Some(found) => self.decline_as_approver(&found, by).await,
            None => self.refuse(&by.person.sub, id, event).await,
        }
    }

    pub(super) async fn refuse(
        &self,
        sub: &str,
        id: &str,
        event: Event,
    ) -> Result<Approval, Refusal> {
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

/// The person's own request, if it waits for their approval.
async fn answerable(tx: &mut ApprovalTx<'_>, id: &str, by: &Ceremony<'_>) -> TxResult<Approval> {
    let approval = tx.find(id).await?;
    if approval.waits_for_asker() {
        return Ok(approval);
    }
    if approval.state != State::Pending {
        return Err(approval.refusal().into());
    }
    let refusal = wording::own_request();
    tx.audit(&approval, None, Some(&refusal.code), json!({ "answered_in": by.session })).await?;
    Err(refusal.into())
}

/// How the gesture shows the person's approval, with the evidence to keep.
pub(super) async fn prove(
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

pub(super) fn purpose(approval: &Approval) -> Purpose<'_> {
    Purpose::Approve { id: &approval.id, digest: approval.request.digest() }
}
