//! Requests that need a second person, and that person's side of them.
//!
//! Such a request belongs to the asker and to no session. It stays pending until each of its rules
//! has an approver, and the asker has approved too if that is needed, in any order.

use loggia_protocol::{Approver, Digest, Refusal};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Approval, Approvals, ApproveRequest, Consent, Event, State,
    answer::{prove, purpose},
    store, wording,
};
use crate::{
    base::store::{transaction::TxError, unavailable},
    config::ApprovalConfig,
    identity::{passkey::Ceremony, session::Person},
};

/// What an approver's tabs fetch of other people's requests.
const MAX_LISTED: usize = 100;
const MAX_LISTED_BYTES: i64 = 16 << 20;

/// Who must approve a request.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Approvers {
    pub asker: Asker,
    /// The tool, or a rule with no `approvers`, wants the asker's own approval as well.
    pub needs_asker: bool,
    pub rules: Vec<Requirement>,
    /// The digest of an imported tool's definition.
    pub definition: Option<Digest>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Asker {
    pub name: String,
    pub email: String,
}

/// One rule with `approvers`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Requirement {
    pub rule: String,
    pub digest: Digest,
    pub roles: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Answers {
    pub approvers: Vec<Approver>,
    /// The name of the approver who declined.
    pub declined_by: Option<String>,
}

impl Requirement {
    fn admits(&self, person: &Person) -> bool {
        self.roles.iter().any(|role| person.roles.contains(role))
    }
}

impl Approval {
    pub(super) fn requirements(&self) -> &[Requirement] {
        self.request.approvers.as_ref().map_or(&[], |it| &it.rules)
    }

    pub(super) fn approver_roles(&self) -> Vec<String> {
        let mut roles = Vec::from_iter(self.requirements().iter().flat_map(|it| it.roles.clone()));
        roles.sort();
        roles.dedup();
        roles
    }

    pub(super) fn approver_of(&self, requirement: &Requirement) -> Option<&Approver> {
        self.answers.approvers.iter().find(|it| it.rules.contains(&requirement.rule))
    }

    /// The rules that have no approver yet.
    pub(super) fn unmet(&self) -> impl Iterator<Item = &Requirement> {
        self.requirements().iter().filter(|it| self.approver_of(it).is_none())
    }

    pub(super) fn waits_for_asker(&self) -> bool {
        let needs_asker = self.request.approvers.as_ref().is_none_or(|it| it.needs_asker);
        self.state == State::Pending && needs_asker && self.consent.is_none()
    }

    /// The rules that an approval by `person` would meet.
    pub(super) fn waits_for_approver(&self, person: &Person) -> Vec<String> {
        let is_open = self.state == State::Pending && self.may_be_answered_by(person);
        let rules = self.unmet().filter(|it| is_open && it.admits(person));
        rules.map(|it| it.rule.clone()).collect()
    }

    /// No role makes the asker an approver.
    fn may_be_answered_by(&self, person: &Person) -> bool {
        person.sub != self.request.sub && self.requirements().iter().any(|it| it.admits(person))
    }
}

impl Approvals {
    /// Someone else's request, if `person` may be its approver.
    pub(super) async fn find_for_approver(
        &self,
        person: &Person,
        id: &str,
    ) -> Result<Option<Approval>, Refusal> {
        let found = store::find_with_approvers(self.database.readers(), id).await;
        Ok(found.map_err(unavailable)?.filter(|it| it.may_be_answered_by(person)))
    }

    /// Other people's live requests that `person` may answer, and how many more there are.
    pub(super) async fn list_for_approver(
        &self,
        person: &Person,
    ) -> sqlx::Result<(Vec<Approval>, usize)> {
        let readers = self.database.readers();
        let candidates = store::open_to_roles(readers, &person.sub, &person.roles).await?;
        let (mut listed, mut bytes, mut more) = (Vec::new(), 0, 0);
        for (id, size) in candidates {
            bytes += size;
            if listed.len() == MAX_LISTED || bytes > MAX_LISTED_BYTES {
                more += 1;
            } else if let Some(approval) = store::find_with_approvers(readers, &id).await? {
                listed.push(approval);
            }
        }
        listed.retain(|it| it.state.is_live() && it.may_be_answered_by(person));
        listed.sort_by_key(|it| it.expires_ms);
        Ok((listed, more))
    }

