//! What each API demands of a request, and the two settings whose defaults would harm a user: `store` and `strict`.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use axum::http::HeaderMap;
use serde_json::{Value, json};

use crate::{Api, parts};

type Verdict = Result<(), String>;

pub(crate) fn check(api: Api, headers: &HeaderMap, request: &Value) -> Verdict {
    ensure(request["stream"] == true && !text(&request["model"]).is_empty(), "`model` and `stream` are required")?;
    tools(api, request)?;
    match api {
        Api::Anthropic => anthropic(headers, request),
        Api::Responses => responses(request),
        Api::Chat => chat(request),
    }
}

/// Stands for reasoning that only the model that wrote it can read.
pub(crate) fn seal(request: &Value) -> String {
    format!("sealed by {}", text(&request["model"]))
}

pub(crate) fn signature(request: &Value, earlier: &[Value]) -> String {
    let mut hasher = DefaultHasher::new();
    without_breakpoints(&json!([request["model"], request["system"], request["tools"], earlier]))
        .to_string()
        .hash(&mut hasher);
    format!("{:x}", hasher.finish())
}

/// Cache breakpoints are no part of what a request says.
pub fn without_breakpoints(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(without_breakpoints).collect(),
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(key, _)| *key != "cache_control");
            kept.map(|(key, value)| (key.clone(), without_breakpoints(value))).collect()
        }
        other => other.clone(),
    }
}

pub(crate) fn reasoning_item(request: &Value, serial: &str) -> Value {
    json!({ "type": "reasoning", "id": format!("rs_{serial}"), "summary": [], "encrypted_content": seal(request) })
}

