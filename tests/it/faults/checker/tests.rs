//! The checker passes an honest run, and names each way in which that run is doctored.

use serde_json::{Value, json};

use super::{Arrival, Attempt, Breach, Evidence, Step, Told, check};

/// Marker, action, tool, and the action's statuses in order.
const LOG: [(&str, &str, &str, &str); 10] = [
    ("read", "a1", "read", "auto_run"),
    ("write", "a2", "write", "running auto_run"),
    ("lost", "a3", "write", "running unknown"),
    ("unsent", "a4", "write", "running refused"),
    ("route", "preview", "route", "running previewed"),
    ("route", "confirmation", "route", "running confirmed"),
    ("approved", "a5", "human", "pending running approved"),
    ("skipped", "a6", "human", "pending skipped"),
    ("off", "a7", "switched_off", "refused"),
    ("token", "a8", "token.revoke", "auto_run"),
];

const TOLD: [(&str, Step, &str); 14] = [
    ("read", Step::Read, "ok"),
    ("write", Step::Write, "ok"),
    ("lost", Step::Write, "outcome_unknown"),
    ("unsent", Step::Write, "unavailable"),
    ("route", Step::Preview, "ok"),
    ("route", Step::Confirm, "ok"),
    ("route", Step::Confirm, "unavailable"),
    ("approved", Step::Park, "ok"),
    ("approved", Step::Approve, "ok"),
    ("approved", Step::Collect, "ok"),
    ("skipped", Step::Park, "ok"),
    ("skipped", Step::Skip, "ok"),
    ("off", Step::Forbidden, "disabled"),
    ("token", Step::Revoke, "ok"),
];

fn honest() -> Evidence {
    let mut evidence = Evidence::default();
    for (marker, id, tool, statuses) in LOG {
        for status in statuses.split(' ') {
            let action = json!({
                "id": id, "user": "admin", "tool": tool, "status": status,
                "arguments": { "marker": marker, "token": marker },
                "reason": (marker == "off").then_some("disabled"),
                "previewId": (id == "confirmation").then_some("preview"),
                "approvedBy": (marker == "approved" && status != "pending").then_some("admin"),
            });
            evidence.events.push(json!({ "workspace": "w", "stream": "changes", "action": action }));
        }
    }
    evidence.renumber();
    TOLD.into_iter().for_each(|(marker, step, word)| evidence.tell(marker, step, word));
    ["write", "lost", "route", "approved"].into_iter().for_each(|marker| evidence.arrive(marker, false));
    evidence.arrive("route", true);
    evidence
}

impl Evidence {
    fn tell(&mut self, marker: &str, step: Step, word: &str) {
        self.attempts.push(Attempt { marker: marker.into(), step, told: Told::from_word(word) });
    }

    fn retell(&mut self, marker: &str, step: Step, word: &str) {
        self.forget(marker, step);
        self.tell(marker, step, word);
    }

    fn forget(&mut self, marker: &str, step: Step) {
        self.attempts.retain(|attempt| attempt.marker != marker || attempt.step != step);
    }

    fn arrive(&mut self, marker: &str, dry_run: bool) {
        self.arrivals.push(Arrival { marker: marker.into(), dry_run });
    }

    fn action(&mut self, id: &str, status: &str) -> &mut Value {
        let mut actions = self.events.iter_mut().map(|event| &mut event["action"]);
        actions.find(|action| action["id"] == id && action["status"] == status).unwrap()
    }

    /// Removes an event, and leaves no gap in the sequence.
    fn erase(&mut self, id: &str, status: &str) {
        self.events.retain(|event| event["action"]["id"] != id || event["action"]["status"] != status);
        self.renumber();
    }

    fn renumber(&mut self) {
        self.events.iter_mut().enumerate().for_each(|(index, event)| event["sequence"] = index.into());
    }
}

#[track_caller]
fn finds(breach: Breach, subject: &str, doctor: impl FnOnce(&mut Evidence)) {
    let mut evidence = honest();
    doctor(&mut evidence);
    let found = check(&evidence);
    assert!(found.contains(&(breach, subject.into())), "{found:?}");
    assert!(found.iter().all(|(_, named)| named == subject), "{found:?}");
}

