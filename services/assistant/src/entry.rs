//! One row of a transcript: what the person saw beside what the model was told, so that neither is derived again.

use toolgate_models::{ModelTurn, Turn};
use toolgate_proto::{self as pb, Reason, transcript_entry::Entry as Shown};

use crate::{preamble::Label, wording};

#[derive(Clone)]
pub(crate) struct Entry {
    pub shown: Option<Shown>,
    pub told: Option<Turn>,
}

/// A call that has no result yet.
pub(crate) struct OpenCall {
    pub call: pb::ChatToolCall,
    /// The model's own id for it, which another turn may use again.
    pub model_id: String,
}

/// What came of a call.
#[derive(Default)]
pub(crate) struct Answer {
    pub text: String,
    pub is_error: bool,
    pub reason: Reason,
    pub action_id: String,
}

impl Answer {
    pub(crate) fn error(reason: Reason, text: impl Into<String>) -> Self {
        Self { text: text.into(), is_error: true, reason, action_id: String::new() }
    }
}

impl Entry {
    /// Notes that what precedes it never reached the model.
    pub(crate) const UNHEARD: Self = Self { shown: None, told: None };

    pub(crate) fn user(message: pb::UserMessage, told: String) -> Self {
        Self { shown: Some(Shown::User(message)), told: Some(Turn::User(told)) }
    }

    /// `labels` has one for each of the turn's calls.
    pub(crate) fn model(id: String, turn: ModelTurn, labels: Vec<Label>) -> Self {
        let calls = turn.calls.iter().zip(labels).enumerate().map(|(place, (call, label))| pb::ChatToolCall {
            id: format!("{id}_call{place}"),
            message_id: id.clone(),
            name: call.name.clone(),
            title: label.title,
            read_only: label.read_only,
            arguments_json: call.arguments.clone(),
        });
        let message = pb::ModelMessage { calls: calls.collect(), text: turn.text.clone(), id };
        Self { shown: Some(Shown::Model(message)), told: Some(Turn::Model(turn)) }
    }

    pub(crate) fn result(open: &OpenCall, Answer { text, is_error, reason, action_id }: Answer) -> Self {
        let result = pb::ChatToolResult {
            message_id: format!("{}_result", open.call.id),
            call_id: open.call.id.clone(),
            text: text.clone(),
            is_error,
            reason: reason.into(),
            action_id,
        };
        let told = Turn::ToolResult { call_id: open.model_id.clone(), text, is_error };
        Self { shown: Some(Shown::ToolResult(result)), told: Some(told) }
    }

    /// A card that has ended is also told to the model.
    pub(crate) fn card(card: pb::Card) -> Self {
        let ended = card.action.as_ref().filter(|action| action.status() != pb::ActionStatus::Pending);
        Self { told: ended.map(|action| Turn::User(wording::notice(action))), shown: Some(Shown::Card(card)) }
    }

    pub(crate) fn calls(&self) -> Vec<OpenCall> {
        let (Some(Shown::Model(message)), Some(Turn::Model(turn))) = (&self.shown, &self.told) else {
            return Vec::new();
        };
        let pairs = message.calls.iter().zip(&turn.calls);
        pairs.map(|(call, own)| OpenCall { call: call.clone(), model_id: own.id.clone() }).collect()
    }
}

/// The only way from gating's action to a card, so that no approval token is stored or streamed.
pub(crate) fn card(call_id: &str, action: pb::OwnAction) -> pb::Card {
    pb::Card { call_id: call_id.into(), action: Some(pb::OwnAction { approval_token: String::new(), ..action }) }
}
