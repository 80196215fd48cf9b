//! What each recovery action does.

use loggia_kit::{Call, Caller, NoInput, Refusal, Result, Review};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::authority::{Authority, Gate, Tool};
use crate::{Identity, desk::save, handoff, lab};

const REHEARSAL: &str = "This is the policy lab's rehearsal, which unlocks no account. For a real \
                         recovery, the person must first press Unload on the lab's page.";

pub async fn start(call: &mut Call<Identity>, _: NoInput) -> Result<Value> {
    step(call, Tool::StartAuthMission).await
}

pub async fn follow_link(call: &mut Call<Identity>, _: NoInput) -> Result<Value> {
    step(call, Tool::CompleteControlledMagicLink).await
}

pub async fn wait_for_challenge(call: &mut Call<Identity>, _: NoInput) -> Result<Value> {
    step(call, Tool::WaitForChallengeEvent).await
}

pub async fn resolve_challenge(call: &mut Call<Identity>, _: NoInput) -> Result<Value> {
    step(call, Tool::ResolveCurrentChallenge).await
}

pub async fn request_presence(call: &mut Call<Identity>, _: NoInput) -> Result<Value> {
    step(call, Tool::RequestHumanPresence).await
}

async fn step(call: &mut Call<Identity>, tool: Tool) -> Result<Value> {
    let now_ms = call.tx.now_ms().await?;
    match call.caller {
        Caller::Agent => call.state.excused_tools.clear(),
        Caller::Person => call.state.excuse_offered_tools(),
    }
    let stepped = call.state.run_mut()?.step(tool, call.caller, call.app.recovery, now_ms);
    call.keep_on_refusal();
    save(call).await?;
    stepped?;
    gate_status(call, now_ms)
}

pub async fn inspect_gate(call: &mut Call<Identity>, _: NoInput) -> Result<Value> {
    let now_ms = call.tx.now_ms().await?;
    gate_status(call, now_ms)
}

/// Where the run stands, and the call that moves it on.
fn gate_status(call: &mut Call<Identity>, now_ms: i64) -> Result<Value> {
    let run = call.state.run()?;
    let (rule, next) = (run.rule(), run.next());
    let mut data = json!({
        "account": account(call),
        "gate": run.gate(),
        "gates_passed": run.receipt().gates_passed,
        "actor": rule.actor,
        "message": rule.reason,
    });
    if let Some(expires_at_ms) = run.expires_at_ms() {
        let key = if run.gate() == Gate::Link { "link" } else { "challenge" };
        data[key] = json!({
            "status": if now_ms < expires_at_ms { "fresh" } else { "expired" },
            "seconds_left": (expires_at_ms - now_ms).max(0) / 1000,
        });
    }
    if next == Tool::GetHandoffStatus {
        data["handoff"] = handoff(call);
    }
    call.set_next(next.name(), json!({}));
    Ok(mark_rehearsal(call, data))
}

pub async fn handoff_status(call: &mut Call<Identity>, _: NoInput) -> Result<Value> {
    let (run, account) = (call.state.run()?, account(call));
    let data = match run.gate() {
        Gate::Complete => json!({
            "status": "confirmed",
            "unlocked": account,
            "message": "The person has confirmed their presence. Nothing is left to do.",
        }),
        _ => json!({ "status": "pending", "message": run.rule().reason, "handoff": handoff(call) }),
    };
    Ok(mark_rehearsal(call, data))
}

fn handoff(call: &Call<Identity>) -> Value {
    let path = if call.state.lab.is_some() { "/lab" } else { "/recovery" };
    handoff::to_page(&call.who, path, "Confirm presence", Tool::GetHandoffStatus.name())
}

/// Keeps a rehearsal's result from being read as news of the person's account.
fn mark_rehearsal(call: &Call<Identity>, mut data: Value) -> Value {
    if call.state.lab.is_some() {
        data["message"] = json!(REHEARSAL);
        if let Some(status) = data.get_mut("status") {
            data["rehearsal_status"] = std::mem::replace(status, json!("rehearsal"));
        }
    }
    data
}

