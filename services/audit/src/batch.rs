//! Folds a batch of entries into the events and standings that one commit stores. It does no I/O.

use std::{borrow::Cow, collections::HashMap};

use tonic::Status;
use toolgate_proto::{Action, ActionStatus, Source, Stream};

use crate::{
    counts::{Mark, minute_of},
    entry::{Entry, Step},
    holds::Holds,
    keys::{ActionKey, FilterKeys},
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

/// Where an action stands.
#[derive(Clone, Copy, Debug)]
pub struct Standing {
    pub stream_key: i64,
    pub first_event: i64,
    pub last_event: i64,
    pub phase: Phase,
    pub status: i64,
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
    /// Set if this event opens its action.
    pub deadline_ms: Option<i64>,
    /// An administrator's change is no call, and has none.
    pub mark: Option<Mark>,
}

/// An action that the batch creates or moves on, as it stands afterwards.
pub struct Changed {
    pub key: ActionKey,
    pub standing: Standing,
    pub filters: FilterKeys,
    pub deadline_ms: Option<i64>,
}

#[derive(Default)]
pub struct Batch<'a> {
    pub heads: HashMap<i64, Head>,
    pub standings: HashMap<ActionKey, Standing>,
    /// The stored form of each action that a tally adds to.
    pub tallied: HashMap<ActionKey, Action>,
    pub holds: Holds,
    pub events: Vec<NewEvent<'a>>,
    /// Actions that were open in the store, and are no longer.
    pub closed: Vec<ActionKey>,
    /// The place in `events` of each action's latest.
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
        let Some(&standing) = self.standings.get(&held).filter(|_| is_live) else { return Ok(false) };
        let id = &next.action.id;
        match next.key == held {
            true if standing.stream_key != next.stream_key => return Err(conflict(id, "is in the other stream")),
            true => self.push(next, Cow::Borrowed(&next.action), Some(standing)),
            false if standing.status == ActionStatus::Previewed as i64 => self.append(next)?,
            false => return Err(conflict(id, "cannot follow another action that is not a preview")),
        }
        self.holds.consume(held);
        Ok(true)
    }

    fn append(&mut self, entry: &'a Entry) -> Result<(), Status> {
        let id = &entry.action.id;
        let Some(&standing) = self.standings.get(&entry.key) else {
            if !matches!(entry.step, Step::Lapse { .. }) {
                self.push(entry, Cow::Borrowed(&entry.action), None);
            }
            return Ok(());
        };
        match (entry.step, standing.phase) {
            (Step::WholeIfNew, _) => {}
            (Step::Whole | Step::Open { .. }, _) => return Err(Status::already_exists(format!("{id} is in the log"))),
            _ if standing.stream_key != entry.stream_key => return Err(conflict(id, "is in the other stream")),
            // An action that runs because it was claimed has an earlier event, and is never held again.
            (Step::Hold(_), Phase::Open) if standing.first_event == standing.last_event => {
                self.push(entry, Cow::Borrowed(&entry.action), Some(standing));
            }
            (Step::Hold(_), _) => return Err(conflict(id, "has ended, or has been held before")),
            (Step::Lapse { after }, _) if after != standing.last_event => {}
            (Step::Lapse { .. }, Phase::Open) | (Step::Close, Phase::Open | Phase::Lapsed) => {
                self.push(entry, Cow::Borrowed(&entry.action), Some(standing));
            }
            (Step::Lapse { .. }, Phase::Held) => {
                self.holds.end(entry.key);
                if standing.status == ActionStatus::Pending as i64 {
                    self.push(entry, Cow::Borrowed(&entry.action), Some(standing));
                }
            }
            (Step::Lapse { .. }, _) => {}
            (Step::Close, Phase::Ended | Phase::Held) if standing.status == i64::from(entry.action.status) => {}
            (Step::Close, Phase::Ended) => return Err(conflict(id, "has ended with another status")),
            (Step::Close, Phase::Held) => return Err(conflict(id, "was held, so only a claim can end it")),
            (Step::Tally, Phase::Ended) => return self.tally(entry, standing),
            (Step::Tally, _) => return Err(conflict(id, "awaits its outcome, so it cannot be counted")),
        }
        Ok(())
    }

    /// Each action once, in the order of their latest events.
    pub fn changed(&self) -> Vec<Changed> {
        let changed = self.events.iter().filter_map(|event| {
            let standing = *self.standings.get(&event.key).filter(|now| now.last_event == event.sequence)?;
            let Action { user, tool, session_id, .. } = event.action.as_ref();
            let filters = FilterKeys::new(user, tool, session_id, standing.status);
            Some(Changed { key: event.key, standing, filters, deadline_ms: event.deadline_ms })
        });
        changed.collect()
    }

    /// A batch's tallies of one action share one event.
    fn tally(&mut self, entry: &'a Entry, standing: Standing) -> Result<(), Status> {
        let add = |action: &mut Action| action.count = action.count.saturating_add(entry.action.count);
        if let Some(event) = self.latest.get(&entry.key).and_then(|&place| self.events.get_mut(place)) {
            add(event.action.to_mut());
            event.mark.iter_mut().for_each(|mark| mark.calls = mark.calls.saturating_add(entry.action.count));
            return Ok(());
        }
        let stored = self.tallied.remove(&entry.key);
        let mut action = stored.ok_or_else(|| Status::data_loss("the action's latest event is missing"))?;
        add(&mut action);
        self.push(entry, Cow::Owned(action), Some(standing));
        Ok(())
    }

    fn push(&mut self, entry: &Entry, action: Cow<'a, Action>, before: Option<Standing>) {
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
            Step::Lapse { .. } if action.status() == ActionStatus::Unknown => (Phase::Lapsed, None),
            Step::Lapse { .. } | Step::Whole | Step::WholeIfNew | Step::Close | Step::Tally => (Phase::Ended, None),
        };
        let (first_event, previous) = before.map_or((sequence, NO_EVENT), |was| (was.first_event, was.last_event));
        let first_in_batch = self.latest.insert(key, self.events.len()).is_none();
        if first_in_batch && before.is_some_and(|was| was.phase == Phase::Open) {
            self.closed.push(key);
        }
        let status = action.status.into();
        self.standings.insert(key, Standing { stream_key, first_event, last_event: sequence, phase, status });
        let mark = (action.source() != Source::Admin).then(|| Mark {
            minute: minute_of(key.unix_ms()),
            status,
            was: before.filter(|_| entry.step != Step::Tally).map_or(0, |was| was.status),
            calls: entry.action.count.max(1),
        });
        self.events.push(NewEvent { key, stream, stream_key, sequence, previous, action, deadline_ms, mark });
    }
}

fn conflict(id: &str, state: &str) -> Status {
    Status::failed_precondition(format!("{id} {state}"))
}
