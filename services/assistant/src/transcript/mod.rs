//! The entries of a chat. Each holds what the person saw and what the model was told, so neither is derived again.

mod facts;
mod files;
mod history;
mod told;
mod wire;
mod withhold;

use toolgate_domain::{ActionStatus, Reason};
use toolgate_ids::{ActionId, MessageId};
use toolgate_models::{ModelTurn, Turn};
use toolgate_proto::{File, ItemOutcome};

pub(crate) use self::{
    facts::ChatFacts,
    files::{FileUsage, retries_without_files},
    history::History,
    told::{Replacement, Told},
    wire::UnreadableEntry,
    withhold::Refused,
};
use crate::{action::ParkedAction, wording};

pub(crate) struct Entry {
    pub shown: Option<Shown>,
    pub told: Option<Told>,
}

#[derive(Clone)]
pub(crate) enum Shown {
    User(UserMessage),
    Model(ModelMessage),
    ToolResult(CallResult),
    Card(Box<Card>),
}

#[derive(Clone)]
pub(crate) struct UserMessage {
    /// Any text, since the client may choose it. Empty until the message is admitted, if the client gave none.
    pub id: String,
    pub text: String,
}

#[derive(Clone)]
pub(crate) struct ModelMessage {
    pub id: MessageId,
    pub text: String,
    pub calls: Vec<Call>,
    /// Whether the turn was cut short.
    pub unfinished: bool,
}

/// Names a call within its chat: its message's id, and its index there.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct CallId(String);

#[derive(Clone)]
pub(crate) struct Call {
    pub id: CallId,
    pub message_id: MessageId,
    pub name: String,
    pub arguments_json: String,
    pub label: Label,
}

/// What the person is shown of a call's tool.
#[derive(Clone)]
pub(crate) struct Label {
    pub title: String,
    pub read_only: bool,
}

/// A call that has no result yet.
pub(crate) struct OpenCall {
    pub call: Call,
    /// The model's own id for the call, which another turn may use again.
    pub model_id: String,
}

#[derive(Clone)]
pub(crate) struct CallResult {
    pub call_id: CallId,
    pub answer: Answer,
}

/// What came of a call.
#[derive(Clone, Default)]
pub(crate) struct Answer {
    pub text: String,
    pub is_error: bool,
    pub reason: Option<Reason>,
    /// Set if the call reached the audit log.
    pub action_id: Option<ActionId>,
    /// These two are only stored and passed on to the person. The model reads both in `text`.
    pub notes: Vec<String>,
    pub items: Vec<ItemOutcome>,
    /// Empty unless outsiders can write the text.
    pub untrusted_tool: String,
    /// They are stored in an entry of their own, and only for the model.
    pub files: Vec<File>,
}

/// A parked action, and the call that made it.
#[derive(Clone)]
pub(crate) struct Card {
    pub call_id: CallId,
    pub action: ParkedAction,
}

impl Answer {
    pub(crate) fn error(reason: Option<Reason>, text: impl Into<String>) -> Self {
        Self { text: text.into(), is_error: true, reason, ..Self::default() }
    }

    pub(crate) fn outcome_unknown() -> Self {
        Self::error(Some(Reason::OutcomeUnknown), wording::OUTCOME_UNKNOWN)
    }
}

impl Entry {
    /// Marks that the entries before it never reached the model.
    pub(crate) const UNSENT_MARKER: Self = Self { shown: None, told: None };

    pub(crate) fn is_unsent_marker(&self) -> bool {
        self.shown.is_none() && self.told.is_none()
    }

    pub(crate) fn user(message: UserMessage, told: String) -> Self {
        Self { shown: Some(Shown::User(message)), told: Some(Told::Turn(Turn::User(told))) }
    }

    /// The person sees no entry for pressing Try again.
    pub(crate) fn retry() -> Self {
        Self { shown: None, told: Some(Told::Turn(Turn::User(wording::RETRY.into()))) }
    }

    pub(crate) fn withheld(replacements: Vec<Replacement>) -> Self {
        Self { shown: None, told: Some(Told::Withheld(replacements)) }
    }

    /// `labels` has one for each of the turn's calls. The entry only describes their files.
    pub(crate) fn model(id: MessageId, mut turn: ModelTurn, labels: Vec<Label>) -> Self {
        let calls = turn.calls.iter().zip(labels).enumerate().map(|(index, (call, label))| Call {
            id: CallId(format!("{id}_call{index}")),
            message_id: id,
            name: call.name.clone(),
            arguments_json: files::described(&call.arguments).unwrap_or_else(|| call.arguments.clone()),
            label,
        });
        let unfinished = !turn.is_finished();
        let message = ModelMessage { calls: calls.collect(), text: turn.text.clone(), id, unfinished };
        files::shorten_calls(&mut turn);
        Self { shown: Some(Shown::Model(message)), told: Some(Told::Turn(Turn::Model(turn))) }
    }

    pub(crate) fn result(open: &OpenCall, answer: Answer) -> Self {
        let told =
            Turn::ToolResult { call_id: open.model_id.clone(), text: answer.text.clone(), is_error: answer.is_error };
        Self {
            shown: Some(Shown::ToolResult(CallResult { call_id: open.call.id.clone(), answer })),
            told: Some(Told::Turn(told)),
        }
    }

    /// A card that has ended is also told to the model.
    pub(crate) fn card(card: Card) -> Self {
        let has_ended = card.action.status() != ActionStatus::Pending;
        Self {
            told: has_ended.then(|| Told::Turn(Turn::User(wording::notice(&card.action)))),
            shown: Some(Shown::Card(card.into())),
        }
    }

    pub(crate) fn calls(&self) -> Vec<OpenCall> {
        let (Some(Shown::Model(message)), Some(Told::Turn(Turn::Model(turn)))) = (&self.shown, &self.told) else {
            return Vec::new();
        };
        let pairs = message.calls.iter().zip(&turn.calls);
        pairs.map(|(call, own)| OpenCall { call: call.clone(), model_id: own.id.clone() }).collect()
    }
}
