//! `[surface]`.

use serde::Serialize;

use super::Value;

#[derive(Clone, Debug)]
pub struct SurfaceConfig {
    pub budget: Budget,
    /// Tokens that turn WebMCP on in Chrome for the page's origin.
    pub origin_trial: Vec<String>,
}

/// What the page may ask of an agent's client. The page keeps to it.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Budget {
    pub max_tools: u32,
    pub max_bytes: u32,
    /// 0 is no limit.
    max_changes: u32,
}

pub fn read(value: &Value) -> Option<SurfaceConfig> {
    let table = value.table()?;
    // The least of each still holds the gateway's own tools.
    let max_tools = table.or("max_tools", "60", |value| value.number(7..=100_000));
    let max_bytes = table.or("max_bytes", "49152", |value| value.number(8192..=1 << 30));
    let max_changes = table.or("max_changes", "8", |value| value.number(0..=100_000));
    let origin_trial = table.optional("origin_trial", |value| value.one_or_some(token));
    let budget = Budget { max_tools: max_tools?, max_bytes: max_bytes?, max_changes: max_changes? };
    Some(SurfaceConfig { budget, origin_trial: origin_trial.unwrap_or_default() })
}

fn token(value: &Value) -> Option<String> {
    value.parse("paste the token as Chrome's origin trials site shows it", |text| {
        let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte);
        match text.trim() {
            token if (1..=4096).contains(&token.len()) && token.bytes().all(is_base64) => {
                Ok(token.to_owned())
            }
            _ => Err("a token is one line of Base64, at most 4,096 characters long"),
        }
    })
}
