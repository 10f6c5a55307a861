//! Holds, and the one transition that a claim, a skip and expiry compete for.

use std::time::Duration;

use futures::future::join_all;
use tonic::Code;
use toolgate_proto::{ActionStatus::*, *};
use toolgate_store::{Location, on_every_database};

use crate::log::*;

on_every_database!(
    of_racing_claims_on_two_replicas_one_wins,
    a_claim_at_the_deadline_loses_before_the_sweep,
    one_confirmation_consumes_every_preview_of_its_call,
    no_append_ends_or_renews_a_hold,
    a_claim_that_is_refused_consumes_nothing,
    trimming_goes_on_behind_a_hold_and_keeps_it,
);

const INSTANT: Duration = Duration::from_millis(1);

fn with(action: &Action, status: ActionStatus) -> Action {
    Action { status: status.into(), ..action.clone() }
}

async fn parked(log: &Log) -> Action {
    let action = log.action(Pending);
    log.append(hold(&action, Stream::Changes, "")).await.unwrap();
    action
}

async fn of_racing_claims_on_two_replicas_one_wins(location: &Location) {
    let first = Log::start(location).await;
    let second = Log::start_on(location, first.clock.clone()).await;
    for _ in 0..10 {
        let (action, preview) = (parked(&first).await, first.action(Previewed));
        first.append(hold(&preview, Stream::Others, "call")).await.unwrap();
        let decisions = [open(&action), close(&with(&action, Skipped))];
        let racers = || [&first, &second, &second, &first].into_iter();
        let decided = join_all(racers().zip(decisions.iter().cycle()).map(|(log, it)| log.claim(&action, it.clone())));
        let confirmed = join_all(racers().map(|log| log.claim(&preview, open(&log.action(Running)))));
        for mut verdicts in <[_; 2]>::from(tokio::join!(decided, confirmed)) {
            verdicts.retain(|verdict| *verdict != Ok(false));
            assert_eq!(verdicts, [Ok(true)]);
        }
        assert_eq!(first.statuses(&action).await.len(), 2);
    }
    assert_eq!(first.all().await.len(), 30);
}

async fn a_claim_at_the_deadline_loses_before_the_sweep(location: &Location) {
    let log = Log::start(location).await;
    let (late, timely, preview) = (log.action(Pending), log.action(Pending), log.action(Previewed));
    log.append_all([&late, &timely, &preview].map(|action| hold(action, Stream::Changes, ""))).await;
    log.clock.advance(DEADLINE - INSTANT);
    assert_eq!(log.claim(&timely, open(&timely)).await, Ok(true));
    log.clock.advance(INSTANT);
    assert_eq!(log.claim(&late, open(&late)).await, Ok(false));
    assert_eq!(log.claim(&preview, open(&log.action(Running))).await, Ok(false));

    log.audit.sweep().await.unwrap();
    assert_eq!(log.statuses(&late).await, [Pending, Expired]);
    assert_eq!(log.statuses(&timely).await, [Pending, Running]);
    assert_eq!(log.statuses(&preview).await, [Previewed]);
    assert_eq!(log.append(close(&with(&late, Approved))).await, Err(Code::FailedPrecondition));
}

async fn one_confirmation_consumes_every_preview_of_its_call(location: &Location) {
    let log = Log::start(location).await;
    let [local, routed, other_call] = [(); 3].map(|()| log.action(Previewed));
    let elsewhere = Action { workspace: "other".into(), ..local.clone() };
    log.append(open(&routed)).await.unwrap();
    log.append_all([&local, &elsewhere].map(|preview| hold(preview, Stream::Others, "call"))).await;
    log.append_all([hold(&routed, Stream::Changes, "call"), hold(&other_call, Stream::Others, "another")]).await;

    let confirmation = Action { preview_id: local.id.clone(), ..log.action(Confirmed) };
    assert_eq!(log.claim(&local, open(&confirmation)).await, Ok(true));
    log.append(close(&confirmation)).await.unwrap();
    assert_eq!(toolgate_audit::action_json(&log.all().await[0])["previewId"], local.id);
    for (preview, won) in [(&local, false), (&routed, false), (&other_call, true), (&elsewhere, true)] {
        let next = Action { workspace: preview.workspace.clone(), ..log.action(Running) };
        assert_eq!(log.claim(preview, open(&next)).await, Ok(won));
    }
    log.clock.advance(DEADLINE);
    log.audit.sweep().await.unwrap();
    assert_eq!(log.statuses(&routed).await, [Running, Previewed]);
}

async fn no_append_ends_or_renews_a_hold(location: &Location) {
    let log = Log::start(location).await;
    let (action, preview) = (parked(&log).await, log.action(Previewed));
    log.append(hold(&preview, Stream::Changes, "call")).await.unwrap();
    assert_eq!(log.append(close(&preview)).await, Ok(()));
    assert_eq!(log.append(close(&with(&action, Skipped))).await, Err(Code::FailedPrecondition));
    assert_eq!(log.append(open(&action)).await, Err(Code::AlreadyExists));

    for (held, next) in [(&action, open(&action)), (&preview, open(&log.action(Running)))] {
        assert_eq!(log.claim(held, next.clone()).await, Ok(true));
        assert_eq!(log.append(hold(held, Stream::Changes, "")).await, Err(Code::FailedPrecondition));
        assert_eq!(log.claim(held, next).await, Ok(false));
    }
}

async fn a_claim_that_is_refused_consumes_nothing(location: &Location) {
    let log = Log::start(location).await;
    let (action, stranger) = (parked(&log).await, log.action(AutoRun));
    let skipped = with(&action, Skipped);
    for (next, code) in [
        (open(&stranger), Code::FailedPrecondition),
        (event(&skipped, Stream::Others, Transition::Close), Code::FailedPrecondition),
        (close(&stranger), Code::InvalidArgument),
        (hold(&action, Stream::Changes, ""), Code::InvalidArgument),
    ] {
        assert_eq!(log.claim(&action, next).await, Err(code));
    }
    for (status, key) in [(AutoRun, ""), (Pending, "call"), (Previewed, &"k".repeat(65))] {
        assert_eq!(log.append(hold(&log.action(status), Stream::Changes, key)).await, Err(Code::InvalidArgument));
    }
    assert_eq!(log.claim(&stranger, open(&stranger)).await, Ok(false));
    assert_eq!(log.claim(&action, close(&skipped)).await, Ok(true));
    assert_eq!(log.all().await, [skipped]);
}

async fn trimming_goes_on_behind_a_hold_and_keeps_it(location: &Location) {
    let log = Log::start(location).await;
    let preview = log.action(Previewed);
    log.append(hold(&preview, Stream::Others, "call")).await.unwrap();
    log.keep(5, 1).await.unwrap();
    for _ in 0..3 {
        log.append_all(log.reads(50)).await;
        log.audit.sweep().await.unwrap();
        log.audit.trim().await.unwrap();
        let left = log.all().await;
        assert!(left.len() <= 6 && left.iter().any(|action| action.id == preview.id), "{} are left", left.len());
    }
    assert_eq!(log.claim(&preview, open(&log.action(Running))).await, Ok(true));
}
