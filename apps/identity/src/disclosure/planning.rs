//! The actions that build a plan. None of them can reach a value.

use loggia_kit::{Call, Claims, NoInput, Paging, Refusal, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    application,
    application::{Application, Scope},
    application_mut,
    form::Verification,
    inspection::InspectionCounts,
    not_yet_sent, scope,
    validation::validate,
};
use crate::{Identity, desk::save, handoff};

const CLAIMS_PER_PAGE: u32 = 8;
const PAGE: &str = "/scholarship";

pub async fn status(call: &mut Call<Identity>, _: NoInput) -> Result<Value> {
    let scope = scope(&call.app, &call.who, call.tx.now_ms().await?);
    let mut data = json!({ "form": scope.form.title, "recipient": scope.form.recipient });
    match call.state.application.as_ref().filter(|it| it.approved.is_none()) {
        None if not_yet_sent(&call.state, &scope.form.id).is_err() => {
            data["status"] = json!("sent")
        }
        None => {
            let (button, then) = ("Start an application", "get_application_requirements");
            data["status"] = json!("not_started");
            data["handoff"] = handoff::to_page(&call.who, PAGE, button, then);
        }
        Some(application) if validate(application, scope).is_empty() => {
            data["status"] = json!("ready_to_send");
            data["handoff"] = handoff_to_send(&call.who);
        }
        Some(_) => {
            data["status"] = json!("in_progress");
            call.set_next("get_application_requirements", json!({}));
        }
    }
    Ok(data)
}

fn handoff_to_send(who: &Claims) -> Value {
    handoff::to_page(who, PAGE, "Review and send", "get_privacy_receipt")
}

pub async fn start(call: &mut Call<Identity>, _: NoInput) -> Result<Value> {
    let application = Application::start(call.state.application.as_ref(), call.tx.now_ms().await?);
    let data = json!({ "application_id": application.id, "state_version": application.version });
    call.state.application = Some(application);
    InspectionCounts::default().store(&mut call.tx, &call.who.sub).await?;
    save(call).await?;
    Ok(data)
}

pub async fn requirements(call: &mut Call<Identity>, _: NoInput) -> Result<Value> {
    let fields = call.app.form.fields.iter().map(|field| {
        json!({
            "field": field.id,
            "purpose": field.purpose,
            "required": !field.optional,
            "type": field.kind,
            "period": field.period,
            "min_verification": field.verification,
            "max_age_days": field.max_age_days,
        })
    });
    let data = json!({
        "form": call.app.form.title,
        "state_version": application(&call.state)?.version,
        "verification_order": Verification::WEAKEST_FIRST,
        "fields": fields.collect::<Vec<_>>(),
    });
    call.set_next("list_claim_capabilities", json!({}));
    Ok(data)
}

#[derive(Deserialize, JsonSchema)]
pub struct ListClaims {
    /// From 1. Claims come in the order of the form's fields.
    #[schemars(range(min = 1, max = 1000))]
    page: Option<u32>,
}

pub async fn capabilities(call: &mut Call<Identity>, input: ListClaims) -> Result<Value> {
    let scope = scope(&call.app, &call.who, call.tx.now_ms().await?);
    let application = application(&call.state)?;
    let paging = Paging::new(input.page, CLAIMS_PER_PAGE, scope.offers().count() as i64);
    let claims = paging.of(scope.offers()).map(|(field, id, claim)| {
        json!({
            "field": field.id,
            "handle": application.handle_for(&field.id, id, scope).id,
            "description": claim.description,
            "type": claim.kind,
            "period": claim.period,
            "verification": claim.verification,
            "age_days": claim.age_days,
        })
    });
    let data = json!({
        "state_version": application.version,
        "handle_seconds_left": (application.handles_expire_at_ms(scope) - scope.now_ms) / 1000,
        "claims": claims.collect::<Vec<_>>(),
        "paging": paging,
    });
    if let Some(page) = paging.next() {
        call.set_next("list_claim_capabilities", json!({ "page": page }));
    }
    Ok(data)
}

#[derive(Deserialize, JsonSchema)]
pub struct Stage {
    /// The state_version of the last result that you read.
    expected_state_version: u64,
    #[schemars(length(min = 1, max = 50))]
    mappings: Vec<NewMapping>,
}

#[derive(Deserialize, JsonSchema)]
struct NewMapping {
    /// A field from get_application_requirements.
    #[schemars(length(max = 200))]
    field: String,
    /// A handle that list_claim_capabilities gave for that field.
    #[schemars(length(max = 200))]
    handle: String,
}

pub async fn stage(call: &mut Call<Identity>, input: Stage) -> Result<Value> {
    let scope = scope(&call.app, &call.who, call.tx.now_ms().await?);
    let application = application_mut(&mut call.state)?;
    application.expect_version(input.expected_state_version)?;
    let mappings: Vec<_> = input.mappings.iter().map(|m| (&*m.field, &*m.handle)).collect();
    application.stage(&mappings, scope)?;
    let data = plan_status(application, scope, &call.who);
    save(call).await?;
    Ok(data)
}

#[derive(Deserialize, JsonSchema)]
pub struct AtVersion {
    /// The state_version of the last result that you read.
    pub expected_state_version: u64,
}

pub async fn remove_optional(call: &mut Call<Identity>, input: AtVersion) -> Result<Value> {
    let application = application_mut(&mut call.state)?;
    application.expect_version(input.expected_state_version)?;
    let removed = application.withhold_optional(&call.app.form);
    let data = json!({ "removed": removed, "state_version": application.version });
    save(call).await?;
    call.set_next("validate_disclosure_plan", json!({}));
    Ok(data)
}

/// It names no version: a choice sets one field whatever the others hold, so quick clicks all count.
#[derive(Deserialize, JsonSchema)]
pub struct Choice {
    #[schemars(length(max = 200))]
    field: String,
    /// Without it the field is emptied.
    #[schemars(length(max = 200))]
    claim: Option<String>,
}

pub async fn choose(call: &mut Call<Identity>, input: Choice) -> Result<Value> {
    let scope = scope(&call.app, &call.who, call.tx.now_ms().await?);
    let application = application_mut(&mut call.state)?;
    let unknown = || Refusal::unprocessable("unknown_field", "The form has no such field.");
    let field = scope.form.field(&input.field).ok_or_else(unknown)?;
    let offered = |claim: &String| field.candidates(scope.claims).any(|(id, _)| id == claim);
    if !input.claim.as_ref().is_none_or(offered) {
        let message = "The vault has no such claim for this field.";
        return Err(Refusal::unprocessable("unknown_claim", message).into());
    }
    application.choose(&field.id, input.claim.as_deref(), scope);
    let data = plan_status(application, scope, &call.who);
    save(call).await?;
    Ok(data)
}

pub async fn check(call: &mut Call<Identity>, _: NoInput) -> Result<Value> {
    let scope = scope(&call.app, &call.who, call.tx.now_ms().await?);
    Ok(plan_status(application(&call.state)?, scope, &call.who))
}

fn plan_status(application: &Application, scope: Scope, who: &Claims) -> Value {
    let findings = validate(application, scope);
    let mut data = json!({
        "state_version": application.version,
        "valid": findings.is_empty(),
        "staged": application.plan.keys().collect::<Vec<_>>(),
        "withheld": application.withheld(scope.form).map(|field| &field.id).collect::<Vec<_>>(),
        "findings": findings,
    });
    if findings.is_empty() {
        data["handoff"] = handoff_to_send(who);
    }
    data
}
