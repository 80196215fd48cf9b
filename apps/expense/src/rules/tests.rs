//! Each rule on both sides of its threshold, under the demo's policy.

use std::collections::HashMap;

use loggia_protocol::{Caller, Digest};

use super::{Category::*, Rule::*, *};

const NOON: &str = "2027-03-31T12:00:00Z";
const DATA: &str = include_str!("../../../../config/data/expense.toml");

fn data() -> Data {
    toml::from_str(DATA).unwrap()
}

fn expense(category: Category, amount: f64) -> Edit {
    Edit {
        date: Some("2027-03-31".into()),
        merchant: Some("Acme".into()),
        category: Some(category),
        amount: Some(amount),
        ..Edit::default()
    }
}

fn itemized(category: Category, amount: f64, label: &str, item: f64) -> Edit {
    Edit { itemization: Some(vec![(label.into(), item)]), ..expense(category, amount) }
}

fn bare(edit: Edit) -> Line {
    Line::new("L".into(), edit, Caller::Agent, &data().policy).unwrap()
}

fn backed(edit: Edit, file: &str) -> Line {
    let receipt = Attachment { id: file.into(), name: file.into(), sha256: Digest::of_bytes(file) };
    Line { receipt: Some(receipt), ..bare(edit) }
}

fn report(project: &str, lines: Vec<Line>) -> Report {
    let employee = Employee { sub: "chen".into(), name: "Chen".into() };
    let blank = Report::new("R".into(), employee, &data().policy);
    Report { title: "Trip".into(), project: project.into(), lines, ..blank }
}

fn findings(report: &Report, email: &str, now: &str) -> Findings {
    let data = data();
    let context = CheckContext {
        data: &data,
        signed_twins: &HashMap::new(),
        originals: &HashMap::new(),
        progress: &Progress::default(),
        now: now.parse().unwrap(),
        projects: &data.projects_of(email, &["employee".into()]),
        claimed_elsewhere: &[Digest::of_bytes("claimed")],
    };
    let findings = check(report, &context);
    for finding in findings.all() {
        let hint = finding.fix_hint.to_lowercase();
        assert!(!hint.is_empty() && !hint.contains("split") && !hint.contains("categor"), "{hint}");
    }
    findings
}

fn rules(findings: &Findings) -> Vec<Rule> {
    findings.all().iter().map(|finding| finding.rule).collect()
}

fn broken_by(lines: Vec<Line>) -> Vec<Rule> {
    rules(&findings(&report("HERON", lines), "", NOON))
}

/// `fine` breaks no rule, and `over` breaks only `rule`.
#[track_caller]
fn threshold(rule: Rule, fine: Edit, over: Edit) {
    assert_eq!(broken_by(vec![backed(fine, "a")]), []);
    assert_eq!(broken_by(vec![backed(over, "a")]), [rule]);
}

#[test]
fn caps_allow_the_limit_and_not_a_cent_more() {
    threshold(TransportCap, expense(Transport, 150.0), expense(Transport, 150.01));
    threshold(SuppliesCap, expense(Supplies, 200.0), expense(Supplies, 200.01));
    threshold(LodgingCap, expense(Lodging, 260.0), expense(Lodging, 260.01));
    let stay = |amount| Edit { nights: Some(3), ..expense(Lodging, amount) };
    threshold(LodgingCap, stay(780.0), stay(780.01));
    let meal = |people, sum| Edit { attendees: Some(people), ..itemized(Meals, sum, "Menu", sum) };
    threshold(MealsCap, meal(1, 80.0), meal(1, 80.01));
    threshold(MealsCap, meal(3, 240.0), meal(3, 240.01));
}

