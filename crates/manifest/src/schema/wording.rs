//! Short sentences for the validator's errors, which say what is wanted and never repeat the value given.

use jsonschema::ValidationError;
use jsonschema::error::{TypeKind, ValidationErrorKind as Kind};
use serde_json::Value;

use crate::ArgumentError;
use crate::error::{Fault, clip, kind_of, listed, one_line, quoted};

const MAX_MESSAGE_LENGTH: usize = 300;

pub(super) fn refusal(error: &ValidationError<'_>, schema: Option<&Value>) -> ArgumentError {
    let (subject, complaint) = (subject(error), complaint(error));
    let sentence = match schema.and_then(|schema| advice(error, schema)) {
        // The hint comes first, since a long pattern is cut short.
        Some(advice) => format!("{subject} has the wrong form ({advice}): it {complaint}"),
        None => format!("{subject} {complaint}"),
    };
    ArgumentError(one_line(&clip(&sentence, MAX_MESSAGE_LENGTH)))
}

/// For a missed pattern or format, the example and description beside it, or else those of the argument.
fn advice(error: &ValidationError<'_>, schema: &Value) -> Option<String> {
    let is_on_form = |error: &ValidationError<'_>| matches!(error.kind(), Kind::Pattern { .. } | Kind::Format { .. });
    let cause = match error.kind() {
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
            context.iter().flatten().find(|inner| is_on_form(inner) && keys_to(inner) == keys_to(error))?
        }
        _ => Some(error).filter(|error| is_on_form(error))?,
    };
    let beside = |error: &ValidationError<'_>| schema.pointer(error.schema_path().as_str().rsplit_once('/')?.0);
    let argument = <[String; 1]>::try_from(keys_to(error)).ok().and_then(|[name]| schema.get("properties")?.get(name));
    [beside(cause), beside(error), argument].into_iter().flatten().find_map(|part| {
        let description = part.get("description").and_then(Value::as_str);
        let description = description.map(|text| clip(text.trim().trim_end_matches('.'), 160).into_owned());
        let example = part.get("example").or(part.pointer("/examples/0")).map(|it| format!("for example {it}"));
        description.into_iter().chain(example).reduce(|first, second| format!("{first}; {second}"))
    })
}

/// For an error whose instance is itself a schema.
pub(crate) fn schema_fault(error: &ValidationError<'_>) -> Fault {
    let at = keys_to(error);
    let key = at.iter().rfind(|key| key.parse::<usize>().is_err()).map_or("input", String::as_str);
    let message = match error.kind() {
        Kind::Referencing(cause) => format!("a `$ref` cannot be followed ({cause}); point it at a part of this schema"),
        Kind::Format { format } if format == "regex" => {
            "this pattern is not a usable regular expression; check its syntax and size, and use no look-around or \
             back-reference"
                .to_owned()
        }
        _ => format!("the schema's {} {}", quoted(key), complaint(error)),
    };
    Fault { at, message: clip(&message, MAX_MESSAGE_LENGTH).into_owned() }
}

fn keys_to(error: &ValidationError<'_>) -> Vec<String> {
    // Split here because the library's own segments turn the key `007` into the index 7.
    error.instance_path().as_str().split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~")).collect()
}

fn subject(error: &ValidationError<'_>) -> String {
    let mut keys = keys_to(error);
    if let Kind::Required { property: Value::String(name) } = error.kind() {
        keys.push(name.clone());
    }
    if keys.is_empty() { "the arguments".to_owned() } else { format!("argument {}", quoted(&keys.join("."))) }
}

fn complaint(error: &ValidationError<'_>) -> String {
    match error.kind() {
        Kind::Required { .. } => "is required".to_owned(),
        Kind::Type { kind } => {
            let wanted = match kind {
                TypeKind::Single(one) => one.to_string(),
                TypeKind::Multiple(many) => many.iter().map(|one| one.to_string()).collect::<Vec<_>>().join(" or "),
            };
            format!("must be of type {wanted}, not {}", kind_of(error.instance()))
        }
        Kind::Enum { options } => {
            format!("must be one of: {}", listed(options.as_array().into_iter().flatten().map(Value::to_string)))
        }
        Kind::Constant { expected_value } => format!("must be {expected_value}"),
        Kind::Minimum { limit } => format!("must be at least {limit}"),
        Kind::Maximum { limit } => format!("must be at most {limit}"),
        Kind::ExclusiveMinimum { limit } => format!("must be more than {limit}"),
        Kind::ExclusiveMaximum { limit } => format!("must be less than {limit}"),
        Kind::MinLength { limit } => format!("must have a length of at least {limit}"),
        Kind::MaxLength { limit } => format!("must have a length of at most {limit}"),
        Kind::Pattern { pattern } => format!("must match the pattern {pattern}"),
        Kind::Format { format } => format!("must be in the format {format}"),
        Kind::Custom { message, .. } => message.clone(),
        Kind::Not { .. } => "must have a form that its schema allows".to_owned(),
        Kind::FalseSchema => "must be left out".to_owned(),
        Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
            format!("must not have the key {}", listed(unexpected.iter().take(5).map(|key| quoted(&clip(key, 40)))))
        }
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
            let ways = context.iter().filter_map(|errors| errors.first()).take(5).map(|inner| {
                let same_subject = subject(inner) == subject(error);
                if same_subject { complaint(inner) } else { format!("{} {}", subject(inner), complaint(inner)) }
            });
            let ways = ways.collect::<Vec<_>>().join("; or ");
            if ways.starts_with("argument ") { format!("fits none of its forms: {ways}") } else { ways }
        }
        _ => format!("must fit the schema: {}", error.masked_with("the value")),
    }
}
