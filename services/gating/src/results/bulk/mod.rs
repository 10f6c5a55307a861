//! A change that is answered with an outcome for each of several items: how many failed, and which.
//!
//! The counts are taken before the tool's filter, so that no filter can hide a failure. The list is taken after it, so
//! that it shows nothing that the answer does not.

mod item;
mod lists;
#[cfg(test)]
mod tests;

use self::lists::{Count, Lists};

const MOST_LISTED: usize = 100;
const MOST_QUOTED: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct ItemOutcome {
    pub name: String,
    pub failed: bool,
    pub message: String,
}

/// All zero and empty for an answer that has no outcomes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct ItemOutcomes {
    pub count: u64,
    pub failed: u64,
    /// In the app's order. Where there are too many, those that failed are listed before any other is.
    pub listed: Vec<ItemOutcome>,
}

/// What an unfiltered answer says of its items.
pub(super) struct Bulk {
    lists: Lists,
    count: Count,
}

impl Bulk {
    /// `is_multi_status` is whether it came with HTTP 207.
    pub(super) fn find(json: &str, is_multi_status: bool) -> Option<Self> {
        Lists::find(json, is_multi_status).map(|(lists, count)| Self { lists, count })
    }

    /// `filtered` is the same answer as the caller gets it. Nothing is listed if it no longer says which items failed.
    pub(super) fn outcomes(&self, filtered: &str) -> ItemOutcomes {
        let Count { listed: count, failed, unlisted } = self.count;
        let mut outcomes = ItemOutcomes { count: (count + unlisted) as u64, failed: failed as u64, listed: Vec::new() };
        let (mut seen, mut seen_failed) = (0, 0);
        let (mut room_for_failed, mut room_for_done) = (MOST_LISTED, MOST_LISTED.saturating_sub(failed));
        for (json, failed) in self.lists.items(filtered) {
            (seen, seen_failed) = (seen + 1, seen_failed + usize::from(failed));
            let room = if failed { &mut room_for_failed } else { &mut room_for_done };
            if let Some(left) = room.checked_sub(1) {
                *room = left;
                let name = item::name(json).unwrap_or_else(|| format!("Item {seen}"));
                let message = failed.then(|| item::message(json)).flatten().unwrap_or_default();
                outcomes.listed.push(ItemOutcome { name, failed, message });
            }
        }
        if (seen, seen_failed) != (count, failed) {
            outcomes.listed.clear();
        }
        outcomes
    }
}

impl ItemOutcomes {
    pub(super) fn have_all_failed(&self) -> bool {
        self.failed > 0 && self.failed == self.count
    }

    /// As in `1 of 3 items failed`. `None` if none did.
    pub(super) fn in_words(&self, is_dry_run: bool) -> Option<String> {
        let Self { count, failed, .. } = *self;
        let (items, verb) =
            (if count == 1 { "item" } else { "items" }, if is_dry_run { "would fail" } else { "failed" });
        (failed > 0).then(|| format!("{failed} of {count} {items} {verb}"))
    }

    /// The first items that failed, each with the app's words. `None` if none is listed.
    pub(super) fn failures(&self) -> Option<String> {
        let quote = |ItemOutcome { name, message, .. }: &ItemOutcome| match message.is_empty() {
            true => name.clone(),
            false => format!("{name} ({message})"),
        };
        let mut quoted: Vec<_> = self.listed.iter().filter(|item| item.failed).take(MOST_QUOTED).map(quote).collect();
        quoted.first()?;
        let more = self.failed.saturating_sub(quoted.len() as u64);
        quoted.extend((more > 0).then(|| format!("and {more} more")));
        Some(quoted.join("; "))
    }
}
