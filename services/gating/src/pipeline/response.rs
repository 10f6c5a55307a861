//! Builds a call's response. All of its content comes from `present`.

use std::time::SystemTime;

use toolgate_domain::{ActionStatus, Surface};
use toolgate_ids::ActionId;
use toolgate_limits::FairPermit;
use toolgate_policy::Refusal;

use super::{Call, Completion};
use crate::{
    approvals::{Card, wording},
    results::{Answer, Ending, present},
};

pub(crate) struct Response {
    /// `None` if the call could not be recorded.
    pub action_id: Option<ActionId>,
    pub content: Ending,
    /// Set if the content describes a held action, and is not the tool's own answer.
    pub hold: Option<Hold>,
    /// Set if nothing was sent now, and the content is the outcome of an approved call that was sent then.
    pub ran_at: Option<SystemTime>,
    /// The memory of a large answer.
    pub answer_room: Option<FairPermit>,
}

pub(crate) enum Hold {
    Preview {
        expires: Option<SystemTime>,
    },
    /// The URL is empty unless the call came over MCP and still waits.
    Parked {
        card: Box<Card>,
        approval_url: String,
    },
}

impl Response {
    pub(crate) fn refused(action_id: Option<ActionId>, refusal: Refusal) -> Self {
        Self { action_id, content: present(Answer::Refusal(refusal)), hold: None, ran_at: None, answer_room: None }
    }
}

impl<'a> Call<'a> {
    pub(super) fn respond(&self, completion: Completion<'a>) -> Response {
        let ran_at = if let Completion::RanEarlier(_, run) = completion { Some(run.time) } else { None };
        let (action_id, answer, hold) = match completion {
            Completion::Ran { tool, output } => (self.record.id, self.answer(tool, output, usize::MAX), None),
            Completion::Previewed { envelope, expires } => {
                (self.record.id, Answer::Envelope(envelope), Some(Hold::Preview { expires }))
            }
            Completion::Parked(card) => self.report(card, None),
            Completion::RanEarlier(card, run) => self.report(card, Some(wording::ran_earlier(run))),
        };
        Response { action_id: Some(action_id), content: present(answer), hold, ran_at, answer_room: None }
    }

    /// A parked call's ending with `note`, or else how the call stands.
    fn report(&self, mut card: Box<Card>, note: Option<String>) -> (ActionId, Answer<'a>, Option<Hold>) {
        match (card.ending.take(), note) {
            (Some(ending), Some(note)) => (card.id, Answer::stored_with_note(ending, note), None),
            (Some(ending), None) => (card.id, Answer::Stored(ending), None),
            (None, _) => {
                // This response reaches a model.
                card.approval_token.clear();
                let approval_url = self.approval_url(&card);
                let envelope = wording::parked(&card, &approval_url);
                (card.id, Answer::Envelope(envelope), Some(Hold::Parked { card, approval_url }))
            }
        }
    }

    fn approval_url(&self, card: &Card) -> String {
        let caller = &self.context.caller;
        if caller.surface != Surface::Mcp || card.status != ActionStatus::Pending {
            return String::new();
        }
        let base = self.pipeline.base_url(&self.options.public_url);
        format!("{base}/console/approvals/{}?workspace={}", card.id, caller.workspace)
    }
}
