//! sqlx's PostgreSQL connection, made to work through a pooler and to recover from a failover.

mod driver;

use std::time::{Duration, Instant};

use futures_util::{
    FutureExt, StreamExt, TryFutureExt, TryStreamExt,
    future::BoxFuture,
    stream::{self, BoxStream},
};
use parking_lot::Mutex;
use sqlx::{
    Either, Error, PgConnection, SqlStr,
    any::{AnyArguments, AnyQueryResult, AnyRow, AnyStatement, AnyTypeInfo},
    postgres::PgConnectOptions,
};
use sqlx_core::any::AnyConnectionBackend as Backend;

pub use self::driver::DRIVER;
use crate::with_timeout;

const PING_TIMEOUT: Duration = Duration::from_secs(2);
/// A connection that answered this recently needs no ping.
const FRESH_FOR: Duration = Duration::from_secs(1);

/// How each changing transaction starts. A stalled process loses its locks before others stop
/// waiting for them. Behind a pooler, only a transaction's own settings hold.
pub const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '5s';
    SET LOCAL idle_in_transaction_session_timeout = '4s'";

/// sqlx sends `DateStyle` as it connects, which only a server that it reached directly sees.
pub const IS_POOLED_AND_READ_ONLY: &str =
    "SELECT source <> 'client', current_setting('transaction_read_only') = 'on'
     FROM pg_settings WHERE name = 'DateStyle'";

/// When a connection last found its server gone or demoted. All that were opened before then lead
/// to the same server, so none is used again.
static LAST_FAILOVER: Mutex<Option<Instant>> = Mutex::new(None);

/// When a connection was last opened to a server that takes writes. Those that were opened before
/// then to one that takes none lead to the old primary.
static LAST_PRIMARY: Mutex<Option<Instant>> = Mutex::new(None);

type Step = Either<AnyQueryResult, AnyRow>;

#[derive(Debug)]
pub struct Connection {
    inner: PgConnection,
    /// A pooler may give each transaction to another server process.
    is_pooled: bool,
    health: Health,
}

#[derive(Debug)]
struct Health {
    opened: Instant,
    is_read_only: bool,
    /// When the last request was answered in full. `None` after one failed or was dropped.
    answered: Option<Instant>,
}

impl Connection {
    async fn open(options: PgConnectOptions) -> sqlx::Result<Self> {
        let opened = Instant::now();
        // PgBouncer refuses a client that sends this setting.
        let options = options.extra_float_digits(None);
        let mut inner = sqlx::ConnectOptions::connect(&options).await?;
        let facts = sqlx::raw_sql(IS_POOLED_AND_READ_ONLY).fetch_one(&mut inner).await?;
        let (is_pooled, is_read_only): (bool, bool) = sqlx::FromRow::from_row(&facts)?;
        if !is_pooled {
            sqlx::raw_sql("SET lock_timeout = '5s'").execute(&mut inner).await?;
        }
        if !is_read_only {
            *LAST_PRIMARY.lock() = Some(opened);
        }
        let health = Health { opened, is_read_only, answered: Some(Instant::now()) };
        Ok(Self { inner, is_pooled, health })
    }

    /// sqlx prepares a statement and runs it in two exchanges. Only a transaction keeps a pooler
    /// from sending those to different processes.
    async fn in_own_transaction(
        inner: &mut PgConnection,
        query: SqlStr,
        arguments: Option<AnyArguments>,
    ) -> sqlx::Result<Vec<Step>> {
        let mut transaction = sqlx::Connection::begin_with(inner, BEGIN).await?;
        let steps = Backend::fetch_many(&mut *transaction, query, false, arguments);
        let steps = steps.try_collect().await?;
        transaction.commit().await.map(|()| steps)
    }
}

impl Health {
    fn watch<'a, T: Send + 'a>(
        &'a mut self,
        request: BoxFuture<'a, sqlx::Result<T>>,
    ) -> BoxFuture<'a, sqlx::Result<T>> {
        self.answered = None;
        request.inspect(|result| self.note(result.as_ref().err())).boxed()
    }

    fn note(&mut self, error: Option<&Error>) {
        self.answered = error.is_none().then(Instant::now);
        // The age keeps a server that stays read-only from causing a storm of connections.
        if error.is_some_and(suggests_failover)
            && self.opened.elapsed() > FRESH_FOR
            && !self.is_retired()
        {
            *LAST_FAILOVER.lock() = Some(Instant::now());
        }
    }

    fn is_retired(&self) -> bool {
        let opened_before = |event: &Mutex<_>| Some(self.opened) < *event.lock();
        opened_before(&LAST_FAILOVER) || (self.is_read_only && opened_before(&LAST_PRIMARY))
    }
}

