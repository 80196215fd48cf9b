//! Whatever is filed, decided, run and restored, each expense is paid once.
//!
//! A vendor stands for one real expense. The manager approves nothing whose review says that it
//! would be paid twice, and the two apps are not both restored before the relay has caught up.

use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
};

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::company::*;

#[derive(Clone, Debug)]
enum Step {
    /// One of a few expenses that get filed again and again, or else a new one.
    Draft {
        twin: Option<u8>,
    },
    Sign {
        correct: bool,
    },
    File {
        twin: Option<u8>,
    },
    Refile {
        correct: bool,
    },
    Triage,
    Decide(usize),
    Reject(usize),
    Run,
    /// The manager takes in the reports, decides them all and approves a run. Unless the relay then
    /// catches up, the run is left unfinished.
    ClearQueue {
        then_relay: bool,
    },
    Relay(Flow, usize),
    RelayAll,
    BackUp(Side),
    Restore(Side),
}

fn step() -> impl Strategy<Value = Step> {
    let twin = || proptest::option::weighted(0.7, 0..4_u8);
    let side = || prop_oneof![Just(Side::Expense), Just(Side::Approvals)];
    let relay =
        (0..FLOWS.len(), 1..4_usize).prop_map(|(flow, most)| Step::Relay(FLOWS[flow], most));
    prop_oneof![
        2 => twin().prop_map(|twin| Step::Draft { twin }),
        2 => any::<bool>().prop_map(|correct| Step::Sign { correct }),
        4 => twin().prop_map(|twin| Step::File { twin }),
        1 => any::<bool>().prop_map(|correct| Step::Refile { correct }),
        2 => Just(Step::Triage),
        1 => (0..9_usize).prop_map(Step::Decide),
        1 => (0..9_usize).prop_map(Step::Reject),
        1 => Just(Step::Run),
        6 => proptest::bool::weighted(0.7).prop_map(|then_relay| Step::ClearQueue { then_relay }),
        3 => relay,
        1 => Just(Step::RelayAll),
        2 => side().prop_map(Step::BackUp),
        4 => side().prop_map(Step::Restore),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        max_shrink_iters: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn nothing_is_paid_twice_or_never(steps in proptest::collection::vec(step(), 10..45)) {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let mut history = History::new().await;
            for step in steps {
                history.take(step).await;
                history.download_runs().await;
            }
            history.finish().await;
        });
    }
}

struct History {
    company: Company,
    backups: [PathBuf; 2],
    /// The side that was restored since the relay last caught up.
    behind: Option<Side>,
    new_expenses: u32,
    /// Every file that a manager could ever download, by run. The bank pays each one.
    bank: BTreeMap<i64, String>,
    /// Vendors that the manager chose not to pay.
    refused: HashSet<String>,
}

impl History {
    async fn new() -> Self {
        let company = Company::new().await;
        let backups =
            [company.back_up(Side::Expense).await, company.back_up(Side::Approvals).await];
        let (bank, refused) = Default::default();
        Self { company, backups, behind: None, new_expenses: 0, bank, refused }
    }

    async fn take(&mut self, step: Step) {
        match step {
            Step::Draft { twin } => self.draft(twin).await,
            Step::File { twin } => {
                self.draft(twin).await;
                self.company.sign().await;
            }
            Step::Sign { correct } => {
                if let Some(draft) = self.reports().await.iter().rfind(|it| it["status"] == "draft")
                {
                    self.sign(&draft["report_id"], correct).await;
                }
            }
            Step::Refile { correct } => {
                let can_refile = |it: &&Value| {
                    it["status"] == "rejected" && it["lines"][0]["refiled_in"].is_null()
                };
                if let Some(report) = self.reports().await.iter().find(can_refile) {
                    self.sign(&self.company.refile(&report["report_id"]).await, correct).await;
                }
            }
            Step::Triage => self.company.triage().await,
            Step::Decide(at) => {
                if let Some(id) = self.items("flagged").await.iter().cycle().nth(at) {
                    self.decide(id).await;
                }
            }
            Step::Reject(at) => {
                let open = [self.items("pending").await, self.items("flagged").await].concat();
                if let Some(id) = open.iter().cycle().nth(at) {
                    let vendor = self.company.item(id).await["vendor"].take();
                    self.refused.insert(vendor.as_str().unwrap().into());
                    self.company.reject(id).await;
                }
            }
            Step::Run => self.run().await,
            Step::Relay(flow, most) => _ = self.company.relay(flow, most).await,
            Step::ClearQueue { then_relay } => {
                self.company.relay(REPORTS, usize::MAX).await;
                self.clear_queue().await;
                if then_relay {
                    self.catch_up().await;
                }
            }
            Step::RelayAll => self.catch_up().await,
            Step::BackUp(side) => self.backups[side as usize] = self.company.back_up(side).await,
            Step::Restore(side) => {
                if self.behind.replace(side).is_some_and(|behind| behind != side) {
                    self.company.relay_all().await;
                    self.download_runs().await;
                }
                self.company.restore(side, &self.backups[side as usize]).await;
            }
        }
    }

