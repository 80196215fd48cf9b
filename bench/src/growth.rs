//! How the rest of the product grows: each job at a size, and at ten times that.

use std::{collections::BTreeMap, fs, time::Instant};

use axum::{Router, response::Html, routing::get};
use loggia_tests::{Browser, Client, Mock, Process, eventually_eq};
use nix::sys::signal::Signal;
use tokio::sync::broadcast;

use crate::{
    calls,
    gateway::{Gateway, app},
    load::Load,
    measure::quantile,
    surface::server_app,
};

/// Milliseconds for each job, at each size in turn.
#[derive(Default)]
pub struct Timings(BTreeMap<String, Vec<f64>>);

impl Timings {
    pub fn add(&mut self, job: &str, millis: f64) {
        self.0.entry(job.into()).or_default().push(millis);
    }

    /// Records the median of `runs`.
    pub async fn time(&mut self, job: &str, runs: usize, run: impl AsyncFnMut()) {
        self.add(job, median_millis(runs, run).await);
    }

    pub async fn get(&mut self, job: &str, client: &Client, path: &str) {
        self.time(job, 5, async || {
            let response = client.get(path).send().await.unwrap();
            response.error_for_status().unwrap().bytes().await.unwrap();
        })
        .await;
    }

    pub fn print(self, sizes: &str) {
        println!("  ms at {sizes}, and their ratio");
        for (job, millis) in self.0 {
            let (small, large) = (millis[0], millis[millis.len() - 1]);
            println!("  {job:<52} {small:>9.2} {large:>9.2} {:>7.1}", large / small);
        }
    }
}

pub async fn median_millis(runs: usize, mut run: impl AsyncFnMut()) -> f64 {
    let mut samples = Vec::new();
    for _ in 0..runs {
        let began = Instant::now();
        run().await;
        samples.push(began.elapsed().as_secs_f64() * 1000.0);
    }
    quantile(samples, 0.5)
}

pub async fn many_apps() {
    let apps = Mock::serve(server_app(20, <_>::default(), broadcast::Sender::new(1)));
    let browser = Browser::start().await;
    let mut timings = Timings::default();
    for count in [5, 50] {
        let config = (0..count).map(|n| app(&format!("app{n}"), apps.port(), "server"));
        let gateway = Gateway::start(&String::from_iter(config)).await;
        let Client { origin, cookie, .. } = &gateway.client;
        let browser = browser.new_profile().await;
        browser.set_cookie(origin, cookie.as_ref().unwrap()).await;
        let registered = "(async () => {
            const isApp = (tool) => tool.name.startsWith('app');
            while (!(await document.modelContext.getTools()).some(isApp)) {
                if (performance.now() > 5000) throw new Error(document.body.innerText);
                await new Promise((done) => setTimeout(done, 2));
            }
            return performance.now();
        })()";
        let mut loads = Vec::new();
        for _ in 0..5 {
            let tab = browser.open(origin).await;
            loads.push(tab.eval(registered).await.as_f64().unwrap());
            tab.close().await;
        }
        timings.add("the page's load, to its tools being registered", quantile(loads, 0.5));

        let (file, mut round) = (gateway.folder.path().join("loggia.toml"), 0);
        let text = fs::read_to_string(&file).unwrap();
        let reload = async || {
            round += 1;
            fs::write(&file, format!("{text}title = 'Round {round}'")).unwrap();
            gateway.process.signal(Signal::SIGHUP);
            let surface =
                async || gateway.client.get("/_loggia/surface").send().await?.text().await;
            while !surface().await.unwrap().contains(&format!("Round {round}")) {}
        };
        timings.time("a config reload, to the new surface", 5, reload).await;
        let find = serde_json::json!({ "query": "look up a report" });
        timings
            .time("find_tools", 5, async || {
                _ = gateway.client.call_ok("find_tools", find.clone()).await
            })
            .await;
    }
    timings.print("5 and 50 apps of 20 tools");
}

pub async fn injection() {
    let mut timings = Timings::default();
    for kilobytes in [100, 1000] {
        let row = "<tr><td><a href='/item?id=7'>An item</a></td></tr>";
        let page = format!("<!doctype html><title>A</title><table>{}", row.repeat(kilobytes * 20));
        let page = axum::body::Bytes::from(page);
        let upstream = Mock::serve(Router::new().fallback(get(async || Html(page))));
        let config = app("page", upstream.port(), "page") + &app("none", upstream.port(), "none");
        let gateway = Gateway::start(&config).await;
        for (id, job) in
            [("page", "a document, with the bridge put in"), ("none", "a document, only proxied")]
        {
            let mut load = Load { connections: 4, ..gateway.frame_load(id, "/").await };
            load.headers.retain(|header| !header.starts_with("Sec-Fetch-Dest"));
            load.headers.push("Sec-Fetch-Dest: iframe".into());
            timings.add(job, load.cost(&[&gateway.process], 2).await.cpu_micros / 1000.0);
        }
    }
    timings.print("100 kB and 1 MB, of CPU");
}

pub async fn audit() {
    let upstream = calls::upstream().await;
    let gateway = Gateway::start(&(calls::config(&upstream) + "[audit]\nroles = ['staff']")).await;
    let (mut timings, mut sizes, mut entries) = (Timings::default(), Vec::new(), 0.0);
    for size in [100_000.0, 1_000_000.0] {
        while entries < size {
            entries += calls::load(&gateway, "app_read").cost(&[], 1).await.requests;
        }
        sizes.push(format!("{entries}"));
        let newest = async || {
            let page = gateway.client.get("/_loggia/audit/entries").send().await.unwrap();
            page.json::<serde_json::Value>().await.unwrap()["entries"][0]["seq"].as_f64()
                >= Some(entries)
        };
        eventually_eq("the queue to be written", true, newest).await;
        tokio::time::sleep(std::time::Duration::from_secs(10)).await;

        for query in ["", "?person=chen", "?tool=app_write", "?kind=signin"] {
            let path = format!("/_loggia/audit/entries{query}");
            timings.get(&format!("GET {path}"), &gateway.client, &path).await;
        }
        for command in ["verify", "export"] {
            let run = async || {
                let mut sh = std::process::Command::new("sh");
                sh.args(["-c", r#""$0" audit "$1" --config loggia.toml >/dev/null"#]);
                sh.arg(loggia_tests::binary("loggia").get_program()).arg(command);
                sh.current_dir(gateway.folder.path());
                assert!(Process::run(sh).await.status.success());
            };
            timings.time(&format!("loggia audit {command}"), 1, run).await;
        }
    }
    timings.print(&format!("{} entries", sizes.join(" and ")));
}
