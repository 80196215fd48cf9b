//! Follows the config's files, and puts each good change in force.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures_util::{Stream, StreamExt};
use tokio::{task::spawn_blocking, time::timeout};

use crate::{
    Gateway,
    config::{Config, Mistake, Mistakes, Place, Sources},
};

/// Polling sees what notifications miss: swapped symlinks, network mounts, new directories.
const POLL: Duration = Duration::from_millis(250);
/// A refused config may name a file that is not watched yet, so it is tried again unprompted.
const POLLS_BETWEEN_RETRIES: u32 = 20;

/// Each file's path, and its length and age if it exists.
type Fingerprint = Vec<(PathBuf, Option<(u64, Option<SystemTime>)>)>;

/// Reloads when a file changes, and on each of `requests`.
pub async fn follow(gateway: Arc<Gateway>, mut requests: impl Stream<Item = ()> + Unpin) {
    // Empty, so that the first round sees a change made since the config was read.
    let (mut loaded, mut previous) = (Fingerprint::new(), Fingerprint::new());
    for round in 1_u32.. {
        let is_requested = timeout(POLL, requests.next()).await.is_ok();
        let estate = gateway.estate();
        let Ok(now) = spawn_blocking(move || fingerprint(&estate.config.sources)).await else {
            return;
        };
        // A file is read once it has stood still for a round, so never while it is being written.
        let has_settled = now == std::mem::replace(&mut previous, now.clone());
        let is_retry = round % POLLS_BETWEEN_RETRIES == 0 && !gateway.unapplied.load().is_empty();
        if is_requested || (has_settled && (now != loaded || is_retry)) {
            loaded = now;
            reload(&gateway).await;
        }
    }
}

async fn reload(gateway: &Gateway) {
    let estate = gateway.estate();
    let in_force = estate.clone();
    let Ok(read) = spawn_blocking(move || in_force.config.reload(&[])).await else { return };
    let mistakes =
        match read.and_then(|read| needs_no_restart(&estate.config, &read.0).map(|()| read)) {
            Ok((config, held_back)) => {
                if config.sources != estate.config.sources {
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

fn fingerprint(sources: &Sources) -> Fingerprint {
    let matched = sources.globs.iter().flat_map(|pattern| glob::glob(pattern)).flatten().flatten();
    let paths = sources.files.iter().chain(sources.named.keys()).cloned().chain(matched);
    let stamp = |path: PathBuf| {
        let stamp = path.metadata().ok().map(|file| (file.len(), file.modified().ok()));
        (path, stamp)
    };
    paths.map(stamp).collect()
}
