//! Tells `tests/storage` which tests it need not run again on PostgreSQL. It runs all the others.

use std::{env, fs::OpenOptions, io::Write, thread};

/// Keeps the running test out of the PostgreSQL pass. Call it where a test relies on SQLite itself.
pub fn skip_postgres_pass() {
    note("skip");
}

/// Appends `what` and the test's name, which its thread has, to the file that `tests/run` names.
pub(crate) fn note(what: &str) {
    let Some(path) = env::var_os("LOGGIA_TEST_NOTES") else { return };
    let line = format!("{what} {}\n", thread::current().name().unwrap_or_default());
    let mut notes = OpenOptions::new().create(true).append(true).open(path).expect("the notes");
    notes.write_all(line.as_bytes()).expect("the note is written");
}
