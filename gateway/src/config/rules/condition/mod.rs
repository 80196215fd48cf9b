//! A rule's `when`: a CEL expression over the call and who makes it.

mod compile;
mod cost;
mod functions;
mod matches;
mod meter;
mod variables;

use std::sync::Arc;

use cel::{ExecutionError, IdedExpr, Value};
use loggia_protocol::Caller;

pub use self::variables::Variables;

#[derive(Clone, Debug)]
pub struct Condition {
    expression: Arc<IdedExpr>,
    /// The variables that the expression reads.
    reads: Vec<&'static str>,
}

/// Why a condition has no answer. Of an argument it quotes only one that was used as a key.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Unevaluable(String);

impl Condition {
    pub fn reads_arguments(&self) -> bool {
        self.reads.contains(&"args")
    }

    pub fn reads_caller(&self) -> bool {
        self.reads.contains(&"caller")
    }

    pub fn holds(&self, variables: &mut Variables, caller: Caller) -> Result<bool, Unevaluable> {
        let scope = variables.scope(&self.reads, caller);
        match cost::metered(|| scope.resolve(&self.expression))? {
            Value::Bool(holds) => Ok(holds),
            _ => Err(Unevaluable("its condition is neither true nor false".into())),
        }
    }
}

impl From<ExecutionError> for Unevaluable {
    fn from(error: ExecutionError) -> Self {
        use ExecutionError::*;
        Self(match error {
            NoSuchKey(key) => format!("there is no field `{key:.64}`"),
            NoSuchOverload(_) | IterationBudgetExceeded { .. } => error.to_string(),
            Interrupted => "it takes too much work for arguments of this size".into(),
            FunctionError { function, .. } => format!("`{function}` cannot take its argument"),
            DivisionByZero(_) | RemainderByZero(_) => "a result is not a finite number".into(),
            IndexOutOfBounds(_) => "a list is too short".into(),
            _ => "a value is not of the type that it expects".into(),
        })
    }
}
