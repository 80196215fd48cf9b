//! The kit's browser script, on a page that the test rewrites and a bridge that it answers for.

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    extract::Path,
    http::{StatusCode, header::CONTENT_TYPE},
    response::Html,
    routing::get,
};
use loggia_tests::{Browser, Mock, Tab, button, field, workspace};
use serde_json::json;

const HEAD: &str = r#"<!doctype html>
<script>
  window.calls = [];
  window.loggia = {call: (name, input) => new Promise((answer) => calls.push({name, input, answer}))};
</script>
<link rel="stylesheet" href="/assets/kit.css">
<script type="module" src="/assets/kit.js"></script>"#;

struct Site {
    content: Arc<Mutex<String>>,
    tab: Tab,
    browser: Browser,
    _server: Mock,
}

impl Site {
    async fn open(content: &str) -> Self {
        let content = Arc::new(Mutex::new(content.to_owned()));
        let shown = content.clone();
        let page = async move || {
            Html(format!("{HEAD}<body data-kit><main>{}</main>", shown.lock().unwrap()))
        };
        let script = async |Path(name): Path<String>| {
            let text = std::fs::read(workspace().join("apps/kit/web").join(&name)).unwrap();
            let kind = if name.ends_with(".css") { "text/css" } else { "text/javascript" };
            ([(CONTENT_TYPE, kind)], text)
        };
        let router = Router::new()
            .route("/assets/{name}", get(script))
            // As with a slow page, the browser goes on showing the old one.
            .route("/never", get(async || StatusCode::NO_CONTENT))
            .fallback(page);
        let server = Mock::serve(router);
        let browser = Browser::start().await;
        let tab = browser.open(&server.url()).await;
        tab.wait_for("document.readyState === 'complete'").await;
        Self { content, tab, browser, _server: server }
    }

    async fn change_to(&self, content: &str) {
        *self.content.lock().unwrap() = content.into();
        let patched = "new Promise((done) => {
            addEventListener('loggia:patched', () => done(true));
            dispatchEvent(new Event('loggia:changed'));
        })";
        self.tab.eval(patched).await;
    }
}

#[tokio::test]
async fn a_form_becomes_typed_input_and_shows_its_refusal() {
    let site = Site::open(
        r#"<form data-action="add" data-input='{"report": 7}' data-then="/lines/{line.id}">
          <label>Amount <input name="amount" type="number" step="any"></label>
          <input name="empty"> <input name="cleared" data-send-empty> <input name="code" value="007">
          <input name="off" value="x" disabled> <input name="billable" type="checkbox">
          <input name="tags[]" type="checkbox" value="a" checked>
          <input name="tags[]" type="checkbox" value="b">
          <input name="items.0.name"> <input name="items.1.name" value="Tea">
          <input name="items.1.cents" data-type="number" value="250">
          <button name="as" value="draft">Keep</button> <button name="as" value="final">Add</button>
        </form>"#,
    )
    .await;
    let tab = &site.tab;
    tab.fill(field("Amount"), "12.5").await;
    tab.click(button("Add")).await;
    let expected = json!({
        "report": 7, "amount": 12.5, "cleared": "", "code": "007", "billable": false,
        "tags": ["a"], "items": [{ "name": "Tea", "cents": 250 }], "as": "final",
    });
    assert_eq!(tab.wait_for("calls[0]?.input").await, expected);
    let while_busy = "document.forms[0].requestSubmit(); calls.length";
    assert_eq!(tab.eval(while_busy).await, 1);

    let refusal =
        json!({ "ok": false, "message": "`amount`: <b>less</b>", "data": { "field": "amount" } });
    tab.eval(&format!("calls[0].answer({refusal})")).await;
    tab.wait_for_text("Amount: <b>less</b>").await;
    let marked = "[document.activeElement.value, document.activeElement.ariaInvalid]";
    assert_eq!(tab.eval(marked).await, json!(["12.5", "true"]));

    tab.click(button("Add")).await;
    tab.wait_for("calls.length === 2").await;
    tab.eval("setTimeout(calls[1].answer, 0, {ok: true, data: {line: {id: 'a/b'}}})").await;
    tab.wait_for("location.pathname === '/lines/a%2Fb'").await;
    site.browser.assert_no_errors();
}

