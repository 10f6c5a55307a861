//! The checks on a call that keep answers true: hidden values stay hidden and unchanged, and a cut list can be read on.

use serde_json::Value;
use toolgate_manifest::{Arguments, ResultShape, SKIP_ARGUMENT};
use toolgate_secrets::{HIDDEN, is_secret_name};

use crate::{refusal::Refusal, text::short_name};

/// Takes the gate's own argument out, so that neither the schema, a rule nor the app sees it.
pub(crate) fn take_skip(arguments: &mut Arguments) -> Result<u64, Refusal> {
    let count = match arguments.remove(SKIP_ARGUMENT) {
        None | Some(Value::Null) => Some(0),
        Some(Value::String(digits)) => digits.parse().ok(),
        Some(number) => number.as_u64(),
    };
    count.ok_or_else(|| Refusal::invalid(format!("`{SKIP_ARGUMENT}` must be a whole number, 0 or more")))
}

/// Written back, the text that stands for a secret would replace the secret in the app.
pub(crate) fn refuse_hidden_values(arguments: &Arguments) -> Result<(), Refusal> {
    let holder = arguments.names().find(|name| arguments.get(name).is_some_and(holds_hidden_value));
    holder.map_or(Ok(()), |name| {
        Err(Refusal::invalid(format!(
            "`{}` holds {HIDDEN}, which only stands for a value that the app has, so nothing was sent; leave that \
             field out, or ask the person to make this change in the app",
            short_name(name)
        )))
    })
}

fn holds_hidden_value(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(HIDDEN),
        Value::Array(items) => items.iter().any(holds_hidden_value),
        Value::Object(members) => {
            members.iter().any(|(key, member)| key.contains(HIDDEN) || holds_hidden_value(member))
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}

/// Whether a database tool hides a column for its name, which a query must therefore not change.
pub(crate) fn is_hidden_column(column: &str, result: &ResultShape) -> bool {
    let is_in = |paths: &[String]| paths.iter().any(|path| path == "*" || path.eq_ignore_ascii_case(column));
    // These count a model's tokens, and are summed.
    let is_count = column.to_ascii_lowercase().ends_with("tokens");
    let is_masked = result.mask.iter().any(|mask| mask.is_named_by(column));
    is_in(&result.hide) || (!is_in(&result.reveal) && (is_masked || (is_secret_name(column) && !is_count)))
}
