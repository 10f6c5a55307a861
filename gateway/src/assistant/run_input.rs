//! Takes from AG-UI's `RunAgentInput` only the newest user message, the decisions and toolgate's own props.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use toolgate_proto::{CardDecision, Decision, RunRequest, UserMessage};

use super::{error::ApiError, events::RunIds};

const MAX_RUN_ID_BYTES: usize = 128;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunInput {
    thread_id: String,
    run_id: String,
    messages: Option<Vec<Message>>,
    forwarded_props: Option<Props>,
    resume: Option<Vec<Resume>>,
}

#[derive(Deserialize)]
struct Message {
    id: Option<String>,
    role: String,
    content: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Content {
    Text(String),
    List(Vec<Part>),
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Part {
    Text { text: String },
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Props {
    url: Option<String>,
    unsaved: Option<bool>,
    retry: Option<bool>,
    keep_running: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Resume {
    interrupt_id: String,
    status: String,
    #[serde(default)]
    payload: Value,
}

/// Unknown fields are refused, so that a client cannot send edited arguments and believe that they ran.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Payload {
    approved: bool,
    #[serde(default)]
    remember: bool,
}

impl RunInput {
    pub fn into_request(self) -> Result<(RunIds, RunRequest), ApiError> {
        if self.run_id.len() > MAX_RUN_ID_BYTES {
            return Err(ApiError::invalid(format!("`runId` is longer than the limit of {MAX_RUN_ID_BYTES} bytes")));
        }
        let newest = self.messages.unwrap_or_default().into_iter().rfind(|message| message.role == "user");
        let message = newest.map(user_message).transpose()?;
        let decisions = self.resume.into_iter().flatten().map(decision).collect::<Result<Vec<_>, _>>()?;
        if decisions.iter().map(|decision| &decision.action_id).collect::<HashSet<_>>().len() < decisions.len() {
            return Err(ApiError::invalid("`resume` answers one interrupt twice"));
        }
        let Props { url, unsaved, retry, keep_running } = self.forwarded_props.unwrap_or_default();
        let [view_is_unsaved, retry, keep_running] = [unsaved, retry, keep_running].map(Option::unwrap_or_default);
        if message.is_none() && decisions.is_empty() && !retry {
            return Err(ApiError::invalid("send a user message in `messages`, or answer an interrupt in `resume`"));
        }
        let (session_id, view_url) = (self.thread_id.clone(), url.unwrap_or_default());
        let request = RunRequest { session_id, message, view_url, view_is_unsaved, decisions, retry, keep_running };
        Ok((RunIds { thread_id: self.thread_id, run_id: self.run_id }, request))
    }
}

fn user_message(Message { id, content, .. }: Message) -> Result<UserMessage, ApiError> {
    let text = match content.and_then(|content| serde_json::from_str(content.get()).ok()) {
        Some(Content::Text(text)) => text,
        Some(Content::List(parts)) => parts.into_iter().map(|Part::Text { text }| text).collect::<Vec<_>>().join("\n"),
        None => return Err(ApiError::invalid("a user message's `content` must be a string, or parts of type `text`")),
    };
    Ok(UserMessage { id: id.unwrap_or_default(), text })
}

fn decision(Resume { interrupt_id, status, payload }: Resume) -> Result<CardDecision, ApiError> {
    // Serde would also read a list as the fields in their order.
    let payload = Some(payload).filter(Value::is_object).and_then(|payload| serde_json::from_value(payload).ok());
    let (decision, remember) = match (status.as_str(), payload) {
        ("resolved", Some(Payload { approved: true, remember })) => (Decision::Approve, remember),
        ("resolved", Some(Payload { approved: false, .. })) | ("cancelled", _) => (Decision::Skip, false),
        _ => {
            return Err(ApiError::invalid(
                "a `resume` entry is `cancelled`, or `resolved` with a payload that has `approved` and may have \
                 `remember`, each true or false",
            ));
        }
    };
    Ok(CardDecision { action_id: interrupt_id, decision: decision.into(), remember })
}
