//! What a request does to a group's members. It is kept apart from the group, so that a patch need not read them all.

use std::collections::BTreeSet;

use crate::Resource;

/// By the users' ids. None is in both sets.
#[derive(Debug, Default, PartialEq)]
pub struct MemberChanges {
    /// Whether everyone who is not in `added` leaves.
    pub replaces: bool,
    pub added: BTreeSet<String>,
    pub removed: BTreeSet<String>,
}

impl MemberChanges {
    /// Takes the members out of the body of a POST or a PUT. A body that does not name them has none.
    pub fn take_from(group: &mut Resource) -> Self {
        let added = group.values("members").map(String::from).collect();
        group.attributes.shift_remove("members");
        Self { replaces: true, added, removed: BTreeSet::new() }
    }

    pub(crate) fn clear(&mut self) {
        *self = Self { replaces: true, ..Self::default() };
    }

    pub(crate) fn add(&mut self, ids: Vec<String>) {
        for id in ids {
            self.removed.remove(&id);
            self.added.insert(id);
        }
    }

    pub(crate) fn remove(&mut self, ids: Vec<String>) {
        for id in ids {
            self.added.remove(&id);
            self.removed.insert(id);
        }
    }
}
