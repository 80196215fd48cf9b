//! `[[routes]]`: parts of an app that need no session, or that need one more role.

use glob::Pattern;
use http::Method;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::{KnownApps, Table, Value};

const ALWAYS_ENCODED: &AsciiSet = &CONTROLS.add(b' ');

#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    /// Empty for all.
    pub paths: Vec<PathPattern>,
    /// Empty for all.
    pub methods: Vec<Method>,
    pub effect: RouteEffect,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RouteEffect {
    /// A request with no session passes, with no claims.
    Open,
    /// A request needs one of these roles, besides one of the app's.
    Restrict(Vec<String>),
}

/// A path in which `*` stands for anything, slashes included.
#[derive(Clone, Debug, PartialEq)]
pub struct PathPattern {
    /// As it was written, and as a client sends it.
    exact: [Pattern; 2],
    lower_case: Pattern,
}

impl PathPattern {
    pub fn matches_exactly(&self, path: &str) -> bool {
        self.exact.iter().any(|pattern| pattern.matches(path))
    }

    /// Whatever its case, and with or without a final slash.
    pub fn matches_loosely(&self, path: &str) -> bool {
        let path = path.trim_end_matches('/').to_lowercase();
        self.lower_case.matches(&path) || self.lower_case.matches(&(path + "/"))
    }

    fn parse(text: &str) -> Result<Self, String> {
        if !text.starts_with('/') {
            return Err(format!("{text:?} does not start with a slash"));
        }
        let has_dot_segment = text.split('/').any(|segment| segment.ends_with('.'));
        if text.contains(['%', '?', '#', ';', '\\']) || text.contains("//") || has_dot_segment {
            return Err(format!("{text:?} is not a plain path, with no query or escape"));
        }
        if text.contains("**") {
            return Err("one `*` already stands for any number of segments".into());
        }
        let glob = |text: &str| Pattern::new(&text.replace('[', "[[]")).map_err(|it| it.msg);
        let encoded = utf8_percent_encode(text, ALWAYS_ENCODED).to_string();
        Ok(Self { exact: [glob(text)?, glob(&encoded)?], lower_case: glob(&text.to_lowercase())? })
    }
}

/// Gives each app the routes that name it.
pub fn read(list: &Value, known: &mut KnownApps) -> Option<()> {
    let routes = list.list(|value| route(&value.table()?, known))?;
    for app in &mut known.apps {
        let own = routes.iter().filter(|(id, _)| *id == app.id);
        app.routes = own.map(|(_, route)| route.clone()).collect();
    }
    Some(())
}

fn route(table: &Table, known: &mut KnownApps) -> Option<(String, Route)> {
    let app = table.required("app", r#""git""#, |id| known.app_id(id));
    let path = |value: &Value| value.parse(r#"write it like "/api/*""#, PathPattern::parse);
    let paths = table.optional("paths", |list| list.some(path));
    let methods = table.optional("methods", |list| list.some(method));
    let roles = table.optional("roles", |list| list.some(Value::role));
    let opens = table.or("session", "'required'", |value| {
        value.choice(&[("required", false), ("optional", true)])
    });
    let effect = match (opens?, table.has("roles")) {
        (true, false) if table.lacks("paths") => {
            let fix = r#"add `paths = ["/api/*"]`, with only paths where the app checks a token"#;
            return table.refuse("a route that needs no session must name its paths", fix);
        }
        (true, false) => RouteEffect::Open,
        (false, true) => RouteEffect::Restrict(roles?),
        (true, true) => {
            let fix = "remove `roles` or `session`, or write two routes";
            return table.refuse("a request with no session has no roles", fix);
        }
        (false, false) => {
            let fix = r#"add `session = "optional"` or `roles`"#;
            return table.refuse("this route changes nothing", fix);
        }
    };
    let (paths, methods) = (paths.unwrap_or_default(), methods.unwrap_or_default());
    Some((app?, Route { paths, methods, effect }))
}

fn method(value: &Value) -> Option<Method> {
    value.parse(r#"write it like "POST""#, |text| {
        let is_word = text.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'-');
        let method = text.to_ascii_uppercase().parse::<Method>().ok().filter(|_| is_word);
        method.ok_or(format!("{text:?} is not one method"))
    })
}
