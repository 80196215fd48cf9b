//! The person's side of an approval: what the page shows, and what its buttons send.

use loggia_protocol::{Method, Refusal};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use webauthn_rs::prelude::PublicKeyCredential;

use super::{
    Approval, Approvals, Consent,
    ledger::{self, Ledger},
    state::Event,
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
pub struct Gesture {
    /// The click's `isTrusted`.
    #[serde(default)]
    pub trusted: bool,
    pub assertion: Option<PublicKeyCredential>,
}

#[derive(Serialize)]
struct List<'a> {
    approvals: Vec<Listed<'a>>,
    method: Method,
    has_passkey: bool,
}

#[derive(Serialize)]
struct Listed<'a> {
    #[serde(flatten)]
    summary: Value,
    arguments: &'a Json,
    review: &'a Option<Json>,
}

impl Approvals {
    /// The person's live requests, as the page shows them. `least` is the method in the config.
    pub async fn list(&self, session: &Session, least: Method) -> sqlx::Result<Json> {
        let (sub, readers) = (&session.person.sub, self.database.readers());
        let listing = self.listing.of(sub);
        let _turn = listing.lock().await;
        let live = ledger::live(readers, sub).await?;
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
                "from_this_session": request.session == session.id,
                "expires_in_ms": approval.left_ms(),
            });
            Listed { summary, arguments: &request.arguments, review: &request.review }
        });
        let approvals = approvals.collect();
        let has_passkey = passkey::store::any(readers, sub).await?;
        let method = if has_passkey { Method::Passkey } else { least };
        Ok(json::raw(&List { approvals, method, has_passkey }))
    }

    /// Tells the page how a request ended, once it has left the list.
    pub async fn outcome(&self, sub: &str, id: &str) -> Result<Value, Refusal> {
        let found = ledger::find(self.database.readers(), sub, id).await.map_err(unavailable)?;
        let approval = found.ok_or_else(super::wording::unknown)?;
        let result = approval.outcome.as_ref();
        let refusal =
            result.and_then(|it| Some(json!({ "code": it.code()?, "message": it.message() })));
        Ok(json!({ "state": approval.present_state(), "refusal": refusal }))
    }

    pub async fn challenge(&self, id: &str, ceremony: &Ceremony<'_>) -> Result<Value, Refusal> {
        let mut ledger = self.ledger(&ceremony.person.sub).await?;
        let options = async {
            let approval = answerable(&mut ledger, id).await?;
            ceremony.challenge(&mut ledger.transaction, purpose(&approval)).await
        };
        let options = options.await;
        ledger.conclude(options).await
    }

    pub async fn approve(
        &self,
        id: &str,
        ceremony: &Ceremony<'_>,
        gesture: Gesture,
        settings: ApprovalConfig,
    ) -> Result<Approval, Refusal> {
        let mut ledger = self.ledger(&ceremony.person.sub).await?;
        let approved = async {
            let mut approval = answerable(&mut ledger, id).await?;
            let proof = prove(&mut ledger, &approval, ceremony, gesture, settings.method).await;
            if let Err(TxError::Refused(refusal)) = &proof {
                let evidence = json!({ "answered_in": ceremony.session });
                // Nothing shows that it was the person who tried.
                ledger.audit(&approval, None, Some(&refusal.code), evidence).await?;
            }
            let (method, mut evidence) = proof?;
            evidence["answered_in"] = json!(ceremony.session);
            approval.consent =
                Some(Consent { method, at_ms: approval.now_ms, sends: <_>::default() });
            ledger.advance(&mut approval, Event::Approve, settings.use_within, evidence).await?;
            Ok(approval)
        };
        let approved = approved.await;
        ledger.conclude(approved).await
    }

    /// Ends all of a person's live requests, because the data that they describe is gone.
    pub async fn outdate_all(&self, sub: &str) -> Result<(), Refusal> {
        let mut ledger = self.ledger(sub).await?;
        let ended = async {
            for mut approval in ledger.live().await? {
                let event = if approval.state.is_open() { Event::Outdate } else { Event::Lapse };
                ledger.settle(&mut approval, event).await?;
            }
            Ok(())
        };
        let ended = ended.await;
        ledger.conclude(ended).await
    }

    /// Declines or revokes. Saying no needs no proof.
    pub async fn refuse(&self, sub: &str, id: &str, event: Event) -> Result<Approval, Refusal> {
        let mut ledger = self.ledger(sub).await?;
        let refused = async {
            let mut approval = ledger.find(id).await?;
            ledger.settle(&mut approval, event).await?;
            Ok(approval)
        };
        let refused = refused.await;
        ledger.conclude(refused).await
    }
}

async fn answerable(ledger: &mut Ledger<'_>, id: &str) -> TxResult<Approval> {
    let approval = ledger.find(id).await?;
    match approval.state.after(Event::Approve) {
        Some(_) => Ok(approval),
        None => Err(approval.refusal().into()),
    }
}

/// How the gesture shows the person's approval, with the evidence to keep.
async fn prove(
    ledger: &mut Ledger<'_>,
    approval: &Approval,
    ceremony: &Ceremony<'_>,
    gesture: Gesture,
    least: Method,
) -> TxResult<(Method, Value)> {
    if !gesture.trusted {
        let message = "A script pressed Approve, so nothing was approved. The person presses it.";
        return Err(Refusal::forbidden("scripted_click", message).into());
    }
    let transaction = &mut ledger.transaction;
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
