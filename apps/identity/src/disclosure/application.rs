//! One application: its handles, the plan staged with them, and its version.

use std::collections::{BTreeMap, BTreeSet};

use loggia_kit::{Digest, Refusal, random_id};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::form::{Claim, ClaimCatalog, Field, Form};

#[derive(Clone, Serialize, Deserialize)]
pub struct Application {
    pub id: String,
    pub version: u64,
    /// Random. Handles are derived from it, so listing them writes nothing.
    secret: String,
    started_at_ms: i64,
    /// By field.
    pub plan: BTreeMap<String, Mapping>,
    /// The claims that have been described to the agent.
    pub described: BTreeSet<String>,
    pub approved: Option<Approved>,
}

/// Stands for one claim, in one field of one form, in one session, for a while.
#[derive(Clone, Serialize, Deserialize)]
pub struct Handle {
    pub id: String,
    pub claim: String,
    session: String,
    form: String,
    field: String,
    expires_at_ms: i64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Mapping {
    pub handle: Handle,
    /// Only the person's own choice discloses an optional field.
    pub chosen_by_person: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Approved {
    /// The form's id. An application that was stored without one is for the present form.
    pub form: Option<String>,
    pub at_ms: i64,
    /// Each field's label, with the description of what went into it.
    pub disclosed: Vec<(String, String)>,
    pub withheld: Vec<String>,
}

/// Where and when a handle is presented.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub form: &'a Form,
    pub claims: &'a ClaimCatalog,
    pub session: &'a str,
    pub now_ms: i64,
}

impl<'a> Scope<'a> {
    /// Each field with each claim on its topic: everything that has a handle.
    pub fn offers(self) -> impl Iterator<Item = (&'a Field, &'a String, &'a Claim)> {
        self.form.fields.iter().flat_map(move |field| {
            field.candidates(self.claims).map(move |(id, claim)| (field, id, claim))
        })
    }
}

impl Handle {
    /// The code and message of what keeps this handle from filling `field`.
    pub fn problem(&self, field: &str, scope: Scope) -> Option<(&'static str, &'static str)> {
        if self.session != scope.session {
            Some(("wrong_scope", "The handle belongs to another session."))
        } else if self.form != scope.form.id {
            Some(("wrong_scope", "The handle belongs to another form."))
        } else if self.field != field {
            Some(("wrong_scope", "The handle belongs to another field."))
        } else if scope.now_ms >= self.expires_at_ms {
            Some(("handle_expired", "The handle has expired."))
        } else {
            None
        }
    }
}

impl Mapping {
    /// Sessions and expiry limit what an agent holds. The person's own choice outlasts both.
    pub fn problem(&self, field: &str, scope: Scope) -> Option<(&'static str, &'static str)> {
        let stands = self.chosen_by_person && self.handle.form == scope.form.id;
        if stands { None } else { self.handle.problem(field, scope) }
    }
}

impl Application {
    /// The version continues from `previous`, so a change meant for that application is stale.
    pub fn start(previous: Option<&Self>, now_ms: i64) -> Self {
        Self {
            id: random_id(),
            version: previous.map_or(1, |previous| previous.version + 1),
            secret: random_id(),
            started_at_ms: now_ms,
            plan: BTreeMap::new(),
            described: BTreeSet::new(),
            approved: None,
        }
    }

    /// A handle with at least half of its life left.
    pub fn handle_for(&self, field: &str, claim: &str, scope: Scope) -> Handle {
        self.derive_handle(field, claim, self.round(scope), scope)
    }

    pub fn handles_expire_at_ms(&self, scope: Scope) -> i64 {
        self.round_expiry_ms(self.round(scope), scope.form)
    }

    /// A new round of handles begins every half life.
    fn round(&self, scope: Scope) -> u32 {
        let round = (scope.now_ms - self.started_at_ms) / half_life_ms(scope.form);
        round.try_into().unwrap_or_default()
    }

    fn round_expiry_ms(&self, round: u32, form: &Form) -> i64 {
        self.started_at_ms.saturating_add((i64::from(round) + 2).saturating_mul(half_life_ms(form)))
    }

