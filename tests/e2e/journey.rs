//! Work that crosses apps and people, in the browser, where every approval needs a passkey.

use loggia_tests::{Browser, Stack, Tab, button, eventually_eq, link};
use serde_json::json;

use crate::{
    approval::{dialog::wait_for_no_dialog, id_in, naming},
    filing::{ADD_LINE, CREATE, SUBMIT, report, transport},
    passkeys::enrol,
    work::upload_receipt,
};

const PASSKEYS: &str = "approval.method = 'passkey'";

async fn enrolled(stack: &Stack, browser: &Browser, persona: &str, path: &str) -> Tab {
    let tab = stack.open_as(&browser.new_profile().await, persona, path).await;
    enrol(&tab).await;
    tab
}

pub async fn approve(tab: &Tab, shown: &str) {
    tab.wait_for(&format!("document.querySelector('dialog[open]')?.innerText.includes({shown:?})"))
        .await;
    tab.click(button("Approve")).await;
    wait_for_no_dialog(tab).await;
}

#[tokio::test]
async fn a_report_is_signed_triaged_approved_and_audited() {
    let stack = Stack::processes(PASSKEYS).await;
    let browser = Browser::start().await;

    let chen = enrolled(&stack, &browser, "chen", "/apps/expense/").await;
    chen.wait_for_tool(CREATE).await;
    chen.call_ok(CREATE, report("Lisbon workshop")).await;
    chen.call_ok(ADD_LINE, transport("City Tram", 20.00)).await;
    let mut flight = transport("Atlantic Air", 640.00);
    flight["category"] = json!("airfare");
    let line = chen.call_ok(ADD_LINE, flight).await["line_id"].take();
    let receipt = upload_receipt(&stack.client("chen").await, "flight.pdf").await;
    chen.call_ok("expense_link_receipt", json!({"line_id": line, "receipt_id": receipt})).await;
    let id = id_in(&chen.call(SUBMIT, json!({})).await);
    approve(&chen, "Atlantic Air").await;
    chen.call_ok(SUBMIT, naming(&id, json!({}))).await;

    let patel = stack.open_as(&browser.new_profile().await, "patel", "/apps/approvals/").await;
    patel.app("approvals").await.wait_for_text("Atlantic Air").await;
    let triaged = patel.call_ok("approvals_triage_batch", json!({})).await;
    assert_eq!(triaged["counts"], json!({"approved": 1, "flagged": 1, "rejected": 0}));
    patel.close().await;
    let desk = chen.app("expense").await;
    desk.wait_for_text("Waits for a manager to decide").await;

    let tanaka = enrolled(&stack, &browser, "tanaka", "/apps/approvals/").await;
    tanaka.app("approvals").await.click(link("Atlantic Air")).await;
    tanaka.app("approvals").await.click("[data-action=approve_expense]").await;
    approve(&tanaka, "640.00").await;
    desk.wait_for_text("Yuki Tanaka").await;
    let open = chen.call_ok("expense_get_open_report", json!({})).await;
    for line in [0, 1] {
        assert_eq!(open["lines"][line]["decision"]["status"], "approved", "{open}");
    }

    let ruiz = stack.open_as(&browser, "ruiz", "/apps/expense/day-book").await;
    let day_book = ruiz.app("expense").await;
    day_book.wait_for_text("Chain verified").await;
    day_book.wait_for_text("660.00 USD").await;
    ruiz.click(link("Audit log")).await;
    ruiz.wait_for_text("Chain verified").await;
    let approvals = "(await (await fetch('/_loggia/audit/entries?kind=approval&outcome=approved'))
        .json()).entries.map(({entry}) => [entry.sub, entry.detail.method])";
    assert_eq!(ruiz.eval(approvals).await, json!([["tanaka", "passkey"], ["chen", "passkey"]]));
    browser.assert_no_errors();
}

#[tokio::test]
async fn recovery_ends_at_the_persons_passkey_with_its_receipt() {
    let stack = Stack::with_apps(&["identity"], PASSKEYS).await;
    let browser = Browser::start().await;
    let tab = enrolled(&stack, &browser, "chen", "/apps/identity/recovery").await;
    tab.wait_for_tool("identity_start_auth_mission").await;
    for (tool, ..) in crate::recovery::STEPS {
        tab.call(&format!("identity_{tool}"), json!({})).await;
    }
    let shortcut = json!({"tool": "identity_confirm_human_presence"});
    assert_eq!(tab.call("call_tool", shortcut).await["code"], "person_only");

    tab.app("identity").await.click(button("Confirm presence")).await;
    approve(&tab, "Payroll portal").await;
    eventually_eq("the receipt", json!([3, 2, 1, 1, 1]), async || {
        let receipt = tab.call_ok("identity_get_run_receipt", json!({})).await;
        let counts =
            "gatesPassed agentCompletions safeRecoveries humanHandoffs unauthorizedAttempts";
        counts.split(' ').map(|count| receipt[count].clone()).collect::<serde_json::Value>()
    })
    .await;
    assert_eq!(tab.call_ok("identity_get_handoff_status", json!({})).await["status"], "confirmed");
    browser.assert_no_errors();
}

#[tokio::test]
async fn each_of_the_labs_packs_registers_four_tools() {
    let stack = Stack::with_apps(&["identity"], "").await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/apps/identity/lab").await;
    let lab = tab.app("identity").await;
    for (pack, listed, own) in [
        ("Identity recovery", 9, ["inspect_current_gate", "request_human_presence"]),
        ("High-value checkout", 10, ["inspect_checkout", "request_purchase_confirmation"]),
        ("Production change", 8, ["inspect_change", "request_production_approval"]),
    ] {
        lab.click(button(pack)).await;
        let names = ["explain_authority_decision", "get_run_receipt", own[0], own[1]];
        let names = names.map(|name| format!("identity_{name}"));
        eventually_eq("the browser's tools", names, async || tab.tools("identity_").await).await;
        lab.wait_for_text(&format!("WebMCP registry has 4 of the {listed} tools")).await;
    }
    browser.assert_no_errors();
}
