//! What a chat's transcript leaves open for the next run.

use std::collections::HashSet;

use toolgate_proto::{self as pb, ActionStatus, transcript_entry::Entry as Shown};

use crate::entry::{Entry, OpenCall};

#[derive(Default)]
pub(crate) struct History {
    pub message_ids: HashSet<String>,
    /// Every action that was ever parked here. No other can be decided from this chat.
    pub parked: HashSet<String>,
    /// The call and the action of each card whose ending the model has not been told, oldest first.
    pub open_cards: Vec<(String, pb::OwnAction)>,
    /// Left by a crash, in the order in which they would have been made.
    pub open_calls: Vec<OpenCall>,
    /// Whether its last entries never reached the model.
    pub unheard: bool,
}

impl History {
    pub(crate) fn of(entries: Vec<Entry>) -> Self {
        let mut history = Self::default();
        for entry in entries {
            history.open_calls.extend(entry.calls());
            history.unheard = entry.shown.is_none();
            match entry.shown {
                Some(Shown::User(message)) => drop(history.message_ids.insert(message.id)),
                Some(Shown::ToolResult(result)) => history.open_calls.retain(|open| open.call.id != result.call_id),
                Some(Shown::Card(pb::Card { call_id, action: Some(action) })) => {
                    history.parked.insert(action.id.clone());
                    match action.status() {
                        ActionStatus::Pending => history.open_cards.push((call_id, action)),
                        _ => history.open_cards.retain(|(_, open)| open.id != action.id),
                    }
                }
                _ => {}
            }
        }
        history
    }
}
