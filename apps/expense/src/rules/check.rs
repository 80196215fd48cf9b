//! Every rule of the policy, one function each.

use std::collections::{BTreeMap, HashMap};

use jiff::{
    Timestamp, ToSpan,
    civil::Date,
    tz::{Offset, offset},
};
use loggia_kit::format::{day, grouped, plural};
use loggia_protocol::Digest;
use rust_decimal::Decimal;

use super::{
    Category, Data, Decision, Field, Finding, Findings, Line, Policy, Progress, Project, Report,
    Rule, Usd,
};

/// What the rules need to know beyond the report.
pub struct CheckContext<'a> {
    pub data: &'a Data,
    pub now: Timestamp,
    /// The projects that the report's owner belongs to.
    pub projects: &'a BTreeMap<&'a str, &'a Project>,
    /// Receipts that back a line of another report.
    pub claimed_elsewhere: &'a [Digest],
    /// By line id, as are the originals.
    pub signed_twins: &'a HashMap<String, SignedTwin>,
    pub originals: &'a HashMap<String, Original>,
    pub progress: &'a Progress,
}

/// An identical line in a report that the same person signed.
pub struct SignedTwin {
    pub report_id: String,
    pub decision: Option<Decision>,
}

/// The rejected line that a refile claims again.
#[derive(Clone)]
pub struct Original {
    pub report_id: String,
    pub date: Date,
}

pub fn check(report: &Report, context: &CheckContext) -> Findings {
    let policy = &context.data.policy;
    let whole = [project(report, context), has_lines(report), total(report, policy)];
    let mut findings: Vec<Finding> = whole.into_iter().flatten().collect();
    for (index, line) in report.lines.iter().enumerate() {
        let found = [
            merchant(line),
            date(line, context),
            currency(line, policy),
            cap(line, policy),
            airfare(line, policy),
            meal_is_itemized(line, policy),
            alcohol(line, policy),
            items_add_up(line, policy),
            description(line),
            has_receipt(line, policy),
            receipt_is_free(line, &report.lines[..index], context),
            identical_line(line, &report.lines[..index], context),
            signed_before(line, context),
            manager_review(line, context),
        ];
        let on_line = |finding| Finding { line_id: Some(line.id.clone()), ..finding };
        findings.extend(found.into_iter().flatten().map(on_line));
    }
    Findings::new(findings)
}

/// Today at UTC+14. A later date is in the future in every time zone.
fn latest_date(now: Timestamp) -> Date {
    offset(14).to_datetime(now).date()
}

fn project(report: &Report, context: &CheckContext) -> Option<Finding> {
    let code = &report.project;
    let (rule, message) = match context.projects.get(code.as_str()) {
        Some(project) if !project.closed => return None,
        Some(_) => (Rule::ProjectClosed, format!("Project {code} is closed.")),
        None => (Rule::ProjectNotYours, format!("{code} is not one of your projects.")),
    };
    let open = context.projects.iter().filter(|(_, project)| !project.closed);
    let open: Vec<&str> = open.map(|(code, _)| *code).collect();
    let hint = if open.is_empty() {
        "Ask finance to add you to an open project.".into()
    } else {
        format!(
            "File under the open project that the work was for ({}): change it on the report's \
             page, or create a new report.",
            open.join(", ")
        )
    };
    Some(Finding::new(rule, Field::Project, message, hint))
}

fn has_lines(report: &Report) -> Option<Finding> {
    report.lines.is_empty().then(|| {
        Finding::new(Rule::NoLines, Field::Lines, "The report has no lines.", "Add an expense.")
    })
}

fn total(report: &Report, policy: &Policy) -> Option<Finding> {
    (report.total() > policy.warn_over.report).then(|| {
        let message = format!("The report's total is over {}.", policy.warn_over.report);
        let hint = "Check the amounts, and say in each description what the expense was for.";
        Finding::new(Rule::HighTotal, Field::Lines, message, hint)
    })
}

fn merchant(line: &Line) -> Option<Finding> {
    line.merchant.is_empty().then(|| {
        let hint = "Name the business that was paid.";
        Finding::new(Rule::MissingField, Field::Merchant, "The merchant is missing.", hint)
    })
}

