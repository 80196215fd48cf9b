//! Whether a gateway with a full store is as cheap as a new one.

use crate::{
    calls,
    gateway::Gateway,
    load::Load,
    measure::{alternate, at_most, figure, peak_megabytes},
};

const SESSIONS: usize = 100_000;
const AUDIT_ENTRIES: f64 = 1_000_000.0;
/// The sessions in use during a round, on either gateway.
const ACTIVE: usize = 1000;

pub async fn full_store() {
    let upstream = calls::upstream().await;
    let config = calls::config(&upstream);
    let gateways = [Gateway::start(&config).await, Gateway::start(&config).await];
    let cookies =
        [gateways[0].add_sessions(ACTIVE).await, gateways[1].add_sessions(SESSIONS).await];

    let full = &gateways[1];
    for batch in cookies[1].chunks(5000) {
        let visit = Load { cookies: batch.into(), ..full.load("/apps/app/") };
        while visit.cost(&[], 1).await.requests < batch.len() as f64 {}
    }
    let mut entries = 0.0;
    while entries < AUDIT_ENTRIES {
        entries += calls::load(full, "app_read").cost(&[], 5).await.requests;
    }
    figure("100,000 cached sessions", peak_megabytes(&full.process), "MB at the gateway's peak");

    for (what, is_call) in [("request", false), ("call", true)] {
        let [new, old] = alternate(5, async |turn| {
            let gateway = &gateways[turn];
            let load =
                if is_call { calls::load(gateway, "app_read") } else { gateway.load("/apps/app/") };
            let load = Load { cookies: cookies[turn][..ACTIVE].into(), ..load };
            load.cost(&[&gateway.process], 2).await.cpu_micros
        })
        .await;
        figure(&format!("a {what}, on a new gateway"), new, "µs CPU");
        figure(&format!("a {what}, with 100,000 sessions and 1,000,000 entries"), old, "µs CPU");
        at_most("full / new", old / new, 1.2);
    }
}
