//! Listing, creating, opening and reading reports.

use loggia_kit::{Refusal, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Call, open_report, view};
use crate::{
    AUDITOR, EMPLOYEE,
    rules::{Employee, Field, Report, clean_text},
    store::{
        self,
        reports::{self, ReportSet},
    },
};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Cursor {
    /// The `next_cursor` of the page before. Leave it out for the first page.
    pub cursor: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
pub struct ReportId {
    /// From `list_expense_reports`.
    #[schemars(length(max = 40))]
    pub report_id: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ListInput {
    /// For somebody who is both employee and auditor: `signed` lists everybody's signed reports.
    #[serde(skip_serializing_if = "Option::is_none")]
    scope: Option<Scope>,
    /// Words to find in a report's id, title, project, employee, merchants, dates or amounts.
    #[schemars(length(max = 100))]
    #[serde(skip_serializing_if = "Option::is_none")]
    search: Option<String>,
    #[serde(flatten)]
    page: Cursor,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Scope {
    Own,
    Signed,
}

pub async fn list(call: &mut Call, input: ListInput) -> Result<Value> {
    let (app, who) = (call.app.clone(), call.who.clone());
    let usual = if who.has_role(EMPLOYEE) { Scope::Own } else { Scope::Signed };
    let set = match input.scope.unwrap_or(usual) {
        Scope::Own => ReportSet::OwnedBy(&who.sub),
        Scope::Signed if who.has_role(AUDITOR) => ReportSet::Signed,
        Scope::Signed => {
            let message = "Only an auditor lists other people's reports. Leave `scope` out.";
            return Err(Refusal::forbidden("role_required", message).into());
        }
    };
    let (search, from) =
        (input.search.as_deref().unwrap_or_default(), input.page.cursor.map(i64::from));
    let mut rows = Vec::new();
    for stored in reports::list(&mut call.tx, set, search, from, view::PAGE_ROWS + 1).await? {
        let row = match stored.parse(&app.data.policy) {
            Ok(parsed) => {
                let checked = app.check(&mut call.tx, &who, parsed).await?;
                let mut row = view::list_row(&checked);
                if let ReportSet::Signed = set {
                    row["employee"] = json!(checked.report.employee.name);
                }
                row
            }
            Err(damage) => json!({ "report_id": stored.id, "damage": damage }),
        };
        rows.push((set.position(&stored), row));
    }
    let mut result = json!({ "open_report_id": open_report::mention(call) });
    let next = view::fill_rows(&mut result, "reports", rows);
    view::link_next_page(call, &mut result, next, "list_expense_reports", json!(input));
    Ok(result)
}

#[derive(Deserialize, JsonSchema)]
pub struct Heading {
    /// What the expenses were for, such as "Berlin workshop".
    #[schemars(length(min = 1, max = 120))]
    pub title: String,
    /// A project's code, from `get_session_scope`.
    #[schemars(length(max = 60))]
    pub project: String,
}

impl Heading {
    /// A project that is closed or somebody else's is accepted here, and becomes a finding.
    pub fn apply(self, call: &Call, report: &mut Report) -> Result<(), Refusal> {
        let title = clean_text(&self.title);
        if title.is_empty() {
            return Err(Refusal::invalid_argument("title", "must not be blank"));
        }
        let data = &call.app.data;
        let project =
            data.projects.keys().find(|code| code.eq_ignore_ascii_case(self.project.trim()));
        let Some(project) = project.cloned() else {
            let own = data.projects_of(&call.who.email, &call.who.roles);
            let own: Vec<_> = own.into_iter().filter(|(_, it)| !it.closed).map(|it| it.0).collect();
            let problem = format!("there is no such project. Yours are: {}", own.join(", "));
            return Err(Refusal::invalid_argument("project", problem));
        };
        report.set_by.set(Field::Title, &mut report.title, Some(title), call.caller);
        report.set_by.set(Field::Project, &mut report.project, Some(project), call.caller);
        Ok(())
    }
}

pub fn blank(call: &Call) -> Report {
    let employee = Employee { sub: call.who.sub.clone(), name: call.who.name.clone() };
    Report::new(store::new_id("R"), employee, &call.app.data.policy)
}

pub async fn create(call: &mut Call, heading: Heading) -> Result<Value> {
    let mut report = blank(call);
    heading.apply(call, &mut report)?;
    let mut result = save_and_open(call, report).await?;
    if view::mention_receipts(call, &mut result).await? {
        call.set_next("list_receipts", json!({}));
    }
    Ok(result)
}

pub async fn save_and_open(call: &mut Call, report: Report) -> Result<Value> {
    let checked = call.app.save(&mut call.tx, &call.who, report).await?;
    open_report::set(call, &checked.report.id).await?;
    Ok(view::summary_with_findings(&checked, None))
}

pub async fn open(call: &mut Call, input: ReportId) -> Result<Value> {
    let checked = call.app.own_report(&mut call.tx, &call.who, &input.report_id).await?;
    open_report::set(call, &checked.report.id).await?;
    call.set_next("get_open_report", json!({}));
    Ok(view::summary_with_findings(&checked, None))
}

/// The first page shows whichever report is open, and says so if that has changed. A later page must
/// be of the same report.
pub async fn get_open(call: &mut Call, Cursor { cursor }: Cursor) -> Result<Value> {
    if call.state.is_auditor && call.state.open.is_none() {
        call.set_next("list_expense_reports", json!({}));
        let note = "The person has no report on their page. Read any signed one with get_report.";
        return Ok(json!({ "report_id": null, "note": note }));
    }
    let before = open_report::last_seen(call).map(str::to_owned);
    let shown = call.state.open_id().filter(|_| cursor.is_none()).map(str::to_owned);
    let checked = open_report::require(call, shown.as_deref())?;
    let (mut result, next) = view::report(call, &checked, cursor).await?;
    if let Some(before) = before.filter(|before| *before != checked.report.id) {
        let note = format!("This is not {before}, which you saw last: another report was opened.");
        result["note"] = note.into();
    }
    view::link_next_page(call, &mut result, next, "get_open_report", json!({}));
    Ok(result)
}
