//! People's names and email addresses. The chain has only their `sub`, so these can be erased.

use std::collections::{BTreeSet, HashMap};

use loggia_database::{Database, Transaction, bulk};
use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;

use crate::base::store::lock::{self, Lock};

/// How many people one search may stand for.
pub const MAX_FOUND: usize = 500;
const MAX_SUGGESTIONS: usize = 10;
/// PostgreSQL's keys are limited to 2,700 bytes.
const MAX_CHARS: usize = 254;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Name {
    pub name: String,
    pub email: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Named {
    pub sub: String,
    #[serde(flatten)]
    pub name: Option<Name>,
}

/// The latest names of the people that have been looked up.
#[derive(Default)]
pub struct Names(HashMap<String, Option<Name>>);

impl Named {
    pub fn new(sub: &str, name: &str, email: &str) -> Self {
        let plain =
            |text: &str| text.chars().filter(|it| !it.is_control()).take(MAX_CHARS).collect();
        Self { sub: sub.into(), name: Some(Name { name: plain(name), email: plain(email) }) }
    }

    pub(super) fn answers_to(&self, text: &str) -> bool {
        self.sub == text || self.name.as_ref().is_some_and(|it| it.folded().contains(&fold(text)))
    }
}

impl Name {
    fn folded(&self) -> String {
        format!("\n{}\n{}\n", fold(&self.name), fold(&self.email))
    }

    fn is_blank(&self) -> bool {
        self.name.is_empty() && self.email.is_empty()
    }
}

impl Names {
    pub async fn load(&mut self, store: &mut AnyConnection, subs: Vec<String>) -> sqlx::Result<()> {
        let is_new = |sub: &String| !self.0.contains_key(sub) && !sub.contains('\0');
        let subs = Vec::from_iter(BTreeSet::from_iter(subs.into_iter().filter(is_new)));
        let select =
            "SELECT sub, name, email FROM audit_people WHERE sub IN ({rows}) ORDER BY seen_ms";
        let rows: Vec<(String, String, String)> =
            bulk::fetch(store, select, &[], &bulk::column(&subs)).await?;
        self.0.extend(subs.into_iter().map(|sub| (sub, None)));
        for (sub, name, email) in rows {
            self.0.insert(sub, Some(Name { name, email }).filter(|it| !it.is_blank()));
        }
        Ok(())
    }

    pub fn of(&self, sub: &str) -> Named {
        Named { sub: sub.into(), name: self.0.get(sub).cloned().flatten() }
    }
}

/// Notes what a person is called now. Their earlier names still find them.
pub async fn remember(transaction: &mut Transaction, person: &Named) -> sqlx::Result<()> {
    let name = person.name.clone().unwrap_or_default();
    let upsert = sqlx::query(
        "INSERT INTO audit_people VALUES ($1, $2, $3, $4, (SELECT now_ms FROM clock))
         ON CONFLICT (sub, name, email) DO UPDATE SET seen_ms = excluded.seen_ms",
    );
    let upsert = upsert.bind(&person.sub).bind(&name.name).bind(&name.email).bind(name.folded());
    upsert.execute(&mut **transaction).await.map(drop)
}

/// Names those whose sessions began before the store kept names.
pub async fn backfill(database: &Database) -> sqlx::Result<()> {
    let unnamed = sqlx::query_as(
        "SELECT sub, person FROM sessions
         WHERE NOT EXISTS (SELECT 1 FROM audit_people WHERE audit_people.sub = sessions.sub)",
    );
    let unnamed: Vec<(String, String)> = unnamed.fetch_all(database.readers()).await?;
    for batch in unnamed.chunks(2000) {
        let people = Vec::from_iter(batch.iter().map(|(sub, person)| {
            let Name { name, email } = serde_json::from_str(person).unwrap_or_default();
            let name = Named::new(sub, &name, &email).name.unwrap_or_default();
            [sub.clone(), name.name.clone(), name.email.clone(), name.folded()]
        }));
        let rows = Vec::from_iter(people.iter().map(|row| row.each_ref().map(bulk::Value::from)));
        // A name that was erased meanwhile stays erased.
        let insert = "WITH new (sub, name, email, folded) AS ({rows})
            INSERT INTO audit_people SELECT new.*, now_ms FROM new, clock
            WHERE NOT EXISTS (SELECT 1 FROM audit_people WHERE audit_people.sub = new.sub)
            ON CONFLICT DO NOTHING";
        let mut transaction = lock::begin(database, Lock::Sweep).await?;
        bulk::execute(&mut transaction, insert, &rows).await?;
        transaction.commit().await?;
    }
    Ok(())
}

/// Leaves a blank name, so that [`backfill`] does not bring theirs back from a session.
pub(super) async fn erase(transaction: &mut Transaction, sub: &str) -> sqlx::Result<()> {
    let delete = sqlx::query("DELETE FROM audit_people WHERE sub = $1").bind(sub);
    delete.execute(&mut **transaction).await?;
    remember(transaction, &Named { sub: sub.into(), name: None }).await
}

/// The person whose `sub` this is, or else everyone with this very name or address.
pub async fn find_exactly(database: &Database, text: &str) -> sqlx::Result<Vec<String>> {
    if text.contains('\0') || fold(text).is_empty() {
        return Ok(Vec::new());
    }
    let known = sqlx::query("SELECT 1 FROM audit_people WHERE sub = $1 LIMIT 1").bind(text);
    match known.fetch_optional(database.readers()).await? {
        Some(_) => Ok(vec![text.into()]),
        None => containing(database, &format!("\n{}\n", fold(text)), MAX_FOUND + 1).await,
    }
}

/// As [`find_exactly`], or else everyone whose name or address has this in it.
pub(super) async fn find(database: &Database, text: &str) -> sqlx::Result<Vec<String>> {
    let exact = find_exactly(database, text).await?;
    match exact.is_empty() && !fold(text).is_empty() {
        true => containing(database, &fold(text), MAX_FOUND + 1).await,
        false => Ok(exact),
    }
}

/// Those who signed in last, of the people whose name or address has this in it.
pub async fn suggest(database: &Database, text: &str) -> sqlx::Result<Vec<Named>> {
    let subs = containing(database, &fold(text), MAX_SUGGESTIONS).await?;
    let mut names = Names::default();
    names.load(&mut *database.read().await?, subs.clone()).await?;
    Ok(subs.iter().map(|sub| names.of(sub)).filter(|it| it.name.is_some()).collect())
}

async fn containing(database: &Database, text: &str, limit: usize) -> sqlx::Result<Vec<String>> {
    if text.contains('\0') || text.chars().count() > 2 * MAX_CHARS {
        return Ok(Vec::new());
    }
    let literal = text.replace('!', "!!").replace('%', "!%").replace('_', "!_");
    let select = sqlx::query_scalar(
        "SELECT sub FROM audit_people WHERE folded LIKE $1 ESCAPE '!'
         GROUP BY sub ORDER BY MAX(seen_ms) DESC, sub LIMIT $2",
    );
    select.bind(format!("%{literal}%")).bind(limit as i64).fetch_all(database.readers()).await
}

fn fold(text: &str) -> String {
    Vec::from_iter(text.to_lowercase().split_whitespace()).join(" ")
}
