//! What the services that read actions share.

use crate::{Action, OwnAction};

impl Action {
    /// A record from before `approvers` names only the one person who could approve.
    pub fn all_approvers(&self) -> &[String] {
        match self.approvers.is_empty() && !self.approved_by.is_empty() {
            true => std::slice::from_ref(&self.approved_by),
            false => &self.approvers,
        }
    }
}

impl OwnAction {
    /// Takes only how it stands from `latest`, because a chat outlasts gating's copy of what was shown.
    pub fn update(&mut self, latest: Self) {
        (self.status, self.reason, self.ending) = (latest.status, latest.reason, latest.ending);
        (self.approvers, self.skipped_by, self.can_approve) = (latest.approvers, latest.skipped_by, latest.can_approve);
    }
}
