//! Registers [`Connection`] with sqlx's `Any`, in place of the stock PostgreSQL driver.
//!
//! sqlx takes a driver only as a whole `Database`, though `Any` uses nothing of one but its way to
//! connect. So this file holds no logic, and the other associated types have no values.

use std::{borrow::Cow, str::FromStr, time::Duration};

use futures_util::future::ready;
use log::LevelFilter;
use sqlx::{
    ColumnIndex, ConnectOptions, Either, Encode, Error, SqlStr, Transaction, Type,
    any::{AnyConnectOptions, AnyTypeInfo},
    error::BoxDynError,
    postgres::PgConnectOptions,
};
use sqlx_core::{
    Url,
    any::{AnyConnectionBackend as Backend, driver::AnyDriver},
    transaction::TransactionManager,
};

use super::Connection;

pub const DRIVER: AnyDriver = AnyDriver::without_migrate::<Driver>();

#[derive(Debug)]
pub struct Driver;

#[derive(Clone, Debug)]
pub struct Options(PgConnectOptions);

#[derive(Clone, Debug)]
pub enum Never {}

#[derive(Default)]
pub struct NoArguments;

impl sqlx::Database for Driver {
    type Connection = Connection;
    type TransactionManager = Self;
    type Row = Never;
    type QueryResult = ();
    type Column = Never;
    type TypeInfo = AnyTypeInfo;
    type Value = Never;
    type ValueRef<'r> = Never;
    type Arguments = NoArguments;
    type ArgumentBuffer = ();
    type Statement = Never;

    const NAME: &str = sqlx::Postgres::NAME;
    const URL_SCHEMES: &[&str] = sqlx::Postgres::URL_SCHEMES;
}

impl TryFrom<&AnyConnectOptions> for Options {
    type Error = Error;

    fn try_from(options: &AnyConnectOptions) -> sqlx::Result<Self> {
        Self::from_url(&options.database_url)
    }
}

impl FromStr for Options {
    type Err = Error;

    fn from_str(url: &str) -> sqlx::Result<Self> {
        url.parse().map(Self)
    }
}

#[rustfmt::skip]
impl ConnectOptions for Options {
    type Connection = Connection;

    fn from_url(url: &Url) -> sqlx::Result<Self> { PgConnectOptions::from_url(url).map(Self) }
    async fn connect(&self) -> sqlx::Result<Connection> { Connection::open(self.0.clone()).await }
    fn log_statements(self, level: LevelFilter) -> Self { Self(self.0.log_statements(level)) }
    fn log_slow_statements(self, level: LevelFilter, time: Duration) -> Self {
        Self(self.0.log_slow_statements(level, time))
    }
}

#[rustfmt::skip]
impl sqlx::Connection for Connection {
    type Database = Driver;
    type Options = Options;

    async fn close(self) -> sqlx::Result<()> { Backend::close(Box::new(self)).await }
    async fn close_hard(self) -> sqlx::Result<()> { Backend::close_hard(Box::new(self)).await }
    async fn ping(&mut self) -> sqlx::Result<()> { Backend::ping(self).await }
    async fn flush(&mut self) -> sqlx::Result<()> { Backend::flush(self).await }
    fn should_flush(&self) -> bool { Backend::should_flush(self) }
    fn shrink_buffers(&mut self) { Backend::shrink_buffers(self) }
    fn begin(&mut self) -> impl Future<Output = sqlx::Result<Transaction<'_, Driver>>> + Send {
        ready(Err(Error::BeginFailed))
    }
}

#[rustfmt::skip]
impl TransactionManager for Driver {
    type Database = Self;

    async fn begin(it: &mut Connection, sql: Option<SqlStr>) -> sqlx::Result<()> { it.begin(sql).await }
    async fn commit(it: &mut Connection) -> sqlx::Result<()> { it.commit().await }
    async fn rollback(it: &mut Connection) -> sqlx::Result<()> { it.rollback().await }
    fn start_rollback(it: &mut Connection) { it.start_rollback() }
    fn get_transaction_depth(it: &Connection) -> usize { it.get_transaction_depth() }
}

#[rustfmt::skip]
impl sqlx::Arguments for NoArguments {
    type Database = Driver;

    fn reserve(&mut self, _: usize, _: usize) {}
    fn len(&self) -> usize { 0 }
    fn add<'t, T: Encode<'t, Driver> + Type<Driver>>(&mut self, _: T) -> Result<(), BoxDynError> {
        Err("no type can be bound".into())
    }
}

#[rustfmt::skip]
impl sqlx::Row for Never {
    type Database = Driver;

    fn columns(&self) -> &[Self] { match *self {} }
    fn try_get_raw<I: ColumnIndex<Self>>(&self, _: I) -> sqlx::Result<Self> { match *self {} }
}

#[rustfmt::skip]
impl sqlx::Column for Never {
    type Database = Driver;

    fn ordinal(&self) -> usize { match *self {} }
    fn name(&self) -> &str { match *self {} }
    fn type_info(&self) -> &AnyTypeInfo { match *self {} }
}

#[rustfmt::skip]
impl sqlx::Value for Never {
    type Database = Driver;

    fn as_ref(&self) -> Self { match *self {} }
    fn type_info(&self) -> Cow<'_, AnyTypeInfo> { match *self {} }
    fn is_null(&self) -> bool { match *self {} }
}

#[rustfmt::skip]
impl sqlx::ValueRef<'_> for Never {
    type Database = Driver;

    fn to_owned(&self) -> Self { match *self {} }
    fn type_info(&self) -> Cow<'_, AnyTypeInfo> { match *self {} }
    fn is_null(&self) -> bool { match *self {} }
}

#[rustfmt::skip]
impl sqlx::Statement for Never {
    type Database = Driver;

    fn into_sql(self) -> SqlStr { match self {} }
    fn sql(&self) -> &SqlStr { match *self {} }
    fn parameters(&self) -> Option<Either<&[AnyTypeInfo], usize>> { match *self {} }
    fn columns(&self) -> &[Self] { match *self {} }
    sqlx_core::impl_statement_query!(NoArguments);
}
