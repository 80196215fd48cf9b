//! `pattern`, for schemas with lookahead or lookbehind, which zod and Pydantic generate.
//!
//! The `regex` crate has neither, and a backtracking engine's limit does not count the text that
//! each attempt scans. So each lookaround gets an automaton of its own, and an empty group marks its
//! place. The automata are simulated here, and every step is counted.

use std::cell::{Cell, OnceCell};

use jsonschema::{Keyword, ValidationError};
use regex_automata::{
    PatternID,
    nfa::thompson::{self, NFA, State},
    util::primitives::{SmallIndex, StateID},
};
use serde_json::Value;

/// For all of the patterns in one call's arguments.
const MAX_STEPS: usize = 10_000_000;
const MAX_LOOKAROUNDS: usize = 32;
const OPENERS: [&str; 4] = ["(?=", "(?!", "(?<=", "(?<!"];
/// Followed by a lookaround's index, it names the group that marks its place.
const MARKER: &str = "loggia_lookaround_";

thread_local! {
    /// The validator passes a keyword no context, and a check stays on its thread.
    static STEPS: Cell<usize> = const { Cell::new(0) };
}

/// Runs a check, or gives `None` if its patterns took too many steps to have an answer.
pub fn bounded<T>(check: impl FnOnce() -> T) -> Option<T> {
    STEPS.set(0);
    let answer = check();
    spend(0).then_some(answer)
}

fn spend(steps: usize) -> bool {
    STEPS.set(STEPS.get().saturating_add(steps));
    STEPS.get() <= MAX_STEPS
}

pub fn is_in(pattern: &str) -> bool {
    OPENERS.iter().any(|opener| pattern.contains(opener))
}

pub struct Pattern {
    source: String,
    main: NFA,
    lookarounds: Vec<Lookaround>,
}

struct Lookaround {
    nfa: NFA,
    is_behind: bool,
    is_negated: bool,
}

impl Pattern {
    /// Its automata take at most `room` bytes together.
    pub fn new(source: &str, room: usize) -> Option<Self> {
        let (main, bodies) = split(source)?;
        let room = room / (bodies.len() + 1);
        let compile = |pattern: &str| {
            let pattern = jsonschema_regex::to_standard_regex(pattern).ok()?;
            let config = thompson::Config::new().nfa_size_limit(Some(room));
            NFA::compiler().configure(config).build(&pattern).ok()
        };
        let lookarounds = bodies.iter().map(|(opener, body)| {
            let (is_behind, is_negated) = (opener.contains('<'), opener.contains('!'));
            Some(Lookaround { nfa: compile(body)?, is_behind, is_negated })
        });
        let lookarounds = lookarounds.collect::<Option<_>>()?;
        Some(Self { source: source.into(), main: compile(&main)?, lookarounds })
    }

    pub fn memory_usage(&self) -> usize {
        self.lookarounds.iter().map(|it| &it.nfa).chain([&self.main]).map(NFA::memory_usage).sum()
    }

    fn is_match(&self, text: &str) -> bool {
        let ends = vec![OnceCell::new(); self.lookarounds.len()];
        let search = Search { pattern: self, text, ends };
        search.run(&self.main, self.main.start_unanchored(), 0, &mut |_| true)
    }
}

