//! Matches a request against an app's `[[routes]]`.
//!
//! Servers disagree on what a request's method and path are. A route that opens must match every
//! reading of them, and one that restricts need match only one, so no spelling gains anything.

mod method_field;

use std::{cell::OnceCell, collections::BTreeSet};

use http::{Method, Request};
use loggia_protocol::Refusal;
use serde_json::json;

pub use self::method_field::BodyFormats;
use self::method_field::named_in_form;
use super::AppAccess;
use crate::{
    base::{
        headers::{is_websocket, starts_like},
        path,
    },
    config::{AppConfig, PathPattern, Route, RouteEffect},
};

const OVERRIDE_HEADERS: [&str; 2] = ["x-http-method", "x-method-override"];
/// Many handlers never look at the method, so any other may do what a POST does.
const WELL_KNOWN_METHODS: [&str; 10] =
    ["GET", "HEAD", "OPTIONS", "PUT", "PATCH", "DELETE", "PROPFIND", "QUERY", "REPORT", "SEARCH"];

/// All that an app could take one request for.
pub struct Readings<'a> {
    methods: BTreeSet<String>,
    path: &'a str,
    paths: OnceCell<BTreeSet<String>>,
}

impl<'a> Readings<'a> {
    /// `path` is the one that the app will get.
    pub fn of<B>(request: &Request<B>, path: &'a str) -> Self {
        let headers = request.headers();
        let in_headers = headers
            .iter()
            .filter(|(name, _)| OVERRIDE_HEADERS.iter().any(|it| starts_like(name.as_str(), it)))
            .map(|(_, method)| String::from_utf8_lossy(method.as_bytes()));
        let in_query = named_in_form(request.uri().query().unwrap_or_default());

        let mut methods = BTreeSet::new();
        add_named(&mut methods, in_headers.chain(in_query));
        if !methods.is_empty() || is_websocket(headers) {
            methods.insert(Method::POST.to_string());
        }
        // To some servers `get` is GET, and to others a method that they do not know.
        let method = request.method().as_str();
        methods.extend([method.to_owned(), method.to_ascii_uppercase()]);
        Self { methods, path: if path.is_empty() { "/" } else { path }, paths: OnceCell::new() }
    }

    /// For a request that changes something, whatever its method says.
    pub fn count_as_post(&mut self) {
        self.methods.insert(Method::POST.to_string());
    }

    /// Adds the methods that a POST's body names.
    pub fn read_body(&mut self, formats: BodyFormats, body: &[u8]) {
        add_named(&mut self.methods, formats.named_methods(body));
    }

    /// Whether some method on this path is closed to someone who has only `held`.
    pub fn has_barred_method(&self, app: &AppConfig, held: &[String]) -> bool {
        barred(app, held).any(|(route, _)| self.any_path_matches(&route.paths))
    }

    /// Whether it may reach the app with no session.
    pub fn is_open(&self, app: &AppConfig) -> bool {
        let opens = |route: &Route| route.effect == RouteEffect::Open && self.all_match(route);
        app.routes.iter().any(opens) && !barred(app, &[]).any(|(route, _)| self.any_matches(route))
    }

    /// Refuses if a route wants a role that the session lacks.
    pub fn check_roles(&self, access: &AppAccess) -> Result<(), Refusal> {
        let (app, person) = (&access.app.config, &access.session.person);
        let Some((_, roles)) = barred(app, &person.roles).find(|(it, _)| self.any_matches(it))
        else {
            return Ok(());
        };
        let message = format!(
            "This part of {} needs the role {}, which {} does not have. Ask someone who does.",
            app.title,
            roles.join(" or "),
            person.name,
        );
        let data = json!({ "required_roles": roles });
        Err(Refusal::forbidden("role_required", message).with_data(data))
    }

    fn all_match(&self, Route { methods, paths, .. }: &Route) -> bool {
        let is_listed = |read: &String| methods.iter().any(|method| method == read.as_str());
        (methods.is_empty() || self.methods.iter().all(is_listed))
            && self.paths().iter().all(|read| paths.iter().any(|it| it.matches_exactly(read)))
    }

    fn any_matches(&self, Route { methods, paths, .. }: &Route) -> bool {
        let is_listed = |read: &String| {
            let alias = match read.as_str() {
                "HEAD" => "GET",
                known if WELL_KNOWN_METHODS.contains(&known) => known,
                _ => "POST",
            };
            methods.iter().any(|method| method == read.as_str() || method == alias)
        };
        (methods.is_empty() || self.methods.iter().any(is_listed)) && self.any_path_matches(paths)
    }

    fn any_path_matches(&self, paths: &[PathPattern]) -> bool {
        let is_covered = |read: &String| paths.iter().any(|it| it.matches_loosely(read));
        paths.is_empty() || self.paths().iter().any(is_covered)
    }

    fn paths(&self) -> &BTreeSet<String> {
        self.paths.get_or_init(|| path::readings(self.path))
    }
}

fn add_named(methods: &mut BTreeSet<String>, named: impl IntoIterator<Item: AsRef<str>>) {
    for list in named {
        methods.extend(list.as_ref().split(',').map(|method| method.trim().to_ascii_uppercase()));
    }
}

/// The routes that keep out someone who has only `held`, each with the roles that it wants.
pub fn barred<'a>(
    app: &'a AppConfig,
    held: &'a [String],
) -> impl Iterator<Item = (&'a Route, &'a [String])> {
    app.routes.iter().filter_map(move |route| match &route.effect {
        RouteEffect::Restrict(roles) if !roles.iter().any(|it| held.contains(it)) => {
            Some((route, roles.as_slice()))
        }
        RouteEffect::Restrict(_) | RouteEffect::Open => None,
    })
}

#[cfg(test)]
mod tests;
