//! A parked action, and the person's decision on it.

use toolgate_domain::ActionStatus;
use toolgate_ids::ActionId;
use toolgate_proto::{self as pb, own_action};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Decision {
    /// It also has the card's new destinations remembered.
    ApproveAndRemember,
    Approve,
    Skip,
}

/// Gating's action without its approval token, so that no token can be stored or streamed.
#[derive(Clone)]
pub(crate) struct ParkedAction {
    id: ActionId,
    status: ActionStatus,
    /// Kept whole, because most of it is only stored and passed on to the person.
    message: pb::OwnAction,
}

pub(crate) enum Ending<'a> {
    Result { text: &'a str, notes: &'a [String] },
    Refusal(&'a str),
}

/// An action whose id or status this version cannot read.
#[derive(Debug)]
pub(crate) struct UnreadableAction;

impl ParkedAction {
    pub(crate) fn id(&self) -> ActionId {
        self.id
    }

    pub(crate) fn status(&self) -> ActionStatus {
        self.status
    }

    pub(crate) fn tool(&self) -> &str {
        &self.message.tool
    }

    pub(crate) fn ending(&self) -> Option<Ending<'_>> {
        self.message.ending.as_ref().map(|ending| match ending {
            own_action::Ending::Result(result) => Ending::Result { text: &result.text, notes: &result.notes },
            own_action::Ending::Refusal(refusal) => Ending::Refusal(&refusal.message),
        })
    }

    /// Takes the files out of its result, whose notes still name them.
    pub(crate) fn take_files(&mut self) -> Vec<pb::File> {
        match &mut self.message.ending {
            Some(own_action::Ending::Result(result)) => std::mem::take(&mut result.files),
            Some(own_action::Ending::Refusal(_)) | None => Vec::new(),
        }
    }

    pub(crate) fn has_untrusted_ending(&self) -> bool {
        self.message.is_untrusted && self.message.ending.is_some()
    }

    /// Whether someone else has approved or skipped it.
    pub(crate) fn was_decided_by_others(&self) -> bool {
        let pb::OwnAction { approvers, skipped_by, user, .. } = &self.message;
        approvers.iter().chain([skipped_by]).any(|name| !name.is_empty() && name != user)
    }

    pub(crate) fn updated(mut self, latest: Self) -> Self {
        self.message.update(latest.message);
        Self { status: latest.status, ..self }
    }

    /// For an action that gating no longer knows.
    pub(crate) fn with_unknown_outcome(mut self) -> Self {
        self.status = ActionStatus::Unknown;
        self.message.status = pb::ActionStatus::encode(self.status);
        self
    }
}

impl TryFrom<pb::OwnAction> for ParkedAction {
    type Error = UnreadableAction;

    fn try_from(action: pb::OwnAction) -> Result<Self, UnreadableAction> {
        Ok(Self {
            id: action.id.parse().or(Err(UnreadableAction))?,
            status: pb::ActionStatus::decode(action.status).or(Err(UnreadableAction))?,
            message: pb::OwnAction { approval_token: String::new(), ..action },
        })
    }
}

impl From<ParkedAction> for pb::OwnAction {
    fn from(action: ParkedAction) -> Self {
        action.message
    }
}
