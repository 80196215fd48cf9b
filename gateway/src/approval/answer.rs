//! The person's side of an approval: what the page shows, and what its buttons send.

use std::sync::Arc;

use axum::{
    Router,
    extract::{Path, State as Shared},
    response::Response,
    routing::{get, post},
};
use http::StatusCode;
use loggia_protocol::{Method, Refusal};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use webauthn_rs::prelude::PublicKeyCredential;

use super::{
    Approval, Approvals, Consent, Settings,
    ledger::{self, Ledger},
    state::Event,
};
use crate::{
    Gateway,
    json::{self, Json},
    passkey::{self, Ceremony, Purpose},
    reply::{self, Refused, SmallJson},
    session::SignedIn,
    store::attempt::{Attempt, Halt},
};

pub fn routes() -> Router<Arc<Gateway>> {
    Router::new()
        .route("/_loggia/approvals", get(list))
        .route("/_loggia/approvals/{id}", get(outcome))
        .route("/_loggia/approvals/{id}/challenge", post(challenge))
        .route("/_loggia/approvals/{id}/ran", post(ran))
        .route("/_loggia/approvals/{id}/approve", post(approve))
        .route("/_loggia/approvals/{id}/decline", post(|a, b, c| refuse(a, b, c, Event::Decline)))
        .route("/_loggia/approvals/{id}/revoke", post(|a, b, c| refuse(a, b, c, Event::Revoke)))
}

/// What the Approve button sends.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Gesture {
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

async fn list(
    Shared(gateway): Shared<Arc<Gateway>>,
    SignedIn(session): SignedIn,
) -> Result<Response, Refused> {
    let (sub, readers) = (&session.person.sub, gateway.database.readers());
    let listing = gateway.approvals.listing.of(sub);
    let _turn = listing.lock().await;
    let live = ledger::live(readers, sub).await?;
    let live = live.iter().filter(|approval| !approval.is_due()).map(|approval| {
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
    let approvals = live.collect();
    let has_passkey = passkey::store::any(readers, sub).await?;
    let method =
        if has_passkey { Method::Passkey } else { gateway.estate().config.approval.method };
    Ok(reply::json(StatusCode::OK, &List { approvals, method, has_passkey }))
}

async fn ran(
    Shared(gateway): Shared<Arc<Gateway>>,
    SignedIn(session): SignedIn,
    Path(id): Path<String>,
) -> Result<Response, Refused> {
    gateway.approvals.finish_permit(&session.person.sub, &session.id, &id).await?;
    Ok(reply::json(StatusCode::OK, &json!({ "state": "done" })))
}

/// Tells the page how a request ended, once it has left the list.
async fn outcome(
    Shared(gateway): Shared<Arc<Gateway>>,
    SignedIn(session): SignedIn,
    Path(id): Path<String>,
) -> Result<Response, Refused> {
    let found = ledger::find(gateway.database.readers(), &session.person.sub, &id).await?;
    let approval = found.ok_or_else(super::wording::unknown)?;
    let refusal = approval
        .outcome
        .as_ref()
        .and_then(|it| Some(json!({ "code": it.code()?, "message": it.message() })));
    let body = json!({ "state": approval.present_state(), "refusal": refusal });
    Ok(reply::json(StatusCode::OK, &body))
}

async fn challenge(
    Shared(gateway): Shared<Arc<Gateway>>,
    SignedIn(session): SignedIn,
    Path(id): Path<String>,
) -> Result<Response, Refused> {
    let ceremony = Ceremony::new(&gateway, &session);
    let mut ledger = gateway.approvals.ledger(&session.person.sub).await?;
    let options = async {
        let approval = answerable(&mut ledger, &id).await?;
        ceremony.challenge(&mut ledger.transaction, purpose(&approval)).await
    };
    let options = options.await;
    Ok(reply::json(StatusCode::OK, &ledger.conclude(options).await?))
}

async fn approve(
    Shared(gateway): Shared<Arc<Gateway>>,
    SignedIn(session): SignedIn,
    Path(id): Path<String>,
    SmallJson(gesture): SmallJson<Gesture>,
) -> Result<Response, Refused> {
    let (ceremony, settings) =
        (Ceremony::new(&gateway, &session), gateway.estate().config.approval);
    let approval = gateway.approvals.approve(&id, &ceremony, gesture, settings).await?;
    Ok(answered(&approval))
}

async fn refuse(
    Shared(gateway): Shared<Arc<Gateway>>,
    SignedIn(session): SignedIn,
    Path(id): Path<String>,
    event: Event,
) -> Result<Response, Refused> {
    Ok(answered(&gateway.approvals.refuse(&session.person.sub, &id, event).await?))
}

fn answered(approval: &Approval) -> Response {
    reply::json(StatusCode::OK, &json!({ "state": approval.state }))
}

impl Approvals {
    pub(super) async fn approve(
        &self,
        id: &str,
        ceremony: &Ceremony<'_>,
        gesture: Gesture,
        settings: Settings,
    ) -> Result<Approval, Refusal> {
        let mut ledger = self.ledger(&ceremony.person.sub).await?;
        let approved = async {
            let mut approval = answerable(&mut ledger, id).await?;
            let proof = prove(&mut ledger, &approval, ceremony, gesture, settings.method).await;
            if let Err(Halt::Refused(refusal)) = &proof {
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
    pub(super) async fn refuse(
        &self,
        sub: &str,
        id: &str,
        event: Event,
    ) -> Result<Approval, Refusal> {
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

async fn answerable(ledger: &mut Ledger<'_>, id: &str) -> Attempt<Approval> {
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
) -> Attempt<(Method, Value)> {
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
