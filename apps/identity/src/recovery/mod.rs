//! Recovery: three gates to a locked account. The agent may pass two.

pub mod authority;
pub mod handlers;
mod mailbox;
pub mod run;

use loggia_kit::{App, Caller, Claims, Result, Traffic, Tx};

use self::authority::Tool;
use crate::Identity;

pub const CONFIRM_PRESENCE: &str = "confirm_human_presence";

/// The recovery action that an agent called although it was not offered, if that is what this is.
pub fn refused_action(traffic: Traffic<'_>) -> Option<&str> {
    match traffic {
        Traffic::Call { action, caller: Caller::Agent, withheld: true, .. } => {
            (action == CONFIRM_PRESENCE || Tool::named(action).is_some()).then_some(action)
        }
        // The gateway asks for the review first, so the attempt never becomes a call.
        Traffic::Review { action: CONFIRM_PRESENCE, result, .. } => {
            (result.refusal()?.code == "person_only").then_some(CONFIRM_PRESENCE)
        }
        _ => None,
    }
}

/// No handler runs for a tool that is not offered, so this counts the attempt.
pub async fn count_unauthorized_attempt(
    app: &Identity,
    tx: &mut Tx,
    who: &Claims,
    traffic: Traffic<'_>,
) -> Result<()> {
    let Some(action) = refused_action(traffic) else { return Ok(()) };
    let mut desk = app.state(tx, who).await?;
    let is_excused = Tool::named(action).is_some_and(|tool| desk.excused_tools.remove(&tool));
    let Ok(run) = desk.run_mut() else { return Ok(()) };
    if !is_excused {
        run.count_unauthorized_attempt();
        tx.pages_changed(&who.sub);
    }
    desk.store(tx, &who.sub).await
}
