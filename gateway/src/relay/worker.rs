//! One round of a flow: read a page of the outbox, post it to the inbox, note the receipt.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use bytes::Bytes;
use loggia_protocol::{Answer, Delivery, EventPage, Receipt, Refusal, Scope, SpecVersion};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::time::Instant;

use super::{Problem, Progress};
use crate::{
    apps::{App, upstream::Failure},
    base::json::{self, Json},
    config::Flow,
};

const TIMEOUT: Duration = Duration::from_secs(15);
const UNREACHABLE: &str = "app_unavailable";
const MAX_PAGE: usize = 256;
const MAX_ID_BYTES: usize = 256;
const MAX_NAME_BYTES: usize = 64;

pub struct FlowWorker<'a> {
    pub flow: &'a Flow,
    pub progress: Progress,
    /// The ids of events to leave out.
    pub skipped: HashSet<String>,
    page_size: usize,
}

/// A CloudEvent, each of whose members stays as the sender wrote it.
#[derive(Serialize, Deserialize)]
struct Event(BTreeMap<String, Json>);

impl Event {
    fn get<T: DeserializeOwned>(&self, member: &str) -> Option<T> {
        serde_json::from_str(self.0.get(member)?.get()).ok()
    }

    fn id(&self) -> Option<String> {
        self.get("id").filter(|id: &String| (1..=MAX_ID_BYTES).contains(&id.len()))
    }

    fn is_of(&self, flow: &Flow) -> bool {
        self.get::<SpecVersion>("specversion").is_some()
            && self.get("type").as_ref() == Some(&flow.kind)
            && self.id().is_some()
    }
}

impl<'a> FlowWorker<'a> {
    pub fn new(flow: &'a Flow, progress: Progress, skipped: HashSet<String>) -> Self {
        Self { flow, progress, skipped, page_size: MAX_PAGE }
    }

    /// Returns whether the receiver took events, so that more may be waiting.
    pub async fn step(&mut self, from: &App, to: &App) -> bool {
        let stepped = self.try_step(from, to).await;
        let has_delivered = stepped == Ok(true);
        let problem = stepped.err();
        self.page_size = match &problem {
            Some(it) if it.event.is_some() || it.code == UNREACHABLE => self.page_size,
            // The page may have failed for its size, so the next is smaller.
            Some(_) => (self.page_size / 4).max(1),
            None => (self.page_size * 2).min(MAX_PAGE),
        };
        self.progress.problem = problem;
        has_delivered
    }

    /// Posts even an empty page: the receipt is how a restored receiver is noticed.
    async fn try_step(&mut self, from: &App, to: &App) -> Result<bool, Problem> {
        let mut events = self.read(from).await?;
        self.note_waiting(&events);
        let later = events.split_off(events.iter().take_while(|it| it.is_of(self.flow)).count());
        if let ([], [malformed, ..]) = (&events[..], &later[..]) {
            let how =
                "has an event without specversion 1.0, this type, or an id of up to 256 bytes";
            return Err(Problem {
                event: malformed.id(),
                ..no_answer(from, &Failure::Invalid(how.into()))
            });
        }
        let Flow { from: source, kind, .. } = self.flow.clone();
        let delivery = Delivery { source, kind, after: self.progress.cursor.clone(), events };
        let body = serde_json::to_vec(&delivery).expect("events came from JSON");
        let receipt = fetch(to, "/_loggia/inbox", Some(body)).await;
        let receipt = receipt.and_then(|body| json::parse(body).map_err(|_| unexpected(to)));
        let Receipt { resume_after, refused } =
            receipt.map_err(|problem| match &delivery.events[..] {
                // Pages shrink after a failure, until they hold only the event that causes it.
                [only] if problem.code != UNREACHABLE => Problem { event: only.id(), ..problem },
                _ => problem,
            })?;
        let mut ids = resume_after.iter().chain(refused.iter().map(|it| &it.id));
        if ids.any(|id| id.len() > MAX_ID_BYTES) {
            return Err(no_answer(to, &Failure::Invalid("has an id of over 256 bytes".into())));
        }

        let taken = delivery.events.iter().position(|it| it.id() == resume_after);
        if let Some(last) = taken {
            (self.progress.waiting, self.progress.waiting_since) = (0, None);
            self.note_waiting(&delivery.events[last + 1..]);
        }
        self.progress.cursor = resume_after;
        refused.map_or(Ok(taken.is_some()), |it| Err(refused_by(to, Some(it.id), &it.refusal)))
    }

