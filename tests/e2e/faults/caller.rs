//! An agent that makes one kind of change over and over, and notes what it is told of each.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
};

use loggia_tests::{Agent, Client, eventually};
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::load::{Load, PACE, report};
use crate::approval::id_in;

pub struct Caller<'a> {
    person: &'a Client,
    /// Its connection to `/mcp`. Without one it calls as the page does.
    agent: Option<&'a Agent>,
    tool: &'static str,
    pub successes: Cell<usize>,
    /// Each change's title, with an answer about it that claims to know whether it ran.
    told: RefCell<Vec<(String, Value)>>,
}

impl<'a> Caller<'a> {
    pub fn new(person: &'a Client, agent: Option<&'a Agent>, tool: &'static str) -> Self {
        Self { person, agent, tool, successes: Cell::new(0), told: RefCell::default() }
    }

    pub async fn run(&self, load: &Load) {
        let front_end = if self.agent.is_some() { "/mcp" } else { "the page" };
        for at in (0..).take_while(|_| !load.is_over.get()) {
            sleep(10 * PACE).await;
            let title = format!("{} {at} from {front_end}", self.tool);
            if let Some(result) = self.change(&title).await {
                self.successes.update(|count| count + usize::from(has_run(&result)));
                self.told.borrow_mut().push((title, result));
            }
        }
    }

    pub fn assert_told_the_truth(&self, done: &BTreeSet<String>) {
        for (title, result) in self.told.take() {
            assert_eq!(has_run(&result), done.contains(&title), "{title}: {result}");
        }
    }

    /// `None` if the outcome stays unknown. It repeats a call where a key or an approval allows that.
    async fn change(&self, title: &str) -> Option<Value> {
        let mut input = report(title);
        let mut result = self.call(&input, title).await;
        if let Some(asked) = result.as_ref().filter(|it| it["code"] == "approval_required") {
            let id = id_in(asked);
            self.approve(&id).await;
            input["approval_id"] = json!(id);
            result = self.call(&input, title).await;
        } else if self.agent.is_some() {
            return result;
        }
        if !result.as_ref().is_some_and(has_run) {
            sleep(5 * PACE).await;
            result = self.call(&input, title).await;
        }
        result
    }

    async fn call(&self, input: &Value, key: &str) -> Option<Value> {
        let result = match self.agent {
            Some(agent) => {
                let params = json!({ "name": self.tool, "arguments": input });
                let answer = result_of(agent.request("tools/call", params)).await?;
                answer["content"][0]["text"].as_str()?.parse().unwrap()
            }
            None => {
                let request = self.person.call_request(self.tool, input);
                result_of(request.header("idempotency-key", key.replace(' ', "-"))).await?
            }
        };
        let is_unknown =
            ["outcome_unknown", "approval_abandoned"].iter().any(|it| result["code"] == *it);
        (!is_unknown).then_some(result)
    }

    async fn approve(&self, id: &str) {
        eventually("an answer to an approval", async || {
            let request = self.person.post(&format!("/_loggia/approvals/{id}/approve"));
            match request.json(&json!({ "trusted": true })).send().await {
                Ok(response) if !response.status().is_server_error() => Ok(()),
                failure => Err(format!("{failure:?}")),
            }
        })
        .await;
    }
}

async fn result_of(request: RequestBuilder) -> Option<Value> {
    let body: Value = request.send().await.ok()?.json().await.ok()?;
    body.get("result").cloned()
}

fn has_run(result: &Value) -> bool {
    result["ok"] == true || (result["code"] == "no_change" && has_run(&result["data"]["result"]))
}
