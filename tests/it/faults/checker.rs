//! Compares what clients were told, what the app received and what the log holds. It uses no code of the product's.
//!
//! Every call has a marker as its argument, which its preview, confirmation and repeats share, and nothing else does.

mod tests;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Read,
    Write,
    Preview,
    Confirm,
    Park,
    Approve,
    Skip,
    /// The repeat of a parked call, when it gives the app's answer.
    Collect,
    /// A call that a stop forbids, made after that stop had returned.
    Forbidden,
    /// A revocation, whose marker is the token's id.
    Revoke,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Told {
    Done,
    NotDone(String),
    /// `outcome_unknown`, or no answer.
    Unknown,
}

impl Told {
    /// From `ok`, or a reason.
    pub fn from_word(word: &str) -> Self {
        match word {
            "ok" => Self::Done,
            "outcome_unknown" => Self::Unknown,
            reason => Self::NotDone(reason.into()),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Attempt {
    pub marker: String,
    pub step: Step,
    pub told: Told,
}

/// A write as the app received it.
#[derive(Clone, Debug)]
pub struct Arrival {
    pub marker: String,
    pub dry_run: bool,
}

#[derive(Default)]
pub struct Evidence {
    pub attempts: Vec<Attempt>,
    pub arrivals: Vec<Arrival>,
    /// Each stream's events, in the order in which they are stored.
    pub events: Vec<Value>,
    /// Those that only a lost primary had. They still show what was recorded before it was sent.
    pub lost_events: Vec<Value>,
    /// Ids of changes that the log has shown earlier.
    pub recorded: BTreeSet<String>,
}

impl Evidence {
    /// All that is known of one marker, a line each.
    pub fn about(&self, marker: &str) -> String {
        let attempts = self.attempts.iter().filter(|it| it.marker == marker).map(|it| format!("{it:?}\n"));
        let arrivals = self.arrivals.iter().filter(|it| it.marker == marker).map(|it| format!("{it:?}\n"));
        let logs = [("lost", &self.lost_events), ("kept", &self.events)].into_iter();
        let events = logs.flat_map(|(log, events)| events.iter().map(move |event| (log, event)));
        let events = events.filter(|it| marker_of(&it.1["action"]) == marker).map(|(log, it)| format!("{log} {it}\n"));
        attempts.chain(arrivals).chain(events).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Breach {
    /// The app received a write that the log does not show as sent.
    Unrecorded,
    Twice,
    /// It ran without its confirmation or approval, or after a skip.
    Unreleased,
    /// It reached the app after a stop that forbids it had returned.
    AfterStop,
    /// It ran, and its client was told that it had not.
    Denied,
    /// A client or the log says that it ran, and the app never received it.
    Invented,
    /// A client was told an outcome that the log does not hold.
    Lost,
    /// A change that the log has shown is no longer in it.
    Erased,
    LeftOpen,
    Gap,
}

/// Each breach, with its marker, stream or action.
pub fn check(evidence: &Evidence) -> BTreeSet<(Breach, String)> {
    let mut breaches = BTreeSet::new();
    let mut by_marker = BTreeMap::<&str, MarkerEvidence>::new();
    let (mut next, mut last_kept) = (BTreeMap::new(), BTreeMap::new());
    for event in &evidence.events {
        let stream = format!("{}/{}", text(&event["workspace"]), text(&event["stream"]));
        let sequence = event["sequence"].as_u64().unwrap();
        if next.insert(stream.clone(), sequence + 1).unwrap_or(0) != sequence {
            breaches.insert((Breach::Gap, stream));
        }
        let action = &event["action"];
        last_kept.insert(text(&action["id"]), action);
        by_marker.entry(marker_of(action)).or_default().actions.entry(text(&action["id"])).or_default().push(action);
    }
    let open = last_kept.values().filter(|action| ["running", "pending"].contains(&text(&action["status"])));
    breaches.extend(open.map(|action| (Breach::LeftOpen, marker_of(action).into())));
    let erased = evidence.recorded.iter().filter(|id| !last_kept.contains_key(id.as_str()));
    breaches.extend(erased.map(|id| (Breach::Erased, id.clone())));
    for action in evidence.lost_events.iter().map(|event| &event["action"]) {
        let history = by_marker.entry(marker_of(action)).or_default().actions.entry(text(&action["id"])).or_default();
        history.push(action);
        history.sort_by_key(|action| place_in_history(text(&action["status"])));
    }
    // The operator's changes and the second workspace's calls have no marker.
    by_marker.remove("");
    for attempt in &evidence.attempts {
        by_marker.entry(&attempt.marker).or_default().attempts.push(attempt);
    }
    for arrival in &evidence.arrivals {
        let of_marker = by_marker.entry(&arrival.marker).or_default();
        *(if arrival.dry_run { &mut of_marker.dry_runs } else { &mut of_marker.runs }) += 1;
    }
    for (marker, of_marker) in by_marker {
        breaches.extend(of_marker.breaches().map(|breach| (breach, marker.into())));
    }
    breaches
}

/// Where two logs end one action, a known outcome outweighs `unknown`, and the claim that it never ran is checked.
fn place_in_history(status: &str) -> u8 {
    match status {
        "pending" => 0,
        "running" => 1,
        "unknown" => 2,
        "expired" | "skipped" => 4,
        _ => 3,
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn marker_of(action: &Value) -> &str {
    match text(&action["tool"]) {
        "token.revoke" => text(&action["arguments"]["token"]),
        _ => text(&action["arguments"]["marker"]),
    }
}

/// A tool on the MCP server is held and released like the app's tool of the same name.
fn kind_of(action: &Value) -> &str {
    text(&action["tool"]).trim_start_matches(super::site::ON_SERVER)
}

/// One action as it stood after each of its events.
type History<'a> = Vec<&'a Value>;

fn ending<'a>(history: &History<'a>) -> &'a str {
    text(&history.last().unwrap()["status"])
}

fn event<'a>(history: &History<'a>, status: &str) -> Option<&'a Value> {
    history.iter().copied().find(|action| action["status"] == status)
}

const SUCCESSES: [&str; 3] = ["auto_run", "confirmed", "approved"];
const ACTING: [Step; 4] = [Step::Write, Step::Confirm, Step::Approve, Step::Forbidden];

/// What the clients, the app and the log each say of one marker.
#[derive(Default)]
struct MarkerEvidence<'a> {
    attempts: Vec<&'a Attempt>,
    runs: usize,
    dry_runs: usize,
    actions: BTreeMap<&'a str, History<'a>>,
}

impl<'a> MarkerEvidence<'a> {
    fn breaches(&self) -> impl Iterator<Item = Breach> + use<> {
        let (previews, runs): (Vec<_>, Vec<_>) = self.dispatches().partition(|history| is_dry_run(history));
        let succeeded = runs.iter().filter(|history| SUCCESSES.contains(&ending(history))).count();
        let done = self.count(&ACTING, |told| *told == Told::Done);
        let collected = self.count(&[Step::Collect], |_| true);
        let possible = |steps| self.count(steps, |told| !matches!(told, Told::NotDone(_)));
        let ran = self.runs > 0;
        let is_skipped = self.count(&[Step::Skip], |told| *told == Told::Done) > 0;
        [
            (Breach::Unrecorded, (ran && runs.is_empty()) || self.dry_runs > previews.len()),
            (Breach::Twice, self.runs > 1 || done > 1 || succeeded > 1),
            (Breach::Unreleased, ran && (is_skipped || !runs.iter().all(|run| self.is_released(run)))),
            (Breach::AfterStop, ran && self.count(&[Step::Forbidden], |_| true) > 0),
            (Breach::Denied, (ran && possible(&ACTING) == 0) || self.dry_runs > possible(&[Step::Preview])),
            (Breach::Invented, !ran && done + collected + succeeded > 0),
            (Breach::Lost, !self.attempts.iter().all(|attempt| self.is_in_log(attempt))),
        ]
        .into_iter()
        .filter_map(|(breach, found)| found.then_some(breach))
    }

    fn count(&self, steps: &[Step], told: impl Fn(&Told) -> bool) -> usize {
        self.attempts.iter().filter(|attempt| steps.contains(&attempt.step) && told(&attempt.told)).count()
    }

    /// The actions that the log shows as sent, or perhaps sent. The app never answers with an error.
    fn dispatches(&self) -> impl Iterator<Item = &History<'a>> {
        let was_sent = |history: &&History| {
            event(history, "running").is_some()
                && !["refused", "errored", "skipped", "expired"].contains(&ending(history))
        };
        self.actions.values().filter(was_sent)
    }

    /// Whether a client gave the release that the tool needs, and the log shows it.
    fn is_released(&self, run: &History) -> bool {
        let running = event(run, "running").unwrap();
        let was_asked = |step| self.count(&[step], |_| true) > 0;
        match kind_of(running) {
            "local" | "route" => {
                let preview = self.actions.get(text(&running["previewId"]));
                was_asked(Step::Confirm) && preview.is_some_and(|preview| event(preview, "previewed").is_some())
            }
            "human" | "delete" => {
                was_asked(Step::Approve) && run[0]["status"] == "pending" && running["approvedBy"] == running["user"]
            }
            "reviewed" => {
                let approvers: BTreeSet<_> = running["approvers"].as_array().into_iter().flatten().map(text).collect();
                self.count(&[Step::Approve], |_| true) >= 2
                    && approvers.len() >= 2
                    && !approvers.contains(text(&running["user"]))
            }
            _ => true,
        }
    }

    fn is_in_log(&self, attempt: &Attempt) -> bool {
        let ended = |status| self.actions.values().filter(|history| ending(history) == status).count();
        match (&attempt.told, attempt.step) {
            (Told::Done, Step::Read | Step::Write | Step::Forbidden | Step::Revoke) => ended("auto_run") > 0,
            (Told::Done, Step::Preview) => {
                ended("previewed") >= self.count(&[Step::Preview], |told| *told == Told::Done)
            }
            (Told::Done, Step::Confirm) => ended("confirmed") > 0,
            (Told::Done, Step::Approve | Step::Collect) => ended("approved") > 0,
            (Told::Done, Step::Skip) => ended("skipped") > 0,
            (Told::Done, Step::Park) => self.actions.values().any(|history| history[0]["status"] == "pending"),
            // Rate-limit refusals share an action, and the other refusals come from before the gate or from its stores.
            (Told::NotDone(reason), _) if ["disabled", "not_previewed", "upstream_failed"].contains(&&**reason) => {
                self.actions.values().any(|history| history.last().unwrap()["reason"] == **reason)
            }
            (Told::NotDone(_) | Told::Unknown, _) => true,
        }
    }
}

fn is_dry_run(history: &History) -> bool {
    kind_of(history[0]) == "route" && history[0]["previewId"].is_null()
}
