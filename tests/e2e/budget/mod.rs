//! The tools of many apps fit an agent's limits, and the agent still reaches every tool.

mod changes;
mod company;
mod find;
mod frames;
mod settings;
mod size;