    fn derive_handle(&self, field: &str, claim: &str, round: u32, scope: Scope) -> Handle {
        let (session, form) = (scope.session, &scope.form.id);
        let digest = Digest::of(&(&self.secret, session, form, field, claim, round));
        Handle {
            id: format!("h{round}_{}", &digest.to_string()[..20]),
            claim: claim.into(),
            session: session.into(),
            form: form.clone(),
            field: field.into(),
            expires_at_ms: self.round_expiry_ms(round, scope.form),
        }
    }

    fn find(&self, id: &str, scope: Scope) -> Option<Handle> {
        let round = id.strip_prefix('h')?.split_once('_')?.0.parse().ok()?;
        let mut handles =
            scope.offers().map(|(f, claim, _)| self.derive_handle(&f.id, claim, round, scope));
        handles.find(|handle| handle.id == id)
    }

    /// Stages every `(field, handle)`, or none. A refusal points at a position and repeats no
    /// input, because the input could be a raw value.
    pub fn stage(&mut self, mappings: &[(&str, &str)], scope: Scope) -> Result<(), Refusal> {
        let mut staged = BTreeMap::new();
        for (index, &(field, handle)) in mappings.iter().enumerate() {
            let refuse = |(code, message): (&'static str, &str)| {
                Refusal::unprocessable(code, format!("`mappings[{index}]`: {message}"))
                    .with_data(json!({ "index": index }))
                    .with_next("list_claim_capabilities", json!({}))
            };
            if scope.form.field(field).is_none() {
                return Err(refuse(("unknown_field", "The form has no such field.")));
            }
            let Some(handle) = self.find(handle, scope) else {
                return Err(refuse((
                    "unknown_handle",
                    "No such handle was given to this session for this application.",
                )));
            };
            if let Some(problem) = handle.problem(field, scope) {
                return Err(refuse(problem));
            }
            let mapping = Mapping { handle, chosen_by_person: false };
            if staged.insert(field.to_owned(), mapping).is_some() {
                return Err(refuse(("duplicate_field", "An earlier mapping fills this field.")));
            }
        }
        self.plan.extend(staged);
        self.version += 1;
        Ok(())
    }

    /// The person's own choice for a field: a claim, or nothing.
    pub fn choose(&mut self, field: &str, claim: Option<&str>, scope: Scope) {
        if let Some(claim) = claim {
            let handle = self.handle_for(field, claim, scope);
            self.plan.insert(field.into(), Mapping { handle, chosen_by_person: true });
        } else {
            self.plan.remove(field);
        }
        self.version += 1;
    }

    /// Returns the fields that it emptied. With none, the version stays.
    pub fn withhold_optional<'a>(&mut self, form: &'a Form) -> Vec<&'a str> {
        let optional = form.fields.iter().filter(|field| field.optional);
        let removed: Vec<_> =
            optional.map(|field| &*field.id).filter(|id| self.plan.remove(*id).is_some()).collect();
        self.version += u64::from(!removed.is_empty());
        removed
    }

    /// Each field that has a claim, in the form's order.
    pub fn filled<'a>(
        &self,
        scope: Scope<'a>,
    ) -> impl Iterator<Item = (&'a Field, &'a String, &'a Claim)> {
        scope.form.fields.iter().filter_map(move |field| {
            let (id, claim) =
                scope.claims.get_key_value(&self.plan.get(&field.id)?.handle.claim)?;
            Some((field, id, claim))
        })
    }

    pub fn withheld<'a>(&self, form: &'a Form) -> impl Iterator<Item = &'a Field> {
        form.fields.iter().filter(|field| field.optional && !self.plan.contains_key(&field.id))
    }

    pub fn expect_version(&self, expected: u64) -> Result<(), Refusal> {
        if expected == self.version {
            return Ok(());
        }
        let message = "The plan has changed since that state version. Read it again, then retry.";
        Err(Refusal::conflict("stale_state_version", message)
            .with_data(json!({ "state_version": self.version }))
            .with_next("validate_disclosure_plan", json!({})))
    }

    /// Ends the application, and spends every handle.
    pub fn mark_approved(&mut self, approved: Approved) {
        self.secret = random_id();
        self.plan.clear();
        self.approved = Some(approved);
        self.version += 1;
    }
}

fn half_life_ms(form: &Form) -> i64 {
    i64::from(form.handle_seconds) * 500
}
