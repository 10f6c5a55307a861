//! Builds a call's response. All of its content comes from `present`.

use std::time::SystemTime;

use toolgate_domain::{ActionStatus, Surface};
use toolgate_ids::ActionId;
use toolgate_limits::FairPermit;
use toolgate_policy::{Caller, Refusal};

use super::{Call, Completion, Pipeline};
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
    /// Set if the content may hold text that outsiders wrote.
    pub untrusted_tool: Option<String>,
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
    pub(super) fn new(action_id: Option<ActionId>, answer: Answer<'_>, hold: Option<Hold>) -> Self {
        Self { action_id, content: present(answer), hold, ran_at: None, untrusted_tool: None, answer_room: None }
    }

    pub(crate) fn refused(action_id: Option<ActionId>, refusal: Refusal) -> Self {
        Self::new(action_id, Answer::Refusal(refusal), None)
    }
}

impl<'a> Call<'a> {
    pub(super) fn respond(&self, completion: Completion<'a>) -> Response {
        let report = |card, note| self.pipeline.report(&self.context.caller, &self.options.public_url, card, note);
        let id = Some(self.record.id);
        match completion {
            Completion::Ran { tool, output } => Response::new(id, self.answer(tool, output, usize::MAX), None),
            Completion::Previewed { envelope, expires } => {
                Response::new(id, Answer::Envelope(envelope), Some(Hold::Preview { expires }))
            }
            Completion::Parked(card) => report(card, None),
            Completion::RanEarlier(card, run) => {
                let note = wording::ran_earlier(run, &card);
                Response { ran_at: Some(run.time), ..report(card, Some(note)) }
            }
        }
    }
}

impl Pipeline {
    /// A parked call's ending with `note`, or else how the call stands.
    pub(super) fn report(
        &self,
        caller: &Caller,
        public_url: &str,
        mut card: Box<Card>,
        note: Option<String>,
    ) -> Response {
        let id = Some(card.id);
        match (card.ending.take(), note) {
            (Some(ending), Some(note)) => return Response::new(id, Answer::stored_with_note(ending, note), None),
            (Some(ending), None) => return Response::new(id, Answer::Stored(ending), None),
            (None, _) => {}
        }
        // This response reaches a model.
        card.approval_token.clear();
        let mut approval_url = String::new();
        if caller.surface == Surface::Mcp {
            card.shown.target.iter_mut().for_each(|target| target.changes.clear());
            if card.status == ActionStatus::Pending {
                approval_url = self.pages(&caller.workspace, public_url).link(&format!("approvals/{}", card.id));
            }
        }
        Response::new(
            id,
            Answer::Envelope(wording::parked(&card, &approval_url)),
            Some(Hold::Parked { card, approval_url }),
        )
    }
}
