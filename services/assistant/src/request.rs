//! Checks what a client sends, before anything is looked up or changed.

use std::collections::{HashMap, HashSet};

use tonic::Status;
use toolgate_ids::ActionId;
use toolgate_proto as pb;

use crate::{
    action::Decision,
    limits::{DECISIONS, ID_BYTES, MESSAGE_BYTES, URL_BYTES},
    transcript::UserMessage,
};

pub(crate) struct RunInput {
    pub session_id: String,
    pub message: Option<UserMessage>,
    pub view_url: String,
    pub view_is_unsaved: bool,
    pub decisions: Decisions,
    pub retry: bool,
    pub keep_running: bool,
}

/// By the action id that the client sent. One that is not an id at all is treated like any id that the chat lacks.
pub(crate) struct Decisions(HashMap<String, Decision>);

impl Decisions {
    pub(crate) fn on(&self, action: ActionId) -> Option<Decision> {
        self.0.get(&action.to_string()).copied()
    }

    pub(crate) fn are_all_on(&self, actions: &HashSet<ActionId>) -> bool {
        self.0.keys().all(|id| id.parse().is_ok_and(|id| actions.contains(&id)))
    }
}

impl TryFrom<pb::RunRequest> for RunInput {
    type Error = Status;

    fn try_from(request: pb::RunRequest) -> Result<Self, Status> {
        let pb::RunRequest { session_id, message, view_url, view_is_unsaved, decisions: listed, retry, keep_running } =
            request;
        check_session_id(&session_id)?;
        require(message.is_some() || !listed.is_empty() || retry, "send a message, a decision on a card, or a retry")?;
        at_most(URL_BYTES, "the URL in view", &view_url)?;
        if let Some(message) = &message {
            require(!message.text.trim().is_empty(), "the message has no text")?;
            at_most(MESSAGE_BYTES, "a message", &message.text)?;
            at_most(ID_BYTES, "a message's id", &message.id)?;
        }
        require(listed.len() <= DECISIONS, &format!("a request may carry at most {DECISIONS} decisions"))?;
        let mut decisions = HashMap::new();
        for card in listed {
            let decision = match pb::Decision::try_from(card.decision) {
                Ok(pb::Decision::Approve) if card.remember => Decision::ApproveAndRemember,
                Ok(pb::Decision::Approve) => Decision::Approve,
                Ok(pb::Decision::Skip) => Decision::Skip,
                Ok(pb::Decision::Unspecified) | Err(_) => {
                    return Err(Status::invalid_argument("a decision must be approve or skip"));
                }
            };
            let first = *decisions.entry(card.action_id).or_insert(decision);
            require(first == decision, "one action cannot be both approved and skipped, or decided in two ways")?;
        }
        let message = message.map(|pb::UserMessage { id, text }| UserMessage { id, text });
        Ok(Self {
            session_id,
            message,
            view_url,
            view_is_unsaved,
            decisions: Decisions(decisions),
            retry,
            keep_running,
        })
    }
}

pub(crate) fn check_session_id(id: &str) -> Result<(), Status> {
    let fits = (1..=ID_BYTES).contains(&id.len()) && id.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    require(fits, &format!("a chat's id is 1 to {ID_BYTES} bytes of printable ASCII"))
}

fn at_most(bytes: usize, what: &str, text: &str) -> Result<(), Status> {
    require(text.len() <= bytes, &format!("{what} may have at most {bytes} bytes, and this has {}", text.len()))
}

fn require(holds: bool, otherwise: &str) -> Result<(), Status> {
    holds.then_some(()).ok_or_else(|| Status::invalid_argument(otherwise))
}
