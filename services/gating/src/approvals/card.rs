//! An action as the person who asked for it sees it.

use std::time::SystemTime;

use toolgate_domain::{ActionStatus, Reason, Source};
use toolgate_ids::ActionId;
use toolgate_policy::Tool;

use crate::{records::Record, results::Ending};

/// The message `OwnAction` in `gating.proto` describes the fields.
#[derive(Clone)]
pub(crate) struct Card {
    pub id: ActionId,
    pub time: SystemTime,
    pub source: Source,
    pub user: String,
    pub session_id: String,
    pub tool: String,
    pub title: String,
    pub status: ActionStatus,
    pub reason: Option<Reason>,
    pub arguments_json: String,
    pub expires: Option<SystemTime>,
    pub client: String,
    /// Deciding takes it, so it must never reach a model.
    pub approval_token: String,
    pub ending: Option<Ending>,
    pub summary: String,
    pub effects: Vec<String>,
    pub last_run: Option<Run>,
}

/// When a call was sent to the app, and how it stands.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    pub time: SystemTime,
    pub status: ActionStatus,
}

impl Card {
    /// As much of a card as the log holds. Without `tool`, the title is the tool's name.
    pub(crate) fn of(record: &Record, tool: Option<&Tool>) -> Self {
        Self {
            id: record.id,
            time: record.time,
            source: record.provenance.source,
            user: record.user.clone(),
            session_id: record.provenance.session_id.clone(),
            tool: record.tool.clone(),
            title: tool.map_or(record.tool.as_str(), Tool::heading).into(),
            status: record.status,
            reason: record.reason,
            arguments_json: String::new(),
            expires: None,
            client: String::new(),
            approval_token: String::new(),
            ending: None,
            summary: String::new(),
            effects: Vec::new(),
            last_run: None,
        }
    }

    /// About how many bytes it holds.
    pub(crate) fn size(&self) -> usize {
        self.arguments_json.len() + self.summary.len() + self.effects.iter().map(String::len).sum::<usize>()
    }

    /// Whether it waits for a person or for the app.
    pub(crate) fn is_open(&self) -> bool {
        matches!(self.status, ActionStatus::Pending | ActionStatus::Running)
    }

    pub(crate) fn ended(&self, record: &Record, ending: Option<Ending>) -> Self {
        Self { status: record.status, reason: record.reason, ending, ..self.clone() }
    }
}
