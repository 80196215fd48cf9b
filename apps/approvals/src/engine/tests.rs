use loggia_kit::data;

use super::{Reason::*, *};

const DEMO: &str = include_str!("../../../../config/data/approvals.toml");

fn item(category: &str, amount_cents: i64) -> Facts<'_> {
    Facts {
        category,
        amount_cents,
        attendees: 1,
        has_receipt: true,
        duplicate: false,
        twin_paid_in: None,
        rejected_before: false,
    }
}

#[track_caller]
fn check(role: Role, item: Facts<'_>, status: Status, reasons: &[Reason]) {
    let verdict = evaluate(&data::parse("demo", DEMO).unwrap(), role, item);
    assert_eq!(verdict, Verdict { status, reasons: reasons.into() }, "{item:?}");
}

#[test]
fn each_cap_passes_and_a_cent_more_is_flagged() {
    let caps =
        [("travel", 2000), ("meals", 80), ("software", 500), ("equipment", 3000), ("other", 200)];
    for (category, cap) in caps.map(|(category, dollars)| (category, dollars * 100)) {
        check(Role::Manager, item(category, cap), Status::Approved, &[]);
        check(Role::Manager, item(category, cap + 1), Status::Flagged, &[OverCap(cap)]);
    }
}

#[test]
fn a_meals_cap_is_for_each_attendee() {
    let dinner = |cents| Facts { attendees: 4, ..item("meals", cents) };
    check(Role::Analyst, dinner(32_000), Status::Approved, &[]);
    check(Role::Analyst, dinner(32_001), Status::Flagged, &[OverCap(32_000)]);
}

#[test]
fn a_receipt_is_needed_above_75() {
    let bare = |cents| Facts { has_receipt: false, ..item("meals", cents) };
    check(Role::Analyst, bare(7500), Status::Approved, &[]);
    check(Role::Analyst, bare(7501), Status::Flagged, &[MissingReceipt(7500)]);
    check(Role::Analyst, item("meals", 7501), Status::Approved, &[]);
}

#[test]
fn only_an_analyst_is_limited_to_500() {
    check(Role::Analyst, item("travel", 50_000), Status::Approved, &[]);
    check(Role::Analyst, item("travel", 50_001), Status::Flagged, &[OverRoleLimit(50_000)]);
    check(Role::Manager, item("travel", 50_001), Status::Approved, &[]);
}

#[test]
fn the_data_file_can_limit_a_manager() {
    let text = DEMO.replace("analyst = ", "manager = 1000_00\nanalyst = ");
    let policy = data::parse("demo", &text).unwrap();
    assert_eq!(evaluate(&policy, Role::Manager, item("travel", 100_000)).reasons, []);
    let over = evaluate(&policy, Role::Manager, item("travel", 100_001));
    assert_eq!(over.reasons, [OverRoleLimit(100_000)]);
}

#[test]
fn nothing_or_less_and_an_unknown_category_are_rejected() {
    check(Role::Analyst, item("meals", 1), Status::Approved, &[]);
    check(Role::Analyst, item("meals", 0), Status::Rejected, &[InvalidAmount]);
    check(Role::Analyst, item("yachts", 90_000), Status::Rejected, &[UnknownCategory]);
    check(Role::Analyst, item("yachts", -1), Status::Rejected, &[InvalidAmount, UnknownCategory]);
}

#[test]
fn a_flag_gives_every_reason() {
    let worst = Facts { has_receipt: false, duplicate: true, ..item("meals", 60_000) };
    let reasons = [OverCap(8000), MissingReceipt(7500), Duplicate, OverRoleLimit(50_000)];
    check(Role::Analyst, worst, Status::Flagged, &reasons);
}

#[test]
fn a_mistake_in_the_data_file_is_named() {
    for (right, wrong, expected) in [
        ("analyst =", "analist =", "demo:8: unknown field `analist`"),
        ("80_00", "-1", "demo:14: an amount cannot be negative"),
        ("80_00", "150.00", "demo:14: invalid type: floating point"),
        ("\"equipment\"", "\"gear\"", "demo: counts_as.supplies is \"gear\""),
    ] {
        let error = data::parse::<Policy>("demo", &DEMO.replace(right, wrong)).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}
