//! Checks what a client sends, before anything is looked up or changed.

use std::collections::HashMap;

use tonic::Status;
use toolgate_proto::{self as pb, Decision};

use crate::limits::{DECISIONS, ID_BYTES, MESSAGE_BYTES, URL_BYTES};

pub(crate) struct Asked {
    pub session_id: String,
    pub message: Option<pb::UserMessage>,
    pub view_url: String,
    /// By action id.
    pub decisions: HashMap<String, Decision>,
}

impl TryFrom<pb::RunRequest> for Asked {
    type Error = Status;

    fn try_from(request: pb::RunRequest) -> Result<Self, Status> {
        let pb::RunRequest { session_id, message, view_url, decisions: listed } = request;
        check_session_id(&session_id)?;
        require(message.is_some() || !listed.is_empty(), "send a message, a decision on a card, or both")?;
        at_most(URL_BYTES, "the URL in view", &view_url)?;
        if let Some(message) = &message {
            require(!message.text.trim().is_empty(), "the message has no text")?;
            at_most(MESSAGE_BYTES, "a message", &message.text)?;
            at_most(ID_BYTES, "a message's id", &message.id)?;
        }
        require(listed.len() <= DECISIONS, &format!("a request may carry at most {DECISIONS} decisions"))?;
        let mut decisions = HashMap::new();
        for card in listed {
            let decision = card.decision();
            require(decision != Decision::Unspecified, "a decision must be approve or skip")?;
            let first = *decisions.entry(card.action_id).or_insert(decision);
            require(first == decision, "one action cannot be both approved and skipped")?;
        }
        Ok(Self { session_id, message, view_url, decisions })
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
