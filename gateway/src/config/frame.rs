//! What an app's pages may do in the browser: `open`, `allow`, `called_from` and `shared_origin`.

use super::{AppConfig, Open, Table, ToolSource, Value, app::is_id};

pub const SERVICE_WORKERS: &str = "service-workers";

/// What `allow` may name: Permissions Policy features, and service workers.
pub const FEATURES: &[&str] = &[
    "accelerometer",
    "autoplay",
    "bluetooth",
    "camera",
    "clipboard-read",
    "clipboard-write",
    "compute-pressure",
    "display-capture",
    "encrypted-media",
    "fullscreen",
    "gamepad",
    "geolocation",
    "gyroscope",
    "hid",
    "identity-credentials-get",
    "idle-detection",
    "language-detector",
    "language-model",
    "local-fonts",
    "local-network",
    "local-network-access",
    "loopback-network",
    "magnetometer",
    "microphone",
    "midi",
    "otp-credentials",
    "payment",
    "picture-in-picture",
    "publickey-credentials-create",
    "publickey-credentials-get",
    "screen-wake-lock",
    "serial",
    SERVICE_WORKERS,
    "speaker-selection",
    "storage-access",
    "summarizer",
    "translator",
    "usb",
    "web-share",
    "window-management",
    "xr-spatial-tracking",
];

/// The keys of an app that only the central file may set.
#[derive(Default)]
pub struct Grants {
    shared_origin: bool,
    allow: Vec<String>,
}

impl Grants {
    pub const KEYS: [&str; 2] = ["shared_origin", "allow"];

    pub fn read(table: &Table) -> Self {
        let shared_origin = table.or("shared_origin", "false", Value::flag) == Some(true);
        let allow = table.or("allow", "[]", |list| {
            let allow = list.list(feature)?;
            if shared_origin && allow.iter().any(|it| it == SERVICE_WORKERS) {
                let problem = "a service worker on the gateway's origin could answer for the page";
                return list.refuse(problem, "remove `shared_origin`");
            }
            Some(allow)
        });
        Self { shared_origin, allow: allow.unwrap_or_default() }
    }

    /// Reports each of these keys in a team's file.
    pub fn refuse_in(id: &str, table: &Table) {
        for (key, what) in Self::KEYS.into_iter().zip(["the gateway's origin", "a browser feature"])
        {
            table.optional(key, |value| {
                value.refuse::<()>(
                    format!("an app cannot grant itself {what}"),
                    format!("set it under `[apps.{id}]` in the central file"),
                )
            });
        }
    }

    /// Replaces what the app was granted. It keeps its own host if a setting needs one, which the
    /// error then names.
    pub fn give(self, app: &mut AppConfig) -> Result<(), &'static str> {
        app.allow = self.allow;
        match self.shared_origin {
            true if app.open == Open::Tab => return Err("`open = \"tab\"`"),
            true if !app.called_from.is_empty() => return Err("`called_from`"),
            shared_origin => app.shared_origin = shared_origin,
        }
        Ok(())
    }
}

fn feature(value: &Value) -> Option<String> {
    match &*value.text()? {
        "tools" => value.refuse("an app's tools go through the gateway", "set `tools = \"page\"`"),
        "cross-origin-isolated" => value.refuse("no frame can have this", "set `open = \"tab\"`"),
        _ => value.choice(&Vec::from_iter(FEATURES.iter().map(|it| (*it, *it)))).map(Into::into),
    }
}

pub fn open(value: &Value, tools: Option<&ToolSource>) -> Option<Open> {
    let choices = [("frame", Open::Frame), ("tab", Open::Tab), ("never", Open::Never)];
    match (value.choice(&choices)?, tools) {
        (Open::Tab | Open::Never, Some(ToolSource::Page)) => {
            value.refuse("page tools run in the app's frame", "remove `open`")
        }
        (open, _) => Some(open),
    }
}

/// An entry of `called_from`. That the app exists is checked once every file is read.
pub fn caller(value: &Value) -> Option<String> {
    value.parse(r#"name each app by its id, like ["portal"]"#, |id| match is_id(id) {
        true => Ok(id.to_owned()),
        false => Err(format!("{id:?} is not an app's id")),
    })
}
