//! Both apps on SQLite files, their people, and what a test does to them.

use std::path::{Path, PathBuf};

use loggia_approvals::Approvals;
use loggia_database::Database;
use loggia_expense::Expense;
use loggia_kit::{
    App, data,
    protocol::Delivery,
    random_id,
    testing::{Person, TestApp},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tempfile::TempDir;

const EXPENSE_DATA: &str = include_str!("../../config/data/expense.toml");
const APPROVALS_DATA: &str = include_str!("../../config/data/approvals.toml");

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Expense,
    Approvals,
}

/// The sender and the type of its events.
pub type Flow = (Side, &'static str);

pub const REPORTS: Flow = (Side::Expense, "expense.report.submitted");
pub const DECISIONS: Flow = (Side::Approvals, "approvals.expense.decided");
pub const RUNS: Flow = (Side::Approvals, "approvals.payment_run.created");
pub const COPIES: Flow = (Side::Expense, "expense.payment_run.stored");
pub const FLOWS: [Flow; 4] = [REPORTS, DECISIONS, RUNS, COPIES];

pub struct Company {
    pub expense: TestApp<Expense>,
    pub approvals: TestApp<Approvals>,
    /// The database that each side has open.
    files: [PathBuf; 2],
    folder: TempDir,
}

/// A row of a run's file.
#[derive(Clone, Debug, PartialEq)]
pub struct Paid {
    pub vendor: String,
    pub amount: String,
}

pub fn url(file: &Path) -> String {
    format!("sqlite:{}", file.display())
}

async fn open<A: App + DeserializeOwned>(data_file: &str, database: &Path) -> TestApp<A> {
    TestApp::with_database(data::parse(A::ID, data_file).unwrap(), &url(database)).await
}

impl Company {
    pub async fn new() -> Self {
        Self::in_folder(TempDir::new().unwrap()).await
    }

    /// The folder may already hold `expense.db` and `approvals.db`.
    pub async fn in_folder(folder: TempDir) -> Self {
        loggia_tests::skip_postgres_pass();
        let files = ["expense.db", "approvals.db"].map(|name| folder.path().join(name));
        let expense = open(EXPENSE_DATA, &files[0]).await;
        Self { expense, approvals: open(APPROVALS_DATA, &files[1]).await, files, folder }
    }

    pub fn employee(&self) -> Person {
        self.expense.person("chen", &["employee"])
    }

    pub fn manager(&self) -> Person {
        self.approvals.person("tanaka", &["manager"])
    }

    pub async fn back_up(&self, side: Side) -> PathBuf {
        let backup = self.folder.path().join(random_id());
        let database = Database::open(&url(&self.files[side as usize])).await.unwrap();
        let copy = sqlx::query("VACUUM INTO $1").bind(backup.to_str());
        copy.execute(database.readers()).await.unwrap();
        database.close().await;
        backup
    }

    /// Runs `sql` on a backup.
    pub async fn alter(backup: &Path, sql: &'static str) {
        let database = Database::open(&url(backup)).await.unwrap();
        let mut tx = database.write().await.unwrap();
        sqlx::raw_sql(sql).execute(&mut *tx).await.unwrap();
        tx.commit().await.unwrap();
        // A restore copies one file, so nothing may stay in the write-ahead log.
        sqlx::raw_sql("PRAGMA wal_checkpoint(TRUNCATE)").execute(database.readers()).await.unwrap();
        database.close().await;
    }

    pub async fn restore(&mut self, side: Side, backup: &Path) {
        let file = self.folder.path().join(random_id());
        std::fs::copy(backup, &file).unwrap();
        match side {
            Side::Expense => self.expense = open(EXPENSE_DATA, &file).await,
            Side::Approvals => self.approvals = open(APPROVALS_DATA, &file).await,
        }
        self.files[side as usize] = file;
    }

    /// Restarts the expense app with another rate for the euro.
    pub async fn set_euro_rate(&mut self, rate: &str) {
        let data = EXPENSE_DATA.replace("EUR = { rate = 1.09", &format!("EUR = {{ rate = {rate}"));
        assert_ne!(data, EXPENSE_DATA);
        self.expense = open(&data, &self.files[Side::Expense as usize]).await;
    }

    /// Delivers up to `limit` of the flow's events, and says whether there were any.
    pub async fn relay(&self, (from, kind): Flow, limit: usize) -> bool {
        match from {
            Side::Expense => relay(&self.expense, &self.approvals, kind, limit).await,
            Side::Approvals => relay(&self.approvals, &self.expense, kind, limit).await,
        }
    }

    pub async fn relay_all(&self) {
        let mut busy = true;
        while std::mem::take(&mut busy) {
            for flow in FLOWS {
                busy |= self.relay(flow, usize::MAX).await;
            }
        }
    }

    /// Opens a new draft of these lines, and returns its id.
    pub async fn draft(&self, lines: impl IntoIterator<Item = Value>) -> Value {
        let (chen, heading) = (self.employee(), json!({ "title": "Trip", "project": "HERON" }));
        let id = chen.call("create_expense_report", heading).await.data()["report_id"].take();
        for line in lines {
            chen.call("add_expense_line", line).await.data();
        }
        id
    }

    pub async fn sign(&self) {
        self.employee().approve("submit_expense_report", json!({})).await.data();
    }

    /// Signs a report of one line, and delivers it. Returns the ids of the report and the item.
    pub async fn file(&self, line: Value) -> (Value, Value) {
        let report = self.draft([line]).await;
        self.sign().await;
        (report, self.newest_item().await)
    }

    pub async fn newest_item(&self) -> Value {
        self.relay_all().await;
        self.manager().call("list_expenses", json!({})).await.data()["expenses"][0]["id"].take()
    }

    pub async fn upload(&self, content: &str) -> Value {
        let (chen, bytes) = (self.employee(), format!("%PDF-1.7\n{content}"));
        let reply = chen.upload("/receipts", "file", content, bytes.as_bytes()).await;
        reply.json::<Value>()["data"]["receipt_id"].take()
    }

    /// Opens the report, and returns it as the employee's agent reads it.
    pub async fn report(&self, id: &Value) -> Value {
        let chen = self.employee();
        chen.call("open_expense_report", json!({ "report_id": id })).await.data();
        chen.call("get_open_report", json!({})).await.data()
    }

    /// Changes the first line of a draft, which it leaves open.
    pub async fn edit(&self, report: &Value, mut change: Value) {
        change["line_id"] = self.report(report).await["lines"][0]["line_id"].take();
        self.employee().call("update_expense_line", change).await.data();
    }

    /// Copies the report's first line to a new draft, and returns that draft's id.
    pub async fn refile(&self, report: &Value) -> Value {
        let line = self.report(report).await["lines"][0]["line_id"].take();
        let input = json!({ "report_id": report, "line_id": line });
        self.employee().by_hand().call("copy_rejected_line", input).await.data()["report_id"].take()
    }

    pub async fn item(&self, id: &Value) -> Value {
        self.manager().call("read_expense", json!({ "id": id })).await.data()
    }

    pub async fn triage(&self) {
        self.manager().call("triage_batch", json!({})).await.data();
    }

    pub async fn reject(&self, id: &Value) {
        let input = json!({ "ids": [id], "reason": "Not this one" });
        self.manager().approve("reject_expenses", input).await.data();
    }

    /// Approves a run, and returns its file's rows.
    pub async fn pay(&self) -> Vec<Paid> {
        let run = self.manager().approve("approve_payment_run", json!({})).await.data();
        self.relay_all().await;
        rows(&self.download(run["run"].as_i64().unwrap()).await.expect("the run's file"))
    }

    pub async fn download(&self, run: i64) -> Option<String> {
        let file = self.manager().get(&format!("/payments/{run}/file")).await;
        file.status.is_success().then(|| file.text())
    }

    pub async fn assert_nothing_to_pay(&self) {
        self.relay_all().await;
        self.triage().await;
        let refused = self.manager().approve("approve_payment_run", json!({})).await;
        assert_eq!(refused.code(), "nothing_to_pay");
    }
}

/// As the gateway does it: the receiver says where to resume, and an unknown place is the start.
async fn relay(from: &TestApp<impl App>, to: &TestApp<impl App>, kind: &str, limit: usize) -> bool {
    let source = kind.split('.').next().unwrap().into();
    let mut delivery = Delivery { source, kind: kind.into(), after: None, events: Vec::new() };
    delivery.after = to.inbox(&delivery).await.resume_after;
    let events = from.events(kind).await;
    let taken = events.iter().position(|event| Some(&event.id) == delivery.after.as_ref());
    delivery.events.extend(events.into_iter().skip(taken.map_or(0, |at| at + 1)).take(limit));
    if !delivery.events.is_empty() {
        assert_eq!(to.inbox(&delivery).await.refused, None);
    }
    !delivery.events.is_empty()
}

pub fn taxi(merchant: &str, amount: f64) -> Value {
    let today = jiff::Timestamp::now().strftime("%F").to_string();
    json!({ "date": today, "merchant": merchant, "category": "transport", "amount": amount })
}

pub fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

pub fn paid(vendor: &str, amount: &str) -> Paid {
    Paid { vendor: vendor.into(), amount: amount.into() }
}

pub fn rows(file: &str) -> Vec<Paid> {
    let rows = csv::Reader::from_reader(file.as_bytes()).into_records().map(Result::unwrap);
    rows.map(|row| paid(&row[3], &row[6])).collect()
}

/// Fails unless the page has every one of `texts`.
pub async fn assert_shows(who: &Person, path: &str, texts: &[&str]) {
    let page = who.get(&path.replace('"', "")).await.text();
    for text in texts {
        assert!(page.contains(text), "{path} lacks {text:?}: {page}");
    }
}
