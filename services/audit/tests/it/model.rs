//! Random appends, claims, sweeps, trims and searches, compared with a model that is one list of events.

use std::{collections::BTreeMap, time::Duration};

use fastrand::Rng;
use futures::future::join_all;
use tonic::Code;
use toolgate_clock::Clock;
use toolgate_proto::{ActionStatus::*, *};
use toolgate_store::{Location, on_every_database};

use crate::log::*;

on_every_database!(the_log_agrees_with_the_model);

struct Kept {
    stream: Stream,
    action: Action,
    deadline_ms: Option<i64>,
    derived: bool,
    /// Set on an event that held its action, even once the hold is gone.
    hold_key: Option<String>,
}

/// Oldest first.
#[derive(Default)]
struct Model(Vec<Kept>);

impl Model {
    fn latest(&self) -> BTreeMap<&str, &Kept> {
        self.0.iter().map(|event| (event.action.id.as_str(), event)).collect()
    }

    fn append(&mut self, request: &AppendRequest, now_ms: i64) -> Result<(), Code> {
        let (stream, transition, mut action) =
            (request.stream(), request.transition(), request.action.clone().unwrap());
        if let Some(last) = self.latest().get(action.id.as_str()) {
            let was_held = last.hold_key.is_some();
            let awaits_outcome = last.action.status() == Running || last.derived;
            let was_ever_held = self.0.iter().any(|event| event.action.id == action.id && event.hold_key.is_some());
            match transition {
                Transition::WholeIfNew => return Ok(()),
                Transition::Whole | Transition::Open => return Err(Code::AlreadyExists),
                _ if last.stream != stream => return Err(Code::FailedPrecondition),
                Transition::Hold if last.action.status() == Running && !was_ever_held => {}
                Transition::Close if awaits_outcome => {}
                Transition::Close if last.action.status == action.status => return Ok(()),
                Transition::Tally if !awaits_outcome && !was_held => {
                    action = Action { count: last.action.count + action.count, ..last.action.clone() };
                }
                _ => return Err(Code::FailedPrecondition),
            }
        }
        self.push(request, action, now_ms);
        Ok(())
    }

    fn push(&mut self, request: &AppendRequest, action: Action, now_ms: i64) {
        let holds = request.transition() == Transition::Hold;
        let waits = holds || request.transition() == Transition::Open;
        let deadline_ms = waits.then_some(now_ms + request.deadline_ms as i64);
        let hold_key = holds.then(|| request.hold_key.clone());
        self.0.push(Kept { stream: request.stream(), action, deadline_ms, derived: false, hold_key });
    }

    fn claim(&mut self, held_id: &str, next: &AppendRequest, now_ms: i64) -> Result<bool, Code> {
        let held = self.latest().remove(held_id).filter(|held| held.deadline_ms > Some(now_ms));
        let Some(Kept { stream, action, hold_key: Some(key), .. }) = held else { return Ok(false) };
        let (key, following) = (key.clone(), next.action.clone().unwrap());
        match following.id == held_id {
            true if *stream == next.stream() => self.push(next, following, now_ms),
            false if action.status() == Previewed => self.append(next, now_ms)?,
            _ => return Err(Code::FailedPrecondition),
        }
        for event in self.0.iter_mut().filter(|event| event.hold_key.as_ref() == Some(&key)) {
            event.deadline_ms.take_if(|_| !key.is_empty() || event.action.id == held_id);
        }
        Ok(true)
    }

    /// Ends one overdue action, if there is one.
    fn lapse(&mut self, now_ms: i64) {
        let overdue = self.latest().into_values().find(|event| event.deadline_ms.is_some_and(|at| at <= now_ms));
        let Some((stream, action)) = overdue.map(|event| (event.stream, event.action.clone())) else { return };
        self.0.iter_mut().filter(|event| event.action.id == action.id).for_each(|event| event.deadline_ms = None);
        let action = match action.status() {
            Previewed => return,
            Pending => Action { status: Expired.into(), ..action },
            _ => Action { status: Unknown.into(), reason: Reason::OutcomeUnknown.into(), ..action },
        };
        self.0.push(Kept { stream, derived: action.status() == Unknown, action, deadline_ms: None, hold_key: None });
    }

    fn next_deadline(&self) -> Option<i64> {
        self.latest().into_values().filter_map(|event| event.deadline_ms).min()
    }

    fn trim(&mut self, stream: Stream, keep: usize) {
        let is_held = |event: &Kept| event.hold_key.is_some() && event.deadline_ms.is_some();
        while self.latest().into_values().filter(|event| event.stream == stream && !is_held(event)).count() > keep {
            let oldest = self.0.iter().position(|event| event.stream == stream).unwrap();
            let latest = self.latest()[self.0[oldest].action.id.as_str()];
            if latest.deadline_ms.is_some() && !is_held(latest) {
                return;
            }
            let is_carried = is_held(latest) && std::ptr::eq(latest, &self.0[oldest]);
            let removed = self.0.remove(oldest);
            self.0.extend(is_carried.then_some(removed));
        }
    }

    fn list(&self, search: &ListActionsRequest) -> Vec<Action> {
        let instant = |time: Option<Timestamp>| time.map(|time| (time.seconds, time.nanos));
        let matches = |action: &Action| {
            ["", &action.user].contains(&search.user.as_str())
                && ["", &action.tool].contains(&search.tool.as_str())
                && ["", &action.session_id].contains(&search.session_id.as_str())
                && [0, action.status].contains(&search.status)
                && instant(action.time) >= instant(search.since)
        };
        self.latest().into_values().rev().map(|event| event.action.clone()).filter(matches).collect()
    }
}

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    rng.choice(choices).unwrap().clone()
}

