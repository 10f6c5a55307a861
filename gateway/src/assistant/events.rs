//! Turns what happens in a run into AG-UI events. A field without a value is left out: `null` fails a client's run.

use serde::Serialize;
use serde_json::{Map, Value, json};
use toolgate_proto::{self as pb, Named, Reason, run_response::Event as RunEvent};

use super::card::{Card, item};

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunIds {
    pub thread_id: String,
    pub run_id: String,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "SCREAMING_SNAKE_CASE", rename_all_fields = "camelCase")]
pub enum Event {
    RunStarted {
        #[serde(flatten)]
        run: RunIds,
        protocol_version: &'static str,
    },
    TextMessageStart {
        message_id: String,
        role: &'static str,
    },
    TextMessageContent {
        message_id: String,
        delta: String,
    },
    TextMessageEnd {
        message_id: String,
    },
    ToolCallStart {
        tool_call_id: String,
        tool_call_name: String,
        parent_message_id: String,
        metadata: Value,
    },
    ToolCallArgs {
        tool_call_id: String,
        delta: String,
    },
    ToolCallEnd {
        tool_call_id: String,
    },
    ToolCallResult {
        message_id: String,
        tool_call_id: String,
        role: &'static str,
        content: String,
        metadata: Value,
    },
    Custom {
        name: &'static str,
        value: Box<Card>,
    },
    RunFinished {
        #[serde(flatten)]
        run: RunIds,
        outcome: Outcome,
    },
    RunError(Failure),
}

#[derive(Serialize)]
pub struct Failure {
    code: String,
    message: String,
}

impl From<pb::RunFailed> for Failure {
    fn from(pb::RunFailed { code, message }: pb::RunFailed) -> Self {
        Self { code, message }
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Outcome {
    Success,
    Interrupt { interrupts: Vec<Interrupt> },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Interrupt {
    id: String,
    reason: &'static str,
    message: String,
    tool_call_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<String>,
    response_schema: Value,
    metadata: Card,
}

impl From<pb::Card> for Interrupt {
    fn from(card: pb::Card) -> Self {
        let card = Card::from(card);
        let fields = ["approved"].into_iter().chain(card.can_remember().then_some("remember"));
        let properties: Value = fields.map(|name| (name, json!({ "type": "boolean" }))).collect();
        Self {
            id: card.id.clone(),
            reason: "approval",
            message: card.question(),
            tool_call_id: card.tool_call_id.clone(),
            expires_at: card.expires_at.clone(),
            response_schema: json!({
                "type": "object",
                "properties": properties,
                "required": ["approved"],
                "additionalProperties": false,
            }),
            metadata: card,
        }
    }
}

/// Follows one run, so that each text message is closed before anything else is said.
pub struct Translator {
    run: RunIds,
    open_message: Option<String>,
}

impl Translator {
    pub fn new(run: RunIds) -> Self {
        Self { run, open_message: None }
    }

    pub fn translate(&mut self, run_event: RunEvent) -> Vec<Event> {
        let goes_on = |open: &String| matches!(&run_event, RunEvent::Text(text) if text.message_id == *open);
        let closed = self.open_message.take_if(|open| !goes_on(open));
        let mut events = Vec::from_iter(closed.map(|message_id| Event::TextMessageEnd { message_id }));
        match run_event {
            RunEvent::Started(_) => events.push(Event::RunStarted { run: self.run.clone(), protocol_version: "1.0" }),
            RunEvent::Text(pb::TextDelta { message_id, text }) => {
                if self.open_message.replace(message_id.clone()).is_none() {
                    events.push(Event::TextMessageStart { message_id: message_id.clone(), role: "assistant" });
                }
                events.extend((!text.is_empty()).then_some(Event::TextMessageContent { message_id, delta: text }));
            }
            RunEvent::ToolCall(call) => events.extend([
                Event::ToolCallStart {
                    metadata: call_metadata(&call),
                    tool_call_id: call.id.clone(),
                    tool_call_name: call.name,
                    parent_message_id: call.message_id,
                },
                Event::ToolCallArgs { tool_call_id: call.id.clone(), delta: call.arguments_json },
                Event::ToolCallEnd { tool_call_id: call.id },
            ]),
            RunEvent::ToolResult(result) => events.push(Event::ToolCallResult {
                metadata: result_metadata(&result),
                message_id: result.message_id,
                tool_call_id: result.call_id,
                role: "tool",
                content: result.text,
            }),
            RunEvent::Card(card) => events.push(Event::Custom { name: "toolgate.card", value: Box::new(card.into()) }),
            RunEvent::Finished(pb::RunFinished { waiting }) => {
                let outcome = match waiting.is_empty() {
                    true => Outcome::Success,
                    false => Outcome::Interrupt { interrupts: waiting.into_iter().map(Interrupt::from).collect() },
                };
                events.push(Event::RunFinished { run: self.run.clone(), outcome });
            }
            RunEvent::Failed(failed) => events.push(Event::RunError(failed.into())),
            RunEvent::RateLimited(pb::Refusal { message, .. }) => {
                events.push(Event::RunError(Failure { code: Reason::RateLimited.name().into(), message }));
            }
        }
        events
    }
}

impl Event {
    pub fn is_final(&self) -> bool {
        matches!(self, Self::RunFinished { .. } | Self::RunError(_))
    }
}

pub fn call_metadata(call: &pb::ChatToolCall) -> Value {
    json!({ "title": call.title, "readOnly": call.read_only })
}

pub fn result_metadata(result: &pb::ChatToolResult) -> Value {
    let known = [("reason", result.reason().name()), ("actionId", &result.action_id)];
    let known = known.into_iter().filter(|(_, text)| !text.is_empty()).map(|(name, text)| (name.into(), text.into()));
    let lists = [("notes", json!(result.notes)), ("items", result.items.iter().map(item).collect())];
    let lists = lists.into_iter().filter(|(_, list)| *list != json!([])).map(|(name, list)| (name.into(), list));
    known.chain(lists).chain([("isError".into(), result.is_error.into())]).collect::<Map<_, _>>().into()
}
