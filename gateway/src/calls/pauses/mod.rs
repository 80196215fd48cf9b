//! Pauses. They are kept in the store, and each gateway checks calls against its own copy.

pub mod store;

use arc_swap::ArcSwap;
use glob::Pattern;
use loggia_database::Database;
use loggia_protocol::Refusal;
use tokio::sync::Mutex;

use self::store::StoredPause;
use super::Call;
use crate::{
    base::tool_name::MAX_CHARS,
    config::{
        Config, nearest,
        rules::{Pause, can_match, parse_glob},
    },
    tools::builtin,
};

const MAX_PATTERNS: usize = 100;
const MAX_REASON_CHARS: usize = 500;

pub struct Pauses {
    database: Database,
    current: ArcSwap<Vec<StoredPause>>,
    /// Held while reading, so that an older answer cannot replace a newer one.
    reading: Mutex<()>,
}

impl Pauses {
    pub fn new(database: Database) -> Self {
        Self { database, current: ArcSwap::default(), reading: Mutex::default() }
    }

    /// If this fails, the pauses that were last read stay in force.
    pub async fn refresh(&self) -> sqlx::Result<()> {
        let _turn = self.reading.lock().await;
        self.current.store(store::list(&self.database).await?.into());
        Ok(())
    }

    pub fn list(&self) -> Vec<StoredPause> {
        self.current.load().to_vec()
    }

    /// Refuses while every agent is paused.
    pub fn check_agents(&self) -> Result<(), Refusal> {
        self.refuse_if(|pause| pause.tools.is_none(), true)
    }

    pub fn check(&self, call: &Call) -> Result<(), Refusal> {
        let covers = |pause: &Pause| pause.covers(&call.tool, call.caller);
        self.refuse_if(covers, call.session.is_some()).map_err(|mut refusal| {
            if call.approval_id().is_some() {
                let caution = "An earlier call with this approval may have run, so do not ask again: \
                               repeat it later. ";
                refusal.message.insert_str(0, caution);
            }
            refusal
        })
    }

    /// A call of `call_tool` is checked as the call that it names, unless only `call_tool` is paused.
    pub(super) fn check_wrapper(&self, call: &Call) -> Result<(), Refusal> {
        let is_named = |pause: &Pause| {
            pause
                .tools
                .as_ref()
                .is_some_and(|it| it.matches(&call.tool) && !it.matches(call.target()))
        };
        self.refuse_if(is_named, call.session.is_some())
    }

    fn refuse_if(
        &self,
        applies: impl Fn(&Pause) -> bool,
        with_reason: bool,
    ) -> Result<(), Refusal> {
        match self.current.load().iter().map(|it| &it.pause).find(|pause| applies(pause)) {
            None => Ok(()),
            Some(pause) if with_reason => Err(pause.refusal()),
            Some(pause) => Err(Pause { reason: None, ..pause.clone() }.refusal()),
        }
    }
}

/// The pauses that an operator asks for: one for each of `tools`, or else one for every agent.
/// With a config, a pattern that could stop nothing is refused.
pub fn parse(
    tools: &[String],
    reason: Option<&str>,
    config: Option<&Config>,
) -> Result<Vec<Pause>, Refusal> {
    let reason = reason.map(str::trim).filter(|it| !it.is_empty());
    if reason
        .is_some_and(|it| it.chars().count() > MAX_REASON_CHARS || it.contains(char::is_control))
    {
        return Err(invalid(format!(
            "A reason is one line of at most {MAX_REASON_CHARS} characters."
        )));
    }
    if tools.len() > MAX_PATTERNS {
        return Err(invalid(format!("Name at most {MAX_PATTERNS} tools, or use `*` for many.")));
    }
    let pause = |tools| Pause { tools, reason: reason.map(String::from) };
    match tools {
        [] => Ok(vec![pause(None)]),
        _ => tools.iter().map(|text| Ok(pause(Some(pattern(text, config)?)))).collect(),
    }
}

fn pattern(text: &str, config: Option<&Config>) -> Result<Pattern, Refusal> {
    if !(1..=MAX_CHARS).contains(&text.len()) {
        return Err(invalid(format!("A tool's name has 1 to {MAX_CHARS} characters.")));
    }
    let glob = parse_glob(text).map_err(|problem| invalid(format!("{problem}.")))?;
    let Some(config) = config else { return Ok(glob) };
    let ids = config.apps.iter().map(|app| app.id.as_str());
    if ids.clone().any(|id| can_match(text, id)) || matches_builtin(&glob) {
        return Ok(glob);
    }
    let meant = nearest(text.split(['_', '*']).next().unwrap_or_default(), ids);
    let advice = meant.map_or(String::new(), |id| format!(" For all of an app's, write `{id}_*`."));
    Err(invalid(format!("`{text}` can match no tool, since each is named APP_TOOL.{advice}")))
}

pub fn matches_builtin(glob: &Pattern) -> bool {
    builtin::listed(true).any(|tool| glob.matches(&tool.name))
}

fn invalid(message: String) -> Refusal {
    Refusal::unprocessable("invalid_pause", message)
}
