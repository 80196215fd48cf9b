//! Whether a plan may be approved.

use serde::Serialize;

use super::{
    application::{Application, Mapping, Scope},
    form::{ClaimCatalog, Field},
};

#[derive(Serialize)]
pub struct Finding<'a> {
    pub field: &'a str,
    pub code: &'static str,
    pub message: &'static str,
}

pub fn validate<'a>(application: &Application, scope: Scope<'a>) -> Vec<Finding<'a>> {
    let mut findings = Vec::new();
    let mut used = Vec::new();
    for field in &scope.form.fields {
        let mut problems = Vec::new();
        if let Some(mapping) = application.plan.get(&field.id) {
            problems.extend(mapping.problem(&field.id, scope));
            problems.extend(mismatches(field, mapping, scope.claims));
            if used.contains(&&mapping.handle.claim) {
                problems.push(("duplicate_claim", "An earlier field has the same claim."));
            }
            used.push(&mapping.handle.claim);
        } else if !field.optional {
            problems.push(("missing_field", "A required field has no claim."));
        }
        let finding = |(code, message)| Finding { field: &field.id, code, message };
        findings.extend(problems.into_iter().map(finding));
    }
    findings
}

fn mismatches(
    field: &Field,
    mapping: &Mapping,
    claims: &ClaimCatalog,
) -> Vec<(&'static str, &'static str)> {
    let Some(claim) = claims.get(&mapping.handle.claim) else {
        return vec![("unknown_handle", "The vault no longer has this claim.")];
    };
    let too_old = field.max_age_days.is_some_and(|most| claim.age_days > most);
    [
        (claim.kind != field.kind, "wrong_type", "The field asks for another type of claim."),
        (claim.period != field.period, "wrong_period", "The claim covers another period."),
        (
            claim.verification < field.verification,
            "weak_verification",
            "The field needs a better verified claim.",
        ),
        (too_old, "stale_claim", "The claim was checked too long ago."),
        (
            field.optional && !mapping.chosen_by_person,
            "optional_not_withheld",
            "An optional field stays withheld unless the person chooses it.",
        ),
    ]
    .into_iter()
    .filter_map(|(broken, code, message)| broken.then_some((code, message)))
    .collect()
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use serde_json::{Value, from_value, json};

    use super::*;
    use crate::disclosure::form::Form;

    /// A required field `a` and an optional field `b` that ask for the same.
    fn form(id: &str) -> Form {
        let field = |id, optional| {
            json!({ "id": id, "label": id, "purpose": "", "topic": "t", "type": "k", "period": "p",
                    "verification": "confirmed", "max_age_days": 30, "optional": optional })
        };
        let fields = [field("a", false), field("b", true)];
        from_value(
            json!({ "id": id, "title": "", "recipient": "", "handle_seconds": 60, "fields": fields }),
        )
        .unwrap()
    }

    /// Claims `x` and `y`, which just fit, but for `key` of `x`.
    fn claims_with(key: &str, value: Value) -> ClaimCatalog {
        let y = json!({ "description": "", "topic": "t", "type": "k", "period": "p",
                        "verification": "confirmed", "age_days": 30 });
        let mut x = y.clone();
        x[key] = value;
        from_value(json!({ "x": x, "y": y })).unwrap()
    }

    fn codes(application: &Application, scope: Scope) -> Vec<&'static str> {
        validate(application, scope).iter().map(|finding| finding.code).collect()
    }

    static CLAIMS: LazyLock<ClaimCatalog> = LazyLock::new(|| claims_with("topic", json!("t")));

    fn filled(form: &Form) -> (Application, Scope<'_>) {
        let scope = Scope { form, claims: &CLAIMS, session: "one", now_ms: 0 };
        let mut application = Application::start(None, 0);
        application.choose("a", Some("x"), scope);
        (application, scope)
    }

    #[test]
    fn a_claim_must_fit_its_field() {
        let form = form("f");
        let (application, scope) = filled(&form);
        for (key, value, expected) in [
            ("age_days", json!(30), None),
            ("age_days", json!(31), Some("stale_claim")),
            ("verification", json!("issuer_verified"), None),
            ("verification", json!("self_reported"), Some("weak_verification")),
            ("type", json!("other"), Some("wrong_type")),
            ("period", json!("other"), Some("wrong_period")),
        ] {
            let codes = codes(&application, Scope { claims: &claims_with(key, value), ..scope });
            assert_eq!(codes, Vec::from_iter(expected), "{key}");
        }
        assert_eq!(
            codes(&application, Scope { claims: &ClaimCatalog::new(), ..scope }),
            ["unknown_handle"]
        );
    }

    #[test]
    fn a_staged_handle_holds_only_in_its_scope_and_life() {
        let (form, other) = (form("f"), form("g"));
        let (mut application, scope) = filled(&form);
        let much_later = Scope { now_ms: 1_000_000_000, session: "two", ..scope };
        assert!(codes(&application, much_later).is_empty(), "the person's own choice lasts");
        assert_eq!(codes(&application, Scope { form: &other, ..scope }), ["wrong_scope"]);

        let handle = application.handle_for("a", "x", scope).id;
        application.stage(&[("a", &handle)], scope).unwrap();
        assert!(codes(&application, Scope { now_ms: 59_999, ..scope }).is_empty());
        assert_eq!(codes(&application, Scope { now_ms: 60_000, ..scope }), ["handle_expired"]);
        assert_eq!(codes(&application, Scope { session: "two", ..scope }), ["wrong_scope"]);
        assert_eq!(codes(&application, Scope { form: &other, ..scope }), ["wrong_scope"]);
    }

    #[test]
    fn a_handle_is_renewed_at_half_life_and_the_old_one_lasts() {
        let form = form("f");
        let (mut application, scope) = filled(&form);
        let at = |now_ms| Scope { now_ms, ..scope };
        let first = application.handle_for("a", "x", at(0)).id;
        assert_eq!(application.handle_for("a", "x", at(29_999)).id, first);
        assert_ne!(application.handle_for("a", "x", at(30_000)).id, first);
        assert!(application.stage(&[("a", &first)], at(59_999)).is_ok());
        let refusal = application.stage(&[("a", &first)], at(60_000)).unwrap_err();
        assert_eq!(refusal.code, "handle_expired");
    }

    #[test]
    fn required_fields_are_filled_and_optional_ones_are_the_persons_choice() {
        let form = form("f");
        let (mut application, scope) = filled(&form);
        let handle = application.handle_for("b", "y", scope).id;
        application.stage(&[("b", &handle)], scope).unwrap();
        assert_eq!(codes(&application, scope), ["optional_not_withheld"]);

        application.choose("b", Some("y"), scope);
        assert!(codes(&application, scope).is_empty());
        application.choose("b", Some("x"), scope);
        assert_eq!(codes(&application, scope), ["duplicate_claim"]);
        application.choose("a", None, scope);
        assert_eq!(codes(&application, scope), ["missing_field"]);
    }
}
