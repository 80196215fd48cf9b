//! The apps of a config: those in the central file, then one from each included file.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use glob::{MatchOptions, Pattern};
use loggia_protocol::Digest;

use super::{
    AppConfig, Mistake, Place, Table, Value, app,
    frame::Grants,
    import::Owner,
    mistake::choose_from,
    source::{Source, still_open},
};

/// Where a config came from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sources {
    /// The central file, then the included ones.
    pub files: Vec<PathBuf>,
    /// The `include` patterns, joined to the central file's directory.
    pub globs: Vec<String>,
    /// Of each of `files` that could be read.
    pub digests: BTreeMap<String, Digest>,
    /// Certificates, keys and secrets. Their digests only tell a change, and are shown nowhere.
    pub named: BTreeMap<PathBuf, Option<Digest>>,
}

impl Sources {
    /// Names a config, the same way on every gateway that has it.
    pub fn summary(&self) -> serde_json::Value {
        let digest = Digest::of(&Vec::from_iter(self.digests.values()));
        serde_json::json!({ "digest": digest, "files": self.digests })
    }
}

/// What a running gateway knows when it reads its files again.
#[derive(Clone, Copy, Default)]
pub struct Running<'a> {
    pub apps: &'a [AppConfig],
    /// Files that some program has yet to finish writing.
    pub open_files: &'a [PathBuf],
}

/// The apps read so far, against which later mentions of an app are checked.
#[derive(Default)]
pub struct KnownApps {
    pub apps: Vec<AppConfig>,
    /// Of every app, including those with a mistake.
    pub ids: Vec<String>,
    pub sources: Sources,
    pub loose_ends: Vec<Mistake>,
    /// In included files.
    pub mistakes: Vec<Mistake>,
    /// The roles that included files name.
    pub roles: Vec<(String, Place)>,
}

impl KnownApps {
    /// An included file with a mistake leaves its app as it is `running`, or else out.
    pub fn read(central: &Path, root: &Table, running: Running) -> Self {
        let mut known = Self::default();
        known.sources.files.push(central.into());
        let included = root.or("include", "[]", |list| list.list(|glob| known.expand(glob)));
        let mut included = included.unwrap_or_default().concat();
        included.sort();
        included.dedup();
        included.retain(|path| !same_file(path, central));

        let (mut grants, mut callers, mut teams_callers) = (Vec::new(), Vec::new(), Vec::new());
        let entries = root.optional("apps", Value::table).map(|apps| apps.entries());
        for (id, value) in entries.unwrap_or_default() {
            let Some(table) = value.table() else { continue };
            let granted = Grants::read(&table);
            let only_grants = table.keys().all(|key| Grants::KEYS.contains(&key));
            if !root.has("include") || table.is_empty() || !only_grants {
                known.ids.push(id.into());
                let app = app::read(id, &table, Owner::Central);
                callers.extend(app.as_ref().and(table.peek("called_from")));
                known.apps.extend(app);
            }
            grants.push((id, granted, value));
        }
        let central_ids = known.ids.clone();
        for path in included {
            let id = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let earlier_mistakes = known.mistakes.len();
            teams_callers.extend(known.include(&id, path, running));
            if known.mistakes.len() > earlier_mistakes && !central_ids.contains(&id) {
                known.apps.retain(|app| app.id != id);
                let kept = running.apps.iter().find(|app| app.id == id).cloned();
                let ungranted = |app| AppConfig { shared_origin: false, allow: Vec::new(), ..app };
                known.apps.extend(kept.map(ungranted));
            }
        }
        for (id, granted, value) in grants {
            known.expect_app(id, &value);
            let app = known.apps.iter_mut().find(|app| app.id == id);
            if let Some(Err(setting)) = app.map(|app| granted.give(app)) {
                let problem = format!("{setting} is for an app with a host of its own");
                let fix = "remove `shared_origin`";
                match central_ids.iter().any(|it| it == id) {
                    true => _ = value.refuse::<()>(problem, fix),
                    false => known.loose_ends.push(value.place().mistake(problem, fix)),
                }
            }
        }
        for list in callers {
            list.list(|id| known.app_id(id));
        }
        for (id, place) in teams_callers.into_iter().filter(|(id, _)| !known.ids.contains(id)) {
            let fix = choose_from(&id, &Vec::from_iter(known.ids.iter().map(String::as_str)));
            known.loose_ends.push(place.mistake(format!("no app is named {id:?}"), fix));
        }
        known
    }