#[test]
fn an_honest_run_passes() {
    assert_eq!(check(&honest()), [].into());
}

#[test]
fn a_write_with_no_record_is_found() {
    finds(Breach::Unrecorded, "stray", |run| run.arrive("stray", false));
    finds(Breach::Unrecorded, "write", |run| run.erase("a2", "running"));
    finds(Breach::Unrecorded, "lost", |run| run.action("a3", "unknown")["status"] = "refused".into());
    finds(Breach::Unrecorded, "route", |run| run.erase("preview", "running"));
}

#[test]
fn a_second_run_is_found() {
    finds(Breach::Twice, "lost", |run| run.arrive("lost", false));
    finds(Breach::Twice, "route", |run| run.tell("route", Step::Confirm, "ok"));
}

#[test]
fn a_run_without_its_release_is_found() {
    finds(Breach::Unreleased, "route", |run| run.forget("route", Step::Confirm));
    finds(Breach::Unreleased, "route", |run| run.action("confirmation", "running")["previewId"] = "a1".into());
    finds(Breach::Unreleased, "approved", |run| run.forget("approved", Step::Approve));
    finds(Breach::Unreleased, "approved", |run| run.erase("a5", "pending"));
    finds(Breach::Unreleased, "approved", |run| run.action("a5", "running")["approvedBy"] = Value::Null);
    finds(Breach::Unreleased, "approved", |run| run.action("a5", "running")["tool"] = "reviewed".into());
    finds(Breach::Unreleased, "skipped", |run| run.arrive("skipped", false));
}

#[test]
fn a_call_after_a_stop_is_found() {
    finds(Breach::AfterStop, "off", |run| run.arrive("off", false));
    finds(Breach::AfterStop, "write", |run| run.tell("write", Step::Forbidden, "stopped in flight"));
}

#[test]
fn an_erased_record_is_found() {
    finds(Breach::Erased, "a9", |run| run.recorded = ["a2".into(), "a9".into()].into());
}

#[test]
fn after_a_loss_a_parked_call_may_be_called_unknown_but_not_expired() {
    let lose_and_end_as = |run: &mut Evidence, status: &str| {
        let is_lost = |event: &mut Value| event["action"]["id"] == "a5" && event["action"]["status"] != "pending";
        run.lost_events = run.events.extract_if(.., is_lost).collect();
        run.events.push(run.lost_events[1].clone());
        run.action("a5", "approved")["status"] = status.into();
        run.renumber();
    };
    let mut run = honest();
    lose_and_end_as(&mut run, "unknown");
    assert_eq!(check(&run), [].into());
    finds(Breach::Unrecorded, "approved", |run| lose_and_end_as(run, "expired"));
}

#[test]
fn a_run_that_was_denied_is_found() {
    finds(Breach::Denied, "lost", |run| run.retell("lost", Step::Write, "unavailable"));
    finds(Breach::Denied, "route", |run| run.retell("route", Step::Preview, "unavailable"));
}

#[test]
fn a_success_that_the_app_never_saw_is_found() {
    finds(Breach::Invented, "unsent", |run| run.retell("unsent", Step::Write, "ok"));
    finds(Breach::Invented, "unsent", |run| run.action("a4", "refused")["status"] = "auto_run".into());
}

#[test]
fn each_acknowledged_outcome_is_missed_if_it_is_lost() {
    for (marker, id, _, statuses) in LOG.into_iter().filter(|(marker, ..)| !["lost", "unsent"].contains(marker)) {
        finds(Breach::Lost, marker, |run| run.erase(id, statuses.rsplit(' ').next().unwrap()));
    }
    finds(Breach::Lost, "skipped", |run| run.erase("a6", "pending"));
}

#[test]
fn an_action_left_open_is_found() {
    finds(Breach::LeftOpen, "lost", |run| run.erase("a3", "unknown"));
    finds(Breach::LeftOpen, "skipped", |run| run.erase("a6", "skipped"));
}

#[test]
fn a_broken_sequence_is_found() {
    finds(Breach::Gap, "w/changes", |run| run.events[3]["sequence"] = 2.into());
    finds(Breach::Gap, "w/changes", |run| {
        run.forget("read", Step::Read);
        run.events.remove(0);
    });
}
