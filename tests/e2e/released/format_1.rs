//! What 0.1.0 stored.

use std::{collections::BTreeMap, fs};

use loggia_tests::{Answer, Browser, Client, Postgres, button, eventually_eq, link};
use serde_json::{Value, json};

use super::Restored;
use crate::{
    approval::{id_in, naming, press},
    audit::stories,
    filing::{CREATE, report},
    journey::approve,
    work::{approve_and_call, call_until_ok, file, wait_for_decision},
};

/// The rule's approvals hold for ever, unlike that of a report whose lines grow too old to sign.
pub const CONFIG: &str = r#"
approval = { answer_within = "1h", use_within = "1h" }

[[rules]]
name = "confirmed-reports"
tools = ["expense_create_expense_report"]
when = "args.title.startsWith('Confirmed')"
effect = "confirm"
"#;

#[tokio::test]
async fn opens_whole_on_sqlite() {
    everything_is_there(None).await;
}

#[tokio::test]
async fn opens_whole_on_postgres() {
    let postgres = Postgres::start().await;
    everything_is_there(Some(&postgres)).await;
    postgres.assert_every_query_was_understood();
}

async fn everything_is_there(postgres: Option<&Postgres>) {
    let old = Restored::start("1", postgres, CONFIG).await;
    let browser = Browser::start().await;
    audit_index(&old).await;
    approvals_queue(&old).await;
    reports_and_receipts(&old).await;
    payments(&old).await;
    identity(&old, &browser).await;
    open_approvals_and_passkey(&old, &browser).await;
    both_chains_verify_and_grow(&old).await;
    old_entries_read_beside_new(&old, &browser).await;
    browser.assert_no_errors();
}

async fn audit_index(old: &Restored) {
    let ruiz = old.stack.client("ruiz").await;
    let outcomes = async |query: &str| {
        let page = ruiz.get_json(&format!("/_loggia/audit/entries?{query}")).await;
        let lines = page["entries"].as_array().unwrap().iter();
        Value::from_iter(lines.map(|line| line["entry"]["outcome"].clone()))
    };
    assert_eq!(outcomes("kind=passkey&person=chen").await, json!(["added"]));
    assert_eq!(outcomes("tool=wiki&kind=call").await, json!(["permitted"]));
    assert_eq!(outcomes("tool=wiki&outcome=refused").await, json!([]));
    assert_eq!(outcomes("tool=identity&outcome=stale_challenge").await, json!(["stale_challenge"]));
}

async fn old_entries_read_beside_new(old: &Restored, browser: &Browser) {
    let ruiz = old.stack.client("ruiz").await;
    let signed = stories(&ruiz, "tool=expense_submit_expense_report&kind=intent").await;
    let [newest, oldest] = [&signed[0], signed.last().unwrap()];
    assert!(newest["arguments"].is_object() && oldest["arguments"].is_null(), "{signed:?}");
    for story in [newest, oldest] {
        assert!(story["person"]["name"].is_string() && story["changing"] == true, "{story}");
        assert_eq!(story["answers"][0]["answer"], "approved", "{story}");
    }
    let path = "/audit?person=Chen+Xiao&tool=Expenses&kind=intent";
    let tab = old.stack.open_as(&browser.new_profile().await, "ruiz", path).await;
    tab.wait_for_text("Chain verified").await;
    tab.wait_for_text("Approved by Chen Xiao").await;
}

/// Late Taxi was still in the expense app's outbox.
async fn approvals_queue(old: &Restored) {
    let tanaka = old.stack.client("tanaka").await;
    let expected = json!({
        "Airport Bus": ["20.00", "rejected"],
        "Atlantic Air": ["640.00", "flagged"],
        "City Tram": ["20.00", "held"],
        "Grand Airways": ["700.00", "held"],
        "Harbour Ferry": ["20.00", "pending"],
        "Late Taxi": ["20.00", "pending"],
        "Night Cab": ["21.00", "rejected"],
    });
    eventually_eq("the queue", expected, async || {
        let items = items(&tanaka).await.into_iter();
        Value::from_iter(items.map(|(vendor, it)| (vendor, json!([it["amount"], it["status"]]))))
    })
    .await;
    let items = items(&tanaka).await;
    assert_eq!(items["Grand Airways"]["decided_by"], "Yuki Tanaka");
    assert_eq!(items["Night Cab"]["rejected_because"], "Not for work");
}

async fn reports_and_receipts(old: &Restored) {
    let open = call_until_ok(&old.session("chen"), "expense_get_open_report", json!({})).await;
    assert_eq!((&open["report_id"], &open["status"]), (&old.notes["draft"], &json!("draft")));
    assert_eq!(open["lines"][0]["merchant"], "Oslo Metro");
    assert_eq!(keyed_call(&old.session("chen")).await.refusal(), (409, "outcome_unknown"));

    let chen = old.stack.client("chen").await;
    let file = format!("/apps/expense/receipts/{}/file", old.note("receipt"));
    assert_eq!(chen.get_text(&file).await, "%PDF-1.7\nunused.pdf");
    let page = chen.get_text(&format!("/apps/expense/reports/{}", old.note("signed_report"))).await;
    for text in ["Lisbon workshop", "City Tram", "Atlantic Air.pdf", "Not for work"] {
        assert!(page.contains(text), "{text} is not in {page}");
    }
    // This decision was still in the approvals app's outbox.
    wait_for_decision(&chen, &old.notes["rejected_late"], "rejected").await;
}