    /// The next page that has anything but skipped events, without those.
    async fn read(&self, from: &App) -> Result<Vec<Event>, Problem> {
        let mut after = self.progress.cursor.clone();
        // The bound is for a sender that ignores `after`.
        for _ in 0..=self.skipped.len() {
            let mut events = self.read_page(from, after.as_deref()).await?;
            let Some(last) = events.last() else { break };
            after = last.id();
            events.retain(|event| !event.id().is_some_and(|id| self.skipped.contains(&id)));
            if !events.is_empty() {
                return Ok(events);
            }
        }
        Ok(Vec::new())
    }

    async fn read_page(&self, from: &App, after: Option<&str>) -> Result<Vec<Event>, Problem> {
        let target = {
            let mut query = form_urlencoded::Serializer::new(String::new());
            query.append_pair("type", &self.flow.kind);
            query.append_pair("limit", &self.page_size.to_string());
            query.extend_pairs(after.map(|id| ("after", id)));
            format!("/_loggia/events?{}", query.finish())
        };
        let body = fetch(from, &target, None).await?;
        let page =
            serde_json::from_slice::<EventPage<Event>>(&body).map_err(|_| unexpected(from))?;
        let mut events = page.events;
        for event in &mut events {
            event.0.insert("source".into(), json::raw(&self.flow.from));
        }
        Ok(events)
    }

    fn note_waiting(&mut self, events: &[Event]) {
        let Progress { waiting, waiting_since, .. } = &mut self.progress;
        // A smaller page does not mean that fewer wait.
        *waiting =
            if events.len() < self.page_size { events.len() } else { events.len().max(*waiting) };
        *waiting_since = events
            .first()
            .map(|first| first.get("time").or(*waiting_since).unwrap_or_else(jiff::Timestamp::now));
    }
}

/// The body of a successful answer.
async fn fetch(app: &App, target: &str, json: Option<Vec<u8>>) -> Result<Bytes, Problem> {
    let request = App::request(target, app.assertion(None, Scope::Relay), json);
    let answered = app.replicas.fetch(request, Instant::now() + TIMEOUT).await;
    let (status, body) = answered.map_err(|failure| no_answer(app, &failure))?;
    if status.is_success() {
        return Ok(body);
    }
    let answer = json::parse::<Answer>(&body).ok();
    Err(match answer.as_ref().and_then(|answer| answer.result.refusal()) {
        Some(refusal) => refused_by(app, None, refusal),
        None => no_answer(app, &Failure::Invalid(format!("is {status}"))),
    })
}

/// The parser's own error is left out, since it can quote an event's data.
fn unexpected(app: &App) -> Problem {
    no_answer(app, &Failure::Invalid("is not what the relay expects".into()))
}

fn no_answer(app: &App, failure: &Failure) -> Problem {
    let code = if failure.may_have_run() { "bad_answer" } else { UNREACHABLE };
    Problem { event: None, code: code.into(), message: format!("{}: {failure}.", app.id()) }
}

/// An app's own message can quote the event, so only its code and the field's name are kept.
fn refused_by(app: &App, event: Option<String>, refusal: &Refusal) -> Problem {
    let what = if event.is_some() { "this event" } else { "the relay's request" };
    let field = refusal.data.as_ref().and_then(|data| name(data["field"].as_str()?));
    let reason = field.map(|field| format!(" for its field {field}")).unwrap_or_default();
    Problem {
        event,
        code: name(&refusal.code).unwrap_or("refused").into(),
        message: format!("{} refuses {what}{reason}.", app.id()),
    }
}

/// `text`, if it looks like a name and not like prose.
fn name(text: &str) -> Option<&str> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
    ((1..=MAX_NAME_BYTES).contains(&text.len()) && text.bytes().all(is_plain)).then_some(text)
}