#[tokio::test]
async fn a_change_keeps_what_the_person_is_doing() {
    let page = |before: &str, total: u32, report: u32| {
        format!(
            r#"{before}<section class="card"><p>Total {total}</p><details><summary>More</summary>
            <form data-action="add" data-input='{{"report": {report}}}'>
              <label>Note <input name="note"></label> <input name="total" value="{total}">
              <select name="kind"><option>meals<option>travel</select>
            </form></details></section><p style="height: 3000px"></p>"#
        )
    };
    let site = Site::open(&page("", 1, 7)).await;
    let tab = &site.tab;
    tab.click("summary").await;
    tab.pick("select", "travel").await;
    tab.fill(field("Note"), "half a thou").await;
    tab.eval("scrollTo(0, 1000)").await;

    let earlier = r#"<section class="card"><form data-action="remove"></form></section>"#;
    site.change_to(&page(earlier, 2, 7)).await;
    let state = "({
        text: document.querySelector('p').textContent,
        open: document.querySelector('details').open,
        focus: document.activeElement.name ?? null,
        values: [...new FormData(document.querySelector('details form')).values()],
        scrolled: scrollY >= 1000,
    })";
    let kept = json!({
        "text": "Total 2", "open": true, "focus": "note",
        "values": ["half a thou", "2", "travel"], "scrolled": true,
    });
    assert_eq!(tab.eval(state).await, kept);

    site.change_to(&page(earlier, 2, 8)).await;
    let values = &tab.eval(state).await["values"];
    assert_eq!(
        *values,
        json!(["", "2", "meals"]),
        "text for one report stays out of another's form"
    );
    site.browser.assert_no_errors();
}

#[tokio::test]
async fn a_second_click_runs_nothing() {
    let rows = |ids: &[u32]| -> String {
        let row = |id| {
            format!(
                r#"<p id="r{id}"><button data-action="delete" data-input='{{"id": {id}}}'>Delete</button>"#
            )
        };
        ids.iter().map(row).collect()
    };
    let site = Site::open(&rows(&[1, 2, 3])).await;
    let tab = &site.tab;
    // Asked in the task of the patch, so that a slow machine cannot let the guard lapse first.
    tab.eval(
        "window.spot = document.querySelector('button').getBoundingClientRect();
        addEventListener('loggia:patched', () => queueMicrotask(() => {
            window.underPointer = document.elementFromPoint(spot.x + 5, spot.y + 5).localName;
        }))",
    )
    .await;
    tab.click("#r1 button").await;
    *site.content.lock().unwrap() = rows(&[2, 3]);
    tab.eval("calls[0].answer({ok: true})").await;
    assert_eq!(tab.wait_for("window.underPointer").await, "p", "the next row's button is exposed");

    tab.wait_for("document.getAnimations().length === 0").await;
    let second_of_two = "document.querySelector('button')
        .dispatchEvent(new MouseEvent('click', {bubbles: true, detail: 2})); calls.length";
    assert_eq!(tab.eval(second_of_two).await, 1);
    tab.click("#r2 button").await;
    assert_eq!(tab.wait_for("calls[1]?.input").await, json!({ "id": 2 }));

    // The keyboard: again at once after a success, then with new text.
    site.change_to(r#"<form data-action="add"><input name="note"><button>Add</button></form>"#)
        .await;
    let counts = "const form = document.forms[0], add = form.querySelector('button');
        const counts = [], press = () => { add.click(); counts.push(calls.length) };
        press();
        calls.at(-1).answer({ok: true});
        await new Promise((done) => new MutationObserver(() => form.ariaBusy || done())
            .observe(form, {attributes: true}));
        press();
        form.note.dispatchEvent(new Event('input'));
        press();
        counts";
    assert_eq!(tab.eval(counts).await, json!([3, 3, 4]));

    site.change_to(r#"<form id="slow" data-action="add" data-then="/never"></form>"#).await;
    let while_leaving = "slow.requestSubmit();
        calls.at(-1).answer({ok: true});
        await new Promise((done) => setTimeout(done, 700));
        slow.requestSubmit();
        calls.length";
    assert_eq!(tab.eval(while_leaving).await, 5);
    site.browser.assert_no_errors();
}

#[tokio::test]
async fn a_refusal_names_a_field_as_the_person_sees_it() {
    let site = Site::open(
        r#"<form data-action="add" data-input='{"report": 7}'>
          <input type="hidden" name="version" value="1">
          <label hidden>Nights <b>Agent</b> <input name="nights" value="0"></label>
          <details><label><input type="checkbox" name="billable"> Billable</label></details>
          <fieldset><legend>Items</legend>
            <input name="items.0.label"> <input name="items.0.amount" aria-label="Amount of item 1">
            <input name="items.1.label" value="Tea">
            <input name="items.1.amount" aria-label="Amount of item 2">
          </fieldset>
        </form>"#,
    )
    .await;
    let reload = "The app could not use what this page sent. Reload the page and try again.";
    for (field, text, focused) in [
        ("report", reload, None),
        ("version", reload, None),
        ("other", "Is wrong", None),
        ("items.0.amount", "Amount of item 2: is wrong", Some("items.1.amount")),
        ("items", "Items: is wrong", Some("items.0.label")),
        ("nights", "Nights: is wrong", Some("nights")),
        ("billable", "Billable: is wrong", Some("billable")),
    ] {
        let refusal =
            json!({ "message": format!("`{field}`: is wrong"), "data": { "field": field } });
        let tab = &site.tab;
        tab.eval(&format!("document.forms[0].requestSubmit(); calls.at(-1).answer({refusal})"))
            .await;
        assert_eq!(tab.text_of("#kit-refusal").await, text);
        assert_eq!(tab.eval("document.activeElement.name ?? null").await, json!(focused));
    }
    site.browser.assert_no_errors();
}
