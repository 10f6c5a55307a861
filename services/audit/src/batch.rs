//! Folds a batch of entries into the events and action states that one commit stores. It does no I/O.

use std::{borrow::Cow, collections::HashMap};

use tonic::Status;
use toolgate_domain::ActionStatus;
use toolgate_proto::{Action, Source, Stream};

use crate::{
    counts::{Mark, minute_of},
    entry::{Entry, Step},
    holds::{DOUBTED_MS, Holds},
    keys::{ActionKey, FilterKeys, status_number},
};

/// The `previous` of an action's first event.
pub const NO_EVENT: i64 = -1;

/// Which events may still follow. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Ended = 0,
    Open = 1,
    /// Ended by audit at its deadline, so the true outcome may yet arrive.
    Lapsed = 2,
    /// Moved on only by a claim or its deadline. A preview stays here when its hold is gone.
    Held = 3,
}

/// `false` for a claim that lost.
pub type Verdict = Result<bool, Status>;

/// An action's row in the store.
#[derive(Clone, Copy, Debug)]
pub struct ActionState {
    pub stream_key: i64,
    pub first_event: i64,
    pub last_event: i64,
    pub phase: Phase,
    pub status: ActionStatus,
}

/// The end of a stream, or how far that moves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Head {
    pub next_event: i64,
    pub action_count: i64,
}

pub struct NewEvent<'a> {
    pub key: ActionKey,
    pub stream: Stream,
    pub stream_key: i64,
    pub sequence: i64,
    pub previous: i64,
    pub action: Cow<'a, Action>,
    /// The action's status before this event.
    pub was: Option<ActionStatus>,
    /// Set if this event opens its action.
    pub deadline_ms: Option<i64>,
    /// `None` for an administrator's change or a copy, which is not counted as a call.
    pub mark: Option<Mark>,
    pub is_plain_read: bool,
}

/// An action that the batch creates or moves on, with its state after the batch.
pub struct Changed {
    pub key: ActionKey,
    pub state: ActionState,
    pub filters: FilterKeys,
    pub deadline_ms: Option<i64>,
}

#[derive(Default)]
pub struct Batch<'a> {
    pub heads: HashMap<i64, Head>,
    pub states: HashMap<ActionKey, ActionState>,
    /// The stored form of each action that a tally adds to.
    pub tallied: HashMap<ActionKey, Action>,
    pub holds: Holds,
    /// By [`Entry::pending_group`], for the entries that have a limit on it.
    pub pending: HashMap<(ActionKey, i64), i64>,
    pub events: Vec<NewEvent<'a>>,
    /// Actions that were open in the store, and are no longer.
    pub closed: Vec<ActionKey>,
    /// The index in `events` of each action's latest event.
    latest: HashMap<ActionKey, usize>,
}

impl<'a> Batch<'a> {
    /// An entry that is refused, loses its claim or repeats an earlier one leaves the batch as it was.
    pub fn apply(&mut self, entry: &'a Entry, now_ms: i64) -> Verdict {
        match entry.claims {
            Some(held) => self.claim(held, entry, now_ms),
            None => self.append(entry).map(|()| true),
        }
    }

    fn claim(&mut self, held: ActionKey, next: &'a Entry, now_ms: i64) -> Verdict {
        let is_live = self.holds.get(&held).is_some_and(|hold| now_ms < hold.deadline_ms);
        let is_as_expected = |state: &&ActionState| next.follows.is_none_or(|sequence| sequence == state.last_event);
        let Some(&state) = self.states.get(&held).filter(|_| is_live).filter(is_as_expected) else { return Ok(false) };
        let id = &next.action.id;
        match next.key == held {
            true if state.stream_key != next.stream_key => return Err(conflict(id, "is in the other stream")),
            true if next.step == Step::Amend && state.status != ActionStatus::Pending => {
                return Err(conflict(id, "is not pending"));
            }
            true => self.push(next, Cow::Borrowed(&next.action), Some(state)),
            false if state.status == ActionStatus::Previewed => self.append(next)?,
            false => return Err(conflict(id, "cannot follow another action that is not a preview")),
        }
        if next.step != Step::Amend {
            self.holds.consume(held);
        }
        Ok(true)
    }

    fn append(&mut self, entry: &'a Entry) -> Result<(), Status> {
        let id = &entry.action.id;
        let Some(&state) = self.states.get(&entry.key) else {
            if entry.step == Step::Amend {
                return Err(conflict(id, "is not in the log"));
            }
            if !matches!(entry.step, Step::Lapse { .. } | Step::Carry) {
                self.count_pending(entry)?;
                self.push(entry, Cow::Borrowed(&entry.action), None);
            }
            return Ok(());
        };
        match (entry.step, state.phase) {
            (Step::WholeIfNew, _) => {}
            (Step::Whole | Step::Read | Step::Open { .. }, _) => {
                return Err(Status::already_exists(format!("{id} is in the log")));
            }
            _ if state.stream_key != entry.stream_key => return Err(conflict(id, "is in the other stream")),
            // An action that runs because it was claimed has an earlier event, and is never held again.
            (Step::Hold(_), Phase::Open) if state.first_event == state.last_event => {
                self.push(entry, Cow::Borrowed(&entry.action), Some(state));
            }
            (Step::Hold(_), _) => return Err(conflict(id, "has ended, or has been held before")),
            (Step::Lapse { after }, _) if after != state.last_event => {}
            (Step::Lapse { .. }, Phase::Open)
            | (Step::Close, Phase::Open | Phase::Lapsed)
            | (Step::Carry, Phase::Held) => {
                self.push(entry, Cow::Borrowed(&entry.action), Some(state));
            }
            // It has been doubted since the sweep read it. The next sweep ends it as `unknown`.
            (Step::Lapse { .. }, Phase::Held) if entry.status == ActionStatus::Expired && self.is_doubted(entry) => {}
            (Step::Lapse { .. }, Phase::Held) => {
                self.holds.end(entry.key);
                if state.status == ActionStatus::Pending {
                    self.push(entry, Cow::Borrowed(&entry.action), Some(state));
                }
            }
            (Step::Lapse { .. } | Step::Carry, _) => {}
            (Step::Close, Phase::Ended | Phase::Held) if state.status == entry.status => {}
            (Step::Close, Phase::Ended) => return Err(conflict(id, "has ended with another status")),
            (Step::Close, Phase::Held) => return Err(conflict(id, "was held, so only a claim can end it")),
            (Step::Amend, _) => return Err(conflict(id, "can only be amended by a claim")),
            (Step::Tally, Phase::Ended) => return self.tally(entry, state),
            (Step::Tally, _) => return Err(conflict(id, "awaits its outcome, so it cannot be counted")),
        }
        Ok(())
    }