fn date(line: &Line, context: &CheckContext) -> Option<Finding> {
    let days = context.data.policy.max_age_days;
    let oldest = Offset::UTC.to_datetime(context.now).date().saturating_sub(i32::from(days).days());
    // The original was filed in time, however long its rejection took.
    let original = context.originals.get(&line.id);
    let oldest = original.map_or(oldest, |original| oldest.min(original.date));
    if line.date > latest_date(context.now) {
        let message = format!("{} is in the future.", day(line.date));
        let hint = "Use the date on which it was paid, or remove the line until then.";
        Some(Finding::new(Rule::FutureDate, Field::Date, message, hint))
    } else if line.date < oldest {
        let message =
            format!("{} is more than {} ago.", day(line.date), plural(days.into(), "day"));
        let hint =
            "Correct the date if it was mistyped. Otherwise remove the line and ask finance.";
        Some(Finding::new(Rule::TooOld, Field::Date, message, hint))
    } else {
        None
    }
}

fn currency(line: &Line, policy: &Policy) -> Option<Finding> {
    line.usd.is_none().then(|| {
        let message = format!("The policy has no rate for {}.", line.currency);
        let codes = policy.currency_codes().join(", ");
        let hint = format!("Enter what your card was charged, in one of {codes}.");
        Finding::new(Rule::UnknownCurrency, Field::Currency, message, hint)
    })
}

fn cap(line: &Line, policy: &Policy) -> Option<Finding> {
    let caps = &policy.caps;
    let (rule, each) = match line.category {
        Category::Meals => (Rule::MealsCap, caps.meals_per_attendee),
        Category::Lodging => (Rule::LodgingCap, caps.lodging_per_night),
        Category::Transport => (Rule::TransportCap, caps.transport),
        Category::Supplies => (Rule::SuppliesCap, caps.supplies),
        Category::Airfare | Category::Other => return None,
    };
    let per = line.count();
    let (usd, limit) = (line.usd?, each.times(per.map_or(1, |(count, _)| count)));
    let currency = policy.currency(&line.currency)?;
    (usd > limit).then(|| {
        let claimed = line.in_both_currencies(line.amount, usd);
        let limit = line.in_both_currencies(currency.most_within(limit), limit);
        let (per, recount) = per.map_or_else(Default::default, |(count, unit)| {
            let recount =
                format!(" The line counts {count}: correct the {unit}s if that is wrong.");
            (format!(" per {unit}"), recount)
        });
        let message =
            format!("{claimed} is over the {} cap of {each}{per}.", line.category.as_str());
        let hint = format!("Claim at most {limit}, or remove the line.{recount}");
        Finding::new(rule, Field::Amount, message, hint)
    })
}

fn airfare(line: &Line, policy: &Policy) -> Option<Finding> {
    (line.category == Category::Airfare && line.usd? > policy.warn_over.airfare).then(|| {
        let message = format!("The fare is over {}.", policy.warn_over.airfare);
        let hint = "Say in the description why this fare was needed.";
        Finding::new(Rule::HighAirfare, Field::Amount, message, hint)
    })
}

fn meal_is_itemized(line: &Line, policy: &Policy) -> Option<Finding> {
    let large_meal = line.category == Category::Meals && line.usd? >= policy.itemize_meals_from;
    (large_meal && line.itemization.is_empty()).then(|| {
        let message = format!("A meal of {} or more needs its items.", policy.itemize_meals_from);
        let hint = "List each item on the bill with its amount.";
        Finding::new(Rule::ItemizationRequired, Field::Itemization, message, hint)
    })
}

/// Names items by position: a finding also reaches tools that return no untrusted text.
fn alcohol(line: &Line, policy: &Policy) -> Option<Finding> {
    let drinks = (1..).zip(&line.itemization);
    let drinks =
        drinks.filter(|(_, it)| it.amount > Decimal::ZERO && policy.names_alcohol(&it.label));
    let positions: Vec<String> = drinks.map(|(position, _)| format!("{position}")).collect();
    (!positions.is_empty()).then(|| {
        let message = format!("Alcohol is not reimbursed (item {}).", positions.join(", "));
        let hint = "Remove it from the items, and take its cost off the amount.";
        Finding::new(Rule::Alcohol, Field::Itemization, message, hint)
    })
}

