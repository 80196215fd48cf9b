//! The people who keep working through the faults, and what each was told.

use std::{
    cell::{Cell, RefCell},
    time::Duration,
};

use loggia_tests::{Agent, Answer, Client, eventually};
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tokio::{sync::Mutex, time::sleep};

use crate::filing::{ADD_LINE, CREATE, SUBMIT, transport};

pub const PACE: Duration = Duration::from_millis(20);

pub fn report(title: &str) -> Value {
    json!({ "title": title, "project": "HERON" })
}

/// A report's title is also the merchant of its one line.
#[derive(Default)]
pub struct Load {
    pub is_over: Cell<bool>,
    /// Held while the gateway is restarted, when nobody can be served.
    pub restart: Mutex<()>,
    pub served: Cell<usize>,
    pub failures: Cell<usize>,
    pub created: RefCell<Vec<String>>,
    pub added: RefCell<Vec<String>>,
    pub submitted: RefCell<Vec<String>>,
}

impl Load {
    /// Uses the app that nothing happens to, and accepts no failure.
    pub async fn use_healthy_app(&self, who: &Client, agent: &Agent) {
        while !self.is_over.get() {
            sleep(PACE).await;
            let _not_restarting = self.restart.lock().await;
            let page = who.get("/apps/identity/").send().await.unwrap();
            assert_eq!(page.status(), 200);
            assert!(page.text().await.unwrap().contains("</html>"));
            match self.served.get() % 2 {
                0 => who.call_ok("identity_get_run_receipt", json!({})).await,
                _ => agent.call_ok("identity_get_run_receipt", json!({})).await,
            };
            self.served.update(|count| count + 1);
        }
    }

    /// Reads from the apps that fail.
    pub async fn browse(&self, manager: &Client) {
        while !self.is_over.get() {
            sleep(5 * PACE).await;
            for (app, tool) in [("expense", "list_expense_reports"), ("approvals", "list_expenses")]
            {
                _ = manager.get(&format!("/apps/{app}/")).send().await;
                self.send(manager.call_request(&format!("{app}_{tool}"), &json!({}))).await;
            }
        }
    }

    pub async fn file_reports(&self, who: &Client, name: &str) {
        for title in (0..).map(|at| format!("{name} {at}")).take_while(|_| !self.is_over.get()) {
            let Some(created) = self.change(who, CREATE, report(&title), &title).await else {
                continue;
            };
            self.created.borrow_mut().push(title.clone());
            let mut line = transport(&title, 20.0);
            line["report_id"] = created["report_id"].clone();
            if self.change(who, ADD_LINE, line, &title).await.is_some() {
                self.added.borrow_mut().push(title.clone());
                self.submit(who).await;
                self.submitted.borrow_mut().push(title);
            }
        }
    }

    /// Resends under the same key, as a browser does, and gives up as a person does.
    async fn change(&self, who: &Client, tool: &str, input: Value, title: &str) -> Option<Value> {
        for _ in 0..4 {
            let key = format!("{tool} {title}");
            match self.send(who.call_request(tool, &input).header("idempotency-key", key)).await {
                Some(answer) if answer.status == 200 => {
                    return Some(answer.result()["data"].clone());
                }
                _ => sleep(5 * PACE).await,
            }
        }
        None
    }

    /// Asks, approves and repeats, each until it is answered.
    async fn submit(&self, who: &Client) {
        let mut input = json!({});
        eventually("a submission", async || {
            let answer = self.send(who.call_request(SUBMIT, &input)).await.ok_or("no answer")?;
            match answer.refusal().1 {
                "" | "no_change" => return Ok(()),
                "approval_required" => {
                    let id = answer.result()["data"]["approval_id"].as_str().unwrap();
                    let approve = who.post(&format!("/_loggia/approvals/{id}/approve"));
                    self.send(approve.json(&json!({ "trusted": true }))).await;
                    input["approval_id"] = json!(id);
                }
                "approval_pending" => input = json!({}),
                _ => {}
            }
            Err(format!("{answer:?}"))
        })
        .await;
    }

    /// `None` when the gateway or the app failed.
    async fn send(&self, request: RequestBuilder) -> Option<Answer> {
        let answer = async {
            let response = request.send().await.ok().filter(|it| !it.status().is_server_error())?;
            Some(Answer { status: response.status().as_u16(), body: response.json().await.ok()? })
        };
        let answer = answer.await;
        self.failures.update(|count| count + usize::from(answer.is_none()));
        answer
    }
}
