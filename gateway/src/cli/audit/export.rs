use std::{
    fs,
    io::{self, BufWriter, IsTerminal, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use indicatif::ProgressBar;
use loggia_database::{Database, no_answer};
use tokio::time::{sleep, timeout};

use crate::{
    audit::export::{After, Export, ExportError},
    base::{keys::Keys, store::REQUEST_TIMEOUT},
    cli::progress,
};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Options {
    /// Start after this entry, such as the last one of an earlier export
    #[arg(long, value_name = "SEQ", value_parser = clap::value_parser!(i64).range(0..))]
    after: Option<i64>,
    /// Keep printing entries as they are written, and wait out a store that is down
    #[arg(long, short)]
    follow: bool,
    /// Keep the position in this file, and start from it if it exists
    #[arg(long, value_name = "FILE")]
    cursor: Option<PathBuf>,
    /// Leave out the arguments that are kept
    #[arg(long)]
    no_arguments: bool,
}

impl Options {
    pub async fn run(&self, database: &Database, keys: &Keys) -> anyhow::Result<()> {
        let mut export = Export::new(self.start()?, !self.no_arguments);
        let written = match self.follow {
            true => self.follow(&mut export, database, keys).await,
            false => self.once(&mut export, database, keys).await,
        };
        // `| head` is no failure. A feed's reader that has died is, and may have lost lines.
        let is_feed = self.follow || self.cursor.is_some();
        let is_harmless = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe && !is_feed;
        written.or_else(|error| match error.downcast_ref().is_some_and(is_harmless) {
            true => Ok(()),
            false => Err(error),
        })
    }

    async fn once(
        &self,
        export: &mut Export,
        database: &Database,
        keys: &Keys,
    ) -> anyhow::Result<()> {
        // On one terminal, the count would be drawn over the entries.
        let line = match io::stdout().is_terminal() {
            true => ProgressBar::hidden(),
            false => progress::bytes("exporting"),
        };
        export.write(database, keys, &mut BufWriter::new(line.wrap_write(io::stdout()))).await?;
        self.save_cursor(export)
    }

    async fn follow(
        &self,
        export: &mut Export,
        database: &Database,
        keys: &Keys,
    ) -> anyhow::Result<()> {
        let mut is_down = false;
        loop {
            let read = async {
                let mut store = database.read().await?;
                export.next_page(&mut store, keys).await
            };
            let page = match timeout(REQUEST_TIMEOUT, read).await.unwrap_or(Err(no_answer().into()))
            {
                Err(ExportError::Store(cause)) => {
                    if !std::mem::replace(&mut is_down, true) {
                        eprintln!("waiting for the store: {cause}");
                    }
                    Vec::new()
                }
                page => page.inspect(|_| is_down = false)?,
            };
            if page.is_empty() {
                sleep(POLL_INTERVAL).await;
                // A key that was added meanwhile may sign the next pruning.
                _ = timeout(REQUEST_TIMEOUT, keys.refresh()).await;
                continue;
            }
            // The position moves only after the lines are out, so a crash never skips one.
            io::stdout().write_all(&page).and_then(|()| io::stdout().flush())?;
            self.save_cursor(export)?;
        }
    }

    fn start(&self) -> anyhow::Result<After> {
        let given = self.after.map_or(After::Start, After::Entry);
        let Some(file) = &self.cursor else { return Ok(given) };
        let read = || match fs::read(file) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(given),
            text => {
                let head = serde_json::from_slice(&text?);
                head.map(After::Head).context("it is not what `loggia audit export` writes")
            }
        };
        read().with_context(|| format!("cannot use the cursor {}", file.display()))
    }

    fn save_cursor(&self, export: &Export) -> anyhow::Result<()> {
        let (Some(file), After::Head(head)) = (&self.cursor, export.after) else { return Ok(()) };
        let replace = || {
            let mut next =
                tempfile::NamedTempFile::new_in(file.parent().unwrap_or(Path::new(".")))?;
            writeln!(next, "{}", serde_json::json!(head))?;
            next.as_file().sync_data()?;
            next.persist(file).map(drop).map_err(io::Error::from)
        };
        replace().with_context(|| format!("cannot write the cursor {}", file.display()))
    }
}
