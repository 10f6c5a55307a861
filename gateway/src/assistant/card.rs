//! An action as JSON. Arguments and results are spliced in as they were written, so that no integer is rounded.

use serde::Serialize;
use serde_json::value::RawValue;
use toolgate_proto::{self as pb, Named, Timestamp, own_action::Ending};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Card {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<String>,
    source: &'static str,
    #[serde(skip_serializing_if = "String::is_empty")]
    user: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    session_id: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub tool_call_id: String,
    tool: String,
    pub title: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    summary: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    effects: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_ran_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_run_status: Option<&'static str>,
    status: &'static str,
    #[serde(skip_serializing_if = "str::is_empty")]
    reason: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<Box<RawValue>>,
    /// What a page should show: JavaScript rounds the integers in `arguments` as it parses them.
    #[serde(skip_serializing_if = "String::is_empty")]
    arguments_json: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    client: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    approval_token: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<AppAnswer>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

impl Card {
    /// What the person is asked: the summary or else the title, and each effect on a line of its own.
    pub fn question(&self) -> String {
        let opening = if self.summary.is_empty() { &self.title } else { &self.summary };
        self.effects.iter().fold(opening.clone(), |lines, effect| format!("{lines}\n{effect}"))
    }
}

#[derive(Serialize)]
#[serde(untagged)]
enum AppAnswer {
    Json(Box<RawValue>),
    Text(String),
}

impl From<pb::ToolResult> for AppAnswer {
    fn from(pb::ToolResult { text, is_json, .. }: pb::ToolResult) -> Self {
        raw(&text).filter(|_| is_json).map_or(Self::Text(text), Self::Json)
    }
}

impl From<pb::OwnAction> for Card {
    fn from(action: pb::OwnAction) -> Self {
        let (source, status, reason) = (action.source().name(), action.status().name(), action.reason().name());
        let (notes, result, message) = match action.ending {
            Some(Ending::Result(result)) => (result.notes.clone(), Some(result.into()), None),
            Some(Ending::Refusal(refusal)) => (Vec::new(), None, Some(refusal.message)),
            None => (Vec::new(), None, None),
        };
        Self {
            id: action.id,
            time: action.time.map(rfc_3339),
            source,
            user: action.user,
            session_id: action.session_id,
            tool_call_id: String::new(),
            tool: action.tool,
            title: action.title,
            summary: action.summary,
            effects: action.effects,
            last_ran_at: action.last_run.and_then(|run| run.time).map(rfc_3339),
            last_run_status: action.last_run.map(|run| run.status().name()),
            status,
            reason,
            arguments: raw(&action.arguments_json),
            arguments_json: action.arguments_json,
            expires_at: action.expire_time.map(rfc_3339),
            client: action.client,
            approval_token: action.approval_token,
            result,
            notes,
            message,
        }
    }
}

/// A card in a chat has no approval token, as a client may keep its chats or show them to a model.
impl From<pb::Card> for Card {
    fn from(card: pb::Card) -> Self {
        Self { tool_call_id: card.call_id, approval_token: String::new(), ..card.action.unwrap_or_default().into() }
    }
}

/// Puts valid JSON on one line, since a line break would split an event. There it can only be white space.
fn raw(json: &str) -> Option<Box<RawValue>> {
    let valid: &RawValue = serde_json::from_str(json).ok()?;
    RawValue::from_string(valid.get().replace(['\r', '\n'], "")).ok()
}

/// To the millisecond, which is what JavaScript's dates hold.
fn rfc_3339(time: Timestamp) -> String {
    Timestamp { nanos: time.nanos - time.nanos % 1_000_000, ..time }.to_string()
}
