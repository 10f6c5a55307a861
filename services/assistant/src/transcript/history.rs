//! What a chat's transcript leaves open for the next run.

use std::collections::{HashMap, HashSet};

use toolgate_domain::ActionStatus;
use toolgate_ids::{ActionId, sha256};

use super::{Card, ChatFacts, Entry, OpenCall, Shown};

#[derive(Default)]
pub(crate) struct History {
    /// The digest of each message's text, by its id.
    pub messages: HashMap<String, [u8; 32]>,
    /// Every action that was ever parked here. No other can be decided from this chat.
    pub parked: HashSet<ActionId>,
    /// The cards whose ending the model has not been told, oldest first.
    pub open_cards: Vec<Card>,
    /// The cards whose ending the model has been told.
    pub ended_cards: Vec<Card>,
    /// Calls that a crash left without a result, in the order in which they would have been made.
    pub open_calls: Vec<OpenCall>,
    /// Whether the transcript's last entries never reached the model.
    pub has_unsent: bool,
    /// Whether the model has neither answered the newest message nor parked a call for it.
    pub unanswered: bool,
    pub facts: ChatFacts,
}

impl History {
    pub(crate) fn of(entries: Vec<Entry>) -> Self {
        let mut history = Self::default();
        for entry in entries {
            history.facts.add(&entry);
            history.open_calls.extend(entry.calls());
            history.has_unsent = entry.is_unsent_marker();
            match entry.shown {
                Some(Shown::User(message)) => {
                    history.messages.insert(message.id, sha256(message.text.as_bytes()));
                    history.unanswered = true;
                }
                Some(Shown::Model(turn)) => history.unanswered = !turn.calls.is_empty(),
                Some(Shown::ToolResult(result)) => history.open_calls.retain(|open| open.call.id != result.call_id),
                Some(Shown::Card(card)) => {
                    history.parked.insert(card.action.id());
                    if card.action.status() == ActionStatus::Pending {
                        history.open_cards.push(*card);
                        history.unanswered = false;
                    } else {
                        history.open_cards.retain(|open| open.action.id() != card.action.id());
                        history.ended_cards.push(*card);
                    }
                }
                None => {}
            }
        }
        history
    }
}
