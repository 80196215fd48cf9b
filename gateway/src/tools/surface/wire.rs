//! The surface, and one part of it, as the page reads them.

use serde::{Serialize, Serializer, ser::SerializeMap};
use serde_json::{Value, json, value::RawValue};

use crate::{
    apps::App,
    config::Open,
    tools::{AppSurface, Surface},
};

impl Serialize for Surface<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let locked = self.locked.iter().map(|app| locked(app));
        let mut map = serializer.serialize_map(None)?;
        let person = self.session.as_ref().map(|session| &session.person);
        map.serialize_entry("user", &person)?;
        if person.is_some_and(|person| self.catalog.config.is_operator(&person.roles)) {
            map.serialize_entry("operator", &true)?;
        }
        map.serialize_entry("apps", &Vec::from_iter(self.parts.iter().map(app)))?;
        map.serialize_entry("budget", &self.catalog.config.surface.budget)?;
        map.serialize_entry("revision", &self.revision())?;
        map.serialize_entry("locked", &Vec::from_iter(locked))?;
        map.serialize_entry("tools", &Vec::from_iter(self.listed().map(|tool| &tool.listed)))?;
        map.serialize_entry("steady", &steady(&self.parts))?;
        map.end()
    }
}

pub struct AppSurfaces<'a>(pub &'a [AppSurface]);

impl Serialize for AppSurface {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        AppSurfaces(std::slice::from_ref(self)).serialize(serializer)
    }
}

impl Serialize for AppSurfaces<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let tools = self.0.iter().flat_map(AppSurface::listed).map(|tool| &tool.listed);
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("apps", &Vec::from_iter(self.0.iter().map(app)))?;
        map.serialize_entry("tools", &Vec::from_iter(tools))?;
        map.serialize_entry("steady", &steady(self.0))?;
        map.end()
    }
}

/// The steady list of each app for which it differs from `tools`.
fn steady(parts: &[AppSurface]) -> Vec<&RawValue> {
    let differing = parts.iter().filter(|part| part.withholds_by_state());
    differing.flat_map(AppSurface::steady).map(|tool| &*tool.listed).collect()
}

fn app(part: &AppSurface) -> Value {
    let app = &part.access.app;
    let absent = part.absent().map(
        |(name, refusal)| json!({ "name": name, "code": refusal.code, "message": refusal.message }),
    );
    let mut listed = json!({
        "id": app.id(),
        "title": app.config.title,
        "status": part.listing.status,
        "tools": app.config.tools.name(),
        "url": app.frame_url(),
        "absent": Value::from_iter(absent),
    });
    if let Some(replicas) = part.replicas {
        listed["replicas"] = json!(replicas);
    }
    match app.config.open {
        Open::Frame => {}
        Open::Tab => listed["open"] = json!("tab"),
        Open::Never => listed["open"] = json!("never"),
    }
    for (key, list) in [("allow", &app.config.allow), ("called_from", &app.config.called_from)] {
        if !list.is_empty() {
            listed[key] = json!(list);
        }
    }
    listed
}

fn locked(app: &App) -> Value {
    let config = &app.config;
    let mut listed = json!({ "id": config.id, "title": config.title, "roles": config.roles });
    // The page removes the worker that someone else may have left there.
    if config.has_service_workers() {
        (listed["url"], listed["allow"]) = (json!(app.frame_url()), json!(config.allow));
    }
    listed
}
