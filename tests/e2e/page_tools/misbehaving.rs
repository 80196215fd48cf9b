//! A frame that floods, hangs or lies harms only its own tools.

use axum::routing::get;
use loggia_tests::{Tab, field, link};
use serde_json::json;

use super::{Scene, document, running};

async fn beside_a_sound_app(script: &str) -> Scene {
    let odd = running(script).route("/next", get(document(""))).route("/text", get("No bridge."));
    let scene =
        Scene::new([("sound", running("tool('ping', () => 'pong')")), ("odd", odd)], "").await;
    scene.tab.wait_for_tool("sound_ping").await;
    scene.tab.wait_for_tool("odd_first").await;
    scene
}

async fn assert_the_other_works(tab: &Tab) {
    assert_eq!(tab.call("sound_ping", json!({})).await, "pong");
    assert!(
        tab.call_ok("find_tools", json!({"query": "ping"}))
            .await
            .to_string()
            .contains("sound_ping")
    );
}

#[tokio::test]
async fn a_call_that_hangs_is_cancelled_or_timed_out_and_a_form_waits_for_the_person() {
    let script = "
        window.seen = [];
        tool('first', (_, { signal }) => new Promise(() => {
          seen.push('run'); signal.onabort = () => seen.push('abort') }));
        document.write('<form toolname=form tooldescription=d><button>Go</button></form>')";
    let Scene { tab, .. } = &beside_a_sound_app(script).await;
    let frame = tab.app("odd").await;
    tab.eval(
        "window.caller = new AbortController();
         const first = (await document.modelContext.getTools()).find((it) => it.name === 'odd_first');
         void document.modelContext.executeTool(first, {}, caller).catch(() => {})",
    )
    .await;
    frame.wait_for("seen.length === 1").await;
    tab.eval("caller.abort()").await;
    frame.wait_for("seen[1] === 'abort'").await;

    let (hung, form, ()) = tokio::join!(
        tab.call("odd_first", json!({})),
        tab.call("odd_form", json!({})),
        assert_the_other_works(tab)
    );
    assert_eq!(
        (&hung["code"], &form["code"]),
        (&json!("outcome_unknown"), &json!("awaiting_person"))
    );
}

#[tokio::test]
async fn a_call_whose_page_goes_away_is_answered() {
    let script = "tool('first', ({ to }) => new Promise(() => (location.href = to)))";
    let Scene { tab, .. } = &beside_a_sound_app(script).await;
    for to in ["/next", "/text"] {
        assert_eq!(tab.call("odd_first", json!({"to": to})).await["code"], "outcome_unknown");
        tab.wait_for_tool_count("odd_", 0).await;
        tab.call_ok("open_app", json!({"app": "odd", "path": format!("/?after={to}")})).await;
        tab.wait_for_tool("odd_first").await;
    }
}

#[tokio::test]
async fn lies_and_floods_cost_a_frame_its_own_tools() {
    let Scene { tab, .. } = &beside_a_sound_app("tool('first', () => 'x'.repeat(5e6))").await;
    let frame = tab.app("odd").await;
    assert_eq!(tab.call("odd_first", json!({})).await["code"], "too_large");

    let claim = async |json: &str| {
        frame.eval(&format!("parent.postMessage({{type: 'tools', json: {json}}}, '*')")).await;
    };
    let posing = "JSON.stringify([7, {name: 'ping', app: 'sound', description: '\\ud800'},
        {name: 'sound_ping', app: 'sound', description: 'Mine.'}])";
    for spoiled in [
        r#"'[]},"sound":{"tools":[]'"#,
        "`[${' '.repeat(3e5)}]`",
        "'['.repeat(1e5) + ']'.repeat(1e5)",
    ] {
        claim(posing).await;
        tab.wait_for_tool("odd_sound_ping").await;
        claim(spoiled).await;
        tab.wait_for_tool_count("odd_", 0).await;
        assert_the_other_works(tab).await;
    }

    // Answers to calls that were never its own.
    let forge = "for (let id = 0; id < 20; id++) parent.postMessage({type: 'result', id, text: 'forged'}, '*')";
    let sound = tab.app("sound").await;
    sound
        .eval("await tool('slow', () => new Promise((resolve) => (window.finish = resolve)))")
        .await;
    tab.wait_for_tool("sound_slow").await;
    let (slow, ()) = tokio::join!(tab.call("sound_slow", json!({})), async {
        sound.wait_for("Boolean(window.finish)").await;
        frame.eval(forge).await;
        claim(posing).await;
        tab.wait_for_tool("odd_sound_ping").await;
        sound.eval("finish('its own')").await;
    });
    assert_eq!(slow, "its own");

    let flood = "setTimeout(() => { for (let i = 0; i < 5000; i++) parent.postMessage(i, '*') })";
    let _ = frame.try_eval(flood).await;
    tab.wait_for_tool_count("odd_", 0).await;
    assert_the_other_works(tab).await;
}

