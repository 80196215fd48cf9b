//! What the page shows of requests: the person's own, and other people's that they may approve.

use loggia_protocol::{Method, Refusal};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::OwnedMutexGuard;

use super::{Approval, Approvals, store, wording};
use crate::{
    base::{
        json::{self, Json},
        store::unavailable,
    },
    identity::{
        passkey,
        session::{Person, Session},
    },
};

#[derive(Serialize)]
struct List<'a> {
    approvals: Vec<ListItem<'a>>,
    more: usize,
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

#[derive(Serialize, Deserialize)]
struct ReviewTitle {
    title: String,
}

impl Approvals {
    /// The live requests. `least` is the method in the config. The next reader waits until the
    /// guard is dropped.
    pub async fn list(
        &self,
        session: &Session,
        least: Method,
    ) -> sqlx::Result<(Json, OwnedMutexGuard<()>)> {
        let (sub, readers) = (&session.person.sub, self.database.readers());
        let turn = self.listing.of(sub).lock_owned().await;
        let _connection = self.list_permits.acquire().await;
        let own = store::live(readers, sub).await?;
        let (others, more) = self.list_for_approver(&session.person).await?;
        let live = own.iter().chain(&others).filter(|approval| !approval.is_due());
        let approvals = live.map(|approval| approval.list_item(session)).collect();
        let has_passkey = passkey::store::any(readers, sub).await?;
        let method = if has_passkey { Method::Passkey } else { least };
        Ok((json::raw(&List { approvals, more, method, has_passkey }), turn))
    }

    /// Tells the page how a request ended, once it has left the list.
    pub async fn outcome(&self, person: &Person, id: &str) -> Result<Value, Refusal> {
        let own = store::find(self.database.readers(), &person.sub, id).await;
        let approval = match own.map_err(unavailable)? {
            Some(own) => own,
            // The app's answer is for the asker alone.
            None => {
                let found = self.find_for_approver(person, id).await?;
                Approval { outcome: None, ..found.ok_or_else(wording::unknown)? }
            }
        };
        Ok(approval.ending())
    }

    /// The person's latest requests with approvers that have ended, perhaps while they were away.
    pub async fn ended(&self, sub: &str) -> sqlx::Result<Value> {
        let _turn = self.listing.of(sub).lock_owned().await;
        let _connection = self.list_permits.acquire().await;
        let ended = store::ended_with_approvers(self.database.readers(), sub).await?;
        let described = ended.iter().map(|approval| {
            let (request, mut described) = (&approval.request, approval.ending());
            let review = request.review.as_ref();
            described["id"] = json!(approval.id);
            described["app"] = json!(request.app);
            described["tool"] = json!(request.tool);
            described["review"] =
                json!(review.and_then(|it| json::parse::<ReviewTitle>(it.get()).ok()));
            described["ended_ms"] =
                json!(approval.expires_ms - store::RETENTION.as_millis() as i64);
            described
        });
        Ok(json!({ "approvals": Value::from_iter(described) }))
    }
}

impl Approval {
    fn list_item(&self, viewer: &Session) -> ListItem<'_> {
        let request = &self.request;
        let is_own = request.sub == viewer.person.sub;
        let declared: Value = json::parse(request.declared.get()).unwrap_or_default();
        let approvers = request.approvers.as_ref().map(|approvers| {
            let rules = approvers.rules.iter().map(|it| {
                let approved_by = self.approver_of(it).map(|approver| &approver.name);
                json!({ "rule": it.rule, "roles": it.roles, "approved_by": approved_by })
            });
            let asker_approved = approvers.needs_asker.then(|| self.consent.is_some());
            json!({ "asker_approved": asker_approved, "rules": Value::from_iter(rules) })
        });
        let can_approve = match is_own {
            true => self.waits_for_asker(),
            false => !self.waits_for_approver(&viewer.person).is_empty(),
        };
        let summary = json!({
            "id": self.id,
            "state": self.state,
            "app": request.app,
            "tool": request.tool,
            "description": declared["description"],
            "reasons": request.reasons,
            "caller": request.caller,
            "client_name": request.agent.as_ref().map(|it| &it.client_name),
            "is_verified": request.agent.as_ref().map(|it| it.is_verified),
            "from_this_session": request.session == viewer.id,
            "expires_in_ms": self.left_ms(),
            "asker": request.approvers.as_ref().filter(|_| !is_own).map(|it| &it.asker),
            "approvers": approvers,
            "can_approve": can_approve,
            "can_run": is_own && request.belongs_to(&viewer.id, None),
        });
        ListItem { summary, arguments: &request.arguments, review: &request.review }
    }

    fn ending(&self) -> Value {
        let result = self.outcome.as_ref();
        let refusal =
            result.and_then(|it| Some(json!({ "code": it.code()?, "message": it.message() })));
        let declined_by = &self.answers.declined_by;
        json!({ "state": self.current_state(), "refusal": refusal, "declined_by": declined_by })
    }
}