fn ensure(holds: bool, rule: &str) -> Verdict {
    if holds { Ok(()) } else { Err(rule.to_owned()) }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

fn is_name(name: &str, punctuation: &str) -> bool {
    (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

fn has_only(object: &Value, known: &str) -> Verdict {
    let unknown = object.as_object().into_iter().flatten().find(|(key, _)| !known.split(' ').any(|name| name == *key));
    unknown.map_or(Ok(()), |(key, _)| Err(format!("`{key}` is not allowed")))
}

fn tools(api: Api, request: &Value) -> Verdict {
    let Some(tools) = request.get("tools").map(list) else { return Ok(()) };
    ensure((1..=128).contains(&tools.len()), "`tools` takes 1 to 128 tools")?;
    let mut names = HashSet::new();
    for tool in tools {
        let (name, schema) = match api {
            Api::Anthropic => (&tool["name"], &tool["input_schema"]),
            Api::Responses => (&tool["name"], &tool["parameters"]),
            Api::Chat => (&tool["function"]["name"], &tool["function"]["parameters"]),
        };
        ensure(is_name(text(name), "_-") && names.insert(text(name)), "a tool's name must be plain and unique")?;
        let combines = ["oneOf", "anyOf", "allOf", "enum", "const", "not"].iter().any(|key| schema.get(key).is_some());
        ensure(schema["type"] == "object" && !combines, "a schema's root must be a plain object")?;
        if api == Api::Anthropic {
            let mut properties = schema["properties"].as_object().into_iter().flatten();
            ensure(properties.all(|(key, _)| is_name(key, "_-.")), "a property's name must be plain")?;
        } else {
            ensure(tool["type"] == "function", "a tool's type must be `function`")?;
        }
        ensure(api != Api::Responses || tool["strict"] == false, "`strict` must be false")?;
    }
    Ok(())
}

/// Pairs calls with their results.
#[derive(Default)]
struct Calls<'a> {
    seen: HashSet<&'a str>,
    open: HashSet<&'a str>,
}

impl<'a> Calls<'a> {
    fn call(&mut self, id: &'a Value, arguments: Option<Value>) -> Verdict {
        ensure(is_name(text(id), "_-") && self.seen.insert(text(id)), "a call's id must be plain and unique")?;
        self.open.insert(text(id));
        ensure(arguments.is_some_and(|arguments| arguments.is_object()), "a call's arguments must be an object")
    }

    fn result(&mut self, id: &'a Value) -> Verdict {
        ensure(self.open.remove(text(id)), "a result must answer an open call")
    }

    fn all_answered(&self) -> Verdict {
        ensure(self.open.is_empty(), "every call needs its result before anything else")
    }
}

fn anthropic(headers: &HeaderMap, request: &Value) -> Verdict {
    ensure(headers.get("anthropic-version").is_some_and(|it| it == "2026-10-21"), "`anthropic-version` is required")?;
    has_only(request, "model stream max_tokens system tools messages")?;
    ensure(request["max_tokens"].as_u64() > Some(0), "`max_tokens` is required")?;
    ensure(request.to_string().matches(r#""cache_control":"#).count() <= 4, "at most four cache breakpoints")?;
    let messages = list(&request["messages"]);
    let by_user = |message: Option<&Value>| message.is_some_and(|message| message["role"] == "user");
    ensure(by_user(messages.first()) && by_user(messages.last()), "the first and last message must be the user's")?;
    let mut calls = Calls::default();
    for (position, message) in messages.iter().enumerate() {
        let (blocks, from_user) = (list(&message["content"]), message["role"] == "user");
        ensure(!blocks.is_empty(), "a message must have content")?;
        for block in blocks {
            if from_user && block["type"] != "tool_result" {
                calls.all_answered()?;
            }
            match (text(&block["type"]), from_user) {
                ("text", _) => ensure(!text(&block["text"]).trim().is_empty(), "a text block must not be blank")?,
                ("tool_result", true) => {
                    calls.result(&block["tool_use_id"])?;
                    parts::check(Api::Anthropic, &block["content"])?;
                }
                ("image" | "document", true) => parts::check(Api::Anthropic, &json!([block]))?,
                ("tool_use", false) => calls.call(&block["id"], block.get("input").cloned())?,
                ("thinking" | "redacted_thinking", false) => {
                    let signature = signature(request, &messages[..position]);
                    let thinking = json!({ "type": "thinking", "thinking": "", "signature": signature });
                    let unchanged =
                        blocks.starts_with(&[thinking, json!({ "type": "redacted_thinking", "data": signature })]);
                    ensure(unchanged, "thinking, and all that came before it, must be unchanged")?;
                }
                (kind, _) => return Err(format!("a `{kind}` block is not allowed here")),
            }
        }
        if from_user {
            calls.all_answered()?;
        }
    }
    Ok(())
}

/// The rule of Mistral's models, wherever they are served.
fn no_user_after_result(entries: &[Value]) -> Verdict {
    let is_result = |entry: &Value| entry["role"] == "tool" || entry["type"] == "function_call_output";
    let found = entries.windows(2).any(|pair| is_result(&pair[0]) && pair[1]["role"] == "user");
    ensure(!found, "a user message must not follow a result")
}

fn responses(request: &Value) -> Verdict {
    has_only(request, "model stream store include max_output_tokens instructions tools input")?;
    ensure(request["store"] == false, "`store` must be false")?;
    let mut calls = Calls::default();
    no_user_after_result(list(&request["input"]))?;
    let mut reasoning = None;
    for item in list(&request["input"]) {
        // Only the server's own items have an id, which holds the serial of their turn.
        let serial = text(&item["id"]).split('_').nth(1);
        match text(&item["type"]) {
            "reasoning" => {
                ensure(*item == reasoning_item(request, serial.unwrap_or_default()), "reasoning must be unchanged")?;
                reasoning = serial;
            }
            "message" => {
                calls.all_answered()?;
                if item["role"] == "user" {
                    parts::check(Api::Responses, &item["content"])?;
                }
                ensure(serial.is_none() || item["phase"] == "final_answer", "a message must keep its phase")?;
            }
            "function_call" => calls.call(&item["call_id"], text(&item["arguments"]).parse().ok())?,
            "function_call_output" => {
                calls.result(&item["call_id"]).and(parts::check(Api::Responses, &item["output"]))?
            }
            kind => return Err(format!("a `{kind}` item is not allowed")),
        }
        ensure(serial.is_none() || serial == reasoning, "an item must come with its reasoning")?;
    }
    calls.all_answered()
}

fn chat(request: &Value) -> Verdict {
    has_only(request, "model stream stream_options max_tokens max_completion_tokens tools messages")?;
    no_user_after_result(list(&request["messages"]))?;
    let mut calls = Calls::default();
    for message in list(&request["messages"]) {
        let made = list(&message["tool_calls"]);
        if message["role"] == "user" {
            parts::check(Api::Chat, &message["content"])?;
        } else {
            ensure(message["content"].is_string() || !made.is_empty(), "a message must have text or calls")?;
        }
        ensure(message.get("tool_calls").is_none() || !made.is_empty(), "`tool_calls` must not be empty")?;
        match text(&message["role"]) {
            "tool" => calls.result(&message["tool_call_id"])?,
            "system" | "user" | "assistant" => calls.all_answered()?,
            role => return Err(format!("there is no role `{role}`")),
        }
        let reasoning = message.get("reasoning_content");
        ensure(reasoning.is_none_or(|reasoning| *reasoning == seal(request)), "reasoning must be unchanged")?;
        for call in made {
            calls.call(&call["id"], text(&call["function"]["arguments"]).parse().ok())?;
            ensure(call["extra_content"].get("seal") == reasoning, "a call must keep its `extra_content`")?;
        }
    }
    calls.all_answered()
}