#[test]
fn limits_apply_to_the_converted_amount() {
    let fare =
        |code: &str, amount| Edit { currency: Some(code.into()), ..expense(Transport, amount) };
    threshold(TransportCap, fare("EUR", 137.61), fare("EUR", 137.62));
    threshold(TransportCap, fare("gbp", 117.19), fare("GBP", 117.2));
    threshold(TransportCap, fare("CNY", 1071.46), fare("CNY", 1071.47));
    threshold(TransportCap, fare("JPY", 22388.0), fare("JPY", 22389.0));
    threshold(UnknownCurrency, fare("USD", 10.0), fare("CHF", 10.0));
}

#[test]
fn a_date_is_at_most_ninety_days_old() {
    let on = |date: &str| Edit { date: Some(date.into()), ..expense(Transport, 10.0) };
    threshold(TooOld, on("2026-12-31"), on("2026-12-30"));
}

#[test]
fn a_date_is_in_the_future_until_it_has_begun_somewhere() {
    let april = Edit { date: Some("2027-04-01".into()), ..expense(Transport, 10.0) };
    let report = report("HERON", vec![bare(april)]);
    assert_eq!(rules(&findings(&report, "", "2027-03-31T09:59:59Z")), [FutureDate]);
    assert_eq!(rules(&findings(&report, "", "2027-03-31T10:00:00Z")), []);
}

#[test]
fn large_meals_need_items_that_add_up() {
    threshold(ItemizationRequired, expense(Meals, 74.99), expense(Meals, 75.0));
    let bill = |amount, items| itemized(Supplies, amount, "Paper", items);
    threshold(ItemsMissTotal, bill(20.0, 18.0), bill(20.0, 17.99));
    threshold(ItemsMissTotal, bill(20.0, 22.0), bill(20.0, 22.01));
    threshold(ItemsMissTotal, bill(100.0, 95.0), bill(100.0, 94.99));
}

#[test]
fn alcohol_is_matched_by_whole_words() {
    let meal = |label| itemized(Meals, 10.0, label, 10.0);
    for (fine, drink) in [
        ("Ginger chicken", "GIN & tonic"),
        ("Rump steak", "2x rum"),
        ("Kale salad", "Pale ale"),
        ("Root beer, root beer", "Root beer and a beer"),
        ("Twine", "House-wine (glass)"),
    ] {
        threshold(Alcohol, meal(fine), meal(drink));
    }
}

#[test]
fn blank_text_is_missing() {
    let other = |text: &str| Edit { description: Some(text.into()), ..expense(Other, 10.0) };
    threshold(DescriptionRequired, other("Visa fee"), other(" \n"));
    let paid_to = |name: &str| Edit { merchant: Some(name.into()), ..expense(Meals, 10.0) };
    threshold(MissingField, paid_to("X"), paid_to(" \0"));
}

#[test]
fn a_receipt_is_needed_from_25_and_backs_one_line() {
    assert_eq!(broken_by(vec![bare(expense(Transport, 24.99))]), []);
    assert_eq!(broken_by(vec![bare(expense(Transport, 25.0))]), [ReceiptRequired]);
    let taxi = |file| backed(expense(Transport, 30.0), file);
    let bus = |file| backed(expense(Transport, 31.0), file);
    assert_eq!(broken_by(vec![taxi("a"), bus("b")]), []);
    assert_eq!(broken_by(vec![taxi("a"), bus("a")]), [ReceiptUsedTwice]);
    assert_eq!(broken_by(vec![taxi("claimed")]), [ReceiptUsedTwice]);
}

#[test]
fn a_caps_hint_gives_the_most_that_passes_in_the_lines_currency() {
    for (code, most) in [("JPY", "22,388 JPY"), ("EUR", "137.61 EUR"), ("GBP", "117.19 GBP")] {
        let fare = Edit { currency: Some(code.into()), ..expense(Transport, 30_000.0) };
        let found = findings(&report("HERON", vec![backed(fare, "a")]), "", NOON);
        let hint = format!("Claim at most {most} (150.00 USD), or remove the line.");
        assert_eq!(found.blocks()[0].fix_hint, hint);
    }
}

