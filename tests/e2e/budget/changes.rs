//! How often the list changes under an agent.

use loggia_tests::{Browser, Stack, Tab, button, eventually};
use serde_json::{Value, json};

use crate::filing::{ADD_LINE, CREATE, SUBMIT, transport};

/// Knows nothing of `call_tool`.
struct Agent {
    tab: Tab,
    /// Every different list that it has seen, the first included.
    lists: Vec<Vec<String>>,
}

impl Agent {
    async fn call(&mut self, tool: &str, input: Value) -> Value {
        self.look().await;
        self.tab.call(tool, input).await
    }

    async fn ok(&mut self, tool: &str, input: Value) -> Value {
        let mut result = self.call(tool, input).await;
        assert_eq!(result["ok"], true, "{tool}: {result}");
        result["data"].take()
    }

    async fn with_approval(&mut self, tool: &str, input: Value) {
        let asked = self.call(tool, input).await;
        approve(&self.tab).await;
        self.ok(tool, asked["next"]["input"].clone()).await;
    }

    /// The list, once it is the tools on offer or the steady list.
    async fn look(&mut self) -> Vec<String> {
        let lists = "const {tools, steady = []} = await (await fetch('/_loggia/surface')).json();
            [tools, [...tools, ...steady]].map((list) => [...new Set(list.map((it) => it.name))].sort())";
        let list = eventually("a whole list", async || {
            let (list, whole) = (self.tab.tools("").await, self.tab.eval(lists).await);
            let is_whole = whole.as_array().unwrap().contains(&json!(list));
            if is_whole { Ok(list) } else { Err(format!("{list:?} is not in {whole}")) }
        })
        .await;
        if self.lists.last() != Some(&list) {
            self.lists.push(list.clone());
        }
        list
    }
}

async fn approve(tab: &Tab) {
    tab.wait_for("document.querySelector('dialog.approval') !== null").await;
    tab.click("dialog.approval button.primary").await;
    tab.wait_for("document.querySelector('dialog.approval') === null").await;
}

#[tokio::test]
async fn an_agent_does_every_job_on_one_page_within_the_budget() {
    let stack = Stack::demo(&[]).await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "tanaka", "/").await;
    tab.wait_for_tool(CREATE).await;
    let mut agent = Agent { tab: tab.clone(), lists: Vec::new() };
    let none = || json!({});

    agent.ok(CREATE, json!({"title": "Lisbon", "project": "HERON"})).await;
    agent.ok(ADD_LINE, transport("City Tram", 20.0)).await;
    agent.with_approval(SUBMIT, none()).await;

    agent.ok("approvals_triage_batch", none()).await;
    agent.with_approval("approvals_approve_expense", json!({"id": "exp-036"})).await;

    let mut next = "identity_start_auth_mission".to_owned();
    while next != "identity_get_handoff_status" {
        next = agent.call(&next, none()).await["next"]["tool"].as_str().unwrap().into();
    }
    agent.ok("open_app", json!({"app": "identity", "path": "/recovery"})).await;
    tab.app("identity").await.click(button("Confirm presence")).await;
    approve(&tab).await;
    tab.app("identity").await.wait_for_text("All three gates are passed").await;
    assert_eq!(agent.ok("identity_get_run_receipt", none()).await["gatesPassed"], 3);

    agent
        .with_approval("identity_perform_sensitive_change", json!({"issue_id": "account-mfa"}))
        .await;

    agent.ok("open_app", json!({"app": "identity", "path": "/scholarship"})).await;
    let desk = tab.app("identity").await;
    desk.click(button("Start an application")).await;
    desk.wait_for_text("Review and send").await;
    let (mut mappings, mut version) = (Vec::new(), Value::Null);
    let fitting = ["legal_name", "personal_email", "residence", "household_income", "enrolment"];
    for page in 1..=2 {
        let listed = agent.ok("identity_list_claim_capabilities", json!({"page": page})).await;
        let claims = listed["claims"].as_array().unwrap().iter();
        let claims = claims.filter(|claim| fitting.contains(&claim["type"].as_str().unwrap()));
        mappings.extend(claims.map(|it| json!({"field": it["field"], "handle": it["handle"]})));
        version = listed["state_version"].clone();
    }
    let plan = json!({"expected_state_version": version, "mappings": mappings});
    agent.ok("identity_stage_claim_mappings", plan).await;
    desk.click("[data-action=approve_disclosures]:enabled").await;
    approve(&tab).await;
    desk.wait_for_no_text("Review and send").await;
    assert_eq!(agent.ok("identity_get_privacy_receipt", none()).await["raw_values_found"], 0);

    assert_eq!(agent.lists.len(), 1 + 8, "{:#?}", agent.lists);
    let too_late = agent.call(SUBMIT, none()).await;
    assert!(too_late["ok"] == false && too_late["code"] != "unknown_tool", "{too_late}");
    browser.assert_no_errors();
}

#[tokio::test]
async fn only_an_agent_meets_the_limit_and_the_person_can_lift_it() {
    let stack = Stack::with_apps(&["identity"], "surface.max_changes = 1").await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/").await;
    let (start, link) = ("identity_start_auth_mission", "identity_complete_controlled_magic_link");
    tab.click(button("Inspector")).await;
    tab.click(button(start)).await;
    tab.click(button("Run")).await;
    tab.wait_for_tool(link).await;
    tab.click(button("All tools")).await;
    tab.wait_for_text("0 of 1").await;

    assert_eq!(tab.call(link, json!({})).await.get("not_listed"), None);
    tab.wait_for_text("The changes are used up").await;
    assert_eq!(tab.tools(link).await, [link]);
    tab.click(button("Lift the limit on changes")).await;
    tab.wait_for_tool_count(link, 0).await;
    browser.assert_no_errors();
}
