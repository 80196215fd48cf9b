//! `loggia audit export`. A child process reads the store, and this one prints its lines.
//!
//! Ctrl-Z or SIGSTOP could otherwise stop the export in the middle of a read, and SQLite's
//! write-ahead log would grow until it went on. The child only ever waits between two reads.

use std::{
    env, fs,
    io::{self, BufRead, BufReader, BufWriter, IsTerminal, Read, Write},
    mem,
    os::unix::process::{CommandExt, parent_id},
    path::{Path, PathBuf},
    process::{self, Command, ExitCode, Stdio},
    time::Duration,
};

use anyhow::Context;
use indicatif::ProgressBar;
use loggia_database::{Database, no_answer};
use loggia_protocol::chain::Head;
use tokio::time::{sleep, timeout};

use crate::{
    audit::export::{After, Export, ExportError},
    base::{keys::Keys, store::REQUEST_TIMEOUT},
    cli::{ConfigFile, progress},
};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// Set for the child, to its parent's process id.
const PARENT_VARIABLE: &str = "LOGGIA_EXPORT_PARENT";
const PIPE_BYTES: usize = 64 * 1024;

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
    pub(super) async fn run(&self, config: &ConfigFile) -> anyhow::Result<ExitCode> {
        let Ok(parent) = env::var(PARENT_VARIABLE) else { return self.run_parent() };
        let (database, keys) = super::open(config).await?;
        let mut export = Export::new(self.start()?, !self.no_arguments);
        let written = match self.follow {
            true => follow(&mut export, &database, &keys, parent.parse()?).await,
            false => export.write(&database, &keys, &mut io::stdout()).await,
        };
        match written {
            Err(error) if !is_broken_pipe(&error) => Err(error),
            _ => Ok(ExitCode::SUCCESS),
        }
    }

    fn run_parent(&self) -> anyhow::Result<ExitCode> {
        let mut child = Command::new(env::current_exe()?)
            .args(env::args_os().skip(1))
            .env(PARENT_VARIABLE, process::id().to_string())
            .stdout(Stdio::piped())
            // Ctrl-Z stops a whole process group.
            .process_group(0)
            .spawn()
            .context("cannot start the process that reads the store")?;
        // `| head` is no failure. A feed's reader that has died is, and may have lost lines.
        let is_feed = self.follow || self.cursor.is_some();
        let last_line = match self.print(child.stdout.take().expect("it is piped")) {
            Ok(line) => line,
            Err(error) => {
                _ = child.kill().and_then(|()| child.wait());
                let is_harmless = is_broken_pipe(&error) && !is_feed;
                return if is_harmless { Ok(ExitCode::SUCCESS) } else { Err(error) };
            }
        };
        let status = child.wait()?;
        match status.code() {
            Some(0) => self.save_cursor(&last_line).map(|()| ExitCode::SUCCESS),
            // It has said why.
            Some(_) => Ok(ExitCode::FAILURE),
            None => anyhow::bail!("the process that reads the store ended with {status}"),
        }
    }

    /// Prints whole lines, and returns the last.
    fn print(&self, lines: impl Read) -> anyhow::Result<Vec<u8>> {
        // On one terminal, the count would be drawn over the entries.
        let count = match self.follow || io::stdout().is_terminal() {
            true => ProgressBar::hidden(),
            false => progress::bytes("exporting"),
        };
        let mut lines = BufReader::with_capacity(PIPE_BYTES, lines);
        let mut out = BufWriter::with_capacity(PIPE_BYTES, count.wrap_write(io::stdout()));
        let (mut line, mut last) = (Vec::new(), Vec::new());
        while lines.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            out.write_all(&line)?;
            if self.follow && !lines.buffer().contains(&b'\n') {
                // The position moves only after the lines are out, so a crash never skips one.
                out.flush()?;
                self.save_cursor(&line)?;
            }
            mem::swap(&mut line, &mut last);
            line.clear();
        }
        out.flush()?;
        Ok(last)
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

    fn save_cursor(&self, line: &[u8]) -> anyhow::Result<()> {
        let Some(file) = self.cursor.as_ref().filter(|_| !line.is_empty()) else { return Ok(()) };
        let head: Head = serde_json::from_slice(line)?;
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

async fn follow(
    export: &mut Export,
    database: &Database,
    keys: &Keys,
    parent: u32,
) -> anyhow::Result<()> {
    let mut is_down = false;
    while parent_id() == parent {
        let read = async {
            let mut store = database.read().await?;
            export.next_page(&mut store, keys).await
        };
        let page = match timeout(REQUEST_TIMEOUT, read).await.unwrap_or(Err(no_answer().into())) {
            Err(ExportError::Store(cause)) => {
                if !mem::replace(&mut is_down, true) {
                    eprintln!("waiting for the store: {cause}");
                }
                Vec::new()
            }
            page => page.inspect(|_| is_down = false)?,
        };
        io::stdout().write_all(&page).and_then(|()| io::stdout().flush())?;
        if page.is_empty() {
            sleep(POLL_INTERVAL).await;
            // A key that was added meanwhile may sign the next pruning.
            _ = timeout(REQUEST_TIMEOUT, keys.refresh()).await;
        }
    }
    Ok(())
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|it: &io::Error| it.kind() == io::ErrorKind::BrokenPipe)
}
