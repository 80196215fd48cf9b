//! The config's JSON Schema, drawn by the code that reads the config, so that a key is still
//! declared once.
//!
//! The readers run over a blank file in which every key seems to be present, and every list and map
//! to hold one item. Each notes what it wanted in a [`Survey`]. Where a reader takes two forms,
//! one pass shows it the plain form and another the nested one.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc};

use serde_json::{Map, Value as Json, json};

use super::{Table, app, import::Owner, load, source::Source, table::child_key};

/// The key of a map's one entry.
pub(super) const ANY_KEY: &str = "*";
/// The key of a list's one item.
pub(super) const ITEM: &str = "[]";

#[derive(Clone, Default)]
pub(super) struct Survey {
    /// Whether a value that can be a table or a list seems to be one.
    pub nested: bool,
    /// The forms that each dotted key can take, at most one of each JSON type.
    forms: Rc<RefCell<BTreeMap<String, Vec<Json>>>>,
    /// Each dotted key's `description`, and its `default` or `examples`.
    annotations: Rc<RefCell<BTreeMap<String, Map<String, Json>>>>,
}

/// Of the central file.
pub fn central() -> Json {
    let mut schema =
        Survey::of(|source, root| drop(load::read(source, root, <_>::default(), &mut Vec::new())));
    // For an included app, the central file has `shared_origin` alone.
    let app = &mut schema["properties"]["apps"]["additionalProperties"];
    let whole = json!({ "required": app["required"].take() });
    app["anyOf"] = json!([whole, { "required": ["shared_origin"], "maxProperties": 1 }]);
    app.as_object_mut().map(|app| app.shift_remove("required"));
    document("Loggia's central config file", schema)
}

/// Of a team's file.
pub fn included() -> Json {
    let app = Survey::of(|_, root| drop(app::read(ANY_KEY, root, Owner::Team)));
    let apps = json!({
        "description": "One app, whose id is this file's name without `.toml`.",
        "type": "object", "additionalProperties": app, "minProperties": 1, "maxProperties": 1,
    });
    let schema = json!({
        "type": "object",
        "properties": { "apps": apps },
        "required": ["apps"],
        "additionalProperties": false,
    });
    document("One app's file in a Loggia config", schema)
}

fn document(title: &str, schema: Json) -> Json {
    let head = [("$schema", "https://json-schema.org/draft/2020-12/schema"), ("title", title)];
    beneath(head.map(|(key, text)| (key.to_owned(), json!(text))), schema)
}

/// `schema`, with the keywords of `head` before its own.
fn beneath(head: impl IntoIterator<Item = (String, Json)>, schema: Json) -> Json {
    head.into_iter().chain(schema.as_object().cloned().unwrap_or_default()).collect()
}

impl Survey {
    fn of(read: impl Fn(&Source, &Table)) -> Json {
        let survey = Self::default();
        for nested in [false, true] {
            let source = Source::blank(Self { nested, ..survey.clone() });
            source.with_root(|root| read(&source, root));
        }
        survey.schema("")
    }

    /// A reader notes what it knows before it calls a more general one, so the first note stands.
    pub fn note(&self, key: &str, form: Json) {
        let mut forms = self.forms.borrow_mut();
        let forms = forms.entry(key.into()).or_default();
        if forms.iter().all(|known| known["type"] != form["type"]) {
            forms.push(form);
        }
    }

    pub fn annotate(&self, key: String, keyword: &str, value: Json) {
        self.annotations.borrow_mut().entry(key).or_default().insert(keyword.into(), value);
    }

    /// Notes a table whose keys are fixed.
    pub fn note_table(&self, key: &str, known: &[&str], required: &[(&str, &str)]) {
        let properties: Map<_, _> = known.iter().map(|key| (key.to_string(), json!({}))).collect();
        let mut form =
            json!({ "type": "object", "properties": properties, "additionalProperties": false });
        if !required.is_empty() {
            form["required"] = required.iter().map(|(key, _)| *key).collect();
        }
        self.note(key, form);
    }

    fn schema(&self, key: &str) -> Json {
        let mut forms = self.forms.borrow().get(key).cloned().unwrap_or_default();
        let child = |name: &str| self.schema(&child_key(key, name));
        for form in &mut forms {
            if let Some(Json::Object(properties)) = form.get_mut("properties") {
                properties.iter_mut().for_each(|(name, schema)| *schema = child(name));
            } else if form["type"] == "object" {
                form["additionalProperties"] = child(ANY_KEY);
            } else if form["type"] == "array" {
                form["items"] = child(ITEM);
            }
        }
        let shape = match forms.len() {
            0 => json!({}),
            1 => forms.remove(0),
            _ => json!({ "anyOf": forms }),
        };
        let annotations = self.annotations.borrow().get(key).cloned().unwrap_or_default();
        beneath(annotations, shape)
    }
}
