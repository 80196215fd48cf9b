//! Who may read what, what the policy says of a report, and which one a session has open.

use std::collections::HashMap;

use jiff::Timestamp;
use loggia_kit::{Claims, Db, Refusal, Result};
use serde_json::json;

use crate::{
    AUDITOR, Expense, MANAGER,
    rules::{self, CheckContext, Findings, Original, Progress, Report, State},
    store::{
        day_book::Signature,
        decisions, lines,
        receipts::{self, Receipt},
        reports::{self, ReportRow, StoredReport},
    },
};

/// A session's state, which decides its tools.
pub struct Session {
    pub(crate) open: Option<CheckedReport>,
    /// An auditor opens a report on the page, not with a tool.
    pub(crate) is_auditor: bool,
}

/// A report with its findings: a draft's are computed now, and a signed report keeps its own.
#[derive(Clone)]
pub(crate) struct CheckedReport {
    pub report: Report,
    pub signature: Option<Signature>,
    pub findings: Findings,
    pub progress: Progress,
    /// For each line that is a refile.
    pub originals: HashMap<String, Original>,
    /// How the report differs from what was signed.
    pub damage: Option<String>,
}

impl Session {
    pub(crate) fn open(&self) -> Result<&CheckedReport, Refusal> {
        self.open.as_ref().ok_or_else(|| {
            Refusal::conflict("no_open_report", "No report is open. Create or open one first.")
                .with_next("list_expense_reports", json!({}))
        })
    }

    pub(crate) fn open_id(&self) -> Option<&str> {
        self.open.as_ref().map(|checked| checked.report.id.as_str())
    }
}

impl CheckedReport {
    pub fn state(&self) -> State {
        self.progress.state(&self.report)
    }

    pub fn require_draft(&self) -> Result<(), Refusal> {
        if self.signature.is_none() {
            return Ok(());
        }
        let id = &self.report.id;
        let message = format!("Report {id} is signed and cannot change. Create or open a draft.");
        Err(Refusal::conflict("report_submitted", message))
    }

    /// Like `damage`, but also hashes a signed report's receipts, which is too slow for a list.
    pub async fn verify(&self, db: &mut Db) -> Result<Option<String>> {
        if self.damage.is_some() || self.signature.is_none() {
            return Ok(self.damage.clone());
        }
        let altered = receipts::first_altered(db, &self.report).await?;
        Ok(altered
            .map(|id| format!("Its receipt {id} was altered or removed after it was signed.")))
    }
}

impl Expense {
    pub(crate) async fn session(&self, db: &mut Db, who: &Claims) -> Result<Session> {
        let row = reports::open_in(db, &who.sid).await?.filter(|row| may_read(who, row));
        // An unreadable report counts as closed, or it would take all the session's tools with it.
        let open = match row.and_then(|row| row.parse(&self.data.policy).ok()) {
            Some(stored) => Some(self.check(db, who, stored).await?),
            None => None,
        };
        Ok(Session { open, is_auditor: who.has_role(AUDITOR) })
    }

    /// A report that this person may not read looks like one that does not exist.
    pub(crate) async fn readable_report(
        &self,
        db: &mut Db,
        who: &Claims,
        id: &str,
    ) -> Result<CheckedReport> {
        let row = reports::find(db, id).await?.filter(|row| may_read(who, row));
        let stored =
            row.ok_or_else(no_such_report)?.parse(&self.data.policy).map_err(|damage| {
                let message = format!("Report {id} is damaged, and cannot be shown. {damage}");
                Refusal::conflict("report_damaged", message)
            })?;
        self.check(db, who, stored).await
    }

    pub(crate) async fn own_report(
        &self,
        db: &mut Db,
        who: &Claims,
        id: &str,
    ) -> Result<CheckedReport> {
        let checked = self.readable_report(db, who, id).await?;
        if checked.report.employee.sub == who.sub {
            Ok(checked)
        } else {
            Err(no_such_report().into())
        }
    }

    /// Stores the person's draft, and checks it.
    pub(crate) async fn save(
        &self,
        db: &mut Db,
        who: &Claims,
        report: Report,
    ) -> Result<CheckedReport> {
        reports::save(db, &report).await?;
        self.check(db, who, StoredReport { report, signature: None, damage: None }).await
    }

    pub(crate) async fn check(
        &self,
        db: &mut Db,
        who: &Claims,
        stored: StoredReport,
    ) -> Result<CheckedReport> {
        let StoredReport { report, signature, damage } = stored;
        let progress = decisions::progress(db, &report.id, signature.is_some()).await?;
        let originals = lines::originals(db, &report).await?;
        let findings = match &signature {
            Some(signature) => signature.entry.warnings.clone(),
            None => {
                let context = CheckContext {
                    data: &self.data,
                    now: now(db).await?,
                    projects: &self.data.projects_of(&who.email, &who.roles),
                    claimed_elsewhere: &lines::claimed_elsewhere(db, &report).await?,
                    signed_twins: &lines::signed_twins(db, &report.id).await?,
                    originals: &originals,
                    progress: &progress,
                };
                rules::check(&report, &context)
            }
        };
        Ok(CheckedReport { report, signature, findings, progress, originals, damage })
    }
}

/// A draft is its owner's alone. An auditor also reads what anybody has signed.
fn may_read(who: &Claims, row: &ReportRow) -> bool {
    row.owner == who.sub || who.has_role(AUDITOR) && row.signed_seq.is_some()
}

/// A receipt is its owner's alone until a report that it backs is signed. Then auditors see it
/// too, and so do the managers who decide the expense.
pub(crate) async fn readable_receipt(db: &mut Db, who: &Claims, id: &str) -> Result<Receipt> {
    let is_reviewer = who.has_role(AUDITOR) || who.has_role(MANAGER);
    if let Some(receipt) = receipts::find(db, id).await?
        && (receipt.owner == who.sub
            || is_reviewer && receipts::is_in_a_signed_report(db, &receipt).await?)
    {
        return Ok(receipt);
    }
    Err(no_such_receipt().into())
}

pub(crate) async fn own_receipt(db: &mut Db, who: &Claims, id: &str) -> Result<Receipt> {
    let receipt = receipts::find(db, id).await?;
    Ok(receipt.filter(|receipt| receipt.owner == who.sub).ok_or_else(no_such_receipt)?)
}

pub(crate) fn no_such_receipt() -> Refusal {
    Refusal::not_found("receipt_not_found", "You have no receipt with this id.")
        .with_next("list_receipts", json!({}))
}

fn no_such_report() -> Refusal {
    Refusal::not_found("report_not_found", "You have no report with this id.")
        .with_next("list_expense_reports", json!({}))
}

/// The database's time, to the second.
pub(crate) async fn now(db: &mut Db) -> Result<Timestamp> {
    Ok(Timestamp::from_second(loggia_database::now_ms(db).await? / 1000)?)
}
