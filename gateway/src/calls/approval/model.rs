//! Random interleavings of agents, people, time and three gateways on one real store, checked after
//! every step against a model that shares no code with the store.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use loggia_database::Database;
use loggia_protocol::{Caller, Digest, Method, Review};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::json;

use super::{
    Approval, Approvals, Repeat, Request, Terms, answer::ApproveRequest, decide::RESEND_WINDOW,
    state::Event, store::RETENTION,
};
use crate::{
    base::{json, store, tool_name::ToolName},
    config::{ApprovalConfig, SessionLimits},
    identity::{
        passkey::Ceremony,
        session::{self, Person},
    },
    tools::{CallError, Delivery, ToolResult},
};

const SEEDS: u64 = 24;
const STEPS: usize = 150;
/// Steps of time are whole hours, and deadlines lie between them, so real time never matters.
const HOUR_MS: i64 = 3_600_000;
const SETTINGS: ApprovalConfig = ApprovalConfig {
    method: Method::Click,
    answer_within: Duration::from_secs(150 * 60),
    use_within: Duration::from_secs(90 * 60),
    approvers_within: Duration::ZERO,
};

/// A call, with the app's state and the rules at the moment when it is made.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Intent {
    session: usize,
    tool: &'static str,
    amount: u8,
    state: u8,
    rules: u8,
}

/// What the model knows of one approval.
#[derive(Debug)]
struct Expected {
    stored: Approval,
    intent: Intent,
    state: &'static str,
    hours_left: u64,
    was_approved: bool,
    successes: usize,
    changes: i64,
    /// Spends that were not taken back, and the hours that were left before the first.
    sends: (u32, u64),
}

struct World {
    database: Database,
    gateways: [Approvals; 3],
    person: Person,
    sessions: Vec<String>,
    model: Vec<Expected>,
    random: StdRng,
    /// Every code that a step has ended with.
    seen: Vec<String>,
}

#[tokio::test]
async fn random_interleavings_agree_with_the_model() {
    let mut seen = Vec::new();
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let folder = tempfile::tempdir().unwrap();
        let url = loggia_database::testing::new_database(&folder.path().join("db")).await;
        let mut world = World::new(&url, seed).await;
        for _ in 0..STEPS {
            world.step().await;
            world.check().await;
        }
        world.check_history().await;
        seen.append(&mut world.seen);
    }
    for code in "ok no_change approval_pending approval_declined approval_revoked approval_expired \
                 approval_outdated approval_abandoned scripted_click \
                 approval_other_session approval_other_tool approval_other_arguments"
        .split(' ')
    {
        assert!(seen.iter().any(|it| it == code), "no run reached {code}");
    }
}

impl World {
    async fn new(url: &str, seed: u64) -> Self {
        let open = async || store::open(url).await.unwrap();
        let (database, second, third) = (open().await, open().await, open().await);
        let person = Person { sub: "chen".into(), name: "Chen".into(), ..Person::default() };
        let mut transaction = database.write().await.unwrap();
        let mut sessions = Vec::new();
        for _ in 0..2 {
            let day = Duration::from_secs(24 * 3600);
            let limits = SessionLimits { idle: day, lifetime: day };
            let created = session::store::create(&mut transaction, &person, limits);
            sessions.push(created.await.unwrap());
        }
        transaction.commit().await.unwrap();
        let gateways =
            [database.clone(), second, third].map(|it| Approvals::new(it, Arc::default()));
        let random = StdRng::seed_from_u64(seed);
        Self { database, gateways, person, sessions, model: vec![], random, seen: vec![] }
    }

    async fn step(&mut self) {
        let via = self.random.random_range(0..self.gateways.len());
        if self.model.is_empty() {
            return self.ask(via).await;
        }
        let at = self.model.len().saturating_sub(self.random.random_range(1..5));
        match self.random.random_range(0..23) {
            0..5 => self.ask(via).await,
            5..10 => self.approve(via, at).await,
            10 => self.refuse(via, at, Event::Decline).await,
            11 => self.refuse(via, at, Event::Revoke).await,
            12..16 => self.spend(via, at).await,
            16..18 => self.finish(at).await,
            21..23 => self.unspend(via, at).await,
            18 => self.gateways[via].record_lapses().await.unwrap(),
            _ => self.pass_an_hour().await,
        }
    }

    fn intent(&mut self) -> Intent {
        let mut rarely = || u8::from(self.random.random_bool(0.2));
        let tool = ["a_pay", "a_refund", "b_pay"][usize::from(rarely() + 2 * rarely()) % 3];
        Intent {
            session: rarely().into(),
            tool,
            amount: rarely(),
            state: rarely(),
            rules: rarely(),
        }
    }

