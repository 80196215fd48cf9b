//! The person's approval: the one place where values leave the vault, and only for the outbox.

use anyhow::Context;
use loggia_kit::{Call, Refusal, Result, Review};
use serde_json::{Value, json};

use super::{
    APPROVED_EVENT, application, application::Approved, application_mut, planning::AtVersion,
    scope, validation::validate,
};
use crate::{Identity, desk::save};

pub async fn review(call: &mut Call<Identity>, input: AtVersion) -> Result<Review> {
    let scope = scope(&call.app, &call.who, call.tx.now_ms().await?);
    let (form, application) = (scope.form, application(&call.state)?);
    application.expect_version(input.expected_state_version)?;
    let findings = validate(application, scope);
    if let Some(first) = findings.first() {
        let message = format!("The plan is not valid. `{}`: {}", first.field, first.message);
        let refusal = Refusal::unprocessable("plan_not_valid", message);
        return Err(refusal.with_data(json!({ "findings": findings })).into());
    }

    let withheld: Vec<_> = application.withheld(form).map(|field| &*field.label).collect();
    let withheld = if withheld.is_empty() { "Nothing".into() } else { withheld.join(", ") };
    let rows = application.filled(scope).map(|(field, _, claim)| {
        [field.label.clone(), claim.description.clone(), claim.verification.label().into()]
    });
    let summary = "These values go from your vault to the recipient, and cannot be taken back. \
                   Your agent sees none of them.";
    let review = Review::new("Disclose and send your application", summary)
        .with_fact("Form", &form.title)
        .with_fact("Recipient", &form.recipient)
        .with_fact("Withheld", withheld)
        .with_table(["Field", "From your vault", "Verification"], rows);
    let state = json!([application.id, review]);
    Ok(review.of_state(&state))
}

/// The review has just passed again, in this transaction.
pub async fn approve(call: &mut Call<Identity>, _: AtVersion) -> Result<Value> {
    let scope = scope(&call.app, &call.who, call.tx.now_ms().await?);
    let vault = &call.app.entry(&call.who.email).vault;
    let application = application_mut(&mut call.state)?;

    let (mut fields, mut disclosed) = (Vec::new(), Vec::new());
    for (field, id, claim) in application.filled(scope) {
        let value = vault.reveal(id).with_context(|| format!("the vault lacks `{id}`"))?;
        fields.push(json!({ "label": field.label, "value": value }));
        disclosed.push((field.label.clone(), claim.description.clone()));
    }
    let event = json!({
        "application_id": application.id,
        "form": scope.form.title,
        "applicant": { "sub": call.who.sub, "name": call.who.name },
        "fields": fields,
    });
    call.tx.emit(APPROVED_EVENT, event).await?;

    let withheld = application.withheld(scope.form).map(|field| field.label.clone()).collect();
    let data = json!({ "application_id": application.id, "disclosures_approved": disclosed.len() });
    let form = Some(scope.form.id.clone());
    application.mark_approved(Approved { form, at_ms: scope.now_ms, disclosed, withheld });
    save(call).await?;
    Ok(data)
}
