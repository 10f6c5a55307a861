//! What differs between the APIs: the request, a turn's own form, and the events of the stream.

mod anthropic;
mod chat;
mod reasoning;
mod responses;

use std::collections::HashSet;

use serde_json::{Map, Value};

pub(crate) use self::anthropic::VERSION as ANTHROPIC_VERSION;
use crate::draft::Draft;
use crate::step::{CallResult, Step};
use crate::{Api, Endpoint, ModelError, ModelTurn, Prompt, ToolCall, ToolSpec};

/// The names under which the APIs take their output limit.
const OUTPUT_LIMITS: [&str; 3] = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
/// The other fields of toolgate's own that an endpoint may replace or remove.
const ADJUSTABLE: [&str; 2] = ["stream_options", "include"];
/// Stands between a call's result and a user message, which several models' templates refuse to have in a row.
const NO_REPLY: &str = "(No reply yet.)";

pub(crate) enum Flow {
    More,
    End,
}

pub(crate) trait Reader: Send + Sync {
    /// Events of an unknown type are skipped.
    fn read(&mut self, event: &Value, draft: &mut Draft) -> Result<Flow, ModelError>;
    /// Fails unless the turn is whole. `has_last_event` is false if the bytes merely stopped.
    fn finish(self: Box<Self>, draft: &mut Draft, has_last_event: bool) -> Result<ModelTurn, ModelError>;
}

pub(crate) fn reader(api: Api, call_ids: HashSet<String>) -> Box<dyn Reader> {
    match api {
        Api::Anthropic => Box::<anthropic::Blocks>::default(),
        Api::OpenaiResponses => Box::<responses::Items>::default(),
        Api::OpenaiChat => Box::new(chat::Deltas::new(call_ids)),
    }
}

pub(crate) fn request(endpoint: &Endpoint, prompt: Prompt, tools: &[ToolSpec], steps: &[Step]) -> Value {
    let mut body = match endpoint.api {
        Api::Anthropic => anthropic::request(endpoint, prompt, tools, steps),
        Api::OpenaiResponses => responses::request(endpoint, prompt, tools, steps),
        Api::OpenaiChat => chat::request(endpoint, prompt, tools, steps),
    };
    if let Value::Object(fields) = &mut body {
        add_fields(fields, &endpoint.body);
        // Servers refuse an empty list, of tools above all.
        fields.retain(|_, value| !value.is_null() && *value != "" && !value.as_array().is_some_and(Vec::is_empty));
    }
    body
}

fn add_fields(own: &mut Map<String, Value>, more: &Map<String, Value>) {
    let is_limit = |name: &String| OUTPUT_LIMITS.contains(&name.as_str());
    if more.keys().any(is_limit) {
        own.retain(|name, _| !is_limit(name));
    }
    for (name, value) in more {
        if !own.contains_key(name) || ADJUSTABLE.contains(&name.as_str()) {
            own.insert(name.clone(), value.clone());
        }
    }
}

pub(crate) fn rebuild(api: Api, text: &str, calls: &[ToolCall]) -> Vec<Value> {
    let text = Some(text).filter(|text| !text.trim().is_empty());
    match api {
        Api::Anthropic => anthropic::rebuild(text, calls),
        Api::OpenaiResponses => responses::rebuild(text, calls),
        Api::OpenaiChat => chat::rebuild(text, calls),
    }
}

fn at<'a>(object: &'a Value, pointer: &str) -> &'a Value {
    object.pointer(pointer).unwrap_or(&Value::Null)
}

fn text<'a>(object: &'a Value, key: &str) -> &'a str {
    object[key].as_str().unwrap_or_default()
}

fn list<'a>(object: &'a Value, key: &str) -> &'a [Value] {
    object[key].as_array().map(Vec::as_slice).unwrap_or_default()
}

/// The last of `keys` counts the output tokens, and the others add up to the input tokens.
fn usage(counts: &Value, keys: &[&str]) -> crate::Usage {
    let mut counts = keys.iter().map(|key| counts[key].as_u64().unwrap_or(0));
    let output_tokens = counts.next_back().unwrap_or(0);
    crate::Usage { input_tokens: counts.fold(0, u64::saturating_add), output_tokens }
}

/// The words for the person in a message's content, which is a text, a part or a list of parts.
fn words(content: &Value) -> impl Iterator<Item = &str> {
    parts(content).iter().map(|part| match (part.as_str(), text(part, "type")) {
        (Some(words), _) => words,
        (None, "text" | "output_text" | "") => text(part, "text"),
        (None, "refusal") => text(part, "refusal"),
        (None, _) => "",
    })
}

fn parts(content: &Value) -> &[Value] {
    content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice)
}

fn append(object: &mut Map<String, Value>, key: &str, more: &str) {
    match object.entry(key).or_insert(Value::Null) {
        Value::String(text) => text.push_str(more),
        other => *other = more.into(),
    }
}

/// Servers parse the arguments of earlier calls, so broken ones would fail every later request of the chat.
fn sendable_arguments(arguments: &str) -> &str {
    if serde_json::from_str::<Map<String, Value>>(arguments).is_ok() { arguments } else { "{}" }
}

/// A result's text, marked if it is an error, for the APIs whose results have no error flag.
fn flagged(result: &CallResult) -> String {
    format!("{}{}", if result.is_error { "Error: " } else { "" }, result.text)
}