/// City Tram and Grand Airways were approved, and nothing says whether they were paid.
async fn payments(old: &Restored) {
    let [chen, moreau] = old.stack.clients(["chen", "moreau"]).await;
    let report = async || {
        let list = chen.call_ok("expense_list_expense_reports", json!({"search": "Lisbon"})).await;
        list["reports"][0].clone()
    };
    assert!(report().await["waits_for"].to_string().contains("whether it was paid"));
    let run = "approvals_approve_payment_run";
    assert_eq!(moreau.call(run, json!({})).await.refusal(), (409, "nothing_to_pay"));

    let items = items(&moreau).await;
    for (vendor, paid) in [("City Tram", true), ("Grand Airways", false)] {
        let input = json!({"id": items[vendor]["id"], "paid": paid});
        let settle = |input| moreau.call_by_hand("approvals_settle_held_expenses", input);
        let id = id_in(settle(input.clone()).await.result());
        assert_eq!(press(&moreau, &id, "approve").await.status, 200);
        assert_eq!(settle(naming(&id, input)).await.status, 200);
    }
    assert_eq!(approve_and_call(&moreau, run, json!({})).await["total_usd"], "700.00");
    eventually_eq("what Chen was paid", "720.00", async || report().await["paid_usd"].take()).await;
}

async fn identity(old: &Restored, browser: &Browser) {
    let [chen, patel] = old.stack.clients(["chen", "patel"]).await;
    let run = patel.call_ok("identity_get_run_receipt", json!({})).await;
    assert_eq!(json!([run["gatesPassed"], run["safeRecoveries"]]), json!([2, 1]), "{run}");
    let receipt = chen.call_ok("identity_get_privacy_receipt", json!({})).await;
    assert_eq!(receipt["disclosures_approved"], 5, "{receipt}");

    let profile = browser.new_profile().await;
    let tab = old.stack.open_as(&profile, "moreau", "/apps/approvals/disclosures").await;
    tab.app("approvals").await.click(link("Chen Xiao")).await;
    tab.app("approvals").await.wait_for_text("73,918.64").await;
}

async fn open_approvals_and_passkey(old: &Restored, browser: &Browser) {
    let waiting = Answer::to(old.stack.client("tanaka").await.get("/_loggia/approvals")).await;
    assert_eq!(waiting.body["approvals"][0]["tool"], "approvals_approve_expense", "{waiting:?}");
    let paris = naming(old.note("approved"), report("Confirmed Paris"));
    old.session("chen_elsewhere").call_ok(CREATE, paris).await;

    let tab = old.stack.open_as(browser, "chen", "/").await;
    let (device, passkey) = (tab.add_authenticator().await, &old.notes["passkey"]);
    tab.send("WebAuthn.addCredential", json!({"authenticatorId": device, "credential": passkey}))
        .await;
    approve(&tab, "Confirmed Rome").await;
    let rome = naming(old.note("pending"), report("Confirmed Rome"));
    old.session("chen").call_ok(CREATE, rome).await;
    tab.click(button("Passkeys")).await;
    tab.wait_for_text("Laptop").await;
}

async fn both_chains_verify_and_grow(old: &Restored) {
    let [ruiz, patel] = old.stack.clients(["ruiz", "patel"]).await;
    let day_book =
        async || ruiz.call_ok("expense_get_day_book", json!({})).await["verification"].take();
    let before = day_book().await;
    assert_eq!(
        (&before["intact"], &before["head"]),
        (&json!(true), &old.notes["day_book"]["head"])
    );
    file(&patel, "New Cab").await;
    let after = day_book().await;
    assert_eq!(json!([after["intact"], after["head"]["seq"]]), json!([true, 5]), "{after}");

    let checkpoint = old.notes["checkpoint"].to_string();
    fs::write(old.stack.directory().join("kept.json"), checkpoint).unwrap();
    let verified = old.stack.run_ok(&["audit", "verify", "--checkpoint", "kept.json"]).await;
    assert!(verified.starts_with("ok: entries 1 to "), "{verified}");
}

/// Every item of the approvals queue in full, by vendor.
pub async fn items(reviewer: &Client) -> BTreeMap<String, Value> {
    let list = call_until_ok(reviewer, "approvals_list_expenses", json!({})).await;
    let mut items = BTreeMap::new();
    for item in list["expenses"].as_array().unwrap() {
        let item = reviewer.call_ok("approvals_read_expense", json!({"id": item["id"]})).await;
        items.insert(item["vendor"].as_str().unwrap().to_owned(), item);
    }
    items
}

pub async fn keyed_call(person: &Client) -> Answer {
    let request = person.call_request(CREATE, &report("Sent once"));
    Answer::to(request.header("idempotency-key", "once")).await
}
