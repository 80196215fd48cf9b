//! One statement over many rows, in few round trips.
//!
//! `{rows}` in the SQL stands for a table of them: `INSERT INTO notes {rows}`, or
//! `DELETE FROM notes WHERE id IN ({rows})`. On SQLite the statement runs once for every few rows.

use std::fmt::Write;

use sqlx::{
    Any, AnyConnection, AssertSqlSafe, FromRow,
    any::{AnyArguments, AnyRow},
    query::QueryAs,
};

use crate::dialect::Dialect;

/// SQLite finds each placeholder by a linear search, so longer statements cost more for each row.
const SQLITE_ROWS: usize = 32;

/// A value of one of the three types of column, or its null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value<'a> {
    Int(Option<i64>),
    Text(Option<&'a str>),
    Bytes(Option<&'a [u8]>),
}

/// Runs `sql`, whose own placeholders `parameters` fill, and gives what it returns.
pub async fn fetch<'a, T>(
    connection: &mut AnyConnection,
    sql: &str,
    parameters: &[Value<'a>],
    rows: &[impl AsRef<[Value<'a>]> + Sync],
) -> sqlx::Result<Vec<T>>
where
    T: for<'r> FromRow<'r, AnyRow> + Send + Unpin,
{
    let dialect = Dialect::of(connection);
    let rows_at_once = match dialect {
        Dialect::Sqlite => SQLITE_ROWS,
        Dialect::Postgres => usize::MAX,
    };
    let mut returned = Vec::new();
    for rows in rows.chunks(rows_at_once) {
        returned
            .extend(statement(dialect, sql, parameters, rows).fetch_all(&mut *connection).await?);
    }
    Ok(returned)
}

/// Runs `sql`, which has no placeholders of its own and returns nothing.
pub async fn execute<'a>(
    connection: &mut AnyConnection,
    sql: &str,
    rows: &[impl AsRef<[Value<'a>]> + Sync],
) -> sqlx::Result<()> {
    fetch::<()>(connection, sql, &[], rows).await.map(drop)
}

/// Rows of one column.
pub fn column<'a>(values: impl IntoIterator<Item: Into<Value<'a>>>) -> Vec<[Value<'a>; 1]> {
    values.into_iter().map(|value| [value.into()]).collect()
}

type Statement<T> = QueryAs<'static, Any, T, AnyArguments>;

fn statement<'a, T: for<'r> FromRow<'r, AnyRow>>(
    dialect: Dialect,
    sql: &str,
    parameters: &[Value<'a>],
    rows: &[impl AsRef<[Value<'a>]>],
) -> Statement<T> {
    let first = rows[0].as_ref();
    let placeholder = |at: usize| format!("${}", parameters.len() + at + 1);
    let with_table = |table: String| {
        let query = sqlx::query_as(AssertSqlSafe(sql.replace("{rows}", &table)));
        parameters.iter().fold(query, bind)
    };
    match dialect {
        Dialect::Sqlite => {
            let row = |row| {
                let columns = row * first.len()..(row + 1) * first.len();
                format!("({})", Vec::from_iter(columns.map(placeholder)).join(","))
            };
            let table = format!("VALUES {}", Vec::from_iter((0..rows.len()).map(row)).join(","));
            rows.iter().flat_map(AsRef::as_ref).fold(with_table(table), bind)
        }
        // An array for each column, so that one prepared statement serves any number of rows.
        Dialect::Postgres => {
            let cast =
                |at| format!("CAST({} AS {}[])", placeholder(at), Value::sql_type(first[at]));
            let arrays = Vec::from_iter((0..first.len()).map(cast)).join(",");
            let query = with_table(format!("SELECT * FROM unnest({arrays})"));
            let column = |at: usize| array(rows.iter().map(|row| row.as_ref()[at]));
            (0..first.len()).map(column).fold(query, Statement::bind)
        }
    }
}

fn bind<T>(statement: Statement<T>, value: &Value) -> Statement<T> {
    match *value {
        Value::Int(number) => statement.bind(number),
        Value::Text(text) => statement.bind(text.map(str::to_owned)),
        Value::Bytes(bytes) => statement.bind(bytes.map(<[u8]>::to_vec)),
    }
}

/// In PostgreSQL's text form, since sqlx's `Any` has no arrays. It is bound, never part of the SQL.
fn array<'a>(values: impl Iterator<Item = Value<'a>>) -> String {
    let mut array = String::from("{");
    for value in values {
        match value {
            Value::Int(Some(number)) => _ = write!(array, "{number}"),
            Value::Text(Some(text)) => {
                _ = write!(array, "\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""));
            }
            Value::Bytes(Some(bytes)) => _ = write!(array, r#""\\x{}""#, hex::encode(bytes)),
            Value::Int(None) | Value::Text(None) | Value::Bytes(None) => array += "NULL",
        }
        array.push(',');
    }
    array.pop();
    array + "}"
}

impl Value<'_> {
    fn sql_type(self) -> &'static str {
        match self {
            Self::Int(_) => "BIGINT",
            Self::Text(_) => "TEXT",
            Self::Bytes(_) => "BYTEA",
        }
    }
}

impl From<i64> for Value<'_> {
    fn from(number: i64) -> Self {
        Self::Int(Some(number))
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(Some(text))
    }
}

impl<'a> From<&'a String> for Value<'a> {
    fn from(text: &'a String) -> Self {
        Self::Text(Some(text))
    }
}

impl<'a> From<&'a [u8]> for Value<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self::Bytes(Some(bytes))
    }
}
