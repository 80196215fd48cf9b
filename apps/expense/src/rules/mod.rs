//! What an expense report is and when it is clean. No HTTP, no SQL and no clock.

mod check;
mod finding;
mod line;
mod money;
mod policy;
mod progress;
mod provenance;
mod report;
#[cfg(test)]
mod tests;

pub use check::{CheckContext, Original, SignedTwin, check};
pub use finding::{Finding, Findings, Rule, Severity};
pub use line::{Attachment, Category, Edit, Invalid, Line, clean_text};
pub use money::{Currency, Usd};
pub use policy::{Data, Policy, Project};
pub use progress::{Decision, Progress, State};
pub use provenance::{Field, Provenance};
pub use report::{Employee, PolicyStamp, Report};
