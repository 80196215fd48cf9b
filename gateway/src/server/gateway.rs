//! The running gateway: what every request shares.

use std::{collections::HashMap, sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use axum::Router;
use loggia_database::Database;
use loggia_protocol::Refusal;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    admin::Traffic,
    mcp::{page_tools::PageTools, tabs::Tabs},
};
use crate::{
    apps::AppRegistry,
    audit::{self, Audit},
    base::{
        Current,
        keys::Keys,
        push::{Push, PushHub},
        store,
    },
    calls::{
        Pipeline,
        approval::Approvals,
        pauses::{self, store::Operator},
    },
    config::{Config, Mistake},
    identity::{
        oauth::{Connections, consents},
        oidc::{self, Oidc},
        passkey,
        session::{Person, Sessions, personas, services::Services},
    },
    proxy::Proxy,
    relay,
    tools::Catalog,
};

pub struct Gateway {
    pub(super) database: Database,
    pub(super) keys: Arc<Keys>,
    pub(super) audit: Arc<Audit>,
    pub(super) audit_verifier: super::endpoints::audit::Verifier,
    pub(super) sessions: Arc<Sessions>,
    pub(super) connections: Connections,
    pub(super) page_tools: PageTools,
    pub(super) tabs: Tabs,
    pub(super) oidc: Arc<Oidc>,
    pub(super) push: Arc<PushHub>,
    pub(super) calls: Arc<Pipeline>,
    pub(super) approvals: Arc<Approvals>,
    /// Requests that were for no app.
    pub(super) traffic: Traffic,
    /// What keeps the config's files, as they are saved now, from being wholly in force.
    pub(super) unapplied: ArcSwap<Vec<Mistake>>,
    /// Served under `/_loggia/demo/`.
    pub(super) demo: Option<Router<Arc<Self>>>,
    /// Cancelled when balancers should stop sending requests, which may be before the drain.
    pub(super) leaving: CancellationToken,
    /// Cancelled when the gateway starts to drain.
    pub(super) stopping: CancellationToken,
    /// Work that a drain waits for.
    pub(super) in_flight: TaskTracker,
    snapshot: ArcSwap<Snapshot>,
    /// Parts of the snapshot, for the lower layers' work that outlives one.
    config: Current<Config>,
    registry: Current<AppRegistry>,
}

/// One config in force, and all that is made from it. A request keeps the one that it began with.
pub struct Snapshot {
    pub config: Arc<Config>,
    pub registry: Arc<AppRegistry>,
    pub catalog: Arc<Catalog>,
    pub proxy: Arc<Proxy>,
    pub services: Services,
    /// By app id.
    pub traffic: HashMap<String, Arc<Traffic>>,
    pub since: jiff::Timestamp,
}

impl Snapshot {
    fn new(
        registry: Arc<AppRegistry>,
        proxy: Proxy,
        push: &Arc<PushHub>,
        database: &Database,
        previous: Option<&Self>,
    ) -> Self {
        let ids = registry.config.apps.iter().map(|app| &app.id);
        let traffic =
            |id: &String| previous.and_then(|it| it.traffic.get(id).cloned()).unwrap_or_default();
        Self {
            config: registry.config.clone(),
            catalog: Catalog::new(&registry, previous.map(|it| &*it.catalog), push, database)
                .into(),
            proxy: proxy.into(),
            services: Services::new(&registry.config, previous.map(|it| &it.services)),
            traffic: ids.map(|id| (id.clone(), traffic(id))).collect(),
            since: jiff::Timestamp::now(),
            registry,
        }
    }
}

