//! What a large company asks of the store, with PostgreSQL 2 ms away.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use futures_util::{FutureExt, StreamExt, future::join_all, stream};
use loggia_protocol::random_id;
use loggia_tests::{Answer, Client};
use serde_json::json;
use tokio::time::sleep;

use crate::{
    fleet::{DELAY, Fleet, Site},
    gateway::HOST,
    load::Load,
    measure::{alternate, at_least, at_most, figure, peak_megabytes, quantile},
    provider::{self, REFRESH_TIME},
    sockets::open_socket,
    stopwatch::millis,
};

const CALLERS: usize = 96;
const PEOPLE: usize = 12;
const SESSIONS: usize = 100_000;
const TABS: usize = 5000;
/// The page's first retry comes after a quarter to half a second, and its third up to two later.
const TABS_RETURN_WITHIN: Duration = Duration::from_secs(2);

pub async fn changing_calls() {
    let site = Site::start().await;
    let mut fleets = Vec::new();
    for (count, port) in [(1, site.link.port()), (1, site.postgres.port()), (3, site.link.port())] {
        let fleet = site.fleet(count, port).await;
        fleets.push((fleet.sign_in(CALLERS).await, fleet));
    }
    let [one, direct, three] = alternate(5, async |turn| {
        let (people, fleet) = &fleets[turn];
        let share = CALLERS / fleet.gateways.len();
        let loads =
            fleet.gateways.iter().zip(people.chunks(share)).map(async |((_, port), people)| {
                let mut load = Load::get(port, HOST, "/_loggia/call/app_write", "");
                (load.host, load.connections) = (HOST.into(), share as u32);
                load.headers.push("Idempotency-Key: {unique}".into());
                load.cookies = people.iter().flat_map(|it| it.cookie.clone()).collect();
                load.body = Some(json!({ "report": "R-1042" }).to_string());
                load.cost(&[], 4).await.per_second
            });
        let rate = join_all(loads).await.into_iter().sum();
        // A backlog that outlasted its round would be work left out of the figure.
        let began = Instant::now();
        while fleet.number("SELECT COUNT(*) FROM audit_pending").await > 0 {
            assert!(began.elapsed() < Duration::from_secs(2), "the chain fell behind");
            sleep(Duration::from_millis(50)).await;
        }
        rate
    })
    .await;
    figure("96 callers with keys, and no delay", direct, "changing calls a second");
    figure("2 ms added, one gateway", one, "changing calls a second");
    figure("2 ms added, three gateways", three, "changing calls a second");
    at_least("2 ms / no delay", one / direct, 0.5);
    at_least("three gateways / one", three / one, 0.9);
}

pub async fn twelve_people() {
    let site = Site::start().await;
    let fleet = site.fleet(1, site.link.port()).await;
    let (people, browser) = (fleet.sign_in(PEOPLE).await, fleet.anonymous(0));
    one_against_twelve("approvals", async |person| _ = timed_approval(&people[person]).await).await;
    let sign_in = async |person| _ = provider::sign_in(&browser, &format!("person-{person}")).await;
    one_against_twelve("sign-ins", sign_in).await;
}

async fn one_against_twelve(what: &str, step: impl AsyncFn(usize)) {
    let [one, twelve] = alternate(5, async |turn| {
        let (began, done) = (Instant::now(), Cell::new(0.0));
        let repeat = async |person| {
            while began.elapsed() < Duration::from_secs(2) {
                step(person).await;
                done.set(done.get() + 1.0);
            }
        };
        join_all((0..[1, PEOPLE][turn]).map(repeat)).await;
        done.get() / began.elapsed().as_secs_f64()
    })
    .await;
    figure("one person", one, &format!("{what} a second"));
    figure("twelve people", twelve, &format!("{what} a second"));
    at_least("twelve / one", twelve / one, 8.0);
}

/// From the request to the result. Gives the milliseconds of the slowest of those three steps.
async fn timed_approval(person: &Client) -> f64 {
    let (mut input, began) = (json!({ "report": "R-1042" }), Instant::now());
    let asked = person.call("app_pay", input.clone()).await;
    let id = asked.result()["data"]["approval_id"].as_str().unwrap_or_else(|| panic!("{asked:?}"));
    let asking = millis(began);
    let approve = person.post(&format!("/_loggia/approvals/{id}/approve"));
    assert_eq!(Answer::to(approve.json(&json!({ "trusted": true }))).await.status, 200);
    let approving = millis(began) - asking;
    input["approval_id"] = json!(id);
    person.call_ok("app_pay", input).await;
    (millis(began) - asking - approving).max(asking).max(approving)
}

