//! `waitForToolsUntil`, and what else Chrome 160 adds.

use serde_json::json;

use super::{Scene, running};

/// Chromium 156 has no `waitForToolsUntil`, so this one notes the tools at the end of each wait.
const RECORDER: &str = "if (window === top) {
    Object.assign(window, {waiting: 0, seen: [], registered: {}});
    const context = document.modelContext, register = context.registerTool.bind(context);
    context.registerTool = (tool, options) => register(registered[tool.name] = tool, options);
    context.waitForToolsUntil = (promise) => {
      waiting++;
      promise.then(() => { seen.push(Object.keys(registered)); waiting--; });
    };
}";

const APP: &str = "
    tool('early', () => { throw new Error('No.'); }, {outputSchema: {type: 'object'}});
    const later = new Promise((resolve) => (onload = () => setTimeout(resolve, 1500)));
    document.modelContext.waitForToolsUntil(later.then(() => tool('late', () => 'here')));
    document.modelContext.waitForToolsUntil(Promise.reject(new Error('This ends a wait too.')));
    tool('after', () => {});";

#[tokio::test]
async fn an_agent_is_told_to_wait_for_the_tools_that_an_app_announces() {
    let Scene { tab, browser, .. } = &Scene::new([("app", running(APP))], "").await;
    tab.send("Page.addScriptToEvaluateOnNewDocument", json!({"source": RECORDER})).await;
    tab.reload().await;
    tab.wait_for_tool("app_after").await;
    tab.wait_for("waiting === 0").await;
    assert_eq!(tab.eval("seen[0].includes('app_late')").await, true);
    assert_eq!(tab.eval("registered.app_early.outputSchema").await, json!({"type": "object"}));

    let script = "const context = document.modelContext;
        const early = (await context.getTools()).find((tool) => tool.name === 'early');
        const failure = (...call) => context.executeTool(...call).catch((error) => error.name);
        [early.source === window, early.outputSchema, await failure(early, {}),
         await failure(early, new Date(0)), await failure({name: 'gone', source: window}, {})]";
    let expected =
        json!([true, {"type": "object"}, "OperationError", "DataError", "NotFoundError"]);
    assert_eq!(tab.app("app").await.eval(script).await, expected);
    browser.assert_no_errors();
}
