//! The policy lab: the person loads a pack, and the desk then offers that pack's tools alone.

pub mod pack;

use loggia_kit::{Call, NoInput, Refusal, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use self::pack::{Pack, Proof};
use crate::{
    Desk, Identity,
    desk::{Lab, save},
    recovery::authority::Authority,
};

#[derive(Deserialize, JsonSchema)]
pub struct Load {
    /// The pack's id.
    #[schemars(length(max = 200))]
    pack: String,
}

pub async fn load(call: &mut Call<Identity>, input: Load) -> Result<Value> {
    let unknown = || Refusal::not_found("unknown_pack", "The policy lab has no such pack.");
    let pack = call.app.pack(&input.pack).ok_or_else(unknown)?;
    let now_ms = call.tx.now_ms().await?;
    let rehearsal = pack.proof.is_none().then(|| pack.rehearse(call.app.recovery, now_ms));
    call.state.excuse_offered_tools();
    call.state.lab = Some(Lab { pack: pack.id.clone(), rehearsal });
    save(call).await?;
    Ok(json!({ "pack": input.pack }))
}

pub async fn unload(call: &mut Call<Identity>, _: NoInput) -> Result<Value> {
    call.state.excuse_offered_tools();
    let unloaded = call.state.lab.take().map(|lab| lab.pack);
    save(call).await?;
    Ok(json!({ "unloaded": unloaded }))
}

pub async fn prove(call: &mut Call<Identity>, _: NoInput) -> Result<Option<Value>> {
    Ok(loaded_proof(&call.app, &call.state).map(|(pack, proof)| proof_receipt(pack, proof)))
}

pub fn loaded_proof<'a>(app: &'a Identity, desk: &Desk) -> Option<(&'a Pack, &'a Proof)> {
    let pack = app.pack(&desk.lab.as_ref()?.pack)?;
    Some((pack, pack.proof.as_ref()?))
}

/// What every tool of a proof answers.
pub fn proof_receipt(pack: &Pack, proof: &Proof) -> Value {
    let offered = proof.static_list().into_iter().filter(|tool| tool.offered);
    json!({
        "status": "proof_only",
        "pack": pack.id,
        "message": format!("{} This is a proof: nothing was changed.", pack.summary),
        "person_step": pack.person_step,
        "authority": Authority::handoff(&proof.rule, &proof.evidence),
        "tools": offered.map(|tool| tool.name).collect::<Vec<_>>(),
    })
}
