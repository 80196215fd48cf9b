//! The running gateway: what every request shares.

use std::sync::Arc;

use arc_swap::ArcSwap;
use axum::Router;
use loggia_database::Database;
use loggia_protocol::Refusal;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    admin::Traffic,
    approval::Approvals,
    audit::{self, Audit},
    call::Pipeline,
    config::{Config, Mistake},
    estate::Estate,
    keys::Keys,
    live::{Hub, Push},
    session::{Person, Sessions, personas},
    store, upkeep,
};

pub struct Gateway {
    pub(crate) database: Database,
    pub audit: Arc<Audit>,
    pub(crate) keys: Arc<Keys>,
    pub(crate) sessions: Sessions,
    pub(crate) oidc: crate::oidc::Current,
    pub(crate) live: Arc<Hub>,
    pub(crate) calls: Arc<Pipeline>,
    pub(crate) approvals: Arc<Approvals>,
    /// Requests that were for no app.
    pub(crate) traffic: Traffic,
    /// What keeps the config's files, as they are saved now, from being wholly in force.
    pub(crate) unapplied: ArcSwap<Vec<Mistake>>,
    /// Served under `/_loggia/demo/`.
    pub(crate) demo: Option<Router<Arc<Self>>>,
    /// Cancelled when the gateway starts to drain.
    pub(crate) stopping: CancellationToken,
    /// Work that a drain waits for.
    pub(crate) in_flight: TaskTracker,
    estate: ArcSwap<Estate>,
}

impl Gateway {
    /// Opens the store and starts watching the apps. [`serve`](crate::serve) takes it from there.
    pub async fn open(
        config: Config,
        demo: Option<Router<Arc<Self>>>,
    ) -> anyhow::Result<Arc<Self>> {
        let database = store::open(&config.store).await?;
        let keys = Arc::new(Keys::open(database.clone()).await?);
        let live = Arc::<Hub>::default();
        let personas = personas::of(&config);
        personas::follow(&database, &personas).await?;
        let seen = store::notices::latest(&database).await?;
        let audit = Arc::new(Audit::start(database.clone()));
        audit.commit(&audit::Entry::config("started", &config)).await?;
        let approvals = Arc::new(Approvals::new(database.clone(), live.clone()));
        let in_flight = TaskTracker::new();
        let calls = Pipeline::new(&database, audit.clone(), approvals.clone(), in_flight.clone());
        let gateway = Arc::new(Self {
            audit,
            sessions: Sessions::new(database.clone()),
            estate: ArcSwap::from_pointee(Estate::new(config, None, &keys, &live)),
            oidc: <_>::default(),
            calls: calls.into(),
            approvals,
            traffic: Traffic::default(),
            unapplied: ArcSwap::default(),
            stopping: CancellationToken::new(),
            in_flight,
            database,
            keys,
            live,
            demo,
        });
        tokio::spawn(upkeep::run(gateway.clone(), seen, personas));
        gateway.in_flight.spawn(crate::relay::run(gateway.clone()));
        tokio::spawn(audit::upkeep::run(gateway.clone()));
        tokio::spawn(crate::oidc::refresh::run(gateway.clone()));
        Ok(gateway)
    }

    /// Puts a new config in force. An app whose settings are the same keeps its connections and
    /// cached lists.
    pub fn apply(&self, config: Config) {
        self.audit.note(&audit::Entry::config("applied", &config));
        let previous = self.estate();
        let estate = Arc::new(Estate::new(config, Some(&previous), &self.keys, &self.live));
        self.estate.store(estate.clone());
        previous.retire_apps_not_in(Some(&estate));
        self.live.tell_everyone(Push::Everything);
    }

    /// Ends the personas' approval requests and removes their passkeys, for the demo's reset.
    pub async fn reset_personas(&self) -> Result<(), Refusal> {
        for Person { sub, .. } in personas::of(&self.estate().config) {
            self.approvals.outdate_all(&sub).await?;
            crate::reset_passkeys(&self.database, &sub).await.map_err(store::unavailable)?;
        }
        Ok(())
    }

    /// The config in force, with its apps. A request keeps the one that it began with.
    pub(crate) fn estate(&self) -> Arc<Estate> {
        self.estate.load_full()
    }
}
