//! One config file: its text, and the mistakes found in it so far.

use std::{
    cell::RefCell,
    collections::HashSet,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use loggia_protocol::{
    Digest,
    toml_text::{pasting_mistake, with_plain_line_ends},
};
use toml::de::DeTable;

use super::{Mistake, Place, Sources, Table};

const MAX_FILE_BYTES: u64 = 1024 * 1024;

#[derive(Default)]
pub struct Source {
    path: PathBuf,
    text: String,
    /// Of the file as it was saved.
    digest: Digest,
    line_ends: Vec<usize>,
    /// Lines that are not TOML. The parser's guess at what they hold is not judged again.
    broken_lines: HashSet<Option<usize>>,
    mistakes: RefCell<Vec<Mistake>>,
    /// The files that its values name.
    named: RefCell<Vec<(PathBuf, Option<Digest>)>>,
    /// The roles that its values name.
    pub(super) roles: RefCell<Vec<(String, Place)>>,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self, Mistake> {
        read_text(path).map(|text| Self::parse(path, &text)).map_err(|cause| {
            let place = Place { file: path.display().to_string(), ..Place::default() };
            let fix = match cause.kind() {
                io::ErrorKind::InvalidData => "save the file as UTF-8",
                io::ErrorKind::FileTooLarge => "move apps to files of their own, with `include`",
                _ => "check the path, and that this user may read it",
            };
            place.mistake(format_args!("cannot read the file: {cause}"), fix)
        })
    }

    pub fn parse(path: &Path, text: &str) -> Self {
        let (digest, text) = (Digest::of_bytes(text), &with_plain_line_ends(text));
        let (_, errors) = DeTable::parse_recoverable(text);
        let line_ends = text.match_indices('\n').map(|(offset, _)| offset).collect();
        let mut source =
            Self { path: path.into(), text: text.into(), digest, line_ends, ..Self::default() };
        let lines = Vec::from_iter(text.lines());
        for error in errors {
            let place = source.place(error.span().unwrap_or_default().start, "");
            if source.broken_lines.insert(place.line) {
                let fix = if error.message().contains("duplicate") {
                    "set each key and table once"
                } else {
                    "write `key = value` or `[table]`, with text in straight double quotes"
                };
                let line = place.line.and_then(|number| lines.get(number - 1));
                let hint = line.and_then(|it| pasting_mistake(it)).map(|it| format!("; {it}"));
                let problem =
                    format!("not valid TOML: {}{}", error.message(), hint.unwrap_or_default());
                source.mistakes.get_mut().push(place.mistake(problem, fix));
            }
        }
        source
    }

    /// Hands the file's top-level table to `read`, and reports the keys that it did not ask for.
    pub fn with_root<T>(&self, read: impl FnOnce(&Table<'_>) -> T) -> T {
        let (document, _) = DeTable::parse_recoverable(&self.text);
        read(&Table::new(self, String::new(), 0, document.get_ref()))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What the file's relative paths start from.
    pub fn directory(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    pub fn place(&self, offset: usize, key: &str) -> Place {
        let line = self.line_ends.partition_point(|&end| end < offset) + 1;
        Place { file: self.path.display().to_string(), line: Some(line), key: key.into() }
    }

    pub fn report(&self, mistake: Mistake) {
        if !self.broken_lines.contains(&mistake.place.line) {
            self.mistakes.borrow_mut().push(mistake);
        }
    }

    pub fn note_named(&self, file: &Path) {
        // Taken before the file is used, so a change in between is seen as one later.
        let digest = read_text(file).ok().map(Digest::of_bytes);
        self.named.borrow_mut().push((file.into(), digest));
    }

    /// Counts this file, and those that it names, among what a config came from.
    pub fn add_to(&self, sources: &mut Sources) {
        sources.digests.insert(self.path.display().to_string(), self.digest);
        sources.named.extend(self.named.take());
    }

    /// Whether the whole file is TOML, so that a key which seems to be absent really is.
    pub fn is_intact(&self) -> bool {
        self.broken_lines.is_empty()
    }

    /// In the order of the file.
    pub fn into_mistakes(self) -> Vec<Mistake> {
        let mut mistakes = self.mistakes.into_inner();
        mistakes.sort_by_key(|mistake| mistake.place.line);
        mistakes
    }
}

/// What has been written so far may be valid, and lack a rule.
pub fn still_open(path: &Path) -> Mistake {
    let place = Place { file: path.display().to_string(), ..Place::default() };
    place.mistake("a program is still writing the file", "let it finish and close the file")
}

pub fn read_text(path: &Path) -> io::Result<String> {
    let text = io::read_to_string(File::open(path)?.take(MAX_FILE_BYTES + 1))?;
    if text.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, "it is larger than 1 MiB"));
    }
    Ok(text)
}
