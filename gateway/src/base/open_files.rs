//! Shares the process's open files between clients and apps, so that a hung app cannot take those
//! that the others, and the store, need.

use std::sync::{
    Arc, LazyLock,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, setrlimit};

/// The limit on open files, once it is raised as far as it goes.
pub static LIMIT: LazyLock<usize> = LazyLock::new(|| {
    let (soft, hard) = getrlimit(RLIMIT_NOFILE).expect("every Unix has this limit");
    setrlimit(RLIMIT_NOFILE, hard, hard).map_or(soft, |()| hard).try_into().unwrap_or(usize::MAX)
});

/// Connections from clients and to apps.
static SOCKETS: AtomicUsize = AtomicUsize::new(0);

/// How many more sockets can open. Some files are kept for the store, the config and sign-in.
pub fn free() -> usize {
    let reserved = (*LIMIT / 16).clamp(32, 1024);
    LIMIT.saturating_sub(reserved + SOCKETS.load(Relaxed))
}

pub fn are_scarce() -> bool {
    free() < *LIMIT / 2
}

/// The sockets to one app, or those from clients.
#[derive(Clone, Default)]
pub struct Share(Arc<AtomicUsize>);

impl Share {
    /// An app holds at most half as many as are free. So a busy app gets many, and however many
    /// apps hang, each leaves some for the next.
    pub fn has_room(&self) -> bool {
        self.count() * 2 < free()
    }

    pub fn count(&self) -> usize {
        self.0.load(Relaxed)
    }

    pub fn open(&self) -> OpenFile {
        SOCKETS.fetch_add(1, Relaxed);
        self.0.fetch_add(1, Relaxed);
        OpenFile(self.clone())
    }
}

/// Counts until it is dropped.
pub struct OpenFile(Share);

impl Drop for OpenFile {
    fn drop(&mut self) {
        SOCKETS.fetch_sub(1, Relaxed);
        self.0.0.fetch_sub(1, Relaxed);
    }
}