/// The server is unreachable, shutting down, or read-only.
fn suggests_failover(error: &Error) -> bool {
    let code = error.as_database_error().and_then(|it| it.code());
    matches!(error, Error::Io(_)) || code.is_some_and(|it| it == "25006" || it.starts_with("57P"))
}

impl Backend for Connection {
    fn name(&self) -> &str {
        self.inner.name()
    }

    /// The pool pings a connection whenever it lends it or gets it back, and drops one that fails.
    fn ping(&mut self) -> BoxFuture<'_, sqlx::Result<()>> {
        Box::pin(async {
            if self.health.is_retired() {
                return Err(std::io::Error::other("the server may have been replaced").into());
            }
            let ping = with_timeout(PING_TIMEOUT, self.inner.ping());
            match self.health.answered {
                Some(at) if at.elapsed() < FRESH_FOR => Ok(()),
                Some(_) => self.health.watch(ping.boxed()).await,
                // It may be busy with a query that was given up, which says nothing of the server.
                None => ping.await.inspect(|()| self.health.note(None)),
            }
        })
    }

    fn fetch_many(
        &mut self,
        query: SqlStr,
        persistent: bool,
        arguments: Option<AnyArguments>,
    ) -> BoxStream<'_, sqlx::Result<Step>> {
        let Self { inner, is_pooled, health } = self;
        let mut steps = match *is_pooled && !Backend::is_in_transaction(inner) {
            true => Self::in_own_transaction(inner, query, arguments)
                .map_ok(|steps| stream::iter(steps).map(Ok))
                .try_flatten_stream()
                .boxed(),
            false => inner.fetch_many(query, persistent && !*is_pooled, arguments),
        };
        health.answered = None;
        let mut has_failed = false;
        let watched = stream::poll_fn(move |context| {
            let step = std::task::ready!(steps.poll_next_unpin(context));
            match &step {
                Some(Err(error)) => {
                    has_failed = true;
                    health.note(Some(error));
                }
                None if !has_failed => health.note(None),
                _ => {}
            }
            step.into()
        });
        watched.boxed()
    }

    /// Reads to the end, since a statement that commits itself can still fail after its first row.
    fn fetch_optional(
        &mut self,
        query: SqlStr,
        persistent: bool,
        arguments: Option<AnyArguments>,
    ) -> BoxFuture<'_, sqlx::Result<Option<AnyRow>>> {
        let steps = self.fetch_many(query, persistent, arguments);
        let first = |row: Option<AnyRow>, step: Step| std::future::ready(Ok(row.or(step.right())));
        steps.try_fold(None, first).boxed()
    }

    fn begin(&mut self, statement: Option<SqlStr>) -> BoxFuture<'_, sqlx::Result<()>> {
        self.health.watch(self.inner.begin(statement))
    }

    fn commit(&mut self) -> BoxFuture<'_, sqlx::Result<()>> {
        self.health.watch(self.inner.commit())
    }

    fn rollback(&mut self) -> BoxFuture<'_, sqlx::Result<()>> {
        self.health.watch(self.inner.rollback())
    }

    /// Only queues it. The next ping sends it.
    fn start_rollback(&mut self) {
        self.health.answered = None;
        self.inner.start_rollback();
    }

    fn get_transaction_depth(&self) -> usize {
        self.inner.get_transaction_depth()
    }

    fn prepare_with<'c, 'q: 'c>(
        &'c mut self,
        sql: SqlStr,
        parameters: &[AnyTypeInfo],
    ) -> BoxFuture<'c, sqlx::Result<AnyStatement>> {
        self.health.watch(self.inner.prepare_with(sql, parameters))
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, sqlx::Result<()>> {
        Box::new(self.inner).close()
    }

    fn close_hard(self: Box<Self>) -> BoxFuture<'static, sqlx::Result<()>> {
        with_timeout(PING_TIMEOUT, Box::new(self.inner).close_hard()).boxed()
    }

    fn shrink_buffers(&mut self) {
        self.inner.shrink_buffers();
    }

    fn flush(&mut self) -> BoxFuture<'_, sqlx::Result<()>> {
        self.inner.flush()
    }

    fn should_flush(&self) -> bool {
        self.inner.should_flush()
    }
}