    pub(super) async fn challenge_approver(
        &self,
        found: &Approval,
        ceremony: &Ceremony<'_>,
    ) -> Result<Value, Refusal> {
        let mut tx = self.begin_with(&found.request.sub, &ceremony.person.sub).await?;
        let options = async {
            let approval = tx.reread(found).await?;
            rules_to_answer(&approval, ceremony.person)?;
            ceremony.challenge(&mut tx.transaction, purpose(&approval)).await
        };
        let options = options.await;
        tx.commit(options).await
    }

    pub(super) async fn approve_as_approver(
        &self,
        found: &Approval,
        ceremony: &Ceremony<'_>,
        gesture: ApproveRequest,
        settings: ApprovalConfig,
    ) -> Result<Approval, Refusal> {
        let Person { sub, name, email, .. } = ceremony.person.clone();
        let mut tx = self.begin_with(&found.request.sub, &ceremony.person.sub).await?;
        let approved = async {
            let mut approval = tx.reread(found).await?;
            let rules = rules_to_answer(&approval, ceremony.person)?;
            let proof = prove(&mut tx, &approval, ceremony, gesture, settings.method).await;
            if let Err(TxError::Refused(refusal)) = &proof {
                tx.audit_approver(&approval, ceremony, None, &refusal.code, json!({})).await?;
            }
            let (method, mut evidence) = proof?;
            evidence["method"] = json!(method);
            evidence["rules"] = json!(rules);
            let approved_at = approval.now_ms / 1000;
            let approver = Approver { sub, name, email, rules, method, approved_at };
            approval.answers.approvers.push(approver);
            let actor = approval.actor(Event::Approve);
            tx.audit_approver(&approval, ceremony, actor, "approver_approved", evidence).await?;

            if approval.waits_for_asker() || approval.unmet().next().is_some() {
                tx.save_and_notify(&approval).await?;
            } else {
                let at_ms = approval.now_ms;
                approval.consent.get_or_insert(Consent { method, at_ms, sends: <_>::default() });
                let lifetime = settings.approvers_within;
                tx.advance_as(None, &mut approval, Event::Approve, lifetime, json!({})).await?;
            }
            Ok(approval)
        };
        let approved = approved.await;
        tx.commit(approved).await
    }

    /// Any approver's "no" ends the request, until it has been sent.
    pub(super) async fn decline_as_approver(
        &self,
        found: &Approval,
        ceremony: &Ceremony<'_>,
    ) -> Result<Approval, Refusal> {
        let mut tx = self.begin_with(&found.request.sub, &ceremony.person.sub).await?;
        let declined = async {
            let mut approval = tx.reread(found).await?;
            approval.state.after(Event::Decline).ok_or_else(|| approval.refusal_for_approver())?;
            let actor = approval.actor(Event::Decline);
            tx.audit_approver(&approval, ceremony, actor, "approver_declined", json!({})).await?;
            approval.answers.declined_by = Some(ceremony.person.name.clone());
            let detail = json!({ "declined_by": ceremony.person.sub });
            tx.advance_as(None, &mut approval, Event::Decline, store::RETENTION, detail).await?;
            Ok(approval)
        };
        let declined = declined.await;
        tx.commit(declined).await
    }
}

fn rules_to_answer(approval: &Approval, person: &Person) -> Result<Vec<String>, Refusal> {
    match approval.waits_for_approver(person) {
        rules if !rules.is_empty() => Ok(rules),
        _ if approval.state == State::Pending => Err(wording::already_answered()),
        _ => Err(approval.refusal_for_approver()),
    }
}
