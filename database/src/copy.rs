//! Copies a SQLite database into PostgreSQL. The tables come from SQLite's own catalog.

use futures_util::TryStreamExt;
use sha2::{Digest, Sha256};
use sqlx::{AnyConnection, AssertSqlSafe, Row, any::AnyRow};

use crate::bulk::{self, Value};

/// One statement takes this many rows, or fewer that have this many bytes.
const STEP_ROWS: usize = 5000;
const STEP_BYTES: usize = 8 << 20;

pub struct Table {
    pub name: String,
    /// Each with a null of its type.
    columns: Vec<(String, Value<'static>)>,
}

/// Stands for a table's rows, in any order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fingerprint {
    pub rows: u64,
    sum: u128,
}

/// Every table but `migrations`, each after those that it refers to.
pub async fn tables(sqlite: &mut AnyConnection) -> sqlx::Result<Vec<Table>> {
    let names = sqlx::query_scalar::<_, String>(
        "WITH RECURSIVE depths (name, depth) AS (
            SELECT name, 0 FROM sqlite_schema
            WHERE type = 'table' AND name <> 'migrations' AND name NOT GLOB 'sqlite_*'
            UNION SELECT child.name, depth + 1
            FROM depths, sqlite_schema AS child, pragma_foreign_key_list(child.name) AS reference
            WHERE reference.\"table\" = depths.name AND child.name <> depths.name AND depth < 100
         ) SELECT name FROM depths GROUP BY name ORDER BY MAX(depth), name",
    );
    let mut tables = Vec::new();
    for name in names.fetch_all(&mut *sqlite).await? {
        let columns = "SELECT name, type FROM pragma_table_info($1)";
        let columns = sqlx::query_as::<_, (String, String)>(columns).bind(&name);
        let columns = columns.fetch_all(&mut *sqlite).await?.into_iter().map(|(name, kind)| {
            let null = match &*kind {
                "TEXT" => Value::Text(None),
                "BYTEA" => Value::Bytes(None),
                _ => Value::Int(None),
            };
            (name, null)
        });
        tables.push(Table { columns: columns.collect(), name });
    }
    Ok(tables)
}

impl Table {
    pub async fn count(&self, connection: &mut AnyConnection) -> sqlx::Result<i64> {
        let count = AssertSqlSafe(format!("SELECT COUNT(*) FROM {}", quoted(&self.name)));
        sqlx::query_scalar(count).fetch_one(connection).await
    }

    /// Gives the fingerprint of what it read. `progress` hears of each step's number of rows.
    pub async fn copy(
        &self,
        sqlite: &mut AnyConnection,
        postgres: &mut AnyConnection,
        progress: impl Fn(u64),
    ) -> sqlx::Result<Fingerprint> {
        let insert = format!("INSERT INTO {} ({}) {{rows}}", quoted(&self.name), self.names());
        let mut source = sqlx::query(self.select()).fetch(sqlite);
        let mut fingerprint = Fingerprint::default();
        loop {
            let (mut step, mut bytes) = (Vec::new(), 0);
            while step.len() < STEP_ROWS
                && bytes < STEP_BYTES
                && let Some(row) = source.try_next().await?
            {
                bytes += fingerprint.add(&self.values(&row)?);
                step.push(row);
            }
            let rows = step.iter().map(|row| self.values(row)).collect::<sqlx::Result<Vec<_>>>()?;
            bulk::execute(postgres, &insert, &rows).await?;
            progress(rows.len() as u64);
            if step.len() < STEP_ROWS && bytes < STEP_BYTES {
                return Ok(fingerprint);
            }
        }
    }

    pub async fn fingerprint(
        &self,
        connection: &mut AnyConnection,
        progress: impl Fn(u64),
    ) -> sqlx::Result<Fingerprint> {
        let mut rows = sqlx::query(self.select()).fetch(connection);
        let mut fingerprint = Fingerprint::default();
        while let Some(row) = rows.try_next().await? {
            fingerprint.add(&self.values(&row)?);
            progress(1);
        }
        Ok(fingerprint)
    }

    fn select(&self) -> AssertSqlSafe<String> {
        AssertSqlSafe(format!("SELECT {} FROM {}", self.names(), quoted(&self.name)))
    }

    fn names(&self) -> String {
        Vec::from_iter(self.columns.iter().map(|(name, _)| quoted(name))).join(", ")
    }

    fn values<'r>(&self, row: &'r AnyRow) -> sqlx::Result<Vec<Value<'r>>> {
        let value = |(at, (_, null)): (usize, &(String, Value))| match null {
            Value::Int(_) => row.try_get(at).map(Value::Int),
            Value::Text(_) => row.try_get(at).map(Value::Text),
            Value::Bytes(_) => row.try_get(at).map(Value::Bytes),
        };
        self.columns.iter().enumerate().map(value).collect()
    }
}

impl Fingerprint {
    /// Returns the row's size.
    fn add(&mut self, row: &[Value]) -> usize {
        let (mut hash, mut size) = (Sha256::new(), 0);
        let mut feed = |bytes: Option<&[u8]>| {
            hash.update(bytes.map_or(u64::MAX, |it| it.len() as u64).to_be_bytes());
            hash.update(bytes.unwrap_or_default());
            size += bytes.map_or(0, <[u8]>::len);
        };
        for value in row {
            match *value {
                Value::Int(number) => feed(number.map(i64::to_be_bytes).as_ref().map(|it| &it[..])),
                Value::Text(text) => feed(text.map(str::as_bytes)),
                Value::Bytes(bytes) => feed(bytes),
            }
        }
        let hash = hash.finalize();
        self.sum = self.sum.wrapping_add(u128::from_be_bytes(std::array::from_fn(|at| hash[at])));
        self.rows += 1;
        size
    }
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
