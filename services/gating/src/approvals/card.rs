//! An action as a person who decides it sees it.

use std::time::SystemTime;

use toolgate_domain::{ActionStatus, Effect, Reason, Source};
use toolgate_ids::{ActionId, TokenId};
use toolgate_policy::{Caller, Question, Quorum, Tool};
use toolgate_proto as pb;

use super::shown::Shown;
use crate::{
    records::Record,
    results::{Ending, ToolError},
};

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
    pub files: Vec<pb::File>,
    pub expires: Option<SystemTime>,
    pub client: String,
    /// Deciding takes it, so it must never reach a model.
    pub approval_token: String,
    pub ending: Option<Ending>,
    pub summary: String,
    pub effects: Vec<String>,
    pub last_run: Option<Run>,
    pub shown: Shown,
    pub questions: Vec<Question>,
    pub approvers: Vec<String>,
    pub lapsed_approvers: Vec<String>,
    pub skipped_by: String,
    pub can_approve: bool,
    pub is_own: bool,
    pub effect: Option<Effect>,
    pub path: String,
    pub failed_items: String,
    pub caution: Option<pb::Caution>,
    pub is_untrusted: bool,
    pub obstacle: Option<ToolError>,
    /// The token that asked and the tool's fingerprint then, if the card was read from the store. It is never sent.
    pub parked_by: Option<(TokenId, Vec<u8>)>,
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
            files: Vec::new(),
            expires: None,
            client: record.provenance.client.clone(),
            approval_token: String::new(),
            ending: None,
            summary: String::new(),
            effects: Vec::new(),
            last_run: None,
            shown: Shown::default(),
            questions: Vec::new(),
            approvers: record.approvers.clone(),
            lapsed_approvers: record.lapsed_approvers.clone(),
            skipped_by: record.skipped_by.clone(),
            can_approve: false,
            is_own: false,
            effect: record.effect,
            path: record.target.clone(),
            failed_items: record.failed_items(),
            caution: None,
            is_untrusted: false,
            obstacle: None,
            parked_by: None,
        }
    }

    /// About how many bytes it holds.
    pub(crate) fn size(&self) -> usize {
        let texts = [&self.arguments_json, &self.summary].into_iter().chain(&self.effects);
        texts.map(String::len).sum::<usize>()
            + self.shown.size()
            + self.files.iter().map(prost::Message::encoded_len).sum::<usize>()
            + self.caution.as_ref().map_or(0, prost::Message::encoded_len)
    }

    /// Whether it waits for a person or for the app.
    pub(crate) fn is_open(&self) -> bool {
        matches!(self.status, ActionStatus::Pending | ActionStatus::Running)
    }

    /// The card as `record` has the action.
    pub(crate) fn with_record(&self, record: &Record, ending: Option<Ending>) -> Self {
        let mut card = Self { ending, ..self.clone() };
        card.update(record);
        card
    }

    pub(super) fn update(&mut self, record: &Record) {
        (self.status, self.reason) = (record.status, record.reason);
        (self.approvers, self.skipped_by) = (record.approvers.clone(), record.skipped_by.clone());
        self.lapsed_approvers = record.lapsed_approvers.clone();
        (self.effect, self.path, self.failed_items) = (record.effect, record.target.clone(), record.failed_items());
    }

    /// The app's answer is for the requester alone, since the call ran with their permissions.
    pub(crate) fn seen_by(mut self, person: &Caller, quorum: Option<&Quorum>) -> Self {
        let is_pending = self.status == ActionStatus::Pending;
        let counts = quorum.is_some_and(|quorum| quorum.admit(person).is_ok());
        self.can_approve = is_pending && counts && !self.approvers.contains(&person.user);
        self.is_own = person.answers_for(&self.user);
        if !self.is_own {
            self.ending = self.ending.filter(|_| matches!(self.status, ActionStatus::Refused | ActionStatus::Unknown));
            self.session_id.clear();
        }
        if !is_pending {
            self.approval_token.clear();
        }
        self
    }
}
