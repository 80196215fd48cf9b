//! Everything that the app keeps about one person.

use std::collections::BTreeSet;

use loggia_kit::{Call, Db, Refusal, Result};
use serde::{Deserialize, Serialize};

use crate::{
    Identity,
    data::DirectoryEntry,
    disclosure::application::Application,
    recovery::{authority::Tool, run::Run},
};

/// A person whom the app has never seen has the default.
#[derive(Default, Serialize, Deserialize)]
pub struct Desk {
    pub(crate) recovery: Run,
    /// The account that the person chose to recover.
    pub(crate) chosen_account: Option<String>,
    pub(crate) unlocked_accounts: BTreeSet<String>,
    pub(crate) resolved_issues: BTreeSet<String>,
    pub(crate) application: Option<Application>,
    pub(crate) lab: Option<Lab>,
    /// Recovery tools that were on offer when the person last acted by hand. Their agent cannot
    /// know that these are gone, so its next call of one does not count as unauthorized.
    #[serde(default)]
    pub(crate) excused_tools: BTreeSet<Tool>,
}

/// A loaded policy pack. Its tools stand in for all the others until it is unloaded.
#[derive(Serialize, Deserialize)]
pub(crate) struct Lab {
    pub pack: String,
    /// A recovery that unlocks nothing. A proof has none.
    pub rehearsal: Option<Run>,
}

impl Desk {
    /// The run that the recovery tools act on.
    pub(crate) fn run(&self) -> Result<&Run, Refusal> {
        let run = self.lab.as_ref().map_or(Some(&self.recovery), |lab| lab.rehearsal.as_ref());
        run.ok_or_else(lab_loaded)
    }

    pub(crate) fn run_mut(&mut self) -> Result<&mut Run, Refusal> {
        let run = self.lab.as_mut().map_or(Some(&mut self.recovery), |lab| lab.rehearsal.as_mut());
        run.ok_or_else(lab_loaded)
    }

    /// Call this before the person changes or replaces the run.
    pub(crate) fn excuse_offered_tools(&mut self) {
        if let Ok(rule) = self.run().map(Run::rule) {
            self.excused_tools.extend(rule.tools());
        }
    }

    pub(crate) fn reset_recovery(&mut self, account: &str) {
        self.excuse_offered_tools();
        self.recovery = Run::default();
        self.chosen_account = Some(account.into());
    }

    /// The account that the person's own recovery unlocks.
    pub(crate) fn account<'a>(&self, entry: &'a DirectoryEntry) -> &'a str {
        let chosen = |account: &&String| Some(*account) == self.chosen_account.as_ref();
        entry.locked_accounts.iter().find(chosen).unwrap_or(&entry.locked_accounts[0])
    }

    pub(crate) fn require_no_lab(&self) -> Result<(), Refusal> {
        if self.lab.is_some() { Err(lab_loaded()) } else { Ok(()) }
    }

    pub(crate) async fn load(db: &mut Db, sub: &str) -> Result<Self> {
        let state: Option<String> = sqlx::query_scalar("SELECT state FROM desks WHERE sub = $1")
            .bind(sub)
            .fetch_optional(db)
            .await?;
        Ok(state.as_deref().map(serde_json::from_str).transpose()?.unwrap_or_default())
    }

    pub(crate) async fn store(&self, db: &mut Db, sub: &str) -> Result<()> {
        sqlx::query(
            "INSERT INTO desks (sub, state) VALUES ($1, $2)
             ON CONFLICT (sub) DO UPDATE SET state = excluded.state",
        )
        .bind(sub)
        .bind(serde_json::to_string(self)?)
        .execute(db)
        .await?;
        Ok(())
    }
}

/// Stores a handler's changes to the caller's desk.
pub async fn save(call: &mut Call<Identity>) -> Result<()> {
    call.state.store(&mut call.tx, &call.who.sub).await
}

fn lab_loaded() -> Refusal {
    Refusal::conflict(
        "lab_loaded",
        "A policy pack is loaded, and only its tools are offered. The person can unload it on the \
         policy lab page.",
    )
}
