//! A tool's input schema, compiled so that checking any arguments takes bounded time.

use jsonschema::{PatternOptions, ValidationError, Validator};
use loggia_protocol::Refusal;
use regex_automata::nfa::thompson::NFA;
use serde_json::Value;

use super::{fan_out, formats, lookaround};

const MAX_PATTERN_BYTES: usize = 1024 * 1024;
/// A schema with more patterns than this shares that many patterns' room among them.
const FULL_SIZE_PATTERNS: usize = 4;
/// Explaining a mismatch can take an error for each value and each subschema that applies to it.
const MAX_ERRORS: usize = 200_000;

pub struct Schema {
    validator: Validator,
    fan_out: usize,
    /// About how much memory its patterns take, which can be thousands of times their text.
    pub pattern_bytes: usize,
}

impl Schema {
    /// The error says why the tool is dropped.
    pub fn compile(schema: &Value) -> Result<Self, String> {
        let fan_out = fan_out::measure(schema).map_err(unusable)?;
        let patterns = patterns(schema);
        let room = MAX_PATTERN_BYTES * FULL_SIZE_PATTERNS / patterns.len().max(FULL_SIZE_PATTERNS);
        let mut options = jsonschema::options()
            .offline()
            .should_validate_formats(true)
            .with_pattern_options(PatternOptions::regex().size_limit(room));
        for (name, check) in formats::WIDENED {
            options = options.with_format(name, check);
        }
        if patterns.iter().copied().any(lookaround::is_in) {
            options = options.with_keyword("pattern", move |_, pattern, _| {
                match pattern.as_str().and_then(|it| lookaround::Pattern::new(it, room)) {
                    Some(pattern) => Ok(Box::new(pattern)),
                    None => Err(ValidationError::custom(format!(
                        "the pattern {pattern} is invalid, is too large or has a backreference"
                    ))),
                }
            });
        }
        let validator = options.build(schema).map_err(unusable)?;
        let pattern_bytes = patterns.iter().map(|it| compiled_bytes(it, room).unwrap_or(0)).sum();
        Ok(Self { validator, fan_out, pattern_bytes })
    }

    /// The most that its patterns could take once it is compiled.
    pub fn most_pattern_bytes(schema: &Value) -> usize {
        MAX_PATTERN_BYTES * patterns(schema).len().min(FULL_SIZE_PATTERNS)
    }

    pub fn check(&self, arguments: &Value) -> Result<(), Refusal> {
        let refusal = |problem| Refusal::invalid_argument("arguments", problem);
        let too_long = || refusal("they are too long to check against the schema's patterns");
        if lookaround::bounded(|| self.validator.is_valid(arguments)).ok_or_else(too_long)? {
            return Ok(());
        }
        if values(arguments) * self.fan_out > MAX_ERRORS {
            return Err(refusal("they do not fit the schema, and are too many to say where"));
        }
        let validated = lookaround::bounded(|| self.validator.validate(arguments));
        validated.ok_or_else(too_long)?.map_err(|error| Refusal::from(&error))
    }
}

/// The validator does not say. It keeps an automaton for each direction, and room to run them.
fn compiled_bytes(pattern: &str, room: usize) -> Option<usize> {
    if lookaround::is_in(pattern) {
        return Some(lookaround::Pattern::new(pattern, room)?.memory_usage());
    }
    Some(4 * NFA::new(&jsonschema_regex::to_standard_regex(pattern).ok()?).ok()?.memory_usage())
}

fn unusable(why: impl std::fmt::Display) -> String {
    format!("its schema cannot be used: {why}")
}

fn patterns(schema: &Value) -> Vec<&str> {
    match schema {
        Value::Array(items) => items.iter().flat_map(patterns).collect(),
        Value::Object(entries) => {
            let of_names = schema["patternProperties"].as_object().into_iter().flatten();
            let own = of_names.map(|(name, _)| name.as_str()).chain(schema["pattern"].as_str());
            own.chain(entries.values().flat_map(patterns)).collect()
        }
        _ => Vec::new(),
    }
}

fn values(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(values).sum(),
        Value::Object(entries) => entries.values().map(values).sum(),
        _ => 0,
    }
}
