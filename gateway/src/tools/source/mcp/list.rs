//! Follows the pages of `tools/list`, and turns each tool into WebMCP's shape.

use std::sync::Arc;

use loggia_protocol::{Annotations, Digest, Tool};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::{
    client::{Client, Server},
    connection::MAX_ANSWER_BYTES,
    handshake::{self, Era},
    mirror,
};
use crate::{
    apps::{App, upstream::Failure},
    base::json::{self, Json},
    config::McpConfig,
    tools::{
        ToolCache, ToolSet, VettedTool, name_in,
        source::import::{self, LeftOut},
    },
};

const MAX_PAGES: usize = 200;
/// Before `include` and `exclude` choose among them.
const MAX_LISTED: usize = 20_000;
/// A larger one is not even parsed. Most of a large one is an `outputSchema`, which is dropped.
const MAX_DESCRIPTOR_BYTES: usize = 256 * 1024;

#[derive(Default)]
pub struct Pages {
    tools: Vec<Json>,
    cursor: Option<String>,
    count: usize,
    bytes: usize,
}

/// What a server shows to the gateway itself.
pub struct Inspection {
    /// The name of every tool, included or not.
    pub names: Vec<String>,
    pub tools: Arc<ToolSet>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct McpTool {
    name: String,
    title: Option<String>,
    description: Option<String>,
    input_schema: Option<Value>,
    #[serde(default)]
    annotations: Value,
    #[serde(default)]
    execution: Value,
}

/// Lists the tools in a session that is closed again.
pub async fn inspect(app: Arc<App>, config: Arc<McpConfig>) -> Result<Inspection, Failure> {
    let server = Server::new(app, config);
    let client = Client { server: &server, access: None };
    let connection = handshake::connect(client, Era::Unknown).await?;
    let mut pages = Pages::default();
    let listed = async {
        while let Some(params) = pages.next_params()? {
            pages.add(&connection.ask(client, connection.request("tools/list", &params)).await?)?;
        }
        pages.tool_set(&server.config, &ToolCache::new(server.app.id()), "")
    };
    let tools = listed.await;
    connection.close(client).await;
    Ok(Inspection {
        names: pages.tools.iter().filter_map(|tool| name_in(tool.get())).collect(),
        tools: tools?,
    })
}

impl Pages {
    /// `None` after the last page.
    pub fn next_params(&mut self) -> Result<Option<Value>, Failure> {
        match self.cursor.take() {
            Some(_) if self.count == MAX_PAGES => Err(too_long(format!("{MAX_PAGES} pages"))),
            Some(cursor) => Ok(Some(json!({ "cursor": cursor }))),
            None => Ok((self.count == 0).then(|| json!({}))),
        }
    }

    pub fn add(&mut self, result: &[u8]) -> Result<(), Failure> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Page<'a> {
            #[serde(borrow)]
            tools: Vec<&'a RawValue>,
            next_cursor: Option<String>,
        }
        (self.count, self.bytes) = (self.count + 1, self.bytes + result.len());
        if self.bytes > MAX_ANSWER_BYTES {
            return Err(too_long(format!("{} MiB", MAX_ANSWER_BYTES >> 20)));
        }
        let page: Page = serde_json::from_slice(result)
            .map_err(|cause| Failure::Invalid(format!("is not a tool list ({cause})")))?;
        if self.tools.len() + page.tools.len() > MAX_LISTED {
            return Err(too_long(format!("{MAX_LISTED} tools")));
        }
        self.tools.extend(page.tools.into_iter().map(ToOwned::to_owned));
        // Servers in Go write an absent cursor as an empty one.
        self.cursor = page.next_cursor.filter(|cursor| !cursor.is_empty());
        Ok(())
    }

    pub fn digest(&self) -> Digest {
        Digest::of_bytes(json::raw(&self.tools).get())
    }

    pub fn tool_set(
        &self,
        config: &McpConfig,
        cache: &ToolCache,
        sub: &str,
    ) -> Result<Arc<ToolSet>, Failure> {
        let tools = self.tools.iter().enumerate().map(|(at, tool)| {
            convert(tool.get()).map_err(|reason| {
                let name = name_in(tool.get()).unwrap_or_else(|| format!("(tool {})", at + 1));
                LeftOut { name, reason }
            })
        });
        let descriptors = import::descriptors(&config.import, tools);
        cache.imported_list(Some(sub), descriptors, VettedTool::parse_imported)
    }
}

fn too_long(limit: String) -> Failure {
    Failure::Invalid(format!("is a tool list of more than {limit}"))
}

/// The error says why the tool is left out.
fn convert(descriptor: &str) -> Result<Tool, String> {
    if descriptor.len() > MAX_DESCRIPTOR_BYTES {
        return Err("its descriptor is larger than 256 KiB".into());
    }
    let McpTool { name, title, description, input_schema, annotations, execution } =
        json::parse(descriptor).map_err(|cause| format!("it is not an MCP tool ({cause})"))?;
    if execution["taskSupport"] == "required" {
        return Err("it runs only as a task, which the gateway does not start".into());
    }
    let input_schema = input_schema.unwrap_or_else(|| json!({ "type": "object" }));
    mirror::check(&input_schema)?;

    let title = title.or_else(|| annotations["title"].as_str().map(String::from));
    // MCP lets a tool have no description, and WebMCP does not.
    let description = [&description, &title].into_iter().flatten().find(|it| !it.trim().is_empty());
    // A tool that claims both is not believed to be harmless.
    let read_only_hint =
        annotations["readOnlyHint"] == true && annotations["destructiveHint"] != true;
    Ok(Tool {
        description: description.unwrap_or(&name).clone(),
        name,
        title,
        input_schema,
        annotations: Annotations { read_only_hint, ..Annotations::default() },
        person_only: false,
    })
}
