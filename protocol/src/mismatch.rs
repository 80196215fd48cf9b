//! The refusal for arguments that do not fit a tool's schema.

use jsonschema::{ValidationError, error::ValidationErrorKind as Kind};

use crate::Refusal;

/// Names the field as a form does, such as `items.0.amount`. A missing or unexpected property is
/// named itself, not its parent.
impl From<&ValidationError<'_>> for Refusal {
    fn from(error: &ValidationError) -> Self {
        let (property, problem) = match error.kind() {
            Kind::Required { property } => (property.as_str(), "this field is required".into()),
            Kind::AdditionalProperties { unexpected }
            | Kind::UnevaluatedProperties { unexpected } => {
                (unexpected.first().map(String::as_str), "there is no such field".into())
            }
            // The value is left out: it may be large, and the caller has it.
            _ => (None, error.masked_with("the value").to_string()),
        };
        let parents = error.instance_path().iter().map(|step| step.to_string());
        let path = Vec::from_iter(parents.chain(property.map(String::from)));
        let field = if path.is_empty() { "arguments".into() } else { path.join(".") };
        Self::invalid_argument(&field, problem)
    }
}