    fn is_doubted(&self, entry: &Entry) -> bool {
        self.holds.get(&entry.key).is_some_and(|hold| hold.deadline_ms == DOUBTED_MS)
    }

    fn count_pending(&mut self, entry: &Entry) -> Result<(), Status> {
        let Some(most) = entry.most_pending else { return Ok(()) };
        let pending = self.pending.entry(entry.pending_group()).or_default();
        if *pending >= most {
            return Err(Status::resource_exhausted(format!("{most} of this user's actions are pending")));
        }
        *pending += 1;
        Ok(())
    }

    /// Each action once, in the order of their latest events.
    pub fn changed(&self) -> Vec<Changed> {
        let changed = self.events.iter().filter(|event| !event.is_plain_read).filter_map(|event| {
            let state = *self.states.get(&event.key).filter(|now| now.last_event == event.sequence)?;
            let Action { user, tool, session_id, .. } = event.action.as_ref();
            let filters = FilterKeys::new(user, tool, session_id, status_number(state.status));
            Some(Changed { key: event.key, state, filters, deadline_ms: event.deadline_ms })
        });
        changed.collect()
    }

    /// A batch's tallies of one action share one event.
    fn tally(&mut self, entry: &'a Entry, state: ActionState) -> Result<(), Status> {
        let add = |action: &mut Action| action.count = action.count.saturating_add(entry.action.count);
        if let Some(event) = self.latest.get(&entry.key).and_then(|&index| self.events.get_mut(index)) {
            add(event.action.to_mut());
            event.mark.iter_mut().for_each(|mark| mark.calls = mark.calls.saturating_add(entry.action.count));
            return Ok(());
        }
        let stored = self.tallied.remove(&entry.key);
        let mut action = stored.ok_or_else(|| Status::data_loss("the action's latest event is missing"))?;
        add(&mut action);
        self.push(entry, Cow::Owned(action), Some(state));
        Ok(())
    }

    fn push(&mut self, entry: &Entry, action: Cow<'a, Action>, before: Option<ActionState>) {
        let &Entry { key, stream, stream_key, .. } = entry;
        let head = self.heads.entry(stream_key).or_default();
        let sequence = head.next_event;
        head.next_event += 1;
        head.action_count += i64::from(before.is_none());

        let (phase, deadline_ms) = match entry.step {
            Step::Open { deadline_ms } => (Phase::Open, Some(deadline_ms)),
            Step::Hold(hold) => {
                self.holds.added.insert(key, hold);
                (Phase::Held, None)
            }
            Step::Carry | Step::Amend => (Phase::Held, None),
            Step::Lapse { .. } if entry.status == ActionStatus::Unknown => (Phase::Lapsed, None),
            Step::Lapse { .. } | Step::Whole | Step::Read | Step::WholeIfNew | Step::Close | Step::Tally => {
                (Phase::Ended, None)
            }
        };
        let (first_event, previous) = before.map_or((sequence, NO_EVENT), |was| (was.first_event, was.last_event));
        let is_plain_read = entry.step == Step::Read;
        let first_in_batch = is_plain_read || self.latest.insert(key, self.events.len()).is_none();
        if first_in_batch && before.is_some_and(|was| was.phase == Phase::Open) {
            self.closed.push(key);
        }
        // A tally adds to its action's count and leaves the status as it was.
        let status = before.filter(|_| entry.step == Step::Tally).map_or(entry.status, |was| was.status);
        if !is_plain_read {
            self.states.insert(key, ActionState { stream_key, first_event, last_event: sequence, phase, status });
        }
        let mark = (action.source() != Source::Admin && entry.step != Step::Carry).then(|| Mark {
            minute: minute_of(key.unix_ms()),
            status: status_number(status),
            was: before.filter(|_| entry.step != Step::Tally).map_or(0, |was| status_number(was.status)),
            calls: entry.action.count.max(1),
        });
        let was = before.map(|was| was.status);
        self.events.push(NewEvent {
            key,
            stream,
            stream_key,
            sequence,
            previous,
            action,
            was,
            deadline_ms,
            mark,
            is_plain_read,
        });
    }
}

fn conflict(id: &str, state: &str) -> Status {
    Status::failed_precondition(format!("{id} {state}"))
}
