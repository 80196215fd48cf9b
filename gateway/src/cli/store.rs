use std::process::ExitCode;

use anyhow::{Context, ensure};
use loggia_database::{
    Database,
    copy::{self, Fingerprint, Table},
};
use serde_json::{Map, json};
use sqlx::AnyConnection;

use super::{ConfigFile, count, print_json, progress, user};
use crate::{
    audit::{self, Entry, Kind, verify},
    base::{keys::Keys, store},
    config::Config,
};

/// Move the store to PostgreSQL
#[derive(clap::Subcommand)]
pub enum Store {
    /// Copy the config's SQLite store into an empty PostgreSQL database, and verify the copy
    ///
    /// Stop the gateway first. Everything is copied or nothing is, and the SQLite file keeps all
    /// that it has. Afterwards set `store` to the new database, and start the gateway.
    Copy(Copy),
}

#[derive(clap::Args)]
pub struct Copy {
    /// The new database, as postgres://USER:PASSWORD@HOST/NAME. Other users of this machine can see
    /// an argument, and cannot see the variable
    #[arg(value_name = "URL", env = "LOGGIA_COPY_TO", hide_env_values = true)]
    to: String,
    /// Print {rows, tables: {NAME: ROWS}, audit}, where audit is what `loggia audit verify` prints
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config: ConfigFile,
}

impl Store {
    #[tokio::main(flavor = "current_thread")]
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let Self::Copy(Copy { to, json, config }) = self;
        let is_postgres = matches!(to.split_once("://"), Some(("postgres" | "postgresql", _)));
        ensure!(is_postgres, "the new database is written as postgres://USER:PASSWORD@HOST/NAME");
        let from = Config::load_store(&config.path)?;
        ensure!(from.starts_with("sqlite:"), "the config's store is on PostgreSQL already");
        store::open_existing(&from).await?.close().await;
        ensure!(
            !store::is_in_use(&from).await?,
            "a gateway or another program has the store open, and what it writes next would be \
             lost; stop it first"
        );
        let source = store::open(&from).await?;
        let target = store::open(&to).await.context("the new database cannot be used")?;
        let tables = copy_all(&source, &target).await.context("nothing was copied")?;
        let rows: u64 = tables.iter().map(|(_, it)| it.rows).sum();
        if !json {
            let (rows, tables) = (count(rows as usize, "row"), tables.len());
            println!("copied and verified {rows} in {tables} tables");
        }

        audit::catch_up(&target).await?;
        let (keys, line) = (Keys::open(target.clone()).await?, progress::entries("verifying"));
        let chain =
            verify::store(&target, &keys.all_public(), None, |it| line.set_position(it)).await?;
        drop(line);
        if json {
            let tables =
                Map::from_iter(tables.into_iter().map(|(it, read)| (it.name, read.rows.into())));
            print_json(&json!({ "rows": rows, "tables": tables, "audit": chain }))?;
            return Ok(ExitCode::SUCCESS);
        }
        match chain.fault {
            None => println!("audit entries {} to {} form one chain", chain.first, chain.head.seq),
            Some(fault) => println!("WARNING: the audit log was damaged before the copy: {fault}"),
        }
        println!("Set `store` to the new database, and start the gateway.");
        Ok(ExitCode::SUCCESS)
    }
}

/// In one transaction on each side, so that the source stands still and a failure leaves nothing.
async fn copy_all(
    source: &Database,
    target: &Database,
) -> anyhow::Result<Vec<(Table, Fingerprint)>> {
    let mut from = source.write().await?;
    let tables = copy::tables(&mut from).await?;
    let mut total = 0;
    for table in &tables {
        total += table.count(&mut from).await?.unsigned_abs();
    }
    let mut to = target.write().await?;
    for table in &tables {
        let name = &table.name;
        let held =
            table.count(&mut to).await.with_context(|| format!("cannot read `{name}` there"))?;
        ensure!(held == 0, "the new database has rows in `{name}`; give an empty one");
    }

    let (line, mut copied) = (progress::rows("copying", total), Vec::new());
    for table in tables {
        let read = table.copy(&mut from, &mut to, |rows| line.inc(rows)).await;
        let read = read.with_context(|| format!("cannot copy `{}`", table.name))?;
        // The bar is drawn only on a terminal.
        if line.is_hidden() && read.rows > 0 {
            eprintln!("{}: {}", table.name, count(read.rows as usize, "row"));
        }
        copied.push((table, read));
    }
    drop(line);
    compare(&copied, &mut to, total).await?;
    let detail = json!({ "rows": total, "user": user() });
    audit::append(&mut to, &Entry::new(Kind::Command, "store_copy").with_detail(detail)).await?;
    to.commit().await?;
    Ok(copied)
}

async fn compare(
    copied: &[(Table, Fingerprint)],
    target: &mut AnyConnection,
    total: u64,
) -> anyhow::Result<()> {
    let line = progress::rows("comparing", total);
    for (table, read) in copied {
        let written = table.fingerprint(target, |rows| line.inc(rows)).await?;
        ensure!(written == *read, "`{}` does not read back as it was written", table.name);
    }
    Ok(())
}
