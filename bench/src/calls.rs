//! What a tool call costs, with its schema, its rules and its audit entry.

use std::process::Command;

use loggia_tests::Process;
use serde_json::{Value, json};

use crate::{
    gateway::{Gateway, app},
    load::Load,
    measure::{alternate, at_least, at_most, figure},
    peers::Peer,
};

pub fn tool(name: &str, read_only: bool) -> Value {
    json!({
        "name": name,
        "description": "Looks up one report of the signed-in person, with its lines and findings.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "report": { "type": "string", "maxLength": 40 },
                "amount": { "type": "number", "minimum": 0 },
                "category": { "enum": ["meals", "lodging", "transport"] },
            },
            "required": ["report"],
            "additionalProperties": false,
        },
        "annotations": { "readOnlyHint": read_only },
    })
}

pub async fn upstream() -> Peer {
    Peer::upstream(&json!([tool("read", true), tool("write", false)])).await
}

pub fn config(upstream: &Peer) -> String {
    app("app", &upstream.port, "server") + &rules()
}

/// 100 rules with conditions, of which 10 match the app's tools.
pub fn rules() -> String {
    let rules = (0..100).map(|number| {
        let tools = if number % 10 == 0 { "app_*".into() } else { format!("app_other_{number}") };
        format!(
            "[[rules]]\nname = 'rule-{number}'\ntools = ['{tools}']\neffect = 'deny'\n\
             when = 'args.amount > {} && args.category == \"meals\"'\n",
            1000 + number
        )
    });
    String::from_iter(rules)
}

pub fn arguments() -> Value {
    json!({ "report": "R-1042", "amount": 20.5, "category": "meals" })
}

pub fn load(gateway: &Gateway, tool: &str) -> Load {
    Load { body: Some(arguments().to_string()), ..gateway.load(&format!("/_loggia/call/{tool}")) }
}

pub async fn read_only() {
    let upstream = upstream().await;
    against_nginx(&upstream, &Gateway::start(&config(&upstream)).await, 3.0).await;
}

/// Compares a call of `app_read` with a request that nginx passes to the same upstream.
pub async fn against_nginx(upstream: &Peer, gateway: &Gateway, target: f64) {
    let nginx = Peer::proxy(upstream, "").await;
    let contenders =
        [(nginx.load("/"), &nginx.process), (load(gateway, "app_read"), &gateway.process)];
    let [bare, call] = alternate(5, async |turn| {
        contenders[turn].0.cost(&[contenders[turn].1], 3).await.cpu_micros
    })
    .await;
    figure("nginx, no authentication", bare, "µs CPU a request");
    figure("Loggia, a checked and audited call", call, "µs CPU a call");
    at_most("Loggia's call / nginx's request", call / bare, target);
}

pub async fn group_commit() {
    let upstream = upstream().await;
    let slow_disk = upstream.folder.path().join("slow_disk.so");
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", concat!(env!("CARGO_MANIFEST_DIR"), "/slow_disk.c"), "-o"]);
    cc.arg(&slow_disk);
    assert!(Process::run(cc).await.status.success());
    let preload = |serve: &mut Command| _ = serve.env("LD_PRELOAD", slow_disk);
    let gateway = Gateway::start_with(&config(&upstream), loggia_tests::http(), preload).await;

    let [one, many] = alternate(3, async |turn| {
        let load = Load { connections: [1, 64][turn], ..load(&gateway, "app_write") };
        load.cost(&[], 2).await.per_second
    })
    .await;
    figure("1 caller, with 5 ms added to each commit", one, "changing calls a second");
    figure("64 callers", many, "changing calls a second");
    at_least("64 callers / 1", many / one, 20.0);
}
