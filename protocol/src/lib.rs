//! What the Loggia gateway and its apps share: wire types, canonical digests, the hash chain and a
//! cache for key sets. Nothing here does I/O.
//!
//! ```
//! use loggia_protocol::{Outcome, Refusal};
//! use serde_json::json;
//!
//! let refusal = Refusal::conflict("no_open_report", "No report is open.")
//!     .with_next("open_report", json!({ "id": 7 }));
//! assert_eq!(json!(Outcome::from(refusal))["next"]["tool"], "open_report");
//! ```

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod canonical;
pub mod chain;
mod claims;
mod digest;
mod fetched;
pub mod header;
mod mismatch;
mod outcome;
mod relay;
mod review;
mod schema;
pub mod strict_json;
mod surrogates;
pub mod toml_text;
mod tools;

pub use canonical::canonical_json;
pub use claims::{Approver, Claims, Grant, Method, Scope};
pub use digest::{Digest, random_id};
pub use fetched::Fetched;
pub use outcome::{Next, Outcome, Refusal};
pub use relay::{Delivery, Event, EventPage, EventQuery, Receipt, RefusedEvent, SpecVersion};
pub use review::{Fact, Review, Table};
pub use schema::schema;
pub use surrogates::well_formed;
pub use tools::{Annotations, Answer, Caller, Change, Tool, ToolList, Withheld};

/// The most bytes of JSON that one call's arguments may have.
pub const MAX_ARGUMENT_BYTES: usize = 256 * 1024;

fn is_false(flag: &bool) -> bool {
    !flag
}