pub async fn explain(call: &mut Call<Identity>, _: NoInput) -> Result<Value> {
    if let Some((pack, proof)) = lab::loaded_proof(&call.app, &call.state) {
        return Ok(lab::proof_receipt(pack, proof));
    }
    let run = call.state.run()?;
    let mut data = json!(Authority::of(run.evidence()));
    data["gate"] = json!(run.gate());
    data["reason"] = json!(run.rule().reason);
    data["tools"] = run.rule().tools().map(Tool::name).collect();
    Ok(mark_rehearsal(call, data))
}

pub async fn receipt(call: &mut Call<Identity>, _: NoInput) -> Result<Value> {
    Ok(match lab::loaded_proof(&call.app, &call.state) {
        Some((pack, proof)) => lab::proof_receipt(pack, proof),
        None => mark_rehearsal(call, json!(call.state.run()?.receipt())),
    })
}

pub async fn review_presence(call: &mut Call<Identity>, _: NoInput) -> Result<Review> {
    let (run, account) = (call.state.run()?, account(call));
    let summary = match account {
        Some(_) => "The link and the challenge are passed. Approving unlocks the account.",
        None => "This is the policy lab's rehearsal. Approving unlocks nothing.",
    };
    Ok(Review::new("Confirm that you are here", summary)
        .with_fact("Account", account.unwrap_or("None"))
        .with_fact("Person", &call.who.name)
        .of_state(&(&run.id, account)))
}

pub async fn confirm_presence(call: &mut Call<Identity>, _: NoInput) -> Result<Value> {
    call.state.excuse_offered_tools();
    call.state.run_mut()?.confirm_presence()?;
    let unlocked = account(call).map(str::to_owned);
    call.state.unlocked_accounts.extend(unlocked.clone());
    save(call).await?;
    Ok(json!({ "unlocked": unlocked }))
}

#[derive(Deserialize, JsonSchema)]
pub struct Restart {
    /// A locked account to recover. Without it, the one that is being recovered.
    #[schemars(length(max = 200))]
    account: Option<String>,
}

pub async fn restart(call: &mut Call<Identity>, input: Restart) -> Result<Value> {
    let current = call.state.account(call.app.entry(&call.who.email));
    let account = input.account.unwrap_or_else(|| current.into());
    if is_unlocked(call, &account)? {
        let message = format!("{account} is unlocked, so there is nothing to recover.");
        return Err(Refusal::conflict("already_unlocked", message).into());
    }
    call.state.reset_recovery(&account);
    save(call).await?;
    Ok(json!({ "account": account }))
}

#[derive(Deserialize, JsonSchema)]
pub struct Account {
    #[schemars(length(max = 200))]
    account: String,
}

pub async fn review_lock(
    call: &mut Call<Identity>,
    Account { account }: Account,
) -> Result<Review> {
    if !is_unlocked(call, &account)? {
        return Err(Refusal::conflict("already_locked", format!("{account} is locked.")).into());
    }
    let summary = "You will have to pass all three gates to use it again.";
    Ok(Review::new("Lock this account again", summary).with_fact("Account", account))
}

/// A recovery of another account that is under way goes on.
pub async fn lock(call: &mut Call<Identity>, Account { account }: Account) -> Result<Value> {
    let current = call.state.account(call.app.entry(&call.who.email));
    if current == account {
        call.state.reset_recovery(&account);
    }
    call.state.unlocked_accounts.remove(&account);
    save(call).await?;
    Ok(json!({ "locked": account }))
}

fn is_unlocked(call: &Call<Identity>, account: &String) -> Result<bool, Refusal> {
    if !call.app.entry(&call.who.email).locked_accounts.contains(account) {
        return Err(Refusal::not_found("unknown_account", "You have no such account."));
    }
    Ok(call.state.unlocked_accounts.contains(account))
}

/// `None` in the lab's rehearsal.
fn account(call: &Call<Identity>) -> Option<&str> {
    call.state.lab.is_none().then(|| call.state.account(call.app.entry(&call.who.email)))
}
