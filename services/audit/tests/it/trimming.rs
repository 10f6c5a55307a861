//! Retention: what goes, and what must stay.

use std::time::Duration;

use tonic::Code;
use toolgate_proto::{ActionStatus::*, *};
use toolgate_store::{Location, on_every_database};

use crate::log::*;

on_every_database!(
    a_flood_of_reads_does_not_push_out_a_write,
    an_open_action_holds_back_trimming_until_it_ends,
    only_the_newest_revision_sets_retention,
    a_change_stays_for_90_days_whatever_keep_says,
);

async fn a_flood_of_reads_does_not_push_out_a_write(location: &Location) {
    let log = Log::start(location).await;
    let replica = Log::start_on(location, log.clock.clone()).await;
    let write = log.action(AutoRun);
    let elsewhere: Vec<_> = (0..9).map(|_| Action { workspace: "other".into(), ..log.action(AutoRun) }).collect();
    log.append_all([open(&write), close(&write)].into_iter().chain(elsewhere.iter().map(read))).await;
    let flood = log.reads(900);
    log.append_all(flood.clone()).await;
    log.keep(5, 1).await.unwrap();
    tokio::try_join!(log.audit.trim(), replica.audit.trim()).unwrap();

    let newest = flood.into_iter().rev().take(5).map(|event| event.action.unwrap());
    assert_eq!(log.all().await, newest.chain([write.clone()]).collect::<Vec<_>>());
    assert_eq!(log.statuses(&write).await, [Running, AutoRun]);
    assert_eq!(log.list(ListActionsRequest { workspace: "other".into(), ..everything() }).await.len(), 9);
}

async fn an_open_action_holds_back_trimming_until_it_ends(location: &Location) {
    let log = Log::start(location).await;
    let [old, slow, newer, newest] = [(); 4].map(|()| log.action(AutoRun));
    log.append_all([close(&old), open(&slow), close(&newer), close(&newest)]).await;
    log.keep(1, 1).await.unwrap();
    log.audit.trim().await.unwrap();
    assert_eq!(log.history(&old).await, Err(Code::NotFound));
    assert_eq!((log.all().await.len(), log.statuses(&slow).await), (3, vec![Running]));

    log.append(close(&slow)).await.unwrap();
    log.audit.trim().await.unwrap();
    assert_eq!(log.statuses(&slow).await, [AutoRun]);
    assert_eq!(log.all().await, [slow]);
}

async fn only_the_newest_revision_sets_retention(location: &Location) {
    let log = Log::start(location).await;
    log.append_all(log.reads(10)).await;
    assert_eq!(log.keep(0, 9).await, Err(Code::InvalidArgument));
    for (keep, revision, left) in [(u64::MAX, 2, 10), (1, 1, 10), (4, 3, 4)] {
        log.keep(keep, revision).await.unwrap();
        log.audit.trim().await.unwrap();
        assert_eq!(log.all().await.len(), left);
    }
}

async fn a_change_stays_for_90_days_whatever_keep_says(location: &Location) {
    let log = Log::start(location).await;
    let changes = |count| (0..count).map(|_| close(&log.action(AutoRun))).collect::<Vec<_>>();
    log.append_all(changes(20)).await;
    log.keep_for(5, None, 1).await.unwrap();
    log.clock.advance(Duration::from_hours(89 * 24));
    log.append_all(changes(10)).await;
    for (days, left) in [(0, 30), (2, 10), (90, 5)] {
        log.clock.advance(Duration::from_hours(days * 24));
        log.audit.trim().await.unwrap();
        assert_eq!(log.all().await.len(), left, "after {days} more days");
    }
}
