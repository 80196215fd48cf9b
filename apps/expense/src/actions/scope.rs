//! What an agent reads before it starts.

use jiff::tz::Offset;
use loggia_kit::{NoInput, Result};
use serde_json::{Value, json};

use super::{Call, open_report, view};
use crate::{EMPLOYEE, rules::Category, session};

pub async fn session(call: &mut Call, _: NoInput) -> Result<Value> {
    let open = open_report::mention(call);
    let today = Offset::UTC.to_datetime(session::now(&mut call.tx).await?).date();
    let (data, who) = (&call.app.data, &call.who);
    let projects = data.projects_of(&who.email, &who.roles).into_iter().map(|(code, project)| {
        let status = if project.closed { "closed" } else { "active" };
        json!({ "code": code, "name": project.name, "status": status })
    });
    let mut result = json!({
        "name": who.name,
        "roles": who.roles,
        "projects": projects.collect::<Vec<_>>(),
        "today": today,
        "policy_version": data.policy.version,
        "open_report_id": open,
    });
    if who.has_role(EMPLOYEE) {
        view::mention_receipts(call, &mut result).await?;
    }
    Ok(result)
}

pub async fn policy(call: &mut Call, _: NoInput) -> Result<Value> {
    let policy = &call.app.data.policy;
    let rates = policy.currencies.iter().map(|(code, it)| (code.clone(), json!(it.rate)));
    Ok(json!({
        "version": policy.version,
        "categories": Category::ALL,
        "rates_to_usd": rates.collect::<Value>(),
        "caps_usd": policy.caps,
        "blocks": policy.blocks(),
        "warns": policy.warns(),
        "a_manager_reviews": call.app.data.manager_reviews(),
    }))
}
