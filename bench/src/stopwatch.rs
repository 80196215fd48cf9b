//! Times calls and pages one by one, as a person and their agent make them.

use std::{collections::BTreeMap, time::Instant};

use loggia_protocol::header::CALLER;
use loggia_tests::{Answer, Client};
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::{growth::Timings, measure::quantile};

/// Each job's milliseconds. A job that fails stops the benchmark.
#[derive(Default)]
pub struct Stopwatch(BTreeMap<String, Vec<f64>>);

impl Stopwatch {
    pub fn add_medians_to(self, timings: &mut Timings) {
        for (job, samples) in self.0 {
            timings.add(&job, quantile(samples, 0.5));
        }
    }

    pub async fn time<T>(&mut self, job: &str, work: impl Future<Output = T>) -> T {
        let began = Instant::now();
        let done = work.await;
        self.0.entry(job.into()).or_default().push(millis(began));
        done
    }

    pub async fn call(&mut self, client: &Client, tool: &str, input: Value) -> Value {
        self.run(client, tool, input, "agent").await
    }

    pub async fn press(&mut self, client: &Client, tool: &str, input: Value) -> Value {
        self.run(client, tool, input, "person").await
    }

    pub async fn calls(&mut self, client: &Client, app: &str, tools: &str) {
        for tool in tools.split(' ') {
            self.call(client, &format!("{app}_{tool}"), json!({})).await;
        }
    }

    /// Returns the call's data. One that needs approval is timed before and after it.
    async fn run(&mut self, client: &Client, tool: &str, mut input: Value, caller: &str) -> Value {
        let send =
            |input: &Value| Answer::to(client.call_request(tool, input).header(CALLER, caller));
        let mut answer = self.time(tool, send(&input)).await;
        if let Some(id) = answer.result()["data"]["approval_id"].as_str() {
            let approve = client.post(&format!("/_loggia/approvals/{id}/approve"));
            body(approve.json(&json!({ "trusted": true }))).await;
            input["approval_id"] = id.into();
            answer = self.time(&format!("{tool}, approved"), send(&input)).await;
        }
        assert_eq!(answer.result()["ok"], true, "{tool}: {answer:?}");
        answer.result()["data"].clone()
    }

    /// Each `…` in a path is replaced by the next of `ids`. Returns the last page.
    pub async fn pages(
        &mut self,
        client: &Client,
        app: &str,
        paths: &str,
        ids: &[&Value],
    ) -> String {
        let mut page = String::new();
        for path in paths.split(' ').map(|path| format!("/apps/{app}{path}")) {
            let fill = |path: String, id: &&Value| path.replacen('…', id.as_str().unwrap(), 1);
            let request = client.get(&ids.iter().fold(path.clone(), fill));
            page = self.time(&format!("GET {path}"), body(request)).await;
        }
        page
    }
}

async fn body(request: RequestBuilder) -> String {
    request.send().await.unwrap().error_for_status().unwrap().text().await.unwrap()
}

pub fn millis(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1000.0
}