fn random_event(rng: &mut Rng, log: &Log, seen: &mut Vec<Action>) -> AppendRequest {
    if seen.is_empty() || rng.bool() {
        let (user, tool) = (pick(rng, &["admin", "editor", "get"]).into(), pick(rng, &["get", "put", "list"]).into());
        let session_id = pick(rng, &["", "chat", "other"]).into();
        seen.push(Action { user, tool, session_id, count: 1, ..log.action(AutoRun) });
    }
    let recent = pick(rng, &seen[seen.len().saturating_sub(8)..]);
    let action = Action { status: pick(rng, &[AutoRun, AutoRun, Errored, Unknown]).into(), ..recent };
    let stream = pick(rng, &[Stream::Changes, Stream::Others]);
    let deadline_ms = rng.u64(1_000_000..1_000_000_000);
    match rng.u8(..9) {
        0 | 1 => AppendRequest { deadline_ms, ..open(&action) },
        7 | 8 => {
            let (status, key) = pick(rng, &[(Pending, ""), (Pending, ""), (Previewed, "a"), (Previewed, "b")]);
            AppendRequest { deadline_ms, ..hold(&Action { status: status.into(), ..action }, stream, key) }
        }
        2 | 3 => close(&action),
        _ => event(&action, stream, pick(rng, &[Transition::Whole, Transition::WholeIfNew, Transition::Tally])),
    }
}

fn random_claim(rng: &mut Rng, log: &Log, seen: &[Action]) -> ClaimRequest {
    let held = pick(rng, &seen[seen.len().saturating_sub(8)..]);
    let deadline_ms = rng.u64(1_000_000..1_000_000_000);
    let next = match rng.u8(..3) {
        0 => event(&Action { status: Skipped.into(), ..held.clone() }, pick(rng, Stream::ALL), Transition::Close),
        1 => open(&held),
        _ => open(&log.action(Running)),
    };
    ClaimRequest { held_id: held.id, next: Some(AppendRequest { deadline_ms, ..next }), latest_sequence: None }
}

/// Steps from one deadline to the next, because the order in which one sweep ends several actions is not promised.
async fn pass_time(log: &Log, model: &mut Model) {
    if let Some(deadline) = model.next_deadline() {
        log.clock.advance(Duration::from_millis((deadline - log.clock.now_ms()).try_into().unwrap()));
        log.audit.sweep().await.unwrap();
        model.lapse(deadline);
    }
}

async fn the_log_agrees_with_the_model(location: &Location) {
    let log = Log::start(location).await;
    let (mut rng, mut model, mut seen) = (Rng::with_seed(2030), Model::default(), Vec::new());
    for round in 0..150 {
        let mut events: Vec<_> = (0..rng.usize(1..12)).map(|_| random_event(&mut rng, &log, &mut seen)).collect();
        // A commit has at most one tally, at its start: a later tally would be merged into its action's event.
        let mut tallies = 0;
        events.retain(|event| event.transition() != Transition::Tally || std::mem::replace(&mut tallies, 1) == 0);
        events.sort_by_key(|event| event.transition() != Transition::Tally);
        let claims: Vec<_> = (0..rng.usize(..8)).map(|_| random_claim(&mut rng, &log, &seen)).collect();
        let now_ms = log.clock.now_ms();
        let expected: Vec<_> = events.iter().map(|event| model.append(event, now_ms)).collect();
        let won: Vec<_> = claims.iter().map(|it| model.claim(&it.held_id, it.next.as_ref().unwrap(), now_ms)).collect();
        let bids = join_all(claims.into_iter().map(|claim| log.send_claim(claim)));
        let verdicts = tokio::task::unconstrained(futures::future::join(log.together(events), bids)).await;
        assert_eq!(verdicts, (expected, won), "round {round}");

        if rng.bool() {
            pass_time(&log, &mut model).await;
        }
        if rng.u8(..5) == 0 {
            // The limit is lifted again at once, because the model cannot know when background trimming runs.
            let keep = rng.usize(1..30);
            log.keep(keep as u64, 1).await.unwrap();
            log.audit.trim().await.unwrap();
            log.keep(u64::MAX, 1).await.unwrap();
            [Stream::Changes, Stream::Others].into_iter().for_each(|stream| model.trim(stream, keep));
        }

        let search = ListActionsRequest {
            user: pick(&mut rng, &["", "", "admin"]).into(),
            tool: pick(&mut rng, &["", "", "get"]).into(),
            status: pick(&mut rng, &[ActionStatus::Unspecified, ActionStatus::Unspecified, AutoRun, Running, Unknown])
                .into(),
            session_id: pick(&mut rng, &["", "", "chat"]).into(),
            since: pick(&mut rng, &seen).time.filter(|_| rng.bool()),
            page_size: rng.u32(3..40),
            ..everything()
        };
        assert_eq!(log.list(search.clone()).await, model.list(&search), "round {round}: {search:?}");
        let action = pick(&mut rng, &seen[seen.len().saturating_sub(40)..]);
        let history = log.history(&action).await.unwrap_or_default().into_iter().map(|event| event.action.unwrap());
        let expected = model.0.iter().map(|event| event.action.clone()).filter(|kept| kept.id == action.id);
        assert_eq!(history.collect::<Vec<_>>(), expected.collect::<Vec<_>>(), "round {round}");
    }
    assert_eq!(log.all().await, model.list(&everything()));
}
