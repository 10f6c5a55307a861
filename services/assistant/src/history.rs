//! What a chat's transcript leaves open for the next run.

use std::collections::{HashMap, HashSet};

use toolgate_ids::sha256;
use toolgate_proto::{self as pb, ActionStatus, transcript_entry::Entry as Shown};

use crate::entry::{Entry, OpenCall};

#[derive(Default)]
pub(crate) struct History {
    /// The digest of each message's text, by its id.
    pub messages: HashMap<String, [u8; 32]>,
    /// Every action that was ever parked here. No other can be decided from this chat.
    pub parked: HashSet<String>,
    /// The call and the action of each card whose ending the model has not been told, oldest first.
    pub open_cards: Vec<(String, pb::OwnAction)>,
    /// The cards whose ending it has been told.
    pub ended_cards: Vec<pb::Card>,
    /// Left by a crash, in the order in which they would have been made.
    pub open_calls: Vec<OpenCall>,
    /// Whether its last entries never reached the model.
    pub unheard: bool,
    /// Whether the model has neither answered the newest message nor parked a call for it.
    pub unanswered: bool,
}

impl History {
    pub(crate) fn of(entries: Vec<Entry>) -> Self {
        let mut history = Self::default();
        for entry in entries {
            history.open_calls.extend(entry.calls());
            history.unheard = entry.shown.is_none();
            match entry.shown {
                Some(Shown::User(message)) => {
                    history.messages.insert(message.id, sha256(message.text.as_bytes()));
                    history.unanswered = true;
                }
                Some(Shown::Model(turn)) => history.unanswered = !turn.calls.is_empty(),
                Some(Shown::ToolResult(result)) => history.open_calls.retain(|open| open.call.id != result.call_id),
                Some(Shown::Card(pb::Card { call_id, action: Some(action) })) => {
                    history.parked.insert(action.id.clone());
                    if action.status() == ActionStatus::Pending {
                        history.open_cards.push((call_id, action));
                        history.unanswered = false;
                    } else {
                        history.open_cards.retain(|(_, open)| open.id != action.id);
                        history.ended_cards.push(pb::Card { call_id, action: Some(action) });
                    }
                }
                _ => {}
            }
        }
        history
    }
}
