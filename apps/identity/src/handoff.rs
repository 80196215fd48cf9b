//! Tells an agent how to bring the person to a step that only they can take.

use loggia_kit::Claims;
use serde_json::{Value, json};

/// The gateway's `open_app` is no tool of this app's, so `next` cannot name it.
pub fn to_page(who: &Claims, path: &str, button: &str, then: &str) -> Value {
    json!({
        "instruction": format!(
            "The person gets no notification. Show them the page with open_app, unless you have, \
             and ask them to press \"{button}\". Once they say that they have, call {}_{then}.",
            who.aud
        ),
        "open_app": { "app": who.aud, "path": path },
    })
}
