//! Searching the log, over HTTP and on the page.

use loggia_tests::{Answer, Browser, Client, button, eventually_eq, field, link};
use serde_json::{Value, json};

use super::{Fixture, old_call, stories};
use crate::{
    approval::{
        approve_as_second, ask, audited,
        bank::{Bank, PAY, pay},
        dialog::agent_asks,
        naming, press,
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
    let (chen, patel) = (fixture.stack.client("chen").await, fixture.stack.client("patel").await);
    let ruiz = fixture.stack.client("ruiz").await;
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
    assert_eq!(search(&fixture.stack.anonymous(), "").await.status, 401);
}

#[tokio::test]
async fn a_story_has_its_second_approver_and_its_rules() {
    let rules = "rules = [
        { name = 'two', tools = ['bank_pay'], effect = 'confirm', approvers = ['manager'] },
        { name = 'trial', tools = ['bank_pay'], effect = 'deny', reason = 'No.', observe = true }]";
    let (_bank, stack) = Bank::behind_gateway(rules).await;
    let [chen, moreau, ruiz] = stack.clients(["chen", "moreau", "ruiz"]).await;
    let id = ask(&chen, PAY, pay(5)).await;
    press(&chen, &id, "approve").await;
    approve_as_second(&moreau).await;
    chen.call_ok(PAY, naming(&id, pay(5))).await;

    let told = async |reader, filter| {
        let tell = |it: &Value| {
            let by = it["answers"].as_array().unwrap().iter().map(|it| it["by"]["name"].clone());
            json!([it["person"]["name"], it["outcome"], it["arguments"], Value::from_iter(by)])
        };
        Value::from_iter(stories(reader, filter).await.iter().map(tell))
    };
    let whole = json!([["Chen Xiao", "ok", pay(5), ["Chen Xiao", "Luc Moreau"]]]);
    eventually_eq("the story", whole.clone(), async || told(&ruiz, "tool=bank").await).await;
    for filter in ["rule=two", "rule=trial", "person=luc&tool=bank"] {
        assert_eq!(told(&ruiz, filter).await, whole, "{filter}");
    }
    assert_eq!(told(&chen, "tool=bank").await, whole);
    let own_step = json!([["Chen Xiao", "approver_approved", null, ["Luc Moreau"]]]);
    assert_eq!(told(&moreau, "tool=bank").await, own_step);
}

#[tokio::test]
async fn the_page_shows_an_auditor_everything_and_a_person_their_own() {
    const MARKUP: &str = "<img src=x onerror=alert(1)>";
    let fixture = Fixture::start("").await;
    fixture.append((0..70).map(|at| old_call(1 + at / 35, MARKUP, "shop_look", "ok"))).await;
    let chen = fixture.stack.client("chen").await;
    chen.call_ok("shop_buy", json!({})).await;
    chen.call("shop_look", json!({ "fail": "sold_out" })).await;
    fixture.entries(75).await;
    let browser = Browser::start().await;
    let tab = fixture.stack.open_as(&browser, "ruiz", "/").await;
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
    tab.click(button("Entry 70:")).await;
    assert!(tab.text_of("dialog").await.contains(MARKUP));
    tab.click(button("Close")).await;
    assert!(!tab.has(".audit img").await);

    tab.fill(field("Person"), "chen").await;
    tab.fill(field("Outcome"), "refused").await;
    tab.press("Enter").await;
    rows(1).await;
    assert!(tab.url().await.ends_with("/audit?person=chen&outcome=refused"));
    tab.reload().await;
    tab.wait_for_text("Sold out").await;
    tab.pick("#audit-since", "2999-01-01T00:00").await;
    tab.click(button("Search")).await;
    tab.wait_for_text("No entries match").await;
    tab.back().await;
    rows(1).await;

    fixture.execute("UPDATE audit SET entry = 'null' WHERE seq = 73").await;
    tab.click(button("Verify now")).await;
    tab.wait_for_text("entry 73 was altered").await;
    tab.click(link("Clear")).await;
    tab.wait_for_text("Unreadable").await;
    // The page says what the last check found, and makes no other.
    fixture.execute("DELETE FROM audit WHERE seq = 5").await;
    tab.reload().await;
    tab.wait_for_text("entry 73 was altered").await;

    let own =
        fixture.stack.open_as(&browser.new_profile().await, "chen", "/audit?person=ruiz").await;
    own.wait_for_text("only your own entries").await;
    own.click(link("Show everything")).await;
    own.wait_for_text("shop_buy").await;
    let text = own.text().await;
    assert!(!text.contains(MARKUP) && !text.contains("chain") && !own.has(field("Person")).await);
    browser.assert_no_errors();
}

