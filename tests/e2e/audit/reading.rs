//! Searching the log, over HTTP and on the page.

use loggia_tests::{Answer, Browser, Client, button, eventually_eq, field, link};
use serde_json::{Value, json};

use super::{Fixture, old_call};
use crate::{
    approval::{
        ask, audited,
        bank::{Bank, PAY, pay},
        dialog::agent_asks,
    },
    work::approve_and_call,
};

async fn search(client: &Client, query: &str) -> Answer {
    Answer::to(client.get(&format!("/_loggia/audit/entries?{query}"))).await
}

/// The numbers of all that match, through every page.
async fn found(client: &Client, query: &str) -> Vec<usize> {
    let (mut numbers, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = search(client, &format!("{query}{cursor}")).await.body;
        let entries = page["entries"].as_array().unwrap_or_else(|| panic!("{query}: {page}"));
        numbers.extend(entries.iter().map(|line| line["seq"].as_u64().unwrap() as usize));
        let Some(next) = page["next"].as_i64() else { return numbers };
        cursor = format!("&before={next}");
    }
}

#[tokio::test]
async fn only_an_auditor_reads_other_peoples_entries() {
    let fixture = Fixture::start("").await;
    let (chen, patel) = (fixture.estate.client("chen").await, fixture.estate.client("patel").await);
    let ruiz = fixture.estate.client("ruiz").await;
    chen.call_ok("shop_look", json!({})).await;
    patel.call("shop_steal", json!({})).await;
    eventually_eq("everybody's", vec![6, 5, 4, 3, 2, 1], async || found(&ruiz, "").await).await;

    assert_eq!(found(&chen, "").await, [5, 2]);
    assert_eq!(found(&chen, "tool=shop").await, [5]);
    assert_eq!(found(&ruiz, "tool=shop_steal").await, [6]);
    for query in ["kind=nope", "since=today", "before=x", "sub=chen"] {
        assert_eq!(search(&ruiz, query).await.refusal(), (400, "bad_filter"), "{query}");
    }
    assert_eq!(search(&chen, "person=patel").await.refusal(), (403, "role_required"));
    assert_eq!(Answer::to(chen.get("/_loggia/audit/verification")).await.status, 403);
    assert_eq!(search(&fixture.estate.anonymous(), "").await.status, 401);
}

#[tokio::test]
async fn the_page_shows_an_auditor_everything_and_a_person_their_own() {
    const MARKUP: &str = "<img src=x onerror=alert(1)>";
    let fixture = Fixture::start("").await;
    fixture.append((0..70).map(|at| old_call(1 + at / 35, MARKUP, "shop_look", "ok"))).await;
    let chen = fixture.estate.client("chen").await;
    chen.call_ok("shop_buy", json!({})).await;
    chen.call("shop_look", json!({ "fail": "sold_out" })).await;
    fixture.entries(75).await;
    let browser = Browser::start().await;
    let tab = fixture.estate.open_as(&browser, "ruiz", "/").await;
    let rows = async |count: u64| {
        let counting = "document.querySelectorAll('.audit tbody tr').length";
        eventually_eq("the rows", count, async || tab.eval(counting).await).await;
    };

    tab.click(link("Audit log")).await;
    tab.wait_for_text("Chain verified").await;
    tab.click(button("Show older entries")).await;
    tab.wait_for_text("There is nothing older").await;
    // The purchase's two entries share a row.
    rows(75).await;
    tab.click(button("Entry 70")).await;
    assert!(tab.text_of("dialog").await.contains(MARKUP));
    tab.click(button("Close")).await;
    assert!(!tab.has(".audit img").await);

    tab.fill(field("Person"), "chen").await;
    tab.fill(field("Outcome"), "refused").await;
    tab.press("Enter").await;
    rows(1).await;
    assert!(tab.url().await.ends_with("/audit?person=chen&outcome=refused"));
    tab.reload().await;
    tab.wait_for_text("sold_out").await;
    tab.pick("#audit-since", "2999-01-01T00:00").await;
    tab.click(button("Search")).await;
    tab.wait_for_text("No entries match").await;
    tab.back().await;
    rows(1).await;

    fixture.execute("UPDATE audit SET entry = 'null' WHERE seq = 73").await;
    tab.click(button("Verify again")).await;
    tab.wait_for_text("entry 73 was altered").await;
    tab.click(link("Clear")).await;
    tab.wait_for_text("unreadable").await;

    let own =
        fixture.estate.open_as(&browser.new_profile().await, "chen", "/audit?person=ruiz").await;
    own.wait_for_text("only your own entries").await;
    own.click(link("Show everything")).await;
    own.wait_for_text("shop_buy").await;
    let text = own.text().await;
    assert!(!text.contains(MARKUP) && !text.contains("chain") && !own.has(field("Person")).await);
    browser.assert_no_errors();
}

#[tokio::test]
async fn each_row_names_who_acted_and_how() {
    let (_bank, estate) = Bank::behind_gateway("").await;
    let browser = Browser::start().await;
    let tab = estate.open_as(&browser, "chen", "/").await;
    for last in ["Run now", "Revoke"] {
        agent_asks(&tab, pay(5)).await;
        tab.click(button("Approve")).await;
        tab.click(button(last)).await;
        tab.wait_for_no_text("Approved, not yet run").await;
    }
    let script = estate.client("chen").await;
    approve_and_call(&script, PAY, pay(6)).await;
    ask(&script, PAY, pay(7)).await;
    script.post("/_loggia/signout").send().await.unwrap();

    let (agent, person) = (Some("agent"), Some("person"));
    let steps = [
        ("pending", agent, "Approval asked for by the agent"),
        ("approved", person, "Approved by the person, with a click"),
        ("forwarded", person, "Approved call sent by the person, with a button"),
        ("done", person, "Approved call completed by the person, with a button"),
        ("pending", agent, "Approval asked for by the agent"),
        ("approved", person, "Approved by the person, with a click"),
        ("revoked", person, "Revoked by the person, with a button"),
        ("pending", agent, "Approval asked for by the agent"),
        ("approved", person, "Approved by the person, with a click"),
        ("forwarded", agent, "Approved call sent by the agent"),
        ("done", agent, "Approved call completed by the agent"),
        ("pending", agent, "Approval asked for by the agent"),
        ("expired", None, "Approval lapsed"),
    ];
    let callers = async |kind| {
        let entries = audited(&estate, kind).await;
        Value::from_iter(entries.iter().map(|it| json!([it["outcome"], it["caller"]])))
    };
    let expected = json!(steps.map(|(outcome, caller, _)| (outcome, caller)));
    eventually_eq("the approvals' steps", expected, async || callers("approval").await).await;
    eventually_eq("the calls", json!([["ok", person], ["ok", agent]]), async || {
        callers("call").await
    })
    .await;
    assert_eq!(callers("intent").await, json!([["forwarding", person], ["forwarding", agent]]));

    tab.goto(&format!("{}/audit?kind=approval", estate.url)).await;
    let rows = "[...document.querySelectorAll('.audit tbody small')].map((it) => it.textContent)";
    eventually_eq("the rows", json!(steps.map(|(.., row)| row)), async || {
        tab.eval(&format!("{rows}.reverse()")).await
    })
    .await;
    browser.assert_no_errors();
}
