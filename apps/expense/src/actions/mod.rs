//! Every action, and when it is available.

mod audit;
mod lines;
mod open_report;
mod person_only;
mod reports;
mod scope;
mod submit;
mod view;

use loggia_kit::{Action, Refusal};
use serde_json::json;

use crate::{AUDITOR, EMPLOYEE, Expense, Session};

type Call = loggia_kit::Call<Expense>;

const EMPLOYEES: &[&str] = &[EMPLOYEE];
const AUDITORS: &[&str] = &[AUDITOR];
const EVERYONE: &[&str] = &[EMPLOYEE, AUDITOR];

pub fn all() -> Vec<Action<Expense>> {
    [reading_and_opening(), editing_a_draft(), auditing(), person_only_actions()]
        .into_iter()
        .flatten()
        .collect()
}

fn reading_and_opening() -> Vec<Action<Expense>> {
    vec![
        Action::new(
            "get_session_scope",
            "Says who is signed in, their roles, the projects that they may charge, today's date, \
             which report is open and whether they have unused receipts. Start here to file an \
             expense report.",
            scope::session,
        )
        .roles(EVERYONE)
        .read_only(),
        Action::new(
            "get_expense_policy",
            "Returns the expense policy in force: its version, categories, currency rates, and \
             the limits that block a report or only warn. Filing does not need it: each line is \
             checked as it is added.",
            scope::policy,
        )
        .roles(EVERYONE)
        .read_only(),
        Action::new(
            "list_expense_reports",
            "Lists or searches expense reports, newest first, and says where the money is: each \
             one's status, the amounts undecided, approved, paid and rejected, when it was paid, \
             who it waits for, and why a line was flagged or rejected. An employee gets their own, \
             and an auditor everything that was signed.",
            reports::list,
        )
        .roles(EVERYONE)
        .read_only()
        .untrusted_content(),
        Action::new(
            "create_expense_report",
            "Creates an empty draft report, such as for a trip, and opens it. That brings the tools \
             that add lines, list receipts and submit.",
            reports::create,
        )
        .roles(EMPLOYEES),
        Action::new(
            "open_expense_report",
            "Opens one of the person's reports. The tools that read, edit and submit act on the \
             open report.",
            reports::open,
        )
        .roles(EMPLOYEES),
        Action::new(
            "get_open_report",
            "Returns the open report with its lines, who set each field and, once it is signed, \
             each line's state, decision and payment. For an auditor it is the report last shown on the page.",
            reports::get_open,
        )
        .roles(EVERYONE)
        .when(|session: &Session| if session.is_auditor { Ok(()) } else { session.open().map(drop) })
        .read_only()
        .untrusted_content(),
    ]
}

fn editing_a_draft() -> Vec<Action<Expense>> {
    let actions = [
        Action::new(
            "add_expense_line",
            "Adds one expense to the open draft, with its receipt if given, and returns the \
             policy's findings with fix hints. A line that breaks the policy is kept, and blocks submission until it is \
             fixed. Record what was really paid.",
            lines::add,
        ),
        Action::new(
            "update_expense_line",
            "Changes the given fields of a line in the open draft, leaves the others, and returns \
             the policy's findings.",
            lines::update,
        ),
        Action::new("remove_expense_line", "Removes a line from the open draft.", lines::remove),
        Action::new(
            "link_receipt",
            "Links one of the person's uploaded receipts to a line of the open draft. A receipt \
             backs one line.",
            lines::link_receipt,
        ),
        Action::new(
            "list_receipts",
            "Lists the receipts that the person has uploaded, newest first, and where each is \
             used. Only the person can upload one, on the Expenses page.",
            lines::list_receipts,
        )
        .read_only()
        .untrusted_content(),
        Action::new(
            "validate_expense_report",
            "Checks the open draft against the policy, and returns each finding with a fix hint. \
             Blocking findings prevent submission; warnings do not. Not needed after an edit, \
             which returns the same.",
            submit::validate,
        )
        .read_only()
        .untrusted_content(),
        Action::new(
            "submit_expense_report",
            "Asks the person to review and sign the open draft, then sends it for approval. A \
             signed report cannot change. Call it only when the person wants to submit.",
            submit::submit,
        )
        .when(draft_is_clean)
        .consequential(submit::review),
    ];
    actions.map(|action| action.roles(EMPLOYEES).when(draft_is_open)).into()
}

fn auditing() -> Vec<Action<Expense>> {
    let actions = [
        Action::new(
            "get_report",
            "Returns a signed report with its signature, its lines, who set each field, and each \
             line's state, decision and payment. `damage` says if it differs from what was signed.",
            audit::report,
        ),
        Action::new(
            "get_day_book",
            "Returns the day book, the hash chain of every signature, newest first. The first \
             page also verifies the whole chain, and every signed report and receipt.",
            audit::day_book,
        ),
    ];
    actions.map(|action| action.roles(AUDITORS).read_only().untrusted_content()).into()
}

fn person_only_actions() -> Vec<Action<Expense>> {
    let actions = [
        Action::new(
            "edit_report",
            "Changes a draft's title and project.",
            person_only::edit_report,
        )
        .roles(EMPLOYEES),
        Action::new("discard_report", "Deletes a draft.", person_only::discard_report)
            .roles(EMPLOYEES),
        Action::new(
            "copy_rejected_line",
            "Copies a rejected line to a new draft.",
            person_only::copy,
        )
        .roles(EMPLOYEES),
        Action::new("delete_receipt", "Deletes an unused receipt.", person_only::delete_receipt)
            .roles(EMPLOYEES),
        Action::new("show_report", "Makes a signed report the open one.", person_only::show_report)
            .roles(AUDITORS),
    ];
    actions.map(Action::person_only).into()
}

fn draft_is_open(session: &Session) -> Result<(), Refusal> {
    session.open()?.require_draft()
}

fn draft_is_clean(session: &Session) -> Result<(), Refusal> {
    let Some(checked) = &session.open else { return Ok(()) };
    let Some(first) = checked.findings.blocks().first() else { return Ok(()) };
    let message = format!(
        "Report {} cannot be submitted yet. {} {}",
        checked.report.id, first.message, first.fix_hint
    );
    Err(Refusal::unprocessable("not_clean", message)
        .with_data(view::summary_with_findings(checked, None))
        .with_next("validate_expense_report", json!({})))
}
