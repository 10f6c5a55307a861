//! Calls counted by time and status, before and after upkeep has added them up.

use std::{collections::BTreeMap, time::Duration};

use tonic::Code;
use toolgate_clock::Clock;
use toolgate_proto::{ActionStatus::*, audit_service_server::AuditService, *};
use toolgate_store::{Location, on_every_database};

use crate::log::*;

on_every_database!(
    a_call_counts_once_as_it_now_stands,
    racing_replicas_count_each_call_once_and_trimming_loses_none,
    every_period_agrees_with_the_list_of_actions,
    counting_needs_a_workspace_and_a_period,
);

async fn steps(log: &Log, workspace: &str, period: Period) -> Result<Vec<CountedStep>, Code> {
    answer(log, CountCallsRequest { workspace: workspace.into(), period: period.into(), utc_offset_hours: 0 }).await
}

async fn answer(log: &Log, request: CountCallsRequest) -> Result<Vec<CountedStep>, Code> {
    let request = log.operator.request(request);
    log.audit.count_calls(request).await.map(|answer| answer.into_inner().steps).map_err(|status| status.code())
}

async fn newest(log: &Log) -> Vec<(ActionStatus, u64)> {
    let step = steps(log, WORKSPACE, Period::Day).await.unwrap().pop().unwrap();
    step.counts.iter().map(|count| (count.status(), count.calls)).collect()
}

async fn a_call_counts_once_as_it_now_stands(location: &Location) {
    let log = Log::start(location).await;
    assert_eq!(newest(&log).await, []);
    let (write, parked) = (log.action(Errored), log.action(Pending));
    let limited = event(&Action { count: 3, ..log.action(Refused) }, Stream::Others, Transition::Tally);
    let change = Action { source: Source::Admin.into(), ..log.action(AutoRun) };
    let elsewhere = Action { workspace: "other".into(), ..log.action(AutoRun) };
    log.append_all([open(&write), hold(&parked, Stream::Changes, ""), close(&change), read(&elsewhere)]).await;
    log.append_all([limited.clone(), limited.clone()]).await;
    assert_eq!(newest(&log).await, [(Pending, 1), (Refused, 6), (Running, 1)]);
    log.audit.count().await.unwrap();
    assert_eq!(newest(&log).await, [(Pending, 1), (Refused, 6), (Running, 1)]);

    log.clock.advance(DEADLINE);
    log.audit.sweep().await.unwrap();
    assert_eq!(newest(&log).await, [(Expired, 1), (Refused, 6), (Unknown, 1)]);
    log.append_all([close(&write), close(&write), limited.clone(), limited]).await;
    log.audit.count().await.unwrap();
    assert_eq!(newest(&log).await, [(Expired, 1), (Refused, 12), (Errored, 1)]);
}

async fn racing_replicas_count_each_call_once_and_trimming_loses_none(location: &Location) {
    let log = Log::start(location).await;
    let replica = Log::start_on(location, log.clock.clone()).await;
    log.keep(5, 1).await.unwrap();
    for round in 1..=4 {
        log.append_all(log.reads(50)).await;
        log.audit.trim().await.unwrap();
        log.append_all(log.reads(50)).await;
        tokio::try_join!(log.audit.count(), replica.audit.count(), replica.audit.trim()).unwrap();
        assert_eq!(newest(&replica).await, [(AutoRun, 100 * round)]);
    }
    assert_eq!(log.all().await.len(), 5);
}

async fn every_period_agrees_with_the_list_of_actions(location: &Location) {
    let (log, mut random) = (Log::start(location).await, fastrand::Rng::with_seed(4));
    // Ever shorter pauses, over some 50 days, so that every period has calls in it and before it.
    for pause in (0..60).map(|round| 400_000.0 * 0.85f64.powi(round)) {
        let action = log.action(random.choice([AutoRun, Confirmed, Errored]).unwrap());
        log.append_all(if random.bool() { vec![open(&action), close(&action)] } else { vec![read(&action)] }).await;
        if random.u8(..4) == 0 {
            log.audit.count().await.unwrap();
        }
        log.clock.advance(Duration::from_secs_f64(pause * (1.0 + random.f64())));
    }
    let (actions, now) = (log.all().await, log.clock.now_ms() / 1000);
    let periods =
        [(Period::Hour, 30, 120), (Period::Day, 24, 3600), (Period::Week, 28, 21_600), (Period::Month, 30, 86_400)];
    for ((period, length, step), utc_offset_hours) in periods.into_iter().flat_map(|it| [(it, 0), (it, -7), (it, 13)]) {
        let offset = i64::from(utc_offset_hours) * 3600;
        let step_at = |back: i64| {
            let (mut calls, start) = (BTreeMap::new(), ((now + offset) / step - back) * step - offset);
            for action in actions.iter().filter(|action| (start..start + step).contains(&action.time.unwrap().seconds))
            {
                *calls.entry(action.status).or_default() += 1;
            }
            let counts = calls.into_iter().map(|(status, calls)| StatusCount { status, calls }).collect();
            CountedStep { start_time: Some(Timestamp { seconds: start, nanos: 0 }), counts }
        };
        let expected: Vec<_> = (0..length).rev().map(step_at).collect();
        let total: u64 = expected.iter().flat_map(|step| &step.counts).map(|count| count.calls).sum();
        assert!((5..60).contains(&total), "{period:?} has {total} calls");
        let request = CountCallsRequest { workspace: WORKSPACE.into(), period: period.into(), utc_offset_hours };
        assert_eq!(answer(&log, request).await.unwrap(), expected, "{period:?} at {utc_offset_hours}");
    }
}

async fn counting_needs_a_workspace_and_a_period(location: &Location) {
    let log = Log::start(location).await;
    assert_eq!(steps(&log, "", Period::Day).await, Err(Code::InvalidArgument));
    assert_eq!(steps(&log, WORKSPACE, Period::Unspecified).await, Err(Code::InvalidArgument));
}
