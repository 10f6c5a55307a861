//! Writes a reply as each API's events. Every turn carries reasoning, which the rules expect to get back.

use axum::response::sse::Event;
use serde_json::{Value, json};

use crate::reply::Ending;
use crate::{Api, Reply, rules};

/// The events of the content, and those that end the turn. `serial` keeps ids apart.
pub(crate) fn events(api: Api, reply: &Reply, request: &Value, serial: usize) -> (Vec<Event>, Vec<Event>) {
    let tokens = reply.tokens.unwrap_or(30);
    let turn = Turn { reply, request, serial, input_tokens: tokens - tokens / 3, output_tokens: tokens / 3 };
    let (content, ending) = match api {
        Api::Anthropic => turn.anthropic(),
        Api::Responses => turn.responses(),
        Api::Chat => turn.chat(),
    };
    let event = |data: Value| match (data["type"].as_str(), data.as_str()) {
        (Some(kind), _) => Event::default().event(kind).data(data.to_string()),
        (None, Some(marker)) => Event::default().data(marker),
        (None, None) => Event::default().data(data.to_string()),
    };
    (content.into_iter().map(event).collect(), ending.into_iter().map(event).collect())
}

struct Turn<'a> {
    reply: &'a Reply,
    request: &'a Value,
    serial: usize,
    input_tokens: u64,
    output_tokens: u64,
}

fn fragments(arguments: &str) -> Vec<String> {
    let characters: Vec<char> = arguments.chars().collect();
    // A file in small fragments would take a test minutes.
    let length = (characters.len() / 1000).max(7);
    [String::new()].into_iter().chain(characters.chunks(length).map(String::from_iter)).collect()
}