    /// Reads the id of a configured app.
    pub fn app_id(&mut self, value: &Value) -> Option<String> {
        value.line().inspect(|id| self.expect_app(id, value))
    }

    /// Reports a mention of an app that is not configured.
    pub fn expect_app(&mut self, id: &str, mention: &Value) {
        if !self.ids.iter().any(|known| known == id) {
            self.no_such_app(format!("no app is named {id:?}"), id, mention);
        }
    }

    /// A mistake, unless an included file could yet bring the app.
    pub fn no_such_app(&mut self, problem: String, id: &str, mention: &Value) {
        let fix = choose_from(id, &self.ids.iter().map(String::as_str).collect::<Vec<_>>());
        if self.sources.globs.is_empty() {
            mention.refuse::<()>(problem, fix);
        } else {
            self.loose_ends.push(mention.place().mistake(problem, fix));
        }
    }

    fn expand(&mut self, value: &Value) -> Option<Vec<PathBuf>> {
        let text = value.text()?;
        let directory = Pattern::escape(&value.resolve("").to_string_lossy());
        let pattern = Path::new(&directory).join(&text).to_string_lossy().into_owned();
        // Editors and Kubernetes leave hidden files beside the real ones.
        let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
        let paths = match glob::glob_with(&pattern, options) {
            Ok(paths) => paths.collect::<Result<Vec<_>, _>>(),
            Err(cause) => return value.refuse(cause.msg, r#"write it like "apps/*.toml""#),
        };
        self.sources.globs.push(pattern);
        match paths {
            Ok(paths) if paths.is_empty() && Pattern::escape(&text) == text => value.refuse(
                format!("there is no file {}", value.resolve(&text).display()),
                "create it, or use a pattern such as \"apps/*.toml\", which may match nothing",
            ),
            Ok(paths) => Some(paths),
            Err(cause) => value.refuse(cause, "let this user read the directory"),
        }
    }

    /// Returns the apps that its `called_from` names.
    fn include(&mut self, id: &str, path: PathBuf, running: Running) -> Vec<(String, Place)> {
        let mut callers = Vec::new();
        if self.ids.iter().any(|known| known == id) {
            let place =
                Place { file: path.display().to_string(), line: Some(1), key: String::new() };
            self.mistakes.push(place.mistake(
                format!("the app `{id}` is already defined"),
                "define it once; for an included app the central file sets only `shared_origin` \
                 and `allow`",
            ));
        } else {
            let is_open = running.open_files.contains(&path);
            match if is_open { Err(still_open(&path)) } else { Source::read(&path) } {
                Ok(source) => {
                    self.apps.extend(source.with_root(|root| own_app(id, root, &mut callers)));
                    source.add_to(&mut self.sources);
                    self.roles.extend(source.roles.take());
                    self.mistakes.extend(source.into_mistakes());
                }
                Err(mistake) => self.mistakes.push(mistake),
            }
            self.ids.push(id.into());
        }
        self.sources.files.push(path);
        callers
    }
}

/// Reads an included file, which holds `[apps.{id}]` and nothing else.
fn own_app(id: &str, root: &Table, callers: &mut Vec<(String, Place)>) -> Option<AppConfig> {
    let only = format!("an included file holds only `[apps.{id}]`, the app that it is named after");
    let mut own = None;
    for (key, value) in root.entries() {
        if key != "apps" {
            value
                .refuse::<()>(&only, format!("move it under `[apps.{id}]` or to the central file"));
            continue;
        }
        for (other, value) in value.table().map(|apps| apps.entries()).unwrap_or_default() {
            if other == id {
                own = Some(value);
            } else {
                value.refuse::<()>(&only, format!("define this app in {other}.toml"));
            }
        }
    }
    // An empty file is more often half written than meant, and must not remove the app.
    let Some(own) = own else {
        return root.refuse(
            format!("the file does not define `{id}`"),
            format!("add `[apps.{id}]` with an `upstream` and `roles`, or delete the file"),
        );
    };
    let table = own.table()?;
    let app = app::read(id, &table, Owner::Team);
    Grants::refuse_in(id, &table);
    if let (Some(app), Some(list)) = (&app, table.peek("called_from")) {
        callers.extend(app.called_from.iter().map(|id| (id.clone(), list.place())));
    }
    app
}

fn same_file(a: &Path, b: &Path) -> bool {
    a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}
