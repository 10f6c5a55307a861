//! An action as JSON. Arguments and results are spliced in as they were written, so that no integer is rounded.

use serde::Serialize;
use serde_json::{Value, json, value::RawValue};
use toolgate_proto::{self as pb, Named, Timestamp, own_action::Ending};

use super::caution::Caution;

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
    #[serde(skip_serializing_if = "str::is_empty")]
    effect: &'static str,
    #[serde(skip_serializing_if = "String::is_empty")]
    summary: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    effects: Vec<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    description: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    app: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    request: Option<pb::ShownRequest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<Box<RawValue>>,
    /// The target's changes and fields as a page should show them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    target_lines: Vec<String>,
    #[serde(skip)]
    target_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dry_run: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "String::is_empty")]
    dry_run_json: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    dry_run_failures: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    asks: Vec<Ask>,
    #[serde(skip_serializing_if = "Option::is_none")]
    caution: Option<Caution>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    approvers: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    lapsed_approvers: Vec<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    skipped_by: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    can_approve: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    obstacle: Option<Value>,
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
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    client: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    approval_token: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<AppAnswer>,
    /// The same as text, for the same reason as `arguments_json`.
    #[serde(skip_serializing_if = "String::is_empty")]
    result_text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    items: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// An `ask` rule that applies, in the manifest's words.
#[derive(Serialize)]
struct Ask {
    #[serde(skip_serializing_if = "String::is_empty")]
    approvers: String,
    count: u32,
    #[serde(skip_serializing_if = "String::is_empty")]
    because: String,
}

impl Card {
    /// What the person is asked: the summary or else the title, and then lines for any caution, effects and target.
    pub fn question(&self) -> String {
        let opening = if self.summary.is_empty() { &self.title } else { &self.summary };
        let caution = self.caution.as_ref().map(Caution::lines).unwrap_or_default();
        let lines = [opening].into_iter().chain(&caution).chain(&self.effects);
        lines.chain(&self.target_name).chain(&self.target_lines).map(String::as_str).collect::<Vec<_>>().join("\n")
    }

    pub fn can_remember(&self) -> bool {
        self.caution.as_ref().is_some_and(|caution| caution.can_remember)
    }
}

/// A name that could pass for something else is quoted, so only a text's lines begin with `-`, `+`, `@` or a space.
fn lines_of(target: &pb::Target) -> Vec<String> {
    let name = |field: &str| match field.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '.')) {
        true => field.to_owned(),
        false => Value::from(field).to_string(),
    };
    let mut lines = Vec::new();
    for pb::TargetChange { field, before_json, after_json, diff } in &target.changes {
        match (diff.as_str(), before_json.as_str()) {
            ("", "") => lines.push(format!("{}: {after_json}", name(field))),
            ("", _) => lines.push(format!("{}: {before_json} → {after_json}", name(field))),
            _ => lines.extend([format!("{}:", name(field))].into_iter().chain(diff.split('\n').map(String::from))),
        }
    }
    let unchanged = target.fields.iter().filter(|it| target.changes.iter().all(|change| change.field != it.field));
    for pb::TargetField { field, value_json } in unchanged {
        match serde_json::from_str::<String>(value_json).ok().filter(|text| text.contains('\n')) {
            Some(text) => {
                lines.push(format!("{}:", name(field)));
                lines.extend(text.lines().map(|line| format!("  {line}")));
            }
            None => lines.push(format!("{}: {value_json}", name(field))),
        }
    }
    lines.into_iter().map(|line| line.replace('\n', "")).collect()
}

#[derive(Serialize)]
#[serde(untagged)]
enum AppAnswer {
    Json(Box<RawValue>),
    Text(String),
}

impl From<&pb::ToolResult> for AppAnswer {
    fn from(pb::ToolResult { text, is_json, .. }: &pb::ToolResult) -> Self {
        raw(text).filter(|_| *is_json).map_or_else(|| Self::Text(text.clone()), Self::Json)
    }
}

pub fn item(pb::ItemOutcome { name, failed, message }: &pb::ItemOutcome) -> Value {
    json!({ "name": name, "failed": failed, "message": message })
}

fn file(pb::File { name, media_type, size, .. }: &pb::File) -> Value {
    json!({ "name": name, "mediaType": media_type, "size": size })
}

impl From<pb::OwnAction> for Card {
    fn from(action: pb::OwnAction) -> Self {
        let (source, status, reason) = (action.source().name(), action.status().name(), action.reason().name());
        let is_pending = action.status() == pb::ActionStatus::Pending;
        let ask = |pb::Question { group, count, because }| Ask { approvers: group, count, because };
        let (effect, caution) = (action.effect().name(), Caution::of(&action));
        let obstacle = action.obstacle.filter(|_| is_pending);
        let (answer, message) = match action.ending {
            Some(Ending::Result(result)) => (Some(result), None),
            Some(Ending::Refusal(refusal)) => (None, Some(refusal.message)),
            None => (None, None),
        };
        let result = answer.as_ref().map(AppAnswer::from);
        let pb::ToolResult { text: result_text, notes, items, .. } = answer.unwrap_or_default();
        Self {
            id: action.id,
            time: action.time.map(rfc_3339),
            source,
            user: action.user,
            session_id: action.session_id,
            tool_call_id: String::new(),
            tool: action.tool,
            title: action.title,
            effect,
            summary: action.summary,
            effects: action.effects,
            description: action.description,
            app: action.app,
            request: action.request,
            target: action.target.as_ref().and_then(|target| raw(&serde_json::to_string(target).ok()?)),
            target_lines: action.target.as_ref().map(lines_of).unwrap_or_default(),
            target_name: action.target.map(|target| target.name),
            dry_run: raw(&action.dry_run_json),
            dry_run_json: action.dry_run_json,
            dry_run_failures: action.dry_run_failures,
            asks: action.questions.into_iter().map(ask).collect(),
            caution,
            approvers: action.approvers,
            lapsed_approvers: action.lapsed_approvers,
            skipped_by: action.skipped_by,
            can_approve: is_pending.then_some(action.can_approve),
            obstacle: obstacle.map(|refusal| json!({ "reason": refusal.reason().name(), "message": refusal.message })),
            last_ran_at: action.last_run.and_then(|run| run.time).map(rfc_3339),
            last_run_status: action.last_run.map(|run| run.status().name()),
            status,
            reason,
            arguments: raw(&action.arguments_json),
            arguments_json: action.arguments_json,
            files: action.files.iter().map(file).collect(),
            expires_at: action.expire_time.map(rfc_3339),
            client: action.client,
            approval_token: action.approval_token,
            result,
            result_text,
            notes,
            items: items.iter().map(item).collect(),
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
pub fn rfc_3339(time: Timestamp) -> String {
    Timestamp { nanos: time.nanos - time.nanos % 1_000_000, ..time }.to_string()
}