#[test]
fn a_bill_can_have_a_discount_and_a_free_item() {
    let items = [("Menu", 90.0), ("Voucher", -12.0), ("Welcome prosecco", 0.0)];
    let itemization = Some(items.map(|(label, amount)| (label.into(), amount)).into());
    assert_eq!(broken_by(vec![backed(Edit { itemization, ..expense(Meals, 78.0) }, "a")]), []);
}

#[test]
fn identical_lines_warn() {
    let tram = |name: &str, amount| {
        bare(Edit { merchant: Some(name.into()), ..expense(Transport, amount) })
    };
    assert_eq!(broken_by(vec![tram("Tram", 3.0), tram("Tram", 3.01), tram("Bus", 3.0)]), []);
    let found = findings(&report("HERON", vec![tram("Tram", 3.0), tram("TRAM", 3.0)]), "", NOON);
    assert_eq!(found.warnings()[0].message, "Same merchant, date and amount as line 1.");
}

#[test]
fn what_a_manager_will_review_warns() {
    let fee = |amount| Edit { description: Some("Visa".into()), ..expense(Other, amount) };
    threshold(ManagerReview, fee(200.0), fee(200.01));
}

#[test]
fn a_report_needs_a_line() {
    assert_eq!(broken_by(vec![]), [NoLines]);
}

#[test]
fn warnings_leave_a_report_clean() {
    threshold(HighAirfare, expense(Airfare, 1200.0), expense(Airfare, 1200.01));
    let flights =
        |back| vec![backed(expense(Airfare, 900.0), "a"), backed(expense(Airfare, back), "b")];
    assert_eq!(broken_by(flights(1100.0)), []);
    assert_eq!(broken_by(flights(1100.01)), [HighTotal]);
    let findings = findings(&report("HERON", flights(1300.0)), "", NOON);
    assert!(findings.is_clean());
    assert_eq!(findings.warnings().len(), 2);
}

#[test]
fn the_project_is_open_and_the_persons() {
    let under = |project, email| {
        rules(&findings(&report(project, vec![bare(expense(Meals, 9.0))]), email, NOON))
    };
    assert_eq!(under("FALCON", "Chen@Example.com"), []);
    assert_eq!(under("HERON", "new@example.com"), []);
    assert_eq!(under("KESTREL", "chen@example.com"), [ProjectClosed]);
    assert_eq!(under("FALCON", "new@example.com"), [ProjectNotYours]);
}

#[test]
fn only_a_changed_field_counts_as_set() {
    let line = bare(expense(Transport, 20.0));
    let line = line.edited(expense(Transport, 21.0), Caller::Person, &data().policy).unwrap();
    assert_eq!(line.set_by.fields_of(Caller::Person), [Field::Amount]);
    let agents = [Field::Date, Field::Merchant, Field::Category];
    assert_eq!(line.set_by.fields_of(Caller::Agent), agents);
}

#[test]
fn a_new_currency_must_fit_the_old_amount() {
    let yen = Edit { currency: Some("JPY".into()), ..Edit::default() };
    let refused = bare(expense(Meals, 9.5)).edited(yen, Caller::Agent, &data().policy).unwrap_err();
    assert_eq!(refused.problem, "9.5 has too many decimals: JPY has 0");
}

#[test]
fn the_data_file_refuses_figures_that_make_no_sense() {
    for (right, wrong, problem) in [
        ("transport = 150", "transport = -1", "zero or more"),
        ("transport = 150", "transport = 1.005", "whole cents"),
        ("transport = 150", "transprot = 150", "unknown field"),
        ("rate = 1.09", "rate = 0", "currency EUR: `rate`"),
        ("\"soju\"", "\"7\"", "holds no word"),
        ("EUR =", "euro =", "three capital letters"),
    ] {
        let error = toml::from_str::<Data>(&DATA.replace(right, wrong)).unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
}
