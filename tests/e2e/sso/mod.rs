//! Single sign-on: in Chromium against npm's `oidc-provider`, and by script against a provider
//! that can misbehave.

mod browser;
mod commands;
mod invitations;
mod mock;
mod providers;
pub mod rig;
mod sessions;
mod signing_in;
