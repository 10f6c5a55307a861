//! Anthropic Messages.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::{Flow, Reader, append, at, text, usage};
use crate::draft::Draft;
use crate::ending::Ending;
use crate::file::{Attached, Kind};
use crate::step::Step;
use crate::{Endpoint, ModelError, ModelTurn, Prompt, ToolCall, ToolSpec};

pub(crate) const VERSION: &str = "2026-10-21";
const COUNTS: [&str; 4] = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];

pub(super) fn request(endpoint: &Endpoint, prompt: Prompt, tools: &[ToolSpec], steps: &[Step]) -> Value {
    let mut messages: Vec<(&str, Vec<Value>)> = Vec::new();
    let mut add = |role, block| match messages.last_mut() {
        Some((last, blocks)) if *last == role => blocks.push(block),
        _ => messages.push((role, vec![block])),
    };
    for step in steps {
        match step {
            Step::User(text) => add("user", json!({ "type": "text", "text": text })),
            Step::Files(files) => files.iter().for_each(|file| add("user", file_block(file))),
            Step::Model { parts, results } => {
                parts.iter().for_each(|block| add("assistant", block.clone()));
                for result in results {
                    let (id, text, is_error) = (&result.id, &result.text, result.is_error);
                    let content = match &result.files[..] {
                        [] => json!(text),
                        files => {
                            let text = Some(text).filter(|text| !text.trim().is_empty());
                            let text = text.map(|text| json!({ "type": "text", "text": text }));
                            text.into_iter().chain(files.iter().map(file_block)).collect()
                        }
                    };
                    add(
                        "user",
                        json!({ "type": "tool_result", "tool_use_id": id, "content": content, "is_error": is_error }),
                    );
                }
            }
        }
    }
    let mut tools: Vec<_> = tools.iter().map(|tool| json!(tool)).collect();
    // Three of the four breakpoints that the API allows. The tools are the same in many chats. The last block is for the
    // next request to read. The user message before it ended the previous request, and needs a breakpoint of its own
    // because the API looks only twenty blocks back from one.
    let from_user = messages.iter_mut().rev().filter(|(role, _)| *role == "user");
    let ends = from_user.take(2).filter_map(|(_, blocks)| blocks.last_mut());
    for block in ends.chain(tools.last_mut()).filter_map(Value::as_object_mut) {
        block.insert("cache_control".into(), json!({ "type": "ephemeral" }));
    }
    json!({
        "model": endpoint.name,
        "stream": true,
        "max_tokens": prompt.max_output_tokens,
        "system": prompt.system,
        "tools": tools,
        "messages": Value::from_iter(messages.into_iter().map(|(role, blocks)| json!({ "role": role, "content": blocks }))),
    })
}

fn file_block(Attached { kind, media_type, base64, .. }: &Attached) -> Value {
    let source = json!({ "type": "base64", "media_type": media_type, "data": base64 });
    json!({ "type": if matches!(kind, Kind::Image) { "image" } else { "document" }, "source": source })
}

pub(super) fn rebuild(text: Option<&str>, calls: &[ToolCall]) -> Vec<Value> {
    let text = text.map(|text| json!({ "type": "text", "text": text }));
    let calls =
        calls.iter().map(|call| json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": input(call) }));
    text.into_iter().chain(calls).collect()
}

/// The API takes back nothing but an object, even where the model wrote something else.
fn input(call: &ToolCall) -> Map<String, Value> {
    serde_json::from_str(&call.arguments).unwrap_or_default()
}

#[derive(Default)]
pub(super) struct Blocks {
    by_index: BTreeMap<u64, Block>,
    counts: Map<String, Value>,
}

struct Block {
    fields: Map<String, Value>,
    arguments: String,
    stopped: bool,
}

impl Blocks {
    /// Counts are totals so far, and an event may leave some out.
    fn note_usage(&mut self, usage: &Value) {
        self.counts.extend(COUNTS.iter().filter_map(|&key| Some((key.to_owned(), usage[key].as_u64()?.into()))));
    }
}

impl Block {
    fn extend(&mut self, delta: &Value, draft: &mut Draft) -> Result<(), ModelError> {
        let key = match text(delta, "type") {
            "text_delta" => "text",
            "thinking_delta" => "thinking",
            "signature_delta" => "signature",
            "input_json_delta" => "partial_json",
            _ => return Ok(()),
        };
        let more = text(delta, key);
        if key == "text" { draft.say(more) } else { draft.count_bytes(more.len()) }?;
        match key {
            "partial_json" => self.arguments.push_str(more),
            _ => append(&mut self.fields, key, more),
        }
        Ok(())
    }
}

impl Reader for Blocks {
    fn read(&mut self, event: &Value, draft: &mut Draft) -> Result<Flow, ModelError> {
        let index = event["index"].as_u64().ok_or(ModelError::Malformed);
        match text(event, "type") {
            "message_start" => self.note_usage(at(event, "/message/usage")),
            "content_block_start" => {
                let block = &event["content_block"];
                draft.count_part()?;
                draft.count_bytes(block.to_string().len())?;
                draft.say(text(block, "text"))?;
                let fields = block.as_object().ok_or(ModelError::Malformed)?.clone();
                if self.by_index.insert(index?, Block { fields, arguments: String::new(), stopped: false }).is_some() {
                    return Err(ModelError::Malformed);
                }
            }
            "content_block_delta" => {
                self.by_index.get_mut(&index?).ok_or(ModelError::Malformed)?.extend(&event["delta"], draft)?;
            }
            "content_block_stop" => {
                if let Some(block) = index.ok().and_then(|index| self.by_index.get_mut(&index)) {
                    block.stopped = true;
                }
            }
            "message_delta" => {
                self.note_usage(&event["usage"]);
                draft.note_reason(text(&event["delta"], "stop_reason"))?;
            }
            "message_stop" => return Ok(Flow::End),
            "error" => return Err(ModelError::from_event(&event["error"])),
            _ => {}
        }
        Ok(Flow::More)
    }

    fn finish(self: Box<Self>, draft: &mut Draft, has_last_event: bool) -> Result<ModelTurn, ModelError> {
        let is_whole = draft.ending == Ending::Whole || self.by_index.values().all(|block| block.stopped);
        if !has_last_event || !is_whole {
            return Err(ModelError::CutOff);
        }
        draft.usage = usage(&self.counts.into(), &COUNTS);
        let (mut calls, mut parts) = (Vec::new(), Vec::new());
        for Block { fields, mut arguments, .. } in self.by_index.into_values() {
            let mut block = Value::Object(fields);
            match text(&block, "type") {
                // The API writes blank text blocks, and refuses to read them.
                "text" if text(&block, "text").trim().is_empty() => continue,
                "tool_use" => {
                    if let Some(whole) = block.get("input").filter(|_| arguments.is_empty()) {
                        arguments = whole.to_string();
                    }
                    let call = ToolCall { id: text(&block, "id").into(), name: text(&block, "name").into(), arguments };
                    block.as_object_mut().map(|fields| fields.insert("input".into(), input(&call).into()));
                    calls.push(call);
                }
                _ => {}
            }
            parts.push(block);
        }
        draft.turn(calls, parts)
    }
}