    async fn ask(&mut self, via: usize) {
        let intent = self.intent();
        let asked = self.gateways[via]
            .ask(self.request(intent), &intent.terms(), SETTINGS.answer_within)
            .await;
        let same_call = |it: Intent| (it.tool, it.amount) == (intent.tool, intent.amount);
        let same_app =
            |it: Intent| it.session == intent.session && it.tool[..1] == intent.tool[..1];
        let find = |is: &dyn Fn(&Expected) -> bool| {
            self.model.iter().position(|it| same_app(it.intent) && is(it))
        };
        let sent = find(&|it| it.state == "forwarded" && same_call(it.intent));
        let open = find(&|it| ["pending", "approved"].contains(&it.state) && same_call(it.intent));
        if let Some(at) = sent.or(open.filter(|at| self.model[*at].intent == intent)) {
            return assert_eq!(asked.unwrap().id, self.model[at].stored.id);
        }
        if let Some(at) = open {
            self.model[at].enter("outdated", 0);
        }
        let stored = asked.unwrap();
        assert!(self.model.iter().all(|it| it.stored.id != stored.id));
        let (state, was_approved) = ("pending", false);
        let (hours_left, successes, changes) = (3, 0, 1);
        self.model.push(Expected {
            stored,
            intent,
            state,
            hours_left,
            was_approved,
            successes,
            changes,
            sends: (0, 0),
        });
    }

    async fn approve(&mut self, via: usize, at: usize) {
        let trusted = self.random.random_bool(0.85);
        let public_url = "https://work.example.com".parse().unwrap();
        let session = &self.sessions[self.random.random_range(0..2)];
        let ceremony = Ceremony { public_url, session, person: &self.person };
        let (it, gesture) = (&mut self.model[at], ApproveRequest { trusted, assertion: None });
        let got = self.gateways[via].approve(&it.stored.id, &ceremony, gesture, SETTINGS).await;
        let code = match it.state {
            "pending" if trusted => {
                it.was_approved = true;
                it.enter("approved", 2);
                "ok"
            }
            "pending" => "scripted_click",
            _ => it.code(),
        };
        self.expect(got, code);
    }

    async fn refuse(&mut self, via: usize, at: usize, event: Event) {
        let it = &mut self.model[at];
        let got = self.gateways[via].refuse("chen", &it.stored.id, event).await;
        let next = match (it.state, event) {
            ("pending", Event::Decline) => Some("declined"),
            ("pending" | "approved", _) => Some("revoked"),
            ("forwarded", Event::Revoke) => Some("abandoned"),
            _ => None,
        };
        let code = next.map_or(it.code(), |_| "ok");
        next.into_iter().for_each(|state| it.enter(state, 0));
        self.expect(got, code);
    }

    async fn spend(&mut self, via: usize, at: usize) {
        let held = self.model[at].intent;
        let intent = if self.random.random_bool(0.7) { held } else { self.intent() };
        let (request, gateway) = (self.request(intent), &self.gateways[via]);
        let Request { session, tool, caller, .. } = &request;
        let arguments = &request.arguments();
        let it = &mut self.model[at];
        let repeat = Repeat {
            id: &it.stored.id,
            sub: "chen",
            session,
            agent: None,
            tool,
            arguments,
            caller: *caller,
        };
        let got = match gateway.named_by(repeat).await {
            Ok(approval) => {
                gateway.spend(&approval, &intent.terms(), Delivery::Grant, || Ok(())).await
            }
            refused => refused,
        };
        assert!(got.is_err() || it.was_approved, "it ran without approval: {it:?}");
        let code = match (it.state, intent.rules == held.rules) {
            _ if intent.session != held.session => "approval_other_session",
            _ if intent.tool != held.tool => "approval_other_tool",
            _ if intent.amount != held.amount => "approval_other_arguments",
            ("approved", true) => {
                it.sends = (1, it.hours_left);
                it.enter_with("forwarded", RESEND_WINDOW.as_secs() / 3600, "ok")
            }
            ("forwarded", _) => {
                it.sends.0 += 1;
                "ok"
            }
            ("approved", false) => it.enter_with("outdated", 0, "approval_outdated"),
            _ => it.code(),
        };
        self.expect(got, code);
    }

    /// One attempt to send it never reached the app.
    async fn unspend(&mut self, via: usize, at: usize) {
        let it = &mut self.model[at];
        self.gateways[via].unspend(&it.stored).await.unwrap();
        if it.state == "forwarded" {
            it.sends.0 -= 1;
            if it.sends.0 == 0 {
                it.enter("approved", it.sends.1);
            }
        }
    }

