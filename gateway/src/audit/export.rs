//! The log as JSON Lines.

use std::io::Write;

use loggia_database::Database;
use loggia_protocol::chain::Head;
use sqlx::AnyConnection;

use super::{Line, blocks, chain, checkpoint::Purpose, line, people::Names};
use crate::base::keys::Keys;

/// Where an export goes on from.
#[derive(Clone, Copy)]
pub enum After {
    /// All that is kept.
    Start,
    Entry(i64),
    /// An entry that must still be the one that was exported.
    Head(Head),
}

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error("the entries up to {0} have been pruned")]
    Pruned(i64),
    #[error("the log has no entry {0}")]
    Missing(i64),
    #[error("entry {0} is not the one that was exported: the store was restored or replaced")]
    Replaced(i64),
    #[error(transparent)]
    Store(#[from] sqlx::Error),
}

/// Reads the log in order, a page at a time.
pub struct Export {
    pub after: After,
    has_arguments: bool,
    has_begun: bool,
}

impl Export {
    pub fn new(after: After, has_arguments: bool) -> Self {
        Self { after, has_arguments, has_begun: false }
    }

    /// The next lines. There are none at the end of the log.
    pub async fn next_page(
        &mut self,
        store: &mut AnyConnection,
        keys: &Keys,
    ) -> Result<Vec<u8>, ExportError> {
        let start = self.start(store, keys).await?;
        let rows = line::rows_after(start.seq, blocks::SIZE, self.has_arguments)
            .fetch_all(&mut *store)
            .await?;
        let mut lines = Vec::from_iter(rows.into_iter().map(Line::new));
        line::name(store, &mut Names::default(), &mut lines).await?;
        let mut text = Vec::new();
        for mut line in lines {
            line.previous = (!self.has_begun && start.seq > 0).then_some(start.hash);
            serde_json::to_writer(&mut text, &line).expect("a line has a JSON form");
            text.push(b'\n');
            (self.after, self.has_begun) = (After::Head(line.head()), true);
        }
        Ok(text)
    }

    /// Writes the rest of the log, at least as far as it goes now. No transaction is open while `out`
    /// blocks: SQLite's write-ahead log would grow for as long, and PostgreSQL would end it.
    pub async fn write(
        &mut self,
        database: &Database,
        keys: &Keys,
        out: &mut impl Write,
    ) -> anyhow::Result<()> {
        let end = chain::head(&mut *database.readers().acquire().await?).await?.seq;
        loop {
            let mut store = database.read().await?;
            let page = self.next_page(&mut store, keys).await?;
            store.commit().await?;
            out.write_all(&page)?;
            if page.is_empty() || matches!(self.after, After::Head(last) if last.seq >= end) {
                return Ok(out.flush()?);
            }
        }
    }

    async fn start(&self, store: &mut AnyConnection, keys: &Keys) -> Result<Head, ExportError> {
        let (seq, known) = match self.after {
            After::Start => (None, None),
            After::Entry(seq) => (Some(seq), None),
            After::Head(head) => (Some(head.seq), Some(head)),
        };
        let pruned = Purpose::PrunedThrough.seq(store).await?;
        let start = match seq.filter(|seq| *seq != pruned) {
            Some(seq) if seq < pruned => return Err(ExportError::Pruned(pruned)),
            Some(seq) => chain::at(store, seq).await?.ok_or(ExportError::Missing(seq))?,
            None => {
                let signed = Purpose::PrunedThrough.head(store, &keys.all_public()).await?;
                // Without its signature, verification of the export will fail, as it should.
                signed.unwrap_or(Head::GENESIS)
            }
        };
        match known {
            Some(known) if known != start => Err(ExportError::Replaced(known.seq)),
            _ => Ok(start),
        }
    }
}
