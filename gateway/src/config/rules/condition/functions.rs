//! The functions that conditions can call.
//!
//! JSON has one kind of number and CEL has two, which do not mix in arithmetic. Were that left
//! alone, `args.amount * 2` would fail for 10.5, and a caller could pick the result of
//! `args.amount / 4` by writing 10 or 10.0. So a whole number is always an `int`, and each
//! `a + b`, `a - b`, `a * b` and `a / b` is compiled to `narrow(widen(a) + widen(b))`.

use std::sync::{Arc, LazyLock};

use cel::{
    Context, DeclarationError, Env, ExecutionError, RuntimeOptions,
    common::{
        types::{CelDouble, CelInt, DYN_TYPE, STRING_TYPE},
        value::{CowVal, Val},
    },
    extensions,
};

use super::{cost, matches};

// No condition can spell these names.
pub const WIDEN: &str = "@widen";
pub const NARROW: &str = "@narrow";

/// Loop steps in one evaluation.
const MAX_ITERATIONS: u64 = 100_000;

pub static ENV: LazyLock<Arc<Env>> =
    LazyLock::new(|| Arc::new(environment().expect("no two functions share a name")));
pub static ROOT: LazyLock<Context> = LazyLock::new(|| {
    let mut root = Context::with_env(ENV.clone());
    root.set_interrupt(&cost::is_exhausted);
    root
});

fn environment() -> Result<Env, DeclarationError> {
    let mut env = Env::stdlib();
    env.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    env.add_extension(extensions::strings)?;
    env.add_overload(WIDEN, WIDEN, vec![DYN_TYPE], widen)?;
    env.add_overload(NARROW, NARROW, vec![DYN_TYPE], narrow)?;
    let texts = || vec![STRING_TYPE, STRING_TYPE];
    env.add_overload(matches::LITERAL, matches::LITERAL, texts(), matches::literal)?;
    env.add_overload(matches::COMPUTED, matches::COMPUTED, texts(), matches::computed)?;
    cost::declare(&mut env)?;
    Ok(env)
}

pub fn number<'v>(value: f64) -> Box<dyn Val + 'v> {
    if value.fract() == 0.0 && value.abs() <= (1_u64 << 53) as f64 {
        Box::new(CelInt::from(value as i64))
    } else {
        Box::new(CelDouble::from(value))
    }
}

pub type Evaluated<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

fn widen<'b, 'v>(mut args: Vec<CowVal<'b, 'v>>) -> Evaluated<'b, 'v> {
    let value = args.remove(0);
    let whole = value.downcast_ref::<CelInt>().map(|whole| *whole.inner() as f64);
    Ok(whole.map_or(value, |whole| CowVal::owned(CelDouble::from(whole))))
}

fn narrow<'b, 'v>(mut args: Vec<CowVal<'b, 'v>>) -> Evaluated<'b, 'v> {
    let value = args.remove(0);
    match value.downcast_ref::<CelDouble>().map(|double| *double.inner()) {
        // Every comparison with NaN is false, which would let the call pass.
        Some(double) if !double.is_finite() => Err(ExecutionError::DivisionByZero(double.into())),
        Some(double) => Ok(CowVal::Owned(number(double))),
        None => Ok(value),
    }
}
