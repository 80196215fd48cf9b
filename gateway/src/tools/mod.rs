//! The tools that apps offer: where they come from, what each session has, and finding one.

pub mod builtin;
mod catalog;
mod list_cache;
pub mod names;
mod result;
pub mod search;
pub mod source;
mod surface;
mod tool;
mod tool_cache;
mod tool_set;
mod trim;

pub use self::{
    catalog::{AppTools, Catalog, Freshness, Listing, Status},
    result::{CallError, ToolResult, outcome_unknown},
    source::{
        Delivery, ToolCall,
        mcp::{Inspection, inspect as inspect_mcp},
        openapi::load as openapi,
        page::{Frames, Report},
        server::tool_path,
    },
    surface::{AppSurface, AppSurfaces, LIST_WAIT, Surface, person_only},
    tool::{ID_ARGUMENT, VettedTool, name_in},
    tool_cache::{MAX_PAGE_TOOLS, ToolCache},
    tool_set::{Availability, ToolSet},
};