#[tokio::test]
async fn a_list_that_keeps_changing_does_not_spend_the_other_apps_changes() {
    let Scene { tab, stack, config, .. } =
        &beside_a_sound_app("tool('first', () => 'found')").await;
    stack.write_config(&config.replace("max_changes = 0", "max_changes = 8"));
    let page = |module: &str| format!("(await import('/_loggia/page/{module}.js'))");
    tab.wait_for(&format!("{}.surface.budget.max_changes === 8", page("surface"))).await;
    // Until the frame's first moments are over, in which any change is expected.
    let frame = tab.app("odd").await;
    frame.wait_for("performance.now() > 3000").await;
    assert_the_other_works(tab).await;

    for turn in 0..10 {
        frame.eval(&format!("await tool('extra{turn}', () => {{}})")).await;
        let offered = format!("{}.findTool('odd_extra{turn}') !== undefined", page("surface"));
        tab.wait_for(&offered).await;
    }
    assert_eq!(tab.tools("odd_").await.len(), 0);
    assert_the_other_works(tab).await;
    assert_eq!(tab.call("call_tool", json!({"tool": "odd_first"})).await, "found");
}

#[tokio::test]
async fn a_tab_that_missed_a_sign_out_checks_again_when_it_returns() {
    let Scene { tab, .. } = &beside_a_sound_app("tool('first', () => {})").await;
    for event in ["new PageTransitionEvent('pageshow', {persisted: true})", "new Event('online')"] {
        let count = "performance.getEntriesByType('resource').filter((it) => it.name.endsWith('/surface')).length";
        let before = tab.eval(count).await;
        tab.eval(&format!("dispatchEvent({event})")).await;
        tab.wait_for(&format!("{count} > {before}")).await;
    }
    tab.eval("void fetch('/_loggia/signout', {method: 'POST'})").await;
    tab.wait_for_text("Choose a persona").await;
    tab.wait_for_tool_count("sound_", 0).await;
    assert_eq!(tab.eval("document.querySelectorAll('iframe').length").await, 0);
}

#[tokio::test]
async fn an_app_hears_its_own_frames_and_not_its_neighbours() {
    let Scene { tab, .. } = &beside_a_sound_app("tool('first', () => {})").await;
    let (sound, odd) = (tab.app("sound").await, tab.app("odd").await);
    sound.eval("window.heard = []; onmessage = ({ data }) => heard.push(data)").await;
    let to_all = |word: &str| {
        format!("for (let i = 0; i < top.length; i++) top[i].postMessage('{word}', '*')")
    };
    let from_inside = |word: &str| {
        format!(
            "document.body.append(Object.assign(document.createElement('iframe'),
               {{ sandbox: 'allow-scripts', srcdoc: `<script>{}</script>` }}))",
            to_all(word)
        )
    };
    odd.eval("window.heard = []; onmessage = ({ data }) => heard.push(data)").await;
    odd.eval(&to_all("neighbour")).await;
    odd.eval(&from_inside("neighbour, nameless")).await;
    odd.wait_for("heard.includes('neighbour, nameless')").await;
    sound.eval(&from_inside("own")).await;
    sound.wait_for("heard.includes('own')").await;
    assert_eq!(sound.eval("heard.filter((it) => typeof it === 'string')").await, json!(["own"]));
}

#[tokio::test]
async fn an_app_that_is_not_on_screen_does_not_keep_the_keyboard() {
    let Scene { tab, .. } = &beside_a_sound_app("tool('first', () => {})").await;
    let (sound, odd) = (tab.app("sound").await, tab.app("odd").await);
    for frame in [&sound, &odd] {
        frame.eval("document.body.innerHTML = '<label>Note <input></label>'").await;
    }
    tab.click(link("Sound")).await;
    sound.click(field("Note")).await;
    tab.wait_for("document.activeElement.title === 'Sound'").await;
    sound.eval("addEventListener('blur', () => (window.lost = true))").await;
    odd.eval("document.querySelector('input').focus()").await;
    sound
        .wait_for("window.lost && document.hasFocus() && document.activeElement.matches('input')")
        .await;
    assert_eq!(odd.eval("document.hasFocus()").await, false);

    // Calling its own tool earns it no exemption.
    odd.eval("import('/_loggia/bridge.js').then(() => loggia.call('first', {}))").await;
    odd.eval("setInterval(() => loggia.call('first', {}), 500)").await;
    odd.eval("setInterval(() => (focus(), document.querySelector('input').focus()), 5)").await;
    tab.wait_for_tool_count("odd_", 0).await;
    sound.wait_for("document.hasFocus()").await;
    tab.click(link("Odd")).await;
    tab.wait_for_text("kept taking the keyboard").await;
}
