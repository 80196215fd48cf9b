//! Which files some program is still writing. A pause cannot tell that, but Linux reports each
//! open, write and close.

use std::{
    collections::HashMap,
    ffi::OsString,
    mem::MaybeUninit,
    os::{fd::OwnedFd, unix::ffi::OsStringExt},
    path::Path,
};

use rustix::fs::inotify::{self, CreateFlags, Event, ReadFlags, WatchFlags};

const EVENTS: WatchFlags = WatchFlags::OPEN
    .union(WatchFlags::MODIFY)
    .union(WatchFlags::CLOSE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::DELETE)
    .union(WatchFlags::EXCL_UNLINK);

/// A watch, and for a directory's the name of a file in it.
type Key = (i32, Option<OsString>);

pub struct Writers {
    inotify: OwnedFd,
    open: HashMap<Key, FileState>,
    /// The first half of a rename, with the cookie that the second half has too.
    moved: Option<(u32, FileState)>,
}

#[derive(Clone, Copy, Default)]
struct FileState {
    handles: usize,
    is_written: bool,
}

impl Writers {
    pub fn new() -> Option<Self> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK);
        let warn = |cause: &_| tracing::warn!(%cause, "cannot see whether a config file is open");
        Some(Self { inotify: inotify.inspect_err(warn).ok()?, open: HashMap::new(), moved: None })
    }

    /// Watching the same path again changes nothing, and gives the same watch.
    pub fn watch(&self, path: &Path) -> Option<i32> {
        inotify::add_watch(&self.inotify, Path::new(".").join(path), EVENTS).ok()
    }

    /// Also watches the file from now on: itself, to see a write through any link or mount, and its
    /// directory, to see a new file of that name from its first byte.
    pub fn is_writing(&mut self, file: &Path) -> bool {
        let in_directory =
            |file: &Path| Some((self.watch(file.parent()?)?, Some(file.file_name()?.to_owned())));
        let keys = [
            self.watch(file).map(|watch| (watch, None)),
            in_directory(file),
            file.canonicalize().ok().and_then(|target| in_directory(&target)),
        ];
        self.read_events();
        keys.iter().flatten().any(|key| self.open.get(key).is_some_and(|state| state.is_written))
    }

    fn read_events(&mut self) {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        while let Ok(event) = events.next() {
            apply(&event, &mut self.open, &mut self.moved);
        }
    }
}

fn apply(event: &Event, open: &mut HashMap<Key, FileState>, moved: &mut Option<(u32, FileState)>) {
    let name = event.file_name().map(|name| OsString::from_vec(name.to_bytes().into()));
    let key = (event.wd(), name);
    let mut state = open.remove(&key).unwrap_or_default();
    match event.events() {
        ReadFlags::OPEN => state.handles += 1,
        ReadFlags::MODIFY => state.is_written = true,
        ReadFlags::CLOSE_NOWRITE => state.handles = state.handles.saturating_sub(1),
        ReadFlags::CLOSE_WRITE => {
            state = FileState { handles: state.handles.saturating_sub(1), is_written: false };
        }
        ReadFlags::MOVED_FROM => return *moved = Some((event.cookie(), state)),
        ReadFlags::MOVED_TO => {
            let first_half = moved.take().filter(|(cookie, _)| *cookie == event.cookie());
            state = first_half.map(|(_, state)| state).unwrap_or_default();
        }
        // A close may be among the lost events, and no file may wait for it for ever.
        ReadFlags::QUEUE_OVERFLOW => return open.clear(),
        _ => return,
    }
    // Setting a file's time counts as a write too, and no writer's close follows it.
    if state.handles > 0 {
        open.insert(key, state);
    }
}

#[cfg(test)]
mod tests {
    use std::{
        fs::{self, File},
        io::Write,
        os::unix::fs::symlink,
        time::SystemTime,
    };

    use super::*;

    #[test]
    fn a_file_is_being_written_from_its_first_byte_to_its_close_however_it_got_its_name() {
        let directory = tempfile::tempdir().unwrap();
        let [file, draft, link] = ["file", "draft", "link"].map(|it| directory.path().join(it));
        symlink(&file, &link).unwrap();
        let mut writers = Writers::new().unwrap();
        assert!(!writers.is_writing(&file));

        // New, then rewritten, then renamed into place while it is open.
        for path in [&file, &file, &draft] {
            let mut writer = File::create(path).unwrap();
            writer.write_all(b"half").unwrap();
            fs::rename(path, &file).unwrap();
            fs::read(&file).unwrap();
            assert!(writers.is_writing(&file) && writers.is_writing(&link));
            drop(writer);
            assert!(!writers.is_writing(&file) && !writers.is_writing(&link));
        }

        File::open(&file).unwrap().set_modified(SystemTime::now()).unwrap();
        assert!(!writers.is_writing(&file));

        let mut replaced = File::create(&file).unwrap();
        fs::write(&draft, "whole").unwrap();
        fs::rename(&draft, &file).unwrap();
        replaced.write_all(b"late").unwrap();
        assert!(!writers.is_writing(&file));
    }
}