impl Turn<'_> {
    fn words(&self) -> impl Iterator<Item = &str> {
        self.reply.text.split_inclusive(' ')
    }

    fn calls(&self) -> impl Iterator<Item = (String, &String, &String)> {
        let calls = self.reply.calls.iter().enumerate();
        calls.map(|(position, (name, arguments))| (format!("call_{}_{position}", self.serial), name, arguments))
    }

    fn anthropic(&self) -> (Vec<Value>, Vec<Value>) {
        let signature = rules::signature(self.request, self.request["messages"].as_array().unwrap());
        let words = self.words().map(|word| json!({ "type": "text_delta", "text": word }));
        let mut blocks = vec![
            (
                json!({ "type": "thinking", "thinking": "" }),
                vec![json!({ "type": "signature_delta", "signature": signature })],
            ),
            (json!({ "type": "redacted_thinking", "data": signature }), vec![]),
            (json!({ "type": "text", "text": "" }), words.collect()),
        ];
        for (id, name, arguments) in self.calls() {
            let parts = fragments(arguments)
                .into_iter()
                .map(|part| json!({ "type": "input_json_delta", "partial_json": part }));
            blocks.push((json!({ "type": "tool_use", "id": id, "name": name, "input": {} }), parts.collect()));
        }
        let usage = json!({ "input_tokens": self.input_tokens, "output_tokens": 1 });
        let mut content =
            vec![json!({ "type": "message_start", "message": { "usage": usage } }), json!({ "type": "ping" })];
        for (index, (block, deltas)) in blocks.into_iter().enumerate() {
            content.push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
            content.extend(
                deltas.iter().map(|delta| json!({ "type": "content_block_delta", "index": index, "delta": delta })),
            );
            content.push(json!({ "type": "content_block_stop", "index": index }));
        }
        let stop = |reason: &str| {
            let (delta, usage) = (json!({ "stop_reason": reason }), json!({ "output_tokens": self.output_tokens }));
            vec![json!({ "type": "message_delta", "delta": delta, "usage": usage }), json!({ "type": "message_stop" })]
        };
        let ending = match self.reply.ending {
            Ending::Whole => stop(if self.reply.calls.is_empty() { "end_turn" } else { "tool_use" }),
            Ending::OutOfTokens => stop("max_tokens"),
            Ending::Declined => stop("refusal"),
            Ending::Unstated => vec![json!({ "type": "message_stop" })],
            Ending::Error => {
                vec![json!({ "type": "error", "error": { "type": "overloaded_error", "message": "Busy" } })]
            }
            Ending::CutOff => vec![],
        };
        (content, ending)
    }

    fn responses(&self) -> (Vec<Value>, Vec<Value>) {
        let (serial, text) = (self.serial, &self.reply.text);
        let mut content = vec![json!({ "type": "response.created", "response": { "status": "in_progress" } })];
        let mut add = |item: Value, kind: &str, deltas: Vec<String>| {
            let id = &item["id"];
            content.push(json!({ "type": "response.output_item.added", "item": { "type": item["type"], "id": id } }));
            content.extend(deltas.iter().map(|delta| json!({ "type": kind, "item_id": id, "delta": delta })));
            content.push(json!({ "type": "response.output_item.done", "item": item }));
        };
        add(rules::reasoning_item(self.request, &serial.to_string()), "", vec![]);
        if !text.is_empty() {
            let message = json!({
                "type": "message", "id": format!("msg_{serial}"), "role": "assistant", "phase": "final_answer",
                "content": [{ "type": "output_text", "text": text, "annotations": [] }],
            });
            add(message, "response.output_text.delta", self.words().map(str::to_owned).collect());
        }
        for (id, name, arguments) in self.calls() {
            let item_id = id.replace("call", "fc");
            let call =
                json!({ "type": "function_call", "id": item_id, "call_id": id, "name": name, "arguments": arguments });
            add(call, "response.function_call_arguments.delta", fragments(arguments));
        }
        let usage = json!({ "input_tokens": self.input_tokens, "output_tokens": self.output_tokens });
        let (kind, response) = match self.reply.ending {
            Ending::Whole => ("response.completed", json!({ "usage": usage })),
            Ending::OutOfTokens => {
                ("response.incomplete", json!({ "incomplete_details": { "reason": "max_output_tokens" } }))
            }
            Ending::Error => ("response.failed", json!({ "error": { "code": "server_error", "message": "Busy" } })),
            Ending::Declined => {
                ("response.incomplete", json!({ "incomplete_details": { "reason": "content_filter" } }))
            }
            Ending::Unstated => return (content, vec![json!("[DONE]")]),
            Ending::CutOff => return (content, vec![]),
        };
        (content, vec![json!({ "type": kind, "response": response })])
    }

    fn chat(&self) -> (Vec<Value>, Vec<Value>) {
        let chunk = |delta: Value| json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": null }] });
        let seal = rules::seal(self.request);
        let mut content = vec![chunk(json!({ "role": "assistant", "content": null, "reasoning_content": seal }))];
        content.extend(self.words().map(|word| chunk(json!({ "content": word }))));
        for (index, (id, name, arguments)) in self.calls().enumerate() {
            let first =
                json!({ "index": index, "id": id, "function": { "name": name }, "extra_content": { "seal": seal } });
            let rest = fragments(arguments)
                .into_iter()
                .map(|part| json!({ "index": index, "function": { "arguments": part } }));
            content.extend([first].into_iter().chain(rest).map(|fragment| chunk(json!({ "tool_calls": [fragment] }))));
        }
        let finish = |reason: &str| {
            let mut ending = vec![json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": reason }] })];
            if self.request["stream_options"]["include_usage"] == true {
                let usage = json!({ "prompt_tokens": self.input_tokens, "completion_tokens": self.output_tokens });
                ending.push(json!({ "choices": [], "usage": usage }));
            }
            ending.push(json!("[DONE]"));
            ending
        };
        let ending = match self.reply.ending {
            Ending::Whole => finish(if self.reply.calls.is_empty() { "stop" } else { "tool_calls" }),
            Ending::OutOfTokens => finish("length"),
            Ending::Declined => finish("content_filter"),
            Ending::Unstated => vec![json!("[DONE]")],
            Ending::Error => vec![json!({ "error": { "type": "server_error", "message": "Busy" } })],
            Ending::CutOff => vec![],
        };
        (content, ending)
    }
}
