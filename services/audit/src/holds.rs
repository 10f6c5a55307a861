//! The holds that one commit reads and changes. An action may be claimed exactly as long as it has one.

use std::collections::HashMap;

use crate::keys::ActionKey;

/// The deadline of a hold that may have been claimed in a part of the log that is lost.
pub const DOUBTED_MS: i64 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hold {
    pub deadline_ms: i64,
    /// Shared by the previews of one call.
    pub group: Option<i64>,
}

#[derive(Default)]
pub struct Holds {
    /// Those in the store that the batch may end.
    pub stored: HashMap<ActionKey, Hold>,
    pub added: HashMap<ActionKey, Hold>,
    /// What the store must remove before it takes `added`.
    pub ended: Vec<ActionKey>,
    pub ended_groups: Vec<i64>,
}

impl Holds {
    pub fn get(&self, key: &ActionKey) -> Option<Hold> {
        self.added.get(key).or(self.stored.get(key)).copied()
    }

    pub fn end(&mut self, key: ActionKey) {
        self.added.remove(&key);
        self.ended.extend(self.stored.remove(&key).map(|_| key));
    }

    /// Ends the action's hold and all of its group.
    pub fn consume(&mut self, key: ActionKey) {
        if let Some(group) = self.get(&key).and_then(|hold| hold.group) {
            self.stored.retain(|_, hold| hold.group != Some(group));
            self.added.retain(|_, hold| hold.group != Some(group));
            self.ended_groups.push(group);
        }
        self.end(key);
    }
}
