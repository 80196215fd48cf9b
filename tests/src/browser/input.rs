//! Trusted mouse and keyboard events. Each action waits for its element.

use std::path::Path;

use serde_json::{Value, json};

use super::{Frame, Locator};
use crate::eventually;

const MIDDLE: &str = "function () {
    if (this.matches(':disabled')) throw new Error('it is disabled');
    this.scrollIntoViewIfNeeded();
    const box = this.getClientRects()[0];
    if (!box) throw new Error('it is not rendered');
    return [box.x + box.width / 2, box.y + box.height / 2];
}";

const CONTENT_CORNER: &str = "function () {
    const box = this.getBoundingClientRect(), style = getComputedStyle(this);
    return [box.x + this.clientLeft + parseFloat(style.paddingLeft),
            box.y + this.clientTop + parseFloat(style.paddingTop)];
}";

const AWAIT_CLICK: &str = "function () {
    this.wasMissed = true;
    const isThisOrItsReplacement = (node) => node === this || (!this.isConnected && node.nodeName === this.nodeName
        && node.textContent === this.textContent);
    addEventListener('click', (event) => (this.wasMissed &&= !event.composedPath().some(isThisOrItsReplacement)), true);
}";

const FOCUS_AND_SELECT: &str = "function () {
    this.focus();
    if (this.getRootNode().activeElement !== this) throw new Error('it takes no focus');
    if (this.select) this.select();
}";

/// A picker's pop-up is outside the page, where no input event reaches.
const PICK: &str = "function (wanted) {
    const option = [...(this.options ?? [])].find((o) => [o.value, o.label].includes(wanted));
    this.value = option?.value ?? wanted;
    if (this.value !== (option?.value ?? wanted)) throw new Error('it does not take that value');
    for (const type of ['input', 'change']) this.dispatchEvent(new Event(type, {bubbles: true}));
}";

impl Frame {
    /// Clicks once the pointer really is over the element, so a covered one fails the test. Like a
    /// person, it clicks again if the page moved or redrew the element under the pointer.
    pub async fn click(&self, locator: impl Into<Locator>) {
        let locator = locator.into();
        eventually(&format!("{locator:?} to be clicked"), async || {
            let element = self.find(&locator).await?;
            let (x, y) = self.hover(&element).await?;
            self.call_on(&element, AWAIT_CLICK, &[]).await?;
            for step in ["mousePressed", "mouseReleased"] {
                let event =
                    json!({"type": step, "x": x, "y": y, "button": "left", "clickCount": 1});
                self.mouse(event).await.expect("the click is delivered");
            }
            // A click that lands may take the document away.
            match self.call_on(&element, "function () { return this.wasMissed }", &[]).await {
                Ok(Value::Bool(true)) => Err(format!("the click at {x}, {y} missed it")),
                _ => Ok(()),
            }
        })
        .await;
    }

    /// Replaces the text of a field.
    pub async fn fill(&self, locator: impl Into<Locator>, text: &str) {
        let locator = locator.into();
        self.click(locator.clone()).await;
        self.with_element(locator, FOCUS_AND_SELECT, &[]).await;
        self.top().send("Input.insertText", json!({"text": text})).await;
    }

    /// Chooses a `<select>`'s option by value or label, or sets a date field.
    pub async fn pick(&self, locator: impl Into<Locator>, value: &str) {
        self.with_element(locator, PICK, &[value.into()]).await;
    }

    /// Presses `Enter`, `Escape`, `Tab` or the space bar, wherever the focus is.
    pub async fn press(&self, key: &str) {
        let (code, text) = match key {
            "Enter" => (13, "\r"),
            "Escape" => (27, ""),
            "Tab" => (9, ""),
            " " => (32, " "),
            _ => panic!("the harness does not know the key {key:?}"),
        };
        for step in ["keyDown", "keyUp"] {
            let event =
                json!({"type": step, "key": key, "text": text, "windowsVirtualKeyCode": code});
            self.top().send("Input.dispatchKeyEvent", event).await;
        }
    }

    /// Chooses a file in an `<input type="file">`.
    pub async fn upload(&self, locator: impl Into<Locator>, file: &Path) {
        let locator = locator.into();
        let input = eventually(&format!("{locator:?}"), async || self.find(&locator).await).await;
        self.send("DOM.setFileInputFiles", json!({"objectId": input, "files": [file]})).await;
    }

    /// Waits for an element, and returns its visible text.
    pub async fn text_of(&self, locator: impl Into<Locator>) -> String {
        let text = self.with_element(locator, "function () { return this.innerText }", &[]).await;
        text.as_str().unwrap_or_default().to_owned()
    }

    /// Whether the element is there now.
    pub async fn has(&self, locator: impl Into<Locator>) -> bool {
        self.find(&locator.into()).await.is_ok()
    }

    /// Calls a `function` with the element as `this`, until it is there and nothing is thrown.
    pub async fn with_element(
        &self,
        locator: impl Into<Locator>,
        function: &str,
        arguments: &[Value],
    ) -> Value {
        let locator = locator.into();
        eventually(&format!("{locator:?}"), async || {
            self.call_on(&self.find(&locator).await?, function, arguments).await
        })
        .await
    }

    async fn hover(&self, element: &str) -> Result<(f64, f64), String> {
        let (x, y) = self.middle_on_screen(element).await?;
        self.mouse(json!({"type": "mouseMoved", "x": x, "y": y})).await?;
        // In quirks mode a bare `:hover` matches only links.
        let hovered = "function () { return this.matches(this.localName + ':hover') }";
        let steady = self.call_on(element, hovered, &[]).await? == true
            && self.middle_on_screen(element).await? == (x, y);
        if steady { Ok((x, y)) } else { Err(format!("something else is at {x}, {y}")) }
    }

    async fn middle_on_screen(&self, element: &str) -> Result<(f64, f64), String> {
        let point = |value| serde_json::from_value::<(f64, f64)>(value).expect("a point");
        let (mut x, mut y) = point(self.call_on(element, MIDDLE, &[]).await?);
        let mut frame = self.clone();
        while let Some(parent) = frame.state()?.parent.map(|id| self.other(id)) {
            let owner = parent.try_send("DOM.getFrameOwner", json!({"frameId": frame.id})).await?;
            let iframe = parent.resolve(&owner["backendNodeId"]).await?;
            let (left, top) = point(parent.call_on(&iframe, CONTENT_CORNER, &[]).await?);
            (x, y, frame) = (x + left, y + top, parent);
        }
        Ok((x, y))
    }

    async fn mouse(&self, event: Value) -> Result<Value, String> {
        self.top().try_send("Input.dispatchMouseEvent", event).await
    }

    fn top(&self) -> Self {
        self.other(self.state().expect("the frame is in a tab").tab)
    }
}