pub async fn refreshes() {
    let site = Site::start().await;
    let mut fleet = site.fleet(1, site.link.port()).await;
    site.link.set_delay(Duration::ZERO);
    let people = fleet.sign_in(SESSIONS).await;
    site.link.set_delay(DELAY);

    // A gateway refreshes the sessions that it holds. Each is due when it is next used.
    fleet.gateways[0].0.kill();
    let due = "UPDATE oidc_links SET due_ms = 0, report = '', stale_ms = stale_ms + 3600000";
    sqlx::query(due).execute(fleet.store.writers()).await.unwrap();
    fleet.gateways[0].0.respawn();
    let (process, port) = &mut fleet.gateways[0];
    process.wait_for_port(port).await;
    let (began, before) = (Instant::now(), site.provider.refreshes());
    stream::iter(&people).for_each_concurrent(64, async |it| _ = it.surface().await).await;
    // The fleet's first sign-in is not among them.
    while fleet.number("SELECT COUNT(*) FROM oidc_links WHERE report = ''").await > 1 {
        assert!(began.elapsed() < Duration::from_secs(1200), "the refreshes did not finish");
        sleep(Duration::from_secs(1)).await;
    }
    let (seconds, count) = (began.elapsed().as_secs_f64(), site.provider.refreshes() - before);
    assert_eq!(fleet.number("SELECT COUNT(*) FROM sessions").await, SESSIONS as i64 + 1);
    figure(
        &format!("from a provider that takes {REFRESH_TIME:?}"),
        count as f64 / seconds,
        "a second",
    );
    figure("the gateway's peak", peak_megabytes(&fleet.gateways[0].0), "MB");
    at_most("seconds to refresh 100,000 sessions", seconds, 300.0);
}

pub async fn returning_tabs() {
    let site = Site::start().await;
    let mut fleet = site.fleet(1, site.link.port()).await;
    let tabs = fleet.sign_in(TABS).await;
    // The same people, in an order that has some of them call before their tab is back.
    let agent = fleet.anonymous(0);
    let cookies = (0..TABS).map(|number| tabs[number * 1237 % TABS].cookie.clone());
    let callers = Vec::from_iter(cookies.map(|cookie| Client { cookie, ..agent.clone() }));
    let quiet = slowest_calls(&callers, sleep(Duration::from_secs(1))).await;

    let (mut delays, mut times) = ([vec![], vec![]], vec![]);
    for _ in 0..3 {
        fleet.restart_first().await;
        // The gateway is up, and has opened none of its sessions.
        fleet.anonymous(0).surface().await;
        let began = Instant::now();
        let slowest = slowest_calls(&callers, bring_back(&fleet, &tabs)).await;
        times.push(began.elapsed().as_secs_f64());
        (0..2).for_each(|kind| delays[kind].push(slowest[kind] - quiet[kind]));
    }
    let [calls, approvals] = delays.map(|rounds| quantile(rounds, 0.5));
    figure("5,000 tabs back, with tools and approvals", quantile(times, 0.5), "s");
    at_most("ms that the slowest changing call was delayed", calls, 250.0);
    at_most("ms that the slowest step of an approval was delayed", approvals, 250.0);
}

/// The slowest changing call and the slowest step of an approval, in milliseconds, until `end`.
async fn slowest_calls(callers: &[Client], end: impl Future) -> [f64; 2] {
    let (is_over, turn) = (Cell::new(false), Cell::new(0));
    let next = || &callers[turn.replace(turn.get() + 1) % callers.len()];
    let (calls, approvals, ()) = tokio::join!(
        slowest(&is_over, async || timed_call(next()).await),
        slowest(&is_over, async || timed_approval(next()).await),
        end.map(|_| is_over.set(true)),
    );
    [calls, approvals]
}

async fn slowest(is_over: &Cell<bool>, timed: impl AsyncFn() -> f64) -> f64 {
    let mut slowest = 0.0_f64;
    while !is_over.get() {
        slowest = slowest.max(timed().await);
        sleep(Duration::from_millis(10)).await;
    }
    slowest
}

async fn timed_call(caller: &Client) -> f64 {
    let (call, began) =
        (caller.call_request("app_write", &json!({ "report": "R" })), Instant::now());
    assert_eq!(Answer::to(call.header("idempotency-key", random_id())).await.status, 200);
    millis(began)
}

/// Does what each page does. It has a thread of its own, so that it does not delay the timing.
async fn bring_back(fleet: &Fleet, tabs: &[Client]) {
    let (browser, address) = (fleet.anonymous(0), fleet.gateways[0].1.address());
    let tabs = Vec::from_iter(
        tabs.iter().map(|it| Client { cookie: it.cookie.clone(), ..browser.clone() }),
    );
    let all = async move {
        let mut returning = tokio::task::JoinSet::new();
        for (number, tab) in (0..).zip(tabs) {
            returning.spawn(async move {
                sleep(TABS_RETURN_WITHIN * number / TABS as u32).await;
                tab.surface().await;
                let socket = open_socket(address, tab.cookie.as_ref().unwrap()).await;
                tab.surface().await;
                assert_eq!(Answer::to(tab.get("/_loggia/approvals")).await.status, 200);
                socket
            });
        }
        returning.join_all().await;
    };
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    tokio::task::spawn_blocking(move || runtime().block_on(all)).await.unwrap();
}
