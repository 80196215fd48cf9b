//! Follows the config's files, and puts each good change in force.

#[cfg_attr(not(target_os = "linux"), path = "writers_unknown.rs")]
mod writers;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures_util::{Stream, StreamExt};
use tokio::{task::spawn_blocking, time::timeout};

use self::writers::Writers;
use super::Gateway;
use crate::config::{Config, Mistake, Mistakes, Place, Sources};

/// Polling sees what notifications miss: swapped symlinks, network mounts, new directories.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// A refused config may name a file that is not watched yet, so it is tried again unprompted.
const POLLS_BETWEEN_RETRIES: u32 = 20;

#[derive(Clone, PartialEq)]
struct Stamp {
    path: PathBuf,
    /// Its length and age, if it exists.
    version: Option<(u64, Option<SystemTime>)>,
    /// Whether some program has written to it, and not closed it.
    is_open: bool,
}

type Loaded = Result<(Config, Vec<Mistake>), Mistakes>;

struct Files {
    writers: Option<Writers>,
    /// As of the last poll.
    seen: Vec<Stamp>,
    /// As of the last read. Empty at first, to see a change made since the gateway's own read.
    loaded: Vec<Stamp>,
}

/// Reloads when a file changes, and on each of `requests`. The files are watched from this call on.
pub fn follow(
    gateway: Arc<Gateway>,
    mut requests: impl Stream<Item = ()> + Unpin,
) -> impl Future<Output = ()> {
    let mut writers = Writers::new();
    let seen = fingerprint(&gateway.snapshot().config.sources, &mut writers);
    let mut files = Files { writers, seen, loaded: Vec::new() };
    async move {
        for round in 1_u32.. {
            let is_requested = timeout(POLL_INTERVAL, requests.next()).await.is_ok();
            if round % POLLS_BETWEEN_RETRIES == 0 && !gateway.unapplied.load().is_empty() {
                files.loaded.clear();
            }
            let snapshot = gateway.snapshot();
            let polled =
                spawn_blocking(move || (files.poll(&snapshot.config, is_requested), files));
            let Ok((read, polled)) = polled.await else { return };
            files = polled;
            if let Some(read) = read {
                apply(&gateway, read);
            }
        }
    }
}

impl Files {
    /// Reads the config if that is requested, or if its files have changed and then stood still.
    fn poll(&mut self, config: &Config, is_requested: bool) -> Option<Loaded> {
        let now = fingerprint(&config.sources, &mut self.writers);
        let has_settled = now == std::mem::replace(&mut self.seen, now.clone());
        if !is_requested && (!has_settled || now == self.loaded) {
            return None;
        }
        let open = now.iter().filter(|file| file.is_open).map(|file| file.path.clone());
        let read = config.reload(&Vec::from_iter(open));
        // A write may have begun during the read.
        if now != fingerprint(&config.sources, &mut self.writers) {
            self.loaded.clear();
            return None;
        }
        self.loaded = now;
        Some(read)
    }
}

fn apply(gateway: &Gateway, read: Loaded) {
    let snapshot = gateway.snapshot();
    let mistakes =
        match read.and_then(|read| needs_no_restart(&snapshot.config, &read.0).map(|()| read)) {
            Ok((config, held_back)) => {
                if config.sources != snapshot.config.sources {
                    config.loose_ends.iter().for_each(|loose_end| tracing::warn!("{loose_end}"));
                    gateway.apply(config);
                    tracing::info!("a new config is in force");
                }
                held_back
            }
            Err(Mistakes(mistakes)) => mistakes,
        };
    gateway.report_unapplied(mistakes);
}

impl Gateway {
    /// Puts what keeps the saved files out of force in the log, the status and the metrics.
    pub fn report_unapplied(&self, mistakes: Vec<Mistake>) {
        if **self.unapplied.load() != mistakes {
            mistakes.iter().for_each(|mistake| tracing::error!("not applied: {mistake}"));
            self.unapplied.store(mistakes.into());
        }
    }
}

fn needs_no_restart(old: &Config, new: &Config) -> Result<(), Mistakes> {
    let fixed = [
        ("listen", old.listen != new.listen),
        ("store", old.store != new.store),
        ("tls", old.tls.is_some() != new.tls.is_some()),
        ("admin", old.admin != new.admin),
        ("log.format", old.log.json != new.log.json),
    ];
    let mistake = |key: &str| -> Mistake {
        let file = new.sources.files[0].display().to_string();
        Place { file, line: None, key: key.into() }
            .mistake("this cannot change while the gateway runs", "restart it, or undo the change")
    };
    Mistakes::refuse(
        fixed.iter().filter(|(_, differs)| *differs).map(|(key, _)| mistake(key)).collect(),
    )
}

fn fingerprint(sources: &Sources, writers: &mut Option<Writers>) -> Vec<Stamp> {
    if let Some(writers) = writers {
        // A team's first file may be written into a directory that has no other.
        let patterns = sources.globs.iter().filter_map(|it| Path::new(it).parent()?.to_str());
        for directory in patterns.flat_map(glob::glob).flatten().flatten() {
            writers.watch(&directory);
        }
    }
    let matched = sources.globs.iter().flat_map(|pattern| glob::glob(pattern)).flatten().flatten();
    let paths = sources.files.iter().chain(sources.named.keys()).cloned().chain(matched);
    let stamp = |path: PathBuf| Stamp {
        version: path.metadata().ok().map(|file| (file.len(), file.modified().ok())),
        is_open: writers.as_mut().is_some_and(|writers| writers.is_writing(&path)),
        path,
    };
    paths.map(stamp).collect()
}
