//! Makes a resent call safe. A browser resends a POST whose connection dropped.
//!
//! Attempts at one call take turns, and a later one gets the first one's answer. Answers are
//! remembered only here and only briefly. The key's claim is in the store, where it stops an attempt
//! on another gateway or after a restart.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use loggia_database::{Database, QUERY_TIMEOUT, with_timeout};
use loggia_protocol::{Digest, Refusal};
use moka::{policy::EvictionPolicy, sync::Cache};
use tokio::{
    sync::{Mutex, OwnedMutexGuard},
    time::{Instant, timeout_at},
};

use super::{Call, CallResult, answer::Answer, record::CallRecord};
use crate::{audit::KeyClaim, base::per_person::PerPerson, identity::session::Session};

const ANSWER_TTL: Duration = Duration::from_secs(120);
const MAX_BYTES: u64 = 48 << 20;
const MAX_BYTES_PER_PERSON: u32 = 8 << 20;
/// What an entry takes besides its answer's text.
const ENTRY_BYTES: u32 = 2048;

/// The claim on a call's idempotency key, or why it cannot have one.
pub type ClaimResult = Result<Option<KeyClaim>, Refusal>;

pub struct Resends {
    database: Database,
    slots: Cache<Digest, Slot>,
    remembered: PerPerson<parking_lot::Mutex<Remembered>>,
}

/// Shared by the attempts at one call.
#[derive(Clone)]
struct Slot {
    request: Digest,
    /// Locked while an attempt runs. It holds the answer, and the key that it was given for.
    answer: Arc<Mutex<Option<(Digest, Answer)>>>,
    bytes: u32,
}

/// One person's remembered answers, oldest first.
#[derive(Default)]
struct Remembered {
    slots: VecDeque<(Digest, u32)>,
    bytes: u32,
}

/// One attempt at a call, while it has its turn.
pub struct Resend<'a> {
    resends: &'a Resends,
    /// The idempotency key, which belongs to its session, and the request that it came with.
    key: Option<(Digest, Digest)>,
    claim: Option<KeyClaim>,
    names_approval: bool,
    turn: Option<Turn>,
}

struct Turn {
    id: Digest,
    session: Arc<Session>,
    answer: OwnedMutexGuard<Option<(Digest, Answer)>>,
}

impl Resends {
    pub fn new(database: Database) -> Self {
        let slots = Cache::builder().max_capacity(MAX_BYTES).time_to_live(ANSWER_TTL);
        let slots =
            slots.weigher(|_, slot: &Slot| slot.bytes).eviction_policy(EvictionPolicy::lru());
        Self { database, slots: slots.build(), remembered: PerPerson::default() }
    }

    /// Waits for any earlier attempt at `call`. This comes before the checks, since running that attempt
    /// may withdraw its tool or bring a rule into play.
    pub async fn begin(&self, call: &Call, record: &CallRecord<'_>) -> Result<Resend<'_>, Refusal> {
        let names_approval = call.approval_id().is_some();
        let mut resend =
            Resend { resends: self, key: None, claim: None, names_approval, turn: None };
        let is_tracked = names_approval || call.idempotency_key.is_some();
        let Some(session) = call.session.as_ref().filter(|_| is_tracked) else { return Ok(resend) };

        let request = record.request(call);
        let in_session = |name: &[u8]| Digest::of_bytes([session.id.as_bytes(), name].concat());
        resend.key = call.idempotency_key.as_ref().map(|key| (in_session(key.as_bytes()), request));
        let keys = resend.key.zip(call.idempotency_key.as_deref());
        resend.claim = keys.map(|((key, _), sent)| KeyClaim::new(key, request).salted_with(sent));
        // Repeats of an approved call take turns whatever their keys.
        let id = resend.key.filter(|_| !names_approval).map_or(in_session(&request.0), |it| it.0);
        let slot = self.slots.get_with(id, || Slot {
            request,
            answer: Arc::default(),
            bytes: ENTRY_BYTES,
        });
        if slot.request == request {
            let answer = timeout_at(call.deadline, slot.answer.lock_owned()).await;
            let answer = answer.map_err(|_| record.sent_before())?;
            resend.turn = Some(Turn { id, session: session.clone(), answer });
        }
        Ok(resend)
    }
}

impl Resend<'_> {
    pub fn remembered(&self) -> Option<Answer> {
        let (key, answer) = self.turn.as_ref()?.answer.as_ref()?;
        (*key == self.key?.0).then(|| answer.clone())
    }

    pub fn claim(&self) -> ClaimResult {
        match (self.claim, &self.turn) {
            (Some(_), None) => Err(key_reused()),
            (claim, _) => Ok(claim),
        }
    }

    pub async fn finish(
        self,
        outcome: CallResult,
        record: &CallRecord<'_>,
        deadline: Instant,
    ) -> CallResult {
        let Self { resends, key, claim, names_approval, turn: Some(mut turn) } = self else {
            return outcome;
        };
        // An approval has its own record of the answer, but not of a page tool's permit.
        let is_needed =
            |it: &&Answer| if names_approval { it.run.is_some() } else { record.has_intent() };
        match (key, outcome.as_ref().ok().filter(is_needed)) {
            (Some((key, request)), Some(answer)) => {
                // A tool list is large, and a push brings the tab the new one anyway.
                *turn.answer = Some((key, Answer { surface: None, ..answer.clone() }));
                resends.remember(&turn, request, ENTRY_BYTES + answer.bytes() as u32);
            }
            _ if turn.answer.is_none() => resends.slots.invalidate(&turn.id),
            _ => {}
        }

        // A refusal says that nothing ran, which is untrue of a call that was sent before.
        if let Some(claim) = claim.filter(|_| outcome.is_err() && !record.has_intent()) {
            let is_claimed = with_timeout(QUERY_TIMEOUT, claim.is_held(&resends.database));
            if let Ok(Ok(true)) = timeout_at(deadline, Box::pin(is_claimed)).await {
                return Err(record.sent_before().into());
            }
        }
        outcome
    }
}

impl Resends {
    /// Makes room among the person's own answers, so that nobody pushes out everyone else's.
    fn remember(&self, turn: &Turn, request: Digest, bytes: u32) {
        let answer = OwnedMutexGuard::mutex(&turn.answer).clone();
        self.slots.insert(turn.id, Slot { request, answer, bytes });
        let remembered = self.remembered.of(&turn.session.person.sub);
        let mut remembered = remembered.lock();
        remembered.slots.push_back((turn.id, bytes));
        remembered.bytes += bytes;
        while remembered.bytes > MAX_BYTES_PER_PERSON
            && let Some((oldest, bytes)) = remembered.slots.pop_front()
        {
            remembered.bytes -= bytes;
            self.slots.invalidate(&oldest);
        }
        if bytes > MAX_BYTES_PER_PERSON / 64 {
            // Left to itself, the cache frees memory only after dozens of writes.
            self.slots.run_pending_tasks();
        }
    }
}

pub fn key_reused() -> Refusal {
    let message = "This Idempotency-Key was used for another call. Give each call its own.";
    Refusal::unprocessable("idempotency_key_reused", message)
}
