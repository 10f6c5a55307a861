//! What to keep from the model once its provider has refused a chat, so that later messages are not refused too.
//!
//! The suspects are the entries after the model's last finished turn, as the provider took all before it. Replacing
//! them changes nothing that the model's reasoning is bound to.

use toolgate_models::Turn;

use super::{CallResult, Entry, Shown, Told, files::without_files, told::Replacement};
use crate::wording;

/// After this many refusals in a row, the cause may be in what the provider once took.
const REFUSALS_BEFORE_STARTING_OVER: usize = 2;

pub(crate) struct Refused<'a> {
    /// The entries that have a [`Told`].
    told: Vec<&'a Entry>,
    first_suspect: usize,
    entries: &'a [Entry],
}

impl<'a> Refused<'a> {
    pub(crate) fn chat(entries: &'a [Entry]) -> Self {
        let told: Vec<_> = entries.iter().filter(|entry| entry.told.is_some()).collect();
        Self {
            first_suspect: told.iter().rposition(|entry| is_finished_turn(entry)).map_or(0, |last| last + 1),
            told,
            entries,
        }
    }

    pub(crate) fn all_suspects(&self) -> Vec<Replacement> {
        self.suspects_before(self.told.len())
    }

    /// Not every filter can be told from other refusals, so one that is repeated is treated as a filter's.
    pub(crate) fn retries_after_rejection(&self) -> Vec<Vec<Replacement>> {
        let mut unanswered = self.entries.iter().rev().take_while(|entry| !is_finished_turn(entry));
        let newest = self.new_message().filter(|_| unanswered.any(Entry::is_unsent_marker));
        newest.map(|newest| self.suspects_before(newest)).filter(|way| !way.is_empty()).into_iter().collect()
    }

    /// What to withhold in each further try, so that a new message is judged without older ones. The least is first.
    pub(crate) fn retries_after_decline(&self) -> Vec<Vec<Replacement>> {
        let Some(newest) = self.new_message() else { return Vec::new() };
        let mut ways = vec![self.suspects_before(newest)];
        if self.first_suspect > 0 && self.refusals().count() >= REFUSALS_BEFORE_STARTING_OVER {
            // The last finished turn gives its place to the notice, as an entry that is left out cannot.
            let notice = |position| (position + 1 == self.first_suspect).then(|| Turn::User(wording::withheld_chat()));
            ways.push((0..newest).map(|position| Replacement { position, turn: notice(position) }).collect());
        }
        ways.retain(|way| !way.is_empty());
        ways
    }

    /// The position of the person's message, if the chat ends with one.
    fn new_message(&self) -> Option<usize> {
        self.told.last().filter(|last| matches!(last.shown, Some(Shown::User(_)))).map(|_| self.told.len() - 1)
    }

    /// The positions of the entries that have withheld suspects.
    fn refusals(&self) -> impl Iterator<Item = usize> {
        let suspects = self.told.iter().enumerate().skip(self.first_suspect);
        suspects.filter(|(_, entry)| matches!(entry.told, Some(Told::Withheld(_)))).map(|(position, _)| position)
    }

    fn suspects_before(&self, end: usize) -> Vec<Replacement> {
        let start = self.refusals().last().unwrap_or(self.first_suspect);
        let suspects = self.told.iter().enumerate().take(end).skip(start);
        let replaced = suspects.filter_map(|(position, entry)| {
            if let Some(Told::Turn(turn @ Turn::Files { .. })) = &entry.told {
                return Some(Replacement { position, turn: Some(without_files(turn)?) });
            }
            let turn = match (entry.shown.as_ref()?, entry.told.as_ref()?) {
                (Shown::User(_), _) => Some(Turn::User(wording::withheld_message())),
                (Shown::Card(card), _) => Some(Turn::User(wording::withheld_notice(&card.action))),
                // The words of a turn that was cut short.
                (Shown::Model(_), _) => None,
                (Shown::ToolResult(result), Told::Turn(Turn::ToolResult { call_id, is_error, .. }))
                    if !self.is_own_word(result) =>
                {
                    Some(Turn::ToolResult {
                        call_id: call_id.clone(),
                        text: wording::withheld_result(),
                        is_error: *is_error,
                    })
                }
                (Shown::ToolResult(_), _) => return None,
            };
            Some(Replacement { position, turn })
        });
        replaced.collect()
    }

    /// A result that says that its call waits, was not made or has no known outcome holds nothing from the app.
    fn is_own_word(&self, result: &CallResult) -> bool {
        let has_card =
            |entry: &Entry| matches!(&entry.shown, Some(Shown::Card(card)) if card.call_id == result.call_id);
        let own = [wording::NOT_MADE, wording::NOT_SENT, wording::TOO_MANY_CALLS, wording::OUTCOME_UNKNOWN];
        own.contains(&result.answer.text.as_str()) || self.entries.iter().any(has_card)
    }
}

fn is_finished_turn(entry: &Entry) -> bool {
    matches!(&entry.told, Some(Told::Turn(Turn::Model(turn))) if turn.is_finished())
}