impl Gateway {
    /// Opens the store and starts watching the apps. [`serve`](super::serve) takes it from there.
    pub async fn open(
        config: Config,
        demo: Option<Router<Arc<Self>>>,
    ) -> anyhow::Result<Arc<Self>> {
        let database = store::open(&config.store).await?;
        let keys = Arc::new(Keys::open(database.reserved()).await?);
        let push = Arc::<PushHub>::default();
        let personas = personas::of(&config);
        personas::follow(&database, &personas).await?;
        audit::people::backfill(&database).await?;
        let feed = store::notices::Feed::open(&database).await?;
        let audit = Arc::new(Audit::start(database.clone()));
        audit.commit(&audit::Entry::config("started", &config)).await?;
        let (stopping, in_flight) = (CancellationToken::new(), TaskTracker::new());
        let sessions = Arc::new(Sessions::new(database.clone()));
        let approvals = Arc::new(Approvals::new(database.clone(), push.clone()));
        let apps = Arc::new(AppRegistry::new(config.into(), None, &keys));
        let config = Current::new(apps.config.clone().into());
        let registry = Current::new(apps.clone().into());
        let oidc = Arc::new(Oidc::new(config.clone(), database.clone(), sessions.clone()));
        let proxy = Proxy::new(
            &apps.config.public_url,
            registry.clone(),
            sessions.clone(),
            push.clone(),
            stopping.clone(),
        );

        in_flight.spawn(relay::run(database.clone(), registry.clone(), stopping.clone()));
        tokio::spawn(audit::upkeep::run(database.clone(), keys.clone(), stopping.clone()));
        tokio::spawn(audit::retention::run(
            database.clone(),
            keys.clone(),
            config.clone(),
            stopping.clone(),
        ));
        tokio::spawn(audit::feed::run(
            database.clone(),
            keys.clone(),
            config.clone(),
            stopping.clone(),
        ));
        tokio::spawn(oidc::refresh::run(oidc.clone(), stopping.clone(), in_flight.clone()));
        let gateway = Arc::new(Self {
            snapshot: ArcSwap::from_pointee(Snapshot::new(apps, proxy, &push, &database, None)),
            calls: Pipeline::new(&database, audit.clone(), approvals.clone(), in_flight.clone())
                .into(),
            connections: Connections::new(database.clone(), sessions.clone()),
            page_tools: PageTools::new(database.clone()),
            tabs: Tabs::default(),
            audit_verifier: <_>::default(),
            traffic: Traffic::default(),
            unapplied: ArcSwap::default(),
            database,
            keys,
            audit,
            sessions,
            oidc,
            push,
            approvals,
            demo,
            leaving: stopping.child_token(),
            stopping,
            in_flight,
            config,
            registry,
        });
        gateway.calls.pauses.refresh().await?;
        gateway.in_flight.spawn(gateway.calls.clone().follow_store(gateway.stopping.clone()));
        tokio::spawn(super::upkeep::run(gateway.clone(), feed, personas));
        Ok(gateway)
    }

    /// Puts a new config in force. An app whose settings are the same keeps its connections and
    /// cached lists.
    pub fn apply(&self, config: Config) {
        self.audit.note(&audit::Entry::config("applied", &config));
        let previous = self.snapshot();
        let apps = Arc::new(AppRegistry::new(config.into(), Some(&previous.registry), &self.keys));
        let proxy = previous.proxy.with_page(&apps.config.public_url);
        self.config.store(apps.config.clone());
        self.registry.store(apps.clone());
        self.snapshot.store(
            Snapshot::new(apps.clone(), proxy, &self.push, &self.database, Some(&previous)).into(),
        );
        previous.services.end_those_not_in(&self.snapshot().services);
        previous.registry.retire_apps_not_in(Some(&apps));
        self.push.send(None, Push::Everything);
    }

    /// For the demo's reset: lifts every pause, ends the personas' approval requests and removes
    /// their passkeys.
    pub async fn reset_personas(&self) -> Result<(), Refusal> {
        let resumed = pauses::store::resume_all(&self.database, Operator::Shell("demo")).await;
        resumed.and(self.calls.pauses.refresh().await).map_err(store::unavailable)?;
        for Person { sub, .. } in personas::of(&self.snapshot().config) {
            self.approvals.outdate_all(&sub).await?;
            passkey::manage::reset(&self.database, &sub).await.map_err(store::unavailable)?;
        }
        Ok(())
    }

    /// Ends an agent's connection, and its requests for approval.
    pub(super) async fn disconnect(
        &self,
        stored: &consents::StoredConnection,
        why: &str,
    ) -> Result<(), Refusal> {
        consents::end(&self.database, stored, why).await.map_err(store::unavailable)?;
        self.connections.invalidate(&stored.session);
        self.approvals.end_with(&stored.sub, &stored.consent.agent.connection).await
    }

    /// Fails `/readyz`. Returns how long to go on serving, until balancers have noticed.
    pub fn announce_shutdown(&self) -> Duration {
        self.leaving.cancel();
        self.snapshot().config.shutdown_delay
    }

    pub(super) fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshot.load_full()
    }
}