    /// Every gateway gets the app's answer at once.
    async fn finish(&mut self, at: usize) {
        let it = &mut self.model[at];
        let racing = self
            .gateways
            .iter()
            .map(|via| via.finish(&it.stored, ToolResult::done(json::raw(&at))));
        let mut results = join_all(racing).await;
        it.successes += results.iter().filter(|result| result.is_ok()).count();
        let first = match it.state {
            "forwarded" | "abandoned" => it.enter_with("done", 0, "ok"),
            _ => it.code(),
        };
        assert_eq!(it.successes, usize::from(it.state == "done"));
        let second = it.code();
        results.sort_by_key(Result::is_err);
        if let (Err(error), "no_change") = (&results[1], second) {
            let CallError::App(refusal) = error else { panic!("{error:?}") };
            assert_eq!(json!(refusal)["data"]["result"], json!({"ok": true, "data": at}));
        }
        results
            .into_iter()
            .zip([first, second, second])
            .for_each(|(got, code)| self.expect(got, code));
    }

    async fn pass_an_hour(&mut self) {
        self.shift(HOUR_MS).await;
        for it in self.model.iter_mut().filter(|it| it.hours_left > 0) {
            it.hours_left -= 1;
            if it.hours_left == 0 {
                it.enter(if it.state == "forwarded" { "abandoned" } else { "expired" }, 0);
            }
        }
    }

    async fn check(&self) {
        for it in self.model.iter().rev().take(8) {
            let Approval { id, request, .. } = &it.stored;
            let report = self.gateways[0].report("chen", &request.session, None, Some(id)).await;
            assert_eq!(report.unwrap()["approvals"][0]["state"], it.state, "{it:?}");
        }
    }

    /// Each change was audited once, and in the end nothing is kept.
    async fn check_history(&mut self) {
        for _ in 0..3 {
            self.pass_an_hour().await;
        }
        self.gateways[1].record_lapses().await.unwrap();
        let database = self.database.clone();
        let count = async |query| -> i64 {
            sqlx::query_scalar::<_, i64>(query).fetch_one(database.readers()).await.unwrap()
        };
        let scripted = self.seen.iter().filter(|code| *code == "scripted_click").count() as i64;
        let changes: i64 = self.model.iter().map(|it| it.changes).sum();
        crate::audit::catch_up(&database).await.unwrap();
        assert_eq!(count("SELECT COUNT(*) FROM audit").await, changes + scripted);

        store::sweep::run(&database).await.unwrap();
        assert_ne!(count("SELECT COUNT(*) FROM approvals").await, 0);
        self.shift(RETENTION.as_millis() as i64).await;
        store::sweep::run(&database).await.unwrap();
        assert_eq!(count("SELECT COUNT(*) FROM approvals").await, 0);
    }

    async fn shift(&self, ms: i64) {
        let mut transaction = self.database.write().await.unwrap();
        let earlier = sqlx::query("UPDATE approvals SET expires_ms = expires_ms - $1").bind(ms);
        earlier.execute(&mut *transaction).await.unwrap();
        transaction.commit().await.unwrap();
    }

    #[track_caller]
    fn expect<T>(&mut self, got: Result<T, impl Into<CallError>>, code: &str) {
        assert_eq!(got.err().map(Into::into).as_ref().map_or("ok", CallError::code), code);
        self.seen.push(code.into());
    }

    fn request(&self, intent: Intent) -> Request {
        let declared = json!({ "name": &intent.tool[2..], "description": "", "inputSchema": {} });
        Request {
            salt: None,
            session: self.sessions[intent.session].clone(),
            sub: "chen".into(),
            app: intent.tool[..1].into(),
            tool: ToolName::from(intent.tool),
            declared: json::raw(&declared),
            arguments: json::raw(&json!({ "amount": intent.amount })),
            caller: Caller::Agent,
            agent: None,
            page: None,
            context: None,
            review: Some(json::raw(&Review::new("Pay", "").of_state(&intent.state))),
            reasons: Vec::new(),
            rules: Vec::new(),
            rules_digest: intent.terms().digest,
            approvers: None,
        }
    }
}

impl Intent {
    fn terms(self) -> Terms {
        Terms { digest: Digest::of(&self.rules), ..Terms::default() }
    }
}

impl Expected {
    fn enter(&mut self, state: &'static str, hours_left: u64) {
        (self.state, self.hours_left) = (state, hours_left);
        self.changes += 1;
    }

    fn enter_with(&mut self, state: &'static str, hours: u64, code: &'static str) -> &'static str {
        self.enter(state, hours);
        code
    }

    /// The refusal of whatever this state does not allow.
    fn code(&self) -> &'static str {
        match self.state {
            "pending" => "approval_pending",
            "approved" => "already_approved",
            "forwarded" => "already_sent",
            "done" => "no_change",
            "declined" => "approval_declined",
            "revoked" => "approval_revoked",
            "expired" => "approval_expired",
            "outdated" => "approval_outdated",
            _ => "approval_abandoned",
        }
    }
}
