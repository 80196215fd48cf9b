//! Test an app with no gateway and no browser. Requests pass through the app's real routes, with
//! real signatures, to a real database. A helper panics when the app breaks the protocol.
//!
//! ```
//! # use loggia_kit::{testing::TestApp, *};
//! # use serde_json::json;
//! # struct Greeter;
//! # impl App for Greeter {
//! #     const ID: &str = "greeter";
//! #     const TITLE: &str = "Greeter";
//! #     type State = ();
//! #     async fn state(&self, _: &mut Db, _: &Claims) -> Result<()> { Ok(()) }
//! #     fn actions(&self) -> Vec<Action<Self>> {
//! #         vec![Action::new("greet", "Says hello.", greet).read_only().roles(&["employee"])]
//! #     }
//! # }
//! # async fn greet(call: &mut Call<Greeter>, _: NoInput) -> Result<String> {
//! #     Ok(format!("Hello, {}", call.who.name))
//! # }
//! # #[tokio::main] async fn main() {
//! let app = TestApp::new(Greeter).await;
//! let chen = app.person("chen", &["employee"]);
//! assert_eq!(chen.tools().await, ["greet"]);
//! assert_eq!(chen.call("greet", json!({})).await.data(), "Hello, Chen");
//! assert_eq!(app.person("guest", &[]).call("greet", json!({})).await.code(), "role_required");
//! # }
//! ```

mod issuer;
mod person;
mod reply;

use axum::{Router, body::Body, http::Request};
use loggia_protocol::{
    Change, Claims, Delivery, Event, EventPage, Receipt, Scope, header, random_id,
};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::broadcast::Receiver;
use tower::ServiceExt;

pub use self::{issuer::Issuer, person::Person, reply::Reply};
use crate::{App, Kit, Settings, format::capitalized, routes};

/// An app under test.
pub struct TestApp<A: App> {
    pub kit: Kit<A>,
    pub issuer: Issuer,
    router: Router,
    _folder: Option<TempDir>,
}

impl<A: App> TestApp<A> {
    /// On a new SQLite file that is deleted afterwards. If `LOGGIA_TEST_POSTGRES` is the URL of a
    /// throwaway database, on a new schema there instead.
    pub async fn new(app: A) -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        let url = loggia_database::testing::new_database(&folder.path().join("app.db")).await;
        Self { _folder: Some(folder), ..Self::with_database(app, &url).await }
    }

    pub async fn with_database(app: A, url: &str) -> Self {
        let issuer = Issuer::start().await;
        let settings =
            Settings { database: url.into(), issuer: issuer.url(), jwks_url: None, id: None };
        let kit = Kit::open(app, settings).await.expect("the app opens");
        Self { router: routes::router(kit.clone()), kit, issuer, _folder: None }
    }

    /// Somebody named after their `sub`, with the email `{sub}@example.com`.
    pub fn person(&self, sub: &str, roles: &[&str]) -> Person {
        let now = jiff::Timestamp::now().as_second();
        let claims = Claims {
            iss: self.issuer.url(),
            aud: A::ID.into(),
            sub: sub.into(),
            sid: format!("session-of-{sub}"),
            name: capitalized(sub),
            email: format!("{sub}@example.com"),
            username: sub.into(),
            roles: roles.iter().map(|&role| role.into()).collect(),
            iat: now,
            exp: now + Claims::LIFETIME_SECONDS,
            scope: Scope::Tools,
        };
        Person::new(claims, self.issuer.clone(), self.router.clone())
    }

    /// Panics on a name or description that the gateway would drop or an agent would cut short.
    pub fn check_declarations(&self) {
        let mut names = std::collections::HashSet::new();
        for tool in self.kit.actions().iter().map(|action| &action.tool) {
            let (name, length) = (&tool.name, tool.description.chars().count());
            assert!(names.insert(name), "{name} is declared twice");
            let plain = name.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b));
            assert!(plain && A::ID.len() + name.len() < 63, "{name} is not a valid tool name");
            assert!((1..=500).contains(&length), "{name}'s description has {length} characters");
            assert_eq!(tool.input_schema["type"], "object", "{name}'s input is not a struct");
        }
    }

    /// Sends a request exactly as it is.
    pub async fn send(&self, request: Request<Body>) -> Reply {
        send(&self.router, request).await
    }

    /// What the app announces from now on. `try_recv` has a call's changes once it has answered.
    pub fn changes(&self) -> Receiver<Change> {
        self.kit.subscribe().0
    }

    /// Every event of this type in the outbox.
    pub async fn events(&self, kind: &str) -> Vec<Event> {
        let mut events = Vec::<Event>::new();
        loop {
            let after = events.last().map_or("", |event| &event.id);
            let request =
                Request::get(format!("/_loggia/events?type={kind}&after={after}&limit=100"));
            match self.relay(request, Body::empty()).await.json::<EventPage>().events {
                page if page.is_empty() => return events,
                page => events.extend(page),
            }
        }
    }

    /// Delivers one new event, after whatever the inbox last took.
    pub async fn deliver(&self, source: &str, kind: &str, data: Value) -> Receipt {
        let mut delivery =
            Delivery { source: source.into(), kind: kind.into(), after: None, events: Vec::new() };
        delivery.after = self.inbox(&delivery).await.resume_after;
        delivery.events.push(event(source, kind, data));
        self.inbox(&delivery).await
    }

    pub async fn inbox(&self, delivery: &Delivery) -> Receipt {
        let request = Request::post("/_loggia/inbox").header("content-type", "application/json");
        self.relay(request, json!(delivery).to_string().into()).await.json()
    }

    async fn relay(&self, request: axum::http::request::Builder, body: Body) -> Reply {
        let assertion = self.person("", &[]).assertion(Scope::Relay);
        let request = request.header(header::ASSERTION, assertion).body(body);
        self.send(request.expect("a valid request")).await
    }
}

/// An event with a new id.
pub fn event(source: &str, kind: &str, data: Value) -> Event {
    Event::new(random_id(), source, kind, data)
}

async fn send(router: &Router, request: Request<Body>) -> Reply {
    let Ok(response) = router.clone().oneshot(request).await;
    let (head, body) = response.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.expect("the body arrives whole");
    Reply { status: head.status, headers: head.headers, body }
}
