//! OpenAI Responses, with nothing stored at the provider.

use serde_json::{Value, json};

use super::{Flow, NO_REPLY, Reader, flagged, list, sendable_arguments, text, usage, words};
use crate::draft::Draft;
use crate::ending::Ending;
use crate::file::{Attached, Kind};
use crate::step::Step;
use crate::{Endpoint, ModelError, ModelTurn, Prompt, ToolCall, ToolSpec};

pub(super) fn request(endpoint: &Endpoint, prompt: Prompt, tools: &[ToolSpec], steps: &[Step]) -> Value {
    let mut input: Vec<Value> = Vec::new();
    for step in steps {
        match step {
            Step::User(text) => {
                if input.last().is_some_and(|last| last["type"] == "function_call_output") {
                    input.extend(rebuild(Some(NO_REPLY), &[]));
                }
                input.push(json!({ "type": "message", "role": "user", "content": text }));
            }
            Step::Files(files) => {
                let content = Value::from_iter(files.iter().map(file_part));
                input.push(json!({ "type": "message", "role": "user", "content": content }));
            }
            Step::Model { parts, results } => {
                input.extend_from_slice(parts);
                for result in results {
                    let output = match &result.files[..] {
                        [] => flagged(result).into(),
                        files => {
                            let text = json!({ "type": "input_text", "text": flagged(result) });
                            Value::from_iter([text].into_iter().chain(files.iter().map(file_part)))
                        }
                    };
                    input.push(json!({ "type": "function_call_output", "call_id": result.id, "output": output }));
                }
            }
        }
    }
    // Left to its default, `strict` makes the model fill in every optional argument.
    let tools = tools.iter().map(|ToolSpec { name, description, input_schema }| {
        json!({ "type": "function", "name": name, "description": description, "parameters": input_schema, "strict": false })
    });
    // OpenAI's models that do not reason refuse to be asked for their reasoning.
    let may_reason = !["gpt-3", "gpt-4", "-chat"].iter().any(|family| endpoint.name.contains(family));
    json!({
        "model": endpoint.name,
        "stream": true,
        "store": false,
        "include": Value::from_iter(may_reason.then_some("reasoning.encrypted_content")),
        "max_output_tokens": prompt.max_output_tokens,
        "instructions": prompt.system,
        "tools": Value::from_iter(tools),
        "input": input,
    })
}

fn file_part(file: &Attached) -> Value {
    match file.kind {
        Kind::Image => json!({ "type": "input_image", "image_url": file.data_url(), "detail": "auto" }),
        _ => json!({ "type": "input_file", "filename": file.pdf_name(), "file_data": file.data_url() }),
    }
}

pub(super) fn rebuild(text: Option<&str>, calls: &[ToolCall]) -> Vec<Value> {
    let text = text.map(|text| json!({ "type": "message", "role": "assistant", "content": text }));
    let calls = calls.iter().map(|ToolCall { id, name, arguments }| {
        json!({ "type": "function_call", "call_id": id, "name": name, "arguments": sendable_arguments(arguments) })
    });
    text.into_iter().chain(calls).collect()
}

/// Only finished items are kept: they alone hold whole arguments and the final encrypted reasoning.
#[derive(Default)]
pub(super) struct Items {
    done: Vec<Value>,
    begun: usize,
}

impl Items {
    fn keep(&mut self, item: &Value, draft: &mut Draft) -> Result<(), ModelError> {
        draft.count_part()?;
        draft.count_bytes(item.to_string().len())?;
        self.done.push(item.clone());
        Ok(())
    }
}

impl Reader for Items {
    fn read(&mut self, event: &Value, draft: &mut Draft) -> Result<Flow, ModelError> {
        let response = &event["response"];
        match text(event, "type") {
            "response.output_text.delta" | "response.refusal.delta" => draft.say(text(event, "delta"))?,
            "response.output_item.added" => self.begun += 1,
            "response.output_item.done" => self.keep(&event["item"], draft)?,
            // Some servers end every turn with one of these, and tell how it went by its status alone.
            "response.completed" | "response.done"
                if !matches!(text(response, "status"), "incomplete" | "failed" | "cancelled") =>
            {
                if self.done.is_empty() {
                    list(response, "output").iter().try_for_each(|item| self.keep(item, draft))?;
                }
                draft.usage = usage(&response["usage"], &["input_tokens", "output_tokens"]);
                draft.ending = Ending::Whole;
                return Ok(Flow::End);
            }
            kind if kind == "response.failed" || response["status"] == "failed" => {
                return Err(ModelError::from_event(&response["error"]));
            }
            "response.incomplete" | "response.completed" | "response.done" => {
                let cause = Ending::of(text(&response["incomplete_details"], "reason")).err();
                return Err(cause.unwrap_or(ModelError::CutOff));
            }
            _ if !event["error"].is_null() => return Err(ModelError::from_event(&event["error"])),
            "error" => return Err(ModelError::from_event(event)),
            _ => {}
        }
        Ok(Flow::More)
    }

    fn finish(mut self: Box<Self>, draft: &mut Draft, has_last_event: bool) -> Result<ModelTurn, ModelError> {
        let is_whole = draft.ending == Ending::Whole || (!self.done.is_empty() && self.done.len() >= self.begun);
        if !has_last_event || !is_whole || self.done.iter().any(|item| item["status"] == "incomplete") {
            return Err(ModelError::CutOff);
        }
        if draft.text().is_empty() {
            let messages = self.done.iter().filter(|item| item["type"] == "message");
            messages.flat_map(|message| words(&message["content"])).try_for_each(|words| draft.say(words))?;
        }
        let mut calls = Vec::new();
        for item in self.done.iter_mut().filter(|item| item["type"] == "function_call") {
            let (id, name) = (text(item, "call_id").into(), text(item, "name").into());
            let Some(Value::String(written)) = item.get_mut("arguments") else { return Err(ModelError::Malformed) };
            let sendable = sendable_arguments(written).to_owned();
            calls.push(ToolCall { id, name, arguments: std::mem::replace(written, sendable) });
        }
        draft.turn(calls, self.done)
    }
}
