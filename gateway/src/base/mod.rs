//! What every other layer uses: the store, the keys, refusals and small shared types.

pub mod fetch_dest;
pub mod headers;
pub mod histogram;
pub mod identity_headers;
pub mod json;
pub mod keys;
pub mod mcp;
pub mod open_files;
pub mod path;
pub mod per_person;
pub mod push;
pub mod refusal;
pub mod socket;
pub mod store;
pub mod tool_name;
pub mod trace;
pub mod trust;
pub mod usage;
pub mod wake_filter;

/// The newest version of something that a reload replaces.
pub type Current<T> = std::sync::Arc<arc_swap::ArcSwap<T>>;