    async fn draft(&mut self, twin: Option<u8>) {
        self.new_expenses += 1;
        let vendor = twin.map_or(format!("Once {}", self.new_expenses), |n| format!("Twin {n}"));
        self.company.draft([taxi(&vendor, 20.0)]).await;
    }

    /// Twins keep their amount: nothing could tell that two unrelated, unlike lines are one expense.
    async fn sign(&self, draft: &Value, correct: bool) {
        let line = self.company.report(draft).await["lines"][0].take();
        if correct && line["merchant"].as_str().unwrap().starts_with("Once") {
            let amount = if line["amount"] == "20.00" { 2.4 } else { 20.0 };
            self.company.edit(draft, json!({ "amount": amount })).await;
        }
        self.company.sign().await;
    }

    async fn decide(&self, id: &Value) {
        let (manager, input) = (self.company.manager(), json!({ "id": id }));
        if manager.review("approve_expense", input.clone()).await.text().contains("both are paid") {
            self.company.reject(id).await;
        } else {
            manager.approve("approve_expense", input).await.data();
        }
    }

    async fn catch_up(&mut self) {
        self.company.relay_all().await;
        self.behind = None;
    }

    async fn clear_queue(&self) {
        self.company.triage().await;
        while let Some(id) = self.items("flagged").await.first() {
            self.decide(id).await;
        }
        self.run().await;
    }

    async fn run(&self) {
        let reply = self.company.manager().approve("approve_payment_run", json!({})).await;
        let is_expected = || ["nothing_to_pay", "run_not_ready"].contains(&&*reply.code());
        assert!(reply.status.is_success() || is_expected(), "{}", reply.text());
    }

    async fn download_runs(&mut self) {
        for run in 1.. {
            let Some(file) = self.company.download(run).await else { break };
            assert_eq!(*self.bank.entry(run).or_insert(file.clone()), file, "run {run} changed");
        }
        let mut vendors = HashSet::new();
        for row in self.bank.values().flat_map(|file| rows(file)) {
            assert!(vendors.insert(row.vendor.clone()), "{row:?} is paid twice: {:#?}", self.bank);
        }
    }

    /// The manager clears the queue. Then the employee's pages must agree with the bank.
    async fn finish(mut self) {
        self.company.relay_all().await;
        self.clear_queue().await;
        self.company.assert_nothing_to_pay().await;
        self.download_runs().await;

        let payments: Vec<_> = self.bank.values().flat_map(|file| rows(file)).collect();
        for report in self.reports().await.iter().filter(|it| it["status"] != "draft") {
            let line = &report["lines"][0];
            let vendor = line["merchant"].as_str().unwrap();
            let is_paid = payments.iter().any(|row| row.vendor == vendor);
            assert!(is_paid || self.refused.contains(vendor), "{line} is never paid");
            match line["payment"]["run"].as_i64() {
                Some(run) => {
                    let row = paid(vendor, line["amount"].as_str().unwrap());
                    assert!(rows(&self.bank[&run]).contains(&row), "run {run} lacks {line}");
                }
                None => assert_eq!(line["state"], "rejected", "{line}"),
            }
        }
    }

    /// The ids on the first page.
    async fn items(&self, status: &str) -> Vec<Value> {
        let page = self.company.manager().call("list_expenses", json!({ "status": status })).await;
        page.data()["expenses"].as_array().unwrap().iter().map(|it| it["id"].clone()).collect()
    }

    /// Each in full, newest first.
    async fn reports(&self) -> Vec<Value> {
        let (mut reports, mut input) = (Vec::new(), Some(json!({})));
        while let Some(arguments) = input {
            let page = self.company.employee().call("list_expense_reports", arguments).await;
            for row in page.data()["reports"].as_array().unwrap() {
                reports.push(self.company.report(&row["report_id"]).await);
            }
            input = page.next().map(|next| next.input);
        }
        reports
    }
}
