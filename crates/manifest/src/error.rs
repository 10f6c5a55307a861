//! The errors of a call and of compiling, and the wording that all of this crate's messages share.

use std::borrow::Cow;

use serde_json::Value;

/// Why a call's arguments are refused, as a sentence for the caller.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ArgumentError(pub(crate) String);

/// Why a schema or a request template cannot be used, as a sentence for the operator.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct CompileError(pub(crate) String);

/// A mistake in a schema or a template, with the keys that lead to it, so that it can be given a line.
pub(crate) struct Fault {
    pub at: Vec<String>,
    pub message: String,
}

impl From<Fault> for CompileError {
    fn from(fault: Fault) -> Self {
        Self(fault.message)
    }
}

const MAX_NAME_LENGTH: usize = 64;
const MAX_LISTED: usize = 28;

pub(crate) fn clip(text: &str, chars: usize) -> Cow<'_, str> {
    match text.char_indices().nth(chars).and_then(|(end, _)| text.get(..end)) {
        Some(start) => format!("{start}…").into(),
        None => text.into(),
    }
}

/// Someone else's text, short and on one line.
pub(crate) fn quoted(text: &str) -> String {
    format!("`{}`", one_line(&clip(text, MAX_NAME_LENGTH)))
}

pub(crate) fn one_line(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}

pub(crate) fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut names = names.into_iter();
    let mut shown: Vec<_> =
        names.by_ref().take(MAX_LISTED).map(|name| one_line(&clip(name.as_ref(), MAX_NAME_LENGTH))).collect();
    shown.extend(names.next().map(|_| "…".to_owned()));
    shown.join(", ")
}

/// The choice that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = clip(word, MAX_NAME_LENGTH).to_lowercase();
    let distance = |choice: &str| strsim::osa_distance(&word, &clip(choice, MAX_NAME_LENGTH).to_lowercase());
    let (distance, choice) = choices.into_iter().map(|choice| (distance(choice), choice)).min_by_key(|pair| pair.0)?;
    (distance <= (word.len().max(choice.len()) / 3).max(1)).then_some(choice)
}

/// The fix for a word that is none of `choices`: the nearest one, or else all of them.
pub(crate) fn suggest<'a>(word: &str, choices: impl Iterator<Item = &'a str> + Clone) -> String {
    match nearest(word, choices.clone()) {
        Some(choice) => format!("did you mean {}?", quoted(choice)),
        None if choices.clone().next().is_none() => "none is declared".to_owned(),
        None => format!("use one of: {}", listed(choices)),
    }
}

pub(crate) fn kind_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "an array",
        Value::Object(_) => "an object",
    }
}

/// As a manifest has it. humantime would write 31 days as a month and some hours.
pub(crate) fn written_duration(duration: std::time::Duration) -> String {
    match (duration.as_secs() / 86_400, duration.as_millis() % 86_400_000) {
        (days @ 1.., 0) => format!("{days}d"),
        _ => humantime::format_duration(duration).to_string(),
    }
}
