//! The data file, and the checks that span its tables.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{bail, ensure};
use loggia_kit::Action;
use serde::{Deserialize, Deserializer, de};

use crate::{
    disclosure::{
        form::{ClaimCatalog, Form},
        vault::{MIN_VALUE_CHARACTERS, Vault},
    },
    lab::pack::Pack,
    recovery::run::Settings,
    security::issue::Issue,
};

/// The app, as its data file describes it.
#[derive(Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct Identity {
    pub(crate) recovery: Settings,
    #[serde(default)]
    pub(crate) issues: Vec<Issue>,
    #[serde(default)]
    pub(crate) packs: Vec<Pack>,
    pub(crate) form: Form,
    pub(crate) claims: ClaimCatalog,
    newcomer: DirectoryEntry,
    /// By sign-in email.
    #[serde(default)]
    directory: BTreeMap<String, DirectoryEntry>,
    #[serde(skip)]
    pub(crate) added_actions: Vec<fn() -> Action<Self>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct DirectoryEntry {
    pub locked_accounts: Vec<String>,
    pub vault: Vault,
}

impl<'de> Deserialize<'de> for Identity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let identity = Self::deserialize(deserializer)?;
        identity.check().map_err(de::Error::custom)?;
        Ok(identity)
    }
}

impl Identity {
    pub(crate) fn entry(&self, email: &str) -> &DirectoryEntry {
        self.directory.get(&email.to_lowercase()).unwrap_or(&self.newcomer)
    }

    pub(crate) fn pack(&self, id: &str) -> Option<&Pack> {
        self.packs.iter().find(|pack| pack.id == id)
    }

    fn check(&self) -> anyhow::Result<()> {
        let Settings { link_seconds, challenge_seconds, .. } = self.recovery;
        for (key, period) in [
            ("recovery.link_seconds", link_seconds),
            ("recovery.challenge_seconds", challenge_seconds),
            ("form.handle_seconds", self.form.handle_seconds),
            ("form.erase_after_days", self.form.erase_after_days),
        ] {
            ensure!(period > 0, "`{key}` must be at least 1");
        }
        distinct("issues", self.issues.iter().map(|issue| &issue.id))?;
        distinct("packs", self.packs.iter().map(|pack| &pack.id))?;
        distinct("form.fields", self.form.fields.iter().map(|field| &field.id))?;
        let proofs = self.packs.iter().filter_map(|pack| pack.proof.as_ref());
        distinct("packs.proof.tools", proofs.flat_map(|proof| &proof.tools).map(|t| &t.name))?;
        for Pack { id, replay, proof, .. } in &self.packs {
            ensure!(replay.is_empty() == proof.is_some(), "give pack `{id}` `replay` or `proof`");
        }
        for field in &self.form.fields {
            let (id, topic) = (&field.id, &field.topic);
            let offered = field.candidates(&self.claims).next().is_some();
            ensure!(offered, "field `{id}` has the topic `{topic}`, and no claim does");
        }
        self.check_entry("newcomer", &self.newcomer)?;
        for (email, entry) in &self.directory {
            ensure!(*email == email.to_lowercase(), "write `directory.{email}` in lower case");
            self.check_entry(&format!("directory.{email}"), entry)?;
        }
        Ok(())
    }

    /// The messages name claims, never values.
    fn check_entry(
        &self,
        key: &str,
        DirectoryEntry { locked_accounts, vault }: &DirectoryEntry,
    ) -> anyhow::Result<()> {
        ensure!(!locked_accounts.is_empty(), "`{key}.locked_accounts` needs an account");
        let (held, known): (BTreeSet<_>, BTreeSet<_>) =
            (vault.claims().collect(), self.claims.keys().collect());
        if let Some(claim) = held.symmetric_difference(&known).next() {
            bail!("`{claim}` must be both in `claims` and in `{key}.vault`");
        }
        if let Some(claim) = vault.too_short() {
            bail!("`{key}.vault.{claim}` needs {MIN_VALUE_CHARACTERS} letters or digits");
        }
        for (id, claim) in &self.claims {
            let safe = vault.count_in(&claim.description) == 0;
            ensure!(safe, "the description of `claims.{id}` holds a value from `{key}.vault`");
        }
        Ok(())
    }
}

fn distinct<'a>(key: &str, ids: impl Iterator<Item = &'a String>) -> anyhow::Result<()> {
    let mut seen = BTreeSet::new();
    for id in ids {
        ensure!(seen.insert(id), "`{key}` has `{id}` twice");
    }
    Ok(())
}
