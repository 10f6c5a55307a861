//! What the services that read actions share.

use crate::{Action, OwnAction};

/// The end of a result's summary, if it is like `1 of 3 items failed`.
pub fn failed_items(result_summary: &str) -> Option<&str> {
    let (_, end) = result_summary.rsplit_once(", ")?;
    (end.ends_with(" items failed") || end.ends_with(" item failed")).then_some(end)
}

impl Action {
    /// A record from before `approvers` names only the one person who could approve.
    pub fn all_approvers(&self) -> &[String] {
        match self.approvers.is_empty() && !self.approved_by.is_empty() {
            true => std::slice::from_ref(&self.approved_by),
            false => &self.approvers,
        }
    }

    pub fn approvers_in_words(&self) -> String {
        in_words(self.all_approvers(), &self.lapsed_approvers)
    }
}

fn in_words(approvers: &[String], lapsed: &[String]) -> String {
    let word = |name: &String| format!("{name}{}", if lapsed.contains(name) { " (no longer counts)" } else { "" });
    approvers.iter().map(word).collect::<Vec<_>>().join(", ")
}

impl OwnAction {
    pub fn approvers_in_words(&self) -> String {
        in_words(&self.approvers, &self.lapsed_approvers)
    }

    /// Takes only how it stands from `latest`, because a chat outlasts gating's copy of what was shown.
    pub fn update(&mut self, latest: Self) {
        (self.status, self.reason, self.ending) = (latest.status, latest.reason, latest.ending);
        (self.approvers, self.skipped_by, self.can_approve) = (latest.approvers, latest.skipped_by, latest.can_approve);
        (self.lapsed_approvers, self.obstacle) = (latest.lapsed_approvers, latest.obstacle);
        self.failed_items = latest.failed_items;
    }
}
