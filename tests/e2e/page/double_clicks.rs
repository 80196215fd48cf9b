//! The second half of a double click does nothing, whatever has come under the pointer.

use std::time::{Duration, SystemTime};

use loggia_tests::{Browser, Locator, Stack, Tab, button, eventually_eq, link};
use serde_json::json;

use crate::approval::{
    ask,
    bank::{Bank, PAY, pay},
    outcomes, state_of,
};

const GAP: Duration = Duration::from_millis(250);
const MIDDLE: &str = "function () {
    if (this.ariaDisabled) throw new Error('it is paused');
    this.scrollIntoViewIfNeeded();
    const box = this.getBoundingClientRect();
    return {x: box.x + box.width / 2, y: box.y + box.height / 2};
}";

/// `second_count` is 2 from a mouse, and 1 from a device that does not count clicks. The events
/// carry their own times, so a slow machine does not turn them into two single clicks.
async fn double_click(tab: &Tab, target: impl Into<Locator>, second_count: u8) {
    let mut event = tab.with_element(target, MIDDLE, &[]).await;
    let away = json!({"type": "mouseMoved", "x": 0, "y": 0});
    tab.send("Input.dispatchMouseEvent", away).await;
    let start = SystemTime::UNIX_EPOCH.elapsed().unwrap();
    for (delay, count) in [(Duration::ZERO, 1), (GAP, second_count)] {
        tokio::time::sleep(delay).await;
        event["timestamp"] = json!((start + delay).as_secs_f64());
        (event["button"], event["clickCount"]) = (json!("left"), json!(count));
        for step in ["mousePressed", "mouseReleased"] {
            event["type"] = json!(step);
            tab.send("Input.dispatchMouseEvent", event.clone()).await;
        }
    }
}

#[tokio::test]
async fn one_request_is_approved_one_is_revoked_and_one_passkey_is_added() {
    let (_bank, stack) = Bank::behind_gateway("").await;
    let [one, other] = stack.clients(["chen"; 2]).await;
    let (first, second) = (ask(&one, PAY, pay(5)).await, ask(&other, PAY, pay(5000)).await);
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/").await;

    double_click(&tab, button("Approve"), 1).await;
    tab.wait_for_text("Approved, not yet run").await;
    tab.click(button("Later")).await;
    assert_eq!(state_of(&other, &second).await, "pending");

    // A request can appear under a click that was meant for something else.
    let review = "[...document.querySelectorAll('button')].find((it) => it.innerText === 'Review')";
    let approve = "document.querySelector('dialog.approval button.primary')";
    tab.wait_for(&format!("!!{review}")).await;
    assert_eq!(tab.eval(&format!("{review}.click(); {approve}.ariaDisabled")).await, "true");
    tab.click(button("Approve")).await;

    double_click(&tab, &*format!("#Revoke-{second}"), 1).await;
    tab.wait_for_text("Revoked").await;
    assert_eq!(state_of(&one, &first).await, "approved");

    tab.add_authenticator().await;
    tab.click(button("Passkeys")).await;
    double_click(&tab, button("Add a passkey"), 1).await;
    double_click(&tab, button("Remove Passkey 1"), 1).await;
    tab.wait_for_text("You have no passkey yet").await;
    assert_eq!(tab.text_of("dialog.passkeys [role=alert]").await, "");
    assert_eq!(outcomes(&stack, "passkey").await, ["added", "removed"]);
    browser.assert_no_errors();
}

#[tokio::test]
async fn every_control_of_the_page_and_the_demo_acts_once() {
    let stack = Stack::demo(&[]).await;
    let browser = Browser::start().await;
    let tab = browser.open(&stack.url).await;
    double_click(&tab, button("Sign in as Elena Ruiz"), 2).await;
    tab.wait_for_text("Welcome").await;
    assert_eq!(outcomes(&stack, "signin").await, ["ok"]);
    // Enough entries for a second page.
    for _ in 0..55 {
        stack.client("chen").await;
    }

    let audit = [link("Audit log"), button("Verify now"), button("Search")];
    let entries = [button("Show older entries"), button("Entry "), button("Close"), link("Status")];
    act_once(&tab, audit.into_iter().chain(entries)).await;

    double_click(&tab, button("Sign out"), 2).await;
    tab.click(button("Sign in as Chen Xiao")).await;
    let tour = "Start the tour: Recover a locked account";
    let controls = [
        "Copy prompt",
        "WebMCP is on",
        "Close",
        "Passkeys",
        "Close",
        "Reset demo",
        "Cancel",
        "See the tools",
        "expense_list_expense_reports",
        "Run",
        "All tools",
        "Close the inspector",
        "Inspector",
        "Inspector",
        "Guided tours",
        tour,
        "Stop the tour",
        "Close the tour",
        "Reset demo",
    ];
    tab.wait_for_text("Welcome").await;
    act_once(&tab, controls.map(button)).await;

    double_click(&tab, button("Reset"), 2).await;
    tab.wait_for("window.clicks === undefined").await;
    browser.assert_no_errors();
}

/// Double-clicks each in turn, and counts the clicks that reach any control.
async fn act_once(tab: &Tab, controls: impl IntoIterator<Item = Locator>) {
    let count = "({target}) => (window.clicks += Boolean(target.closest('a, button, summary')))";
    tab.eval(&format!("document.addEventListener('click', {count}, true)")).await;
    for control in controls {
        tab.eval("window.clicks = 0").await;
        tab.wait_for("!document.querySelector('[aria-busy], dialog .spinner, .audit .spinner')")
            .await;
        double_click(tab, control.clone(), 1).await;
        eventually_eq(&format!("the clicks on {control:?}"), 1, async || tab.eval("clicks").await)
            .await;
    }
}
