//! A running app.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use axum::serve::ListenerExt;
use loggia_database::Database;
use loggia_protocol::{Change, Claims, Refusal};
use tokio::{net::TcpListener, sync::broadcast};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use url::Url;

use crate::{Action, App, Result, Traffic, Tx, assertion::Verifier, changes, retention, routes};

const MIGRATIONS: &[&str] = &[include_str!("schema.sql"), include_str!("deliveries.sql")];
/// How long the gateway has to turn to another replica before this one stops listening.
const DRAIN_NOTICE_PERIOD: Duration = Duration::from_secs(1);
/// How long requests may then take to finish.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);

/// Where an app keeps its data, and which gateway it trusts.
#[derive(Clone, Debug, clap::Args)]
pub struct Settings {
    /// sqlite:FILE or postgres://USER@HOST/NAME
    #[arg(long, value_name = "URL", env = "DATABASE_URL", hide_env_values = true)]
    pub database: String,
    /// The gateway's public_url
    #[arg(long, value_name = "URL")]
    pub issuer: String,
    /// Where to fetch the gateway's keys [default: /.well-known/jwks.json under the issuer]
    #[arg(long, value_name = "URL")]
    pub jwks_url: Option<String>,
    /// This app's id in the gateway's config, if that is not its usual one
    #[arg(long)]
    pub id: Option<String>,
}

/// An app with its database open. A handle that is cheap to clone.
pub struct Kit<A: App>(Arc<Shared<A>>);

struct Shared<A: App> {
    app: Arc<A>,
    id: String,
    actions: Vec<Action<A>>,
    database: Database,
    verifier: Arc<Verifier>,
    changes: broadcast::Sender<Change>,
    stopping: CancellationToken,
    tasks: TaskTracker,
}

impl<A: App> Clone for Kit<A> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<A: App> Kit<A> {
    /// Opens and migrates the database. The gateway need not be up yet.
    pub async fn open(app: A, settings: Settings) -> anyhow::Result<Self> {
        let id = settings.id.unwrap_or_else(|| A::ID.into());
        let issuer = web_url("--issuer", &settings.issuer)?.origin().ascii_serialization();
        let jwks_url = settings.jwks_url.unwrap_or(format!("{issuer}/.well-known/jwks.json"));
        let verifier = Verifier::new(&issuer, &id, web_url("--jwks-url", &jwks_url)?)?;

        let database = async {
            let database = Database::open(&settings.database).await?;
            database.migrate(&format!("{}/kit", A::ID), MIGRATIONS).await?;
            database.migrate(A::ID, A::MIGRATIONS).await.map(|()| database)
        };
        let database = database.await.context("cannot open the database")?;
        backfill(&app, &database).await.context("cannot upgrade the database")?;
        Ok(Self(Arc::new(Shared {
            id,
            database,
            actions: app.actions(),
            app: Arc::new(app),
            verifier: Arc::new(verifier),
            changes: broadcast::Sender::new(changes::BACKLOG),
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
        })))
    }

    /// Answers on `listener` until `stop` completes. Then it lets requests finish and closes the
    /// database.
    pub async fn serve(
        self,
        listener: TcpListener,
        stop: impl Future<Output = ()> + Send,
    ) -> std::io::Result<()> {
        let Shared { stopping, tasks, database, changes, .. } = &*self.0;
        let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
        let server = axum::serve(listener, routes::router(self.clone()))
            .with_graceful_shutdown(stopping.clone().cancelled_owned());
        let drained = async {
            tokio::select! {
                served = server.into_future() => served?,
                never = retention::erase_periodically(&self) => match never {},
            }
            tasks.close();
            tasks.wait().await;
            database.close().await;
            Ok(())
        };
        let drain_timeout = async {
            stop.await;
            // A request that is already on its way to a connection would be lost if that closed now.
            if changes.send(Change::Draining).is_ok() {
                tokio::time::sleep(DRAIN_NOTICE_PERIOD).await;
            }
            stopping.cancel();
            tokio::time::sleep(DRAIN_TIMEOUT).await;
            tracing::warn!("stopping with requests unfinished");
            Ok(())
        };
        tokio::select! { result = drained => result, result = drain_timeout => result }
    }

    pub fn app(&self) -> &Arc<A> {
        &self.0.app
    }

    /// A snapshot. It waits for no writer.
    pub async fn read(&self) -> sqlx::Result<Tx> {
        Ok(Tx::new(self.0.database.read().await?, self.0.changes.clone()))
    }

    /// A transaction that holds the one write lock. It does nothing unless you commit it.
    pub async fn write(&self) -> sqlx::Result<Tx> {
        Ok(Tx::new(self.0.database.write().await?, self.0.changes.clone()))
    }

    /// Deletes every row that the app and the kit have, as a demo's reset does.
    pub async fn wipe(&self) -> anyhow::Result<()> {
        self.0.database.clear().await?;
        self.announce_everything();
        Ok(())
    }

    /// Has the gateway ask again for every list, page and event.
    pub fn announce_everything(&self) {
        for change in changes::EVERYTHING {
            self.0.changes.send(change).ok();
        }
    }

    pub(crate) fn id(&self) -> &str {
        &self.0.id
    }

    pub(crate) fn verifier(&self) -> &Arc<Verifier> {
        &self.0.verifier
    }

    pub(crate) fn actions(&self) -> &[Action<A>] {
        &self.0.actions
    }

    pub(crate) fn action(&self, name: &str) -> Result<&Action<A>, Refusal> {
        self.actions().iter().find(|action| action.tool.name == name).ok_or_else(|| {
            Refusal::not_found("unknown_tool", format!("{} has no tool named {name:?}.", A::TITLE))
        })
    }

    pub(crate) fn subscribe(&self) -> (broadcast::Receiver<Change>, CancellationToken) {
        (self.0.changes.subscribe(), self.0.stopping.clone())
    }

    /// Runs `work` to its end even if the request is dropped or the app is stopping.
    pub(crate) async fn uninterrupted<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        self.0.tasks.spawn(work).await?
    }

    pub(crate) async fn observe(&self, who: &Claims, traffic: Traffic<'_>) -> Result<()> {
        if !A::OBSERVES || !self.app().notices(self.read().await?.db(), who, traffic).await? {
            return Ok(());
        }
        let mut tx = self.write().await?;
        self.app().observe(&mut tx, who, traffic).await?;
        tx.commit().await
    }
}

async fn backfill(app: &impl App, database: &Database) -> anyhow::Result<()> {
    let mut tx = database.write().await?;
    app.backfill(&mut tx).await?;
    Ok(tx.commit().await?)
}

fn web_url(flag: &str, text: &str) -> anyhow::Result<Url> {
    let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    url.with_context(|| format!("{flag} must be an http:// or https:// URL, and {text:?} is not"))
}
