//! Finds out which revision a server speaks, and opens a session if that revision has them.

use http::{HeaderValue, Method};
use serde_json::{Value, json};

use super::{client::Client, connection::Connection, message, rejection::Error};
use crate::{
    apps::upstream::Failure,
    base::{
        json,
        mcp::{self, LEGACY, MODERN, SESSION_ID},
    },
};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Era {
    #[default]
    Unknown,
    Modern,
    Legacy,
}

/// `era` is what the server last proved to be.
pub async fn connect(client: Client<'_>, era: Era) -> Result<Connection, Error> {
    match era {
        Era::Modern => Ok(Connection::modern()),
        Era::Legacy => match initialize(client).await {
            Err(Error::Rejected(why)) if why.may_mean_other_revision() => {
                discover(client).await?.ok_or(Error::Rejected(why))
            }
            connected => connected,
        },
        Era::Unknown => match discover(client).await? {
            Some(connection) => Ok(connection),
            None => initialize(client).await,
        },
    }
}

/// `None` if the server does not speak the modern revision.
async fn discover(client: Client<'_>) -> Result<Option<Connection>, Error> {
    let connection = Connection::modern();
    let request = connection.request("server/discover", &json!({}));
    match connection.ask(client, request).await {
        Ok(result) => {
            let result: Value = json::parse(result).unwrap_or_default();
            let mut versions = result["supportedVersions"].as_array().into_iter().flatten();
            Ok(versions.any(|version| version == MODERN).then_some(connection))
        }
        Err(Error::Rejected(why)) if why.may_mean_other_revision() => Ok(None),
        Err(Error::Failed(Failure::Invalid(_) | Failure::Broken(_))) => Ok(None),
        Err(error) => Err(error),
    }
}

async fn initialize(client: Client<'_>) -> Result<Connection, Error> {
    let mut connection = Connection::default();
    let params = json!({
        "protocolVersion": LEGACY[0],
        "capabilities": {},
        "clientInfo": mcp::implementation(),
    });
    let (id, request) = connection.request("initialize", &params);
    let (replica, response) = client.send(None, request).await?;
    if let Some(id) = response.headers().get(SESSION_ID) {
        // A copy, since the original would keep the socket's whole buffer alive.
        connection.session_id = HeaderValue::from_bytes(id.as_bytes()).ok();
        connection.replica = Some(replica.clone());
    }
    let result = connection.read_result(client, id, response).await?;

    let result: Value = json::parse(result).unwrap_or_default();
    let chosen = &result["protocolVersion"];
    connection.version = LEGACY.into_iter().find(|version| chosen == version);
    if connection.version.is_none() {
        connection.close(client).await;
        let chosen = chosen.to_string();
        return Err(Failure::Invalid(format!("names the unknown MCP revision {chosen:.40}")).into());
    }
    let initialized = message::notification("notifications/initialized", json!({}));
    connection.notify(client, Method::POST, Some(initialized)).await;
    Ok(connection)
}
