//! The privacy receipt, and the search of real traffic that it reports.

use loggia_kit::{App, Call, Caller, Claims, Db, NoInput, Result, Traffic, Tx};
use serde_json::{Value, json};

use super::{APPROVE_DISCLOSURES, application, approved, vault::Vault};
use crate::Identity;

/// A count that rises confirms a guess, so an agent could find an income by trying them all. This
/// limits the guesses for one application. Normal use needs about a thirtieth of it.
const MAX_SEARCHED_ARGUMENT_BYTES: i64 = 32 * 1024;

/// The calls seen from the application's start to its approval, and the raw values found from its
/// start until now, by where they were.
#[derive(Default, sqlx::FromRow)]
pub struct InspectionCounts {
    pub calls: i64,
    argument_bytes: i64,
    /// Calls whose arguments were past the limit.
    pub unsearched: i64,
    pub in_arguments: i64,
    pub in_results: i64,
    pub in_pages: i64,
}

impl InspectionCounts {
    pub async fn load(db: &mut Db, sub: &str) -> sqlx::Result<Self> {
        let query = sqlx::query_as("SELECT * FROM inspections WHERE sub = $1").bind(sub);
        Ok(query.fetch_optional(db).await?.unwrap_or_default())
    }

    pub fn found(&self) -> i64 {
        self.in_arguments + self.in_results + self.in_pages
    }

    pub async fn store(&self, db: &mut Db, sub: &str) -> sqlx::Result<()> {
        sqlx::query(
            "INSERT INTO inspections VALUES ($1, $2, $3, $4, $5, $6, $7)
             ON CONFLICT (sub) DO UPDATE SET calls = $2, argument_bytes = $3, unsearched = $4,
                 in_arguments = $5, in_results = $6, in_pages = $7",
        )
        .bind(sub)
        .bind(self.calls)
        .bind(self.argument_bytes)
        .bind(self.unsearched)
        .bind(self.in_arguments)
        .bind(self.in_results)
        .bind(self.in_pages)
        .execute(db)
        .await?;
        Ok(())
    }

    fn search_call(&mut self, vault: &Vault, arguments: &str, result: &str) {
        self.in_results += vault.count_in(result) as i64;
        let bytes = self.argument_bytes + arguments.trim_matches(['{', '}']).len() as i64;
        if bytes <= MAX_SEARCHED_ARGUMENT_BYTES {
            self.argument_bytes = bytes;
            self.in_arguments += vault.count_in(arguments) as i64;
        } else {
            self.unsearched += 1;
        }
    }
}

/// Whether [`inspect`] would count anything. After the approval, it seldom does.
pub async fn would_count(
    app: &Identity,
    db: &mut Db,
    who: &Claims,
    traffic: Traffic<'_>,
) -> Result<bool> {
    let Some(application) = app.state(db, who).await?.application else { return Ok(false) };
    let leaks = |text: &str| app.entry(&who.email).vault.count_in(text) > 0;
    Ok(match traffic {
        Traffic::Page { body, .. } => leaks(body),
        // Any argument counts towards the limit, whether or not it holds a value.
        Traffic::Call { arguments, result, .. } | Traffic::Review { arguments, result, .. } => {
            application.approved.is_none()
                || *arguments != json!({})
                || leaks(&serde_json::to_string(result)?)
        }
    })
}

/// Searches one exchange, of any of the app's jobs, for the person's values.
pub async fn inspect(
    app: &Identity,
    tx: &mut Tx,
    who: &Claims,
    traffic: Traffic<'_>,
) -> Result<()> {
    let mut desk = app.state(tx, who).await?;
    let Some(application) = &mut desk.application else { return Ok(()) };
    let vault = &app.entry(&who.email).vault;
    let mut counts = InspectionCounts::load(tx, &who.sub).await?;
    match traffic {
        Traffic::Page { body, .. } => match vault.count_in(body) {
            0 => return Ok(()),
            found => counts.in_pages += found as i64,
        },
        Traffic::Call { arguments, result, .. } | Traffic::Review { arguments, result, .. } => {
            let has_approved = matches!(traffic, Traffic::Call { action: APPROVE_DISCLOSURES, .. })
                && result.refusal().is_none();
            counts.calls += i64::from(application.approved.is_none() || has_approved);
            let result = serde_json::to_string(result)?;
            counts.search_call(vault, &arguments.to_string(), &result);
            if let Traffic::Call { caller: Caller::Agent, .. } = traffic {
                let described = app
                    .claims
                    .iter()
                    .filter(|(_, claim)| result.contains(&json!(claim.description).to_string()));
                application.described.extend(described.map(|(id, _)| id.clone()));
                desk.store(tx, &who.sub).await?;
            }
            // Never for a page, which would then fetch itself for ever.
            tx.pages_changed(&who.sub);
        }
    }
    Ok(counts.store(tx, &who.sub).await?)
}

pub async fn receipt(call: &mut Call<Identity>, _: NoInput) -> Result<Value> {
    let (application, approved) = (application(&call.state)?, approved(&call.state)?);
    let counts = InspectionCounts::load(&mut call.tx, &call.who.sub).await?;
    Ok(json!({
        "application_id": application.id,
        "descriptions_shared": application.described.len(),
        "disclosures_approved": approved.disclosed.len(),
        "fields_withheld": approved.withheld.len(),
        "calls_inspected": counts.calls,
        "raw_values_found": counts.found(),
        "found": {
            "in_arguments": counts.in_arguments,
            "in_results": counts.in_results,
            "in_pages": counts.in_pages,
        },
        "arguments_not_searched": counts.unsearched,
    }))
}