fn items_add_up(line: &Line, policy: &Policy) -> Option<Finding> {
    let currency = policy.currency(&line.currency).filter(|_| !line.itemization.is_empty())?;
    let sum: Decimal = line.itemization.iter().map(|item| item.amount).sum();
    let gap: Usd = currency.to_usd((sum - line.amount).abs());
    let share = line.usd?.times(policy.warn_over.items_gap_percent.into());
    (gap > policy.warn_over.items_gap && gap.times(100) > share).then(|| {
        let message = format!("The items add up to {}, not {}.", grouped(sum), line.paid());
        let hint = "Check both against the bill, and list tax, tip and any discount as items.";
        Finding::new(Rule::ItemsMissTotal, Field::Itemization, message, hint)
    })
}

fn description(line: &Line) -> Option<Finding> {
    (line.category == Category::Other && line.description.is_empty()).then(|| {
        let message = "An expense under “other” needs a description.";
        let hint = "Say what was bought, and its business purpose.";
        Finding::new(Rule::DescriptionRequired, Field::Description, message, hint)
    })
}

fn has_receipt(line: &Line, policy: &Policy) -> Option<Finding> {
    (line.usd? >= policy.receipt_from && line.receipt.is_none()).then(|| {
        let message = format!("An expense of {} or more needs a receipt.", policy.receipt_from);
        let hint = "Link its receipt. A new one is uploaded by hand, on the report's page.";
        Finding::new(Rule::ReceiptRequired, Field::Receipt, message, hint)
    })
}

fn receipt_is_free(line: &Line, earlier: &[Line], context: &CheckContext) -> Option<Finding> {
    let sha256 = line.receipt.as_ref()?.sha256;
    let mut earlier = earlier.iter().filter_map(|line| line.receipt.as_ref());
    let place = if earlier.any(|receipt| receipt.sha256 == sha256) {
        "an earlier line of this report"
    } else if context.claimed_elsewhere.contains(&sha256) {
        "a line of another report"
    } else {
        return None;
    };
    let message = format!("This receipt already backs {place}.");
    let hint = "Link this expense's own receipt, or remove the line if it is a repeat.";
    Some(Finding::new(Rule::ReceiptUsedTwice, Field::Receipt, message, hint))
}

fn identical_line(line: &Line, earlier: &[Line], context: &CheckContext) -> Option<Finding> {
    let identity = line.identity();
    let other = if let Some(SignedTwin { report_id, decision }) = context.signed_twins.get(&line.id)
    {
        // A signed report keeps this text, so it names only what cannot change.
        match decision.as_ref().and_then(|decision| decision.payment) {
            Some(payment) => format!("a line of {report_id}, already paid {}", payment.run_text()),
            None => format!("a line that was signed in {report_id}"),
        }
    } else {
        let is_same = |other: &Line| other.amount == line.amount && other.identity() == identity;
        format!("line {}", earlier.iter().position(is_same)? + 1)
    };
    let message = format!("Same merchant, date and amount as {other}.");
    let hint = "Remove it if it is a repeat. If you really paid twice, say so in the description.";
    Some(Finding::new(Rule::IdenticalLine, Field::Amount, message, hint))
}

fn signed_before(line: &Line, context: &CheckContext) -> Option<Finding> {
    let message = context.progress.earlier_signing(line)?;
    let hint = "Signing again replaces that claim if it is unpaid. If it is paid, tell finance of \
        any difference, and remove this line.";
    Some(Finding::new(Rule::SignedBefore, Field::Amount, message, hint))
}

fn manager_review(line: &Line, context: &CheckContext) -> Option<Finding> {
    let limit = *context.data.manager_reviews_over.get(&line.category)?;
    (line.usd? > limit).then(|| {
        let message =
            format!("Over {limit} under “{}”, a manager must approve it.", line.category.as_str());
        let hint = "Say in the description why it was needed.";
        Finding::new(Rule::ManagerReview, Field::Amount, message, hint)
    })
}
