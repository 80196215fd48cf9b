//! Outside programs behind the gateway, unchanged. `tests/field` installs them and runs these.

mod agents;
mod gitea;
mod glewlwyd;
mod no_browser;
mod pages;
