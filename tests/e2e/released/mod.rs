//! Stores that a release wrote open whole with today's code.

mod format_1;
mod record;

use std::{
    fs,
    path::{Path, PathBuf},
};

use async_compression::tokio::bufread::ZstdDecoder;
use loggia_database::{Database, testing::new_schema};
use loggia_tests::{APPS, Client, Postgres, Stack, workspace};
use serde_json::Value;
use sqlx::AssertSqlSafe;
use tokio::io::AsyncReadExt;

/// Today's servers, on the stores of one recording.
struct Restored {
    stack: Stack,
    /// What the recorder noted: cookies, ids, a passkey's private half, and the heads of the chains.
    notes: Value,
}

impl Restored {
    async fn start(format: &str, postgres: Option<&Postgres>, config: &str) -> Self {
        let folder = folder(format, postgres);
        let notes: Value =
            serde_json::from_slice(&fs::read(folder.join("notes.json")).unwrap()).unwrap();
        let age_ms =
            jiff::Timestamp::now().as_millisecond() - notes["recorded_ms"].as_i64().unwrap();
        let restore = async |file: &Path| {
            let name = file.file_stem().unwrap().to_str().unwrap();
            let url = restore(&folder.join(format!("{name}.zst")), file, postgres).await;
            advance(&folder.with_file_name("advance.sql"), name, &url, age_ms).await;
            url
        };
        Self { stack: Stack::with_databases(&APPS, config, restore).await, notes }
    }

    fn note(&self, name: &str) -> &str {
        self.notes[name].as_str().unwrap_or_else(|| panic!("the recording has no {name}"))
    }

    /// A session that was signed in when the stores were recorded.
    fn session(&self, cookie: &str) -> Client {
        Client { cookie: Some(self.note(cookie).into()), ..self.stack.anonymous() }
    }
}

fn folder(format: &str, postgres: Option<&Postgres>) -> PathBuf {
    let dialect = if postgres.is_some() { "postgres" } else { "sqlite" };
    workspace().join("tests/fixtures/released").join(format).join(dialect)
}

/// Returns the URL of a new schema with the dump in it, or else of the SQLite `file`.
async fn restore(dump: &Path, file: &Path, postgres: Option<&Postgres>) -> String {
    let mut bytes = Vec::new();
    ZstdDecoder::new(&fs::read(dump).unwrap()[..]).read_to_end(&mut bytes).await.unwrap();
    let Some(postgres) = postgres else {
        fs::write(file, bytes).unwrap();
        return format!("sqlite:{}", file.display());
    };
    let url = new_schema(&postgres.url()).await;
    let database = Database::open(&url).await.unwrap();
    let script = sqlx::raw_sql(AssertSqlSafe(String::from_utf8(bytes).unwrap()));
    script.execute(database.readers()).await.unwrap();
    database.close().await;
    url
}

/// Runs before any migration, so the script is written for the released schema and never changes.
async fn advance(script: &Path, store: &str, url: &str, age_ms: i64) {
    let (script, comment) = (fs::read_to_string(script).unwrap(), format!("; -- {store}"));
    let database = Database::open(url).await.unwrap();
    for statement in script.lines().filter_map(|line| line.strip_suffix(&comment)) {
        let update = sqlx::query(AssertSqlSafe(statement)).bind(age_ms);
        let updated = update.execute(database.readers()).await.unwrap();
        assert_ne!(updated.rows_affected(), 0, "{statement}");
    }
    database.close().await;
}