#[tokio::test]
async fn an_auditor_finds_by_name_what_an_agent_changed_last_tuesday() {
    const MARKUP: &str = "</pre><img src=x onerror=alert(1)>";
    let persona = format!("signin.demo.personas.patel.name = {MARKUP:?}");
    let fixture = Fixture::start(&format!("audit.arguments = 'changing'\n{persona}")).await;
    let [chen, patel] = fixture.stack.clients(["chen", "patel"]).await;
    let buy = |who: &Client, input| who.call_request("shop_buy", &input);
    Answer::to(buy(&chen, json!({ "item": "tea" }))).await;
    chen.call_ok("shop_look", json!({})).await;
    Answer::to(buy(&patel, json!({ "item": "by Patel", MARKUP: [MARKUP, "\u{202e}"] }))).await;
    Answer::to(buy(&chen, json!({ "item": "by hand" })).header("x-loggia-caller", "person")).await;
    Answer::to(buy(&chen, json!({ "item": "oolong", "password": "hunter2" }))).await;
    fixture.entries(12).await;

    // The same calls again, as if they had been made on that day.
    let browser = Browser::start().await;
    let tab = fixture.stack.open_as(&browser, "ruiz", "/").await;
    let tuesday = "((day) => (day.setDate(day.getDate() - ((day.getDay() + 4) % 7) - 1),
        day.setHours(12), [day.toJSON(), day.toLocaleDateString('sv')]))(new Date())";
    let [noon, day]: [String; 2] = serde_json::from_value(tab.eval(tuesday).await).unwrap();
    let mut copies = fixture.entries(13).await;
    let shift = copies.len() as i64;
    for copy in &mut copies {
        copy["at"] = json!(noon);
        if let Some(seq) = copy["intent"].as_i64() {
            copy["intent"] = json!(seq + shift);
        }
    }
    fixture.append(copies).await;
    let copy =
        format!("INSERT INTO audit_arguments SELECT seq + {shift}, kept FROM audit_arguments");
    fixture.execute(&copy).await;

    let rows = "[...document.querySelectorAll('.audit-preview')].map((it) => it.textContent)";
    tab.click(link("Audit log")).await;
    tab.wait_for_text("Chain verified").await;
    tab.fill(field("Person"), "xiao").await;
    tab.wait_for("document.querySelector('#audit-people').textContent === 'Chen Xiao'").await;
    tab.pick(field("Made by"), "caller=agent").await;
    tab.pick(field("Kind"), "intent").await;
    tab.pick("#audit-since", &format!("{day}T00:00")).await;
    tab.pick("#audit-until", &format!("{day}T23:59")).await;
    tab.click(button("Search")).await;
    let expected = json!([r#"item: "oolong", password: "[redacted]""#, r#"item: "tea""#]);
    eventually_eq("the rows", expected, async || tab.eval(rows).await).await;
    tab.wait_for_text("Calls that ran 3").await;
    tab.click(button("Entry ")).await;
    let story = tab.text_of("dialog").await;
    for fact in
        ["Chen Xiao · chen@example.com", "Agent on the page", "127.0.0.1", "oolong", "2 entries"]
    {
        assert!(story.contains(fact), "{fact}: {story}");
    }
    tab.click(link("Link to this")).await;
    eventually_eq("the rows", 1, async || tab.eval(&format!("{rows}.length")).await).await;

    tab.goto(&format!("{}/audit?person=patel&tool=Shop", fixture.stack.url)).await;
    tab.click(button("Entry ")).await;
    let story = tab.text_of("dialog").await;
    assert!(story.matches(MARKUP).count() == 3 && story.contains(r"\u202e"), "{story}");
    assert!(!tab.has(".audit img, dialog img").await);
    browser.assert_no_errors();
}

#[tokio::test]
async fn one_row_tells_an_approved_call_and_each_step_names_who_acted() {
    let (_bank, stack) = Bank::behind_gateway("").await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/").await;
    for last in ["Run now", "Revoke"] {
        agent_asks(&tab, pay(5)).await;
        tab.click(button("Approve")).await;
        tab.click(button(last)).await;
        tab.wait_for_no_text("Approved, not yet run").await;
    }
    let script = stack.client("chen").await;
    approve_and_call(&script, PAY, pay(6)).await;
    ask(&script, PAY, pay(7)).await;
    script.post("/_loggia/signout").send().await.unwrap();

    let (agent, person) = (Some("agent"), Some("person"));
    let steps = [
        ("pending", agent, "Approval asked for by the agent"),
        ("approved", person, "Approved by Chen Xiao, with a click"),
        ("forwarded", person, "Approved call sent by the person, with a button"),
        ("done", person, "Approved call completed by the person, with a button"),
        ("pending", agent, "Approval asked for by the agent"),
        ("approved", person, "Approved by Chen Xiao, with a click"),
        ("revoked", person, "Revoked by Chen Xiao"),
        ("pending", agent, "Approval asked for by the agent"),
        ("approved", person, "Approved by Chen Xiao, with a click"),
        ("forwarded", agent, "Approved call sent by the agent"),
        ("done", agent, "Approved call completed by the agent"),
        ("pending", agent, "Approval asked for by the agent"),
        ("expired", None, "Approval lapsed"),
    ];
    let callers = async |kind| {
        let entries = audited(&stack, kind).await;
        Value::from_iter(entries.iter().map(|it| json!([it["outcome"], it["caller"]])))
    };
    let expected = json!(steps.map(|(outcome, caller, _)| (outcome, caller)));
    eventually_eq("the approvals' steps", expected, async || callers("approval").await).await;
    eventually_eq("the calls", json!([["ok", person], ["ok", agent]]), async || {
        callers("call").await
    })
    .await;
    assert_eq!(callers("intent").await, json!([["forwarding", person], ["forwarding", agent]]));

    tab.goto(&format!("{}/audit?tool=bank&caller=agent", stack.url)).await;
    let rows = "[...document.querySelectorAll('.audit [data-label=Outcome]')]
        .map((it) => it.innerText).reverse()";
    let done = "Done\nApproved by Chen Xiao, with a click";
    let revoked = "Revoked\nApproved by Chen Xiao, with a click\nRevoked by Chen Xiao";
    let mut expected = [done, revoked, done, "Expired"];
    expected.sort_unstable();
    // A call's outcome is written a moment after the steps of the next request.
    eventually_eq("the rows", json!(expected), async || tab.eval(&format!("{rows}.sort()")).await)
        .await;
    tab.eval("document.querySelectorAll('.audit td button').forEach((it) => it.click())").await;
    let told = "[...document.querySelectorAll('.audit-steps summary')]
        .map((it) => [parseInt(it.lastChild.textContent.slice(1)), it.firstChild.textContent])
        .sort(([a], [b]) => a - b).map(([, step]) => step).filter((it) => /^(Approv|Revok)/.test(it))";
    assert_eq!(tab.eval(told).await, json!(steps.map(|(.., step)| step)));
    browser.assert_no_errors();
}