impl<'i> Keyword<'i> for Pattern {
    fn validate(&self, value: &'i Value) -> Result<(), ValidationError<'i>> {
        match self.is_valid(value) {
            true => Ok(()),
            false => Err(ValidationError::custom(format!(
                "the value does not match \"{}\"",
                self.source
            ))),
        }
    }

    fn is_valid(&self, value: &'i Value) -> bool {
        value.as_str().is_none_or(|text| self.is_match(text))
    }
}

/// The pattern with a marker for each lookaround, and each lookaround's opener and body.
fn split(source: &str) -> Option<(String, Vec<(&'static str, String)>)> {
    let (mut text, mut bodies) = (String::new(), Vec::new());
    // Where each open group starts in `text`.
    let mut groups = Vec::new();
    let (mut chars, mut is_in_class) = (source.chars(), false);
    while let Some(c) = chars.next() {
        text.push(c);
        match c {
            '\\' => text.push(chars.next()?),
            '[' => is_in_class = true,
            ']' => is_in_class = false,
            '(' if !is_in_class => groups.push(text.len() - 1),
            ')' if !is_in_class => {
                let start = groups.pop()?;
                if let Some(opener) = OPENERS.into_iter().find(|it| text[start..].starts_with(it)) {
                    let body = text[start + opener.len()..text.len() - 1].to_owned();
                    text.replace_range(start.., &format!("(?<{MARKER}{}>)", bodies.len()));
                    bodies.push((opener, body));
                }
            }
            _ => {}
        }
    }
    // A marker of the app's own could make a lookaround refer to itself.
    (bodies.len() <= MAX_LOOKAROUNDS && !source.contains(MARKER)).then_some((text, bodies))
}

struct Search<'a> {
    pattern: &'a Pattern,
    text: &'a str,
    /// For each lookbehind, the positions at which its body's matches end.
    ends: Vec<OnceCell<Vec<usize>>>,
}

impl Search<'_> {
    /// Follows every path at once from `from`, until `accept` takes a position where a match ends.
    fn run(
        &self,
        nfa: &NFA,
        start: StateID,
        from: usize,
        accept: &mut dyn FnMut(usize) -> bool,
    ) -> bool {
        if !spend(1 + nfa.states().len() / 8) {
            return false;
        }
        let bytes = self.text.as_bytes();
        let mut visited_at = vec![usize::MAX; nfa.states().len()];
        let (mut now, mut next, mut at) = (vec![start], Vec::new(), from);
        while !now.is_empty() {
            let byte = bytes.get(at).copied();
            while let Some(id) = now.pop() {
                if !spend(1) {
                    return false;
                }
                if std::mem::replace(&mut visited_at[id.as_usize()], at) == at {
                    continue;
                }
                match nfa.state(id) {
                    State::ByteRange { trans } => {
                        next.extend(byte.filter(|it| trans.matches_byte(*it)).map(|_| trans.next));
                    }
                    State::Sparse(to) => next.extend(byte.and_then(|it| to.matches_byte(it))),
                    State::Dense(to) => next.extend(byte.and_then(|it| to.matches_byte(it))),
                    State::Union { alternates } => now.extend_from_slice(alternates),
                    State::BinaryUnion { alt1, alt2 } => now.extend([*alt1, *alt2]),
                    State::Look { look, next } if nfa.look_matcher().matches(*look, bytes, at) => {
                        now.push(*next);
                    }
                    // A group has two slots, and the even one opens it.
                    State::Capture { next, group_index, slot, .. }
                        if slot.as_usize() % 2 == 1 || self.passes(nfa, *group_index, at) =>
                    {
                        now.push(*next);
                    }
                    State::Match { .. } if accept(at) => return true,
                    _ => {}
                }
            }
            std::mem::swap(&mut now, &mut next);
            at += 1;
        }
        false
    }

    /// Whether a group can be entered at `at`: it is an ordinary one, or its lookaround holds.
    fn passes(&self, nfa: &NFA, group: SmallIndex, at: usize) -> bool {
        let name = nfa.group_info().to_name(PatternID::ZERO, group.as_usize());
        let index = name.and_then(|name| name.strip_prefix(MARKER)?.parse::<usize>().ok());
        let Some(index) = index.filter(|index| *index < self.ends.len()) else { return true };
        let Lookaround { nfa, is_behind, is_negated } = &self.pattern.lookarounds[index];
        let matches = if *is_behind {
            self.ends[index].get_or_init(|| self.all_ends(nfa)).binary_search(&at).is_ok()
        } else {
            self.run(nfa, nfa.start_anchored(), at, &mut |_| true)
        };
        self.text.is_char_boundary(at) && matches != *is_negated
    }

    fn all_ends(&self, nfa: &NFA) -> Vec<usize> {
        let mut ends = Vec::new();
        self.run(nfa, nfa.start_unanchored(), 0, &mut |end| {
            ends.push(end);
            false
        });
        ends
    }
}
