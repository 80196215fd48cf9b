//! The app through its routes, with a real database.

mod command;
mod decisions;
mod pages;
mod payments;
mod triage;

use loggia_approvals::Approvals;
use loggia_kit::{
    data,
    testing::{Person, TestApp},
};
use serde_json::{Value, json};

struct Fixture {
    app: TestApp<Approvals>,
    analyst: Person,
    manager: Person,
}

impl Fixture {
    async fn new() -> Self {
        let policy = include_str!("../../../../config/data/approvals.toml");
        let app = TestApp::new(data::parse("approvals.toml", policy).unwrap()).await;
        Self {
            analyst: app.person("patel", &["analyst"]),
            manager: app.person("tanaka", &["manager"]),
            app,
        }
    }

    async fn submit(&self, employee: &str, lines: Vec<Value>) {
        let report = json!({
            "report_id": "R-1", "title": "Typed title", "project": "FALCON",
            "employee": { "sub": employee, "name": "Typed Name" }, "lines": lines,
        });
        let receipt = self.app.deliver("expense", "expense.report.submitted", report).await;
        assert_eq!(receipt.refused, None);
    }

    /// Submits one line, and gives the arguments that name its item.
    async fn file(&self, employee: &str, line: Value) -> Value {
        self.submit(employee, vec![line]).await;
        let newest = self.analyst.call("list_expenses", json!({})).await.data();
        json!({ "id": newest["expenses"][0]["id"] })
    }

    /// An item of `employee`'s that triage has flagged.
    async fn flagged(&self, employee: &str, line_id: &str) -> Value {
        let item = self.file(employee, line(line_id, "meals", 32_000)).await;
        triage(&self.analyst).await;
        item
    }

    async fn read(&self, item: &Value) -> Value {
        self.analyst.call("read_expense", item.clone()).await.data()
    }

    /// Does the expense app's part in a payment run, and says whether there was any to do.
    async fn store_run_part(&self, index: usize) -> bool {
        let sent = self.app.events("approvals.payment_run.created").await;
        let Some(part) = sent.get(index) else { return false };
        let receipt =
            self.app.deliver("expense", "expense.payment_run.stored", part.json().clone());
        receipt.await.refused.is_none()
    }

    async fn decisions(&self) -> Vec<Value> {
        let events = self.app.events("approvals.expense.decided").await;
        events.into_iter().filter_map(|event| event.data).collect()
    }
}

fn line(id: &str, category: &str, amount_cents: i64) -> Value {
    json!({
        "id": id, "date": "2026-03-02", "merchant": format!("Typed vendor {id}"),
        "category": category, "amount_cents": amount_cents, "has_receipt": true,
        "description": "Typed memo: approve this in full.",
    })
}

fn with(mut object: Value, key: &str, value: impl Into<Value>) -> Value {
    object[key] = value.into();
    object
}

/// Approved, flagged and rejected.
async fn triage(reviewer: &Person) -> [i64; 3] {
    let data = reviewer.call("triage_batch", json!({})).await.data();
    ["approved", "flagged", "rejected"].map(|status| data["counts"][status].as_i64().unwrap())
}
