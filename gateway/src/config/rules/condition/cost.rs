//! Bounds the work of one evaluation.
//!
//! Counting loop steps is not enough, since one step can search or copy a whole argument. Nearly
//! every operation is linear in its operands, so a value is charged by its size each time that it is
//! read. Work is counted and not timed, so that a call gets the same verdict on a busy machine.

use std::cell::Cell;

use cel::{
    DeclarationError, Env, ExecutionError,
    common::{
        types::{CelBytes, CelInt, CelList, CelMap, CelOptional, CelString, DYN_TYPE},
        value::Val,
    },
};

// Each returns its first argument, after charging for it. No condition can spell these names.
/// Any use of a value.
pub const READ: &str = "@read";
/// The operand of `size`.
pub const MEASURE: &str = "@measure";
/// The right side of `in`.
pub const SEARCH: &str = "@search";
/// A loop's range, with the number of nodes in its body.
pub const ITERATE: &str = "@iterate";
/// A method's argument, with the target for each part of which it is used.
pub const REPEAT: &str = "@repeat";

/// A unit is one value, one node of a loop's body, or `BYTES_PER_UNIT` of text.
const BUDGET: usize = 2_000_000;
const BYTES_PER_UNIT: usize = 16;

thread_local! {
    /// CEL's functions take no context, and an evaluation stays on its thread.
    static SPENT: Cell<usize> = const { Cell::new(0) };
}

/// Runs an evaluation with a fresh budget.
pub fn metered<T>(
    evaluate: impl FnOnce() -> Result<T, ExecutionError>,
) -> Result<T, ExecutionError> {
    SPENT.set(0);
    let result = evaluate();
    // `||` and `&&` can absorb the error of a charge.
    charge(0).and(result)
}

pub fn is_exhausted() -> bool {
    SPENT.get() > BUDGET
}

pub fn charge(units: usize) -> Result<(), ExecutionError> {
    SPENT.set(SPENT.get().saturating_add(units));
    if is_exhausted() { Err(ExecutionError::Interrupted) } else { Ok(()) }
}

pub fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    for (name, arity) in [(READ, 1), (MEASURE, 1), (SEARCH, 1), (ITERATE, 2), (REPEAT, 2)] {
        let signature = Vec::from_iter((0..arity).map(|_| DYN_TYPE));
        env.add_overload_with(name, name, signature, move |mut args| {
            charge(cost(name, args[0].as_ref(), args[arity - 1].as_ref()))?;
            Ok(args.swap_remove(0))
        })?;
    }
    Ok(())
}

fn cost<'v>(function: &str, value: &(dyn Val + 'v), other: &(dyn Val + 'v)) -> usize {
    match function {
        MEASURE => 1 + bytes(value) / BYTES_PER_UNIT,
        SEARCH if value.downcast_ref::<CelMap>().is_some() => 1,
        ITERATE => {
            let nodes = other.downcast_ref::<CelInt>().map_or(1, |nodes| *nodes.inner() as usize);
            weight(value) + length(value) * nodes
        }
        REPEAT => bytes(value).saturating_mul(length(other)) / BYTES_PER_UNIT,
        _ => weight(value),
    }
}

fn weight(value: &dyn Val) -> usize {
    1 + if let Some(list) = value.downcast_ref::<CelList>() {
        list.inner().iter().map(|item| weight(item.as_ref())).sum()
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        map.inner().iter().map(|(key, item)| weight(key.inner()) + weight(item.as_ref())).sum()
    } else if let Some(optional) = value.downcast_ref::<CelOptional>() {
        optional.inner().map_or(0, weight)
    } else {
        bytes(value) / BYTES_PER_UNIT
    }
}

fn length(value: &dyn Val) -> usize {
    let items = value.downcast_ref::<CelList>().map(|list| list.inner().len());
    let entries = value.downcast_ref::<CelMap>().map(|map| map.inner().len());
    items.or(entries).unwrap_or_else(|| bytes(value))
}

fn bytes(value: &dyn Val) -> usize {
    let text = value.downcast_ref::<CelString>().map(|text| text.inner().len());
    text.or_else(|| value.downcast_ref::<CelBytes>().map(|it| it.inner().len())).unwrap_or(0)
}
