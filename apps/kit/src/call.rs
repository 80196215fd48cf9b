//! What a handler works with.

use std::sync::Arc;

use loggia_protocol::{Caller, Claims, Grant, Next};
use serde_json::Value;

use crate::{App, Tx};

/// One call of an action. A changing call holds the write lock, so `state` stays true until it
/// commits; a refusal undoes what it wrote.
pub struct Call<A: App> {
    pub app: Arc<A>,
    pub who: Arc<Claims>,
    /// As it was before the handler ran.
    pub state: A::State,
    pub tx: Tx,
    pub caller: Caller,
    /// What [`set_context`](Self::set_context) last gave this tab's agent.
    pub context: Option<String>,
    /// The person's approval of this call. A review has none.
    pub grant: Option<Grant>,
    pub(crate) reply: ReplyOptions,
}

#[derive(Default)]
pub(crate) struct ReplyOptions {
    pub next: Option<Next>,
    pub context: Option<String>,
    pub keep_on_refusal: bool,
}

impl<A: App> Call<A> {
    /// Names the call that would usually follow this one's success.
    pub fn set_next(&mut self, action: &str, input: Value) {
        self.reply.next = Some(Next { tool: action.into(), input });
    }

    /// Names what the agent now works on, in at most 256 visible ASCII characters.
    pub fn set_context(&mut self, context: impl Into<String>) {
        self.reply.context = Some(context.into());
    }

    /// Commits what the handler wrote even if it then refuses, as when counting a failed attempt.
    pub fn keep_on_refusal(&mut self) {
        self.reply.keep_on_refusal = true;
    }
}
