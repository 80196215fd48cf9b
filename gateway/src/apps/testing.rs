//! A store, and a registry with the app `shop`, for the tests of the layers above.

use std::{net::SocketAddr, sync::Arc};

use loggia_database::{Database, testing::new_database};
use tempfile::TempDir;

use super::AppRegistry;
use crate::{
    base::{keys::Keys, store},
    config::Config,
};

pub async fn shop_at(address: SocketAddr) -> (AppRegistry, Database, TempDir) {
    let folder = TempDir::new().unwrap();
    let database = store::open(&new_database(&folder.path().join("db")).await).await.unwrap();
    let text = format!(
        "public_url = 'http://loggia.localhost'
         signin.demo.personas.chen = {{ name = 'Chen', roles = ['employee'] }}
         apps.shop = {{ upstream = 'http://{address}', roles = ['employee'], tools = 'server' }}"
    );
    let keys = Arc::new(Keys::open(database.clone()).await.unwrap());
    (AppRegistry::new(Config::parse("", &text).unwrap().into(), None, &keys), database, folder)
}
