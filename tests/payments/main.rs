//! The expense and approvals apps together, in process, with a relay that a test steps by hand.

mod agents;
mod company;
mod property;
mod restores;
mod runs;
mod twins;
mod upgrade;
