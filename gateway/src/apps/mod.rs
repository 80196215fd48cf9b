//! The apps behind the gateway: who may enter each, and how a request reaches it.

mod access;
mod app;
pub mod health;
pub mod hints;
pub mod host_check;
mod routes;
#[cfg(test)]
pub mod testing;
pub mod upstream;
mod visitor;

use std::{collections::HashMap, sync::Arc};

pub use self::{
    access::AppAccess,
    app::{App, Via},
    routes::{BodyFormats, Readings},
    visitor::Visitor,
};
use crate::{base::keys::Keys, config::Config};

/// The apps of one config.
pub struct AppRegistry {
    pub config: Arc<Config>,
    /// In the config's order.
    pub apps: Vec<Arc<App>>,
    by_id: HashMap<String, Arc<App>>,
}

impl AppRegistry {
    /// An app whose settings are the same as in `previous` keeps its connections.
    pub fn new(config: Arc<Config>, previous: Option<&Self>, keys: &Arc<Keys>) -> Self {
        let apps = config.apps.iter().map(|settings| {
            let unchanged = previous
                .filter(|previous| previous.config.public_url == config.public_url)
                .and_then(|previous| previous.app(&settings.id))
                .filter(|app| app.config == *settings);
            unchanged.cloned().unwrap_or_else(|| {
                health::monitor(App::new(settings.clone(), &config.public_url, keys.clone()).into())
            })
        });
        let apps: Vec<_> = apps.collect();
        let by_id = apps.iter().map(|app| (app.id().to_owned(), app.clone())).collect();
        Self { config, apps, by_id }
    }

    pub fn app(&self, id: &str) -> Option<&Arc<App>> {
        self.by_id.get(id)
    }

    pub fn retire_apps_not_in(&self, successor: Option<&Self>) {
        for app in &self.apps {
            let next = successor.and_then(|successor| successor.app(app.id()));
            if !next.is_some_and(|next| Arc::ptr_eq(next, app)) {
                app.retired.cancel();
            }
        }
    }
}
