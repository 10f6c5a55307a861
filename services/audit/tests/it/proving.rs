//! Checkpoints and exports, with two replicas, while the log is appended to, trimmed and tampered with.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use tonic::{Code, Status, codegen::BoxStream};
use toolgate_audit::MIGRATIONS;
use toolgate_proof::{Earlier, Summary, TRIM_USER, checkpoint_line, verify};
use toolgate_proto::{ActionStatus::*, audit_service_server::AuditService, *};
use toolgate_store::{Database, Location, on_every_database, testing::Scratch};

use crate::log::*;

on_every_database!(
    two_replicas_keep_one_tree_that_extends_every_checkpoint_given,
    an_export_holds_back_trimming_until_its_lease_runs_out,
    one_action_is_proved_alone,
    a_trim_is_recorded_in_its_own_stream_and_calls_for_no_other,
    a_changed_tree_is_not_signed_and_its_unsigned_events_are_not_trimmed,
    a_renamed_stream_is_reported_and_the_other_is_signed,
    an_edited_event_is_not_trimmed,
    of_many_streams_that_share_a_commit_only_the_changed_one_is_not_signed,
);

async fn replicas(location: &Location) -> [Log; 2] {
    let first = Log::start(location).await;
    let second = Log::start_on(location, first.clock.clone()).await;
    [first, second]
}

async fn begin_export(log: &Log, action_id: &str) -> BoxStream<ExportLogResponse> {
    let request = ExportLogRequest { workspace: WORKSPACE.into(), action_id: action_id.into() };
    log.audit.export_log(log.operator.request(request)).await.unwrap().into_inner()
}

async fn rest(export: BoxStream<ExportLogResponse>) -> Result<Vec<u8>, Code> {
    export.map_ok(|chunk| chunk.text).try_concat().await.map_err(|status| status.code())
}

async fn checkpoints(log: &Log) -> Result<String, Status> {
    let request = log.operator.request(GetCheckpointsRequest { workspace: WORKSPACE.into() });
    let notes = log.audit.get_checkpoints(request).await?.into_inner().notes;
    Ok(notes.iter().map(|note| format!("{}\n", checkpoint_line(note))).collect())
}

fn check(export: &[u8], kept: &str) -> Summary {
    let mut earlier = Earlier::default();
    if !kept.is_empty() {
        earlier.read(kept.as_bytes(), key().public()).unwrap();
    }
    verify(export, key().public(), &earlier).unwrap()
}

async fn exported(log: &Log, kept: &str) -> Summary {
    check(&rest(begin_export(log, "").await).await.unwrap(), kept)
}

/// Runs a statement behind the service's back, and gives the number that it selects, if any.
async fn by_hand(location: &Location, sql: &'static str) -> Option<i64> {
    let database = Database::open(location, "audit", MIGRATIONS).await.unwrap();
    let mut transaction = database.begin().await.unwrap();
    let number = sqlx::query_scalar(sql).fetch_optional(&mut *transaction).await.unwrap();
    transaction.commit().await.unwrap();
    database.close().await;
    number
}

async fn two_replicas_keep_one_tree_that_extends_every_checkpoint_given(location: &Location) {
    let ([one, two], mut rng) = (&replicas(location).await, fastrand::Rng::with_seed(6));
    let mut kept = checkpoints(one).await.unwrap();
    one.keep(50, 1).await.unwrap();
    for _ in 0..10 {
        let write = one.action(AutoRun);
        let (signed, also_signed, trimmed, also_trimmed, ..) = tokio::join!(
            one.audit.sign(),
            two.audit.sign(),
            one.audit.trim(),
            two.audit.trim(),
            one.append_all(one.reads(rng.usize(..300))),
            two.append_all([open(&write), close(&write)].into_iter().chain(two.reads(rng.usize(..50)))),
            exported(two, &kept),
        );
        signed.and(also_signed).and(trimmed).and(also_trimmed).unwrap();
        kept += &checkpoints(one).await.unwrap();
        tokio::try_join!(one.audit.trim(), two.audit.trim()).unwrap();
    }
    let Summary { streams, .. } = exported(two, &kept).await;
    assert_eq!((streams[0].events, streams[0].trimmed), (20, 0));
    assert!(streams[1].trimmed > 1000 && streams[1].earlier_checkpoints == 11, "{streams:?}");
    assert!(by_hand(location, "SELECT COUNT(*) FROM tiles").await <= Some(4));
}

async fn an_export_holds_back_trimming_until_its_lease_runs_out(location: &Location) {
    let [one, two] = &replicas(location).await;
    // Three chunks. Once the first is read the export is stuck in this event, and cannot renew its lease.
    let large = |_| read(&Action { result_summary: "x".repeat(2 << 20), ..one.action(AutoRun) });
    for (revision, stall, left) in [(1, 119, 7), (3, 120, 1)] {
        one.keep(100, revision).await.unwrap();
        one.append_all((0..6).map(large)).await;
        let mut export = begin_export(one, "").await;
        let mut start = Vec::new();
        while start.len() < 1 << 20 {
            start.extend(export.next().await.unwrap().unwrap().text);
        }
        two.append_all(two.reads(1)).await;
        two.clock.advance(Duration::from_secs(stall));
        two.keep(1, revision + 1).await.unwrap();
        two.audit.trim().await.unwrap();
        assert_eq!(two.all().await.len(), left);
        let events = rest(export).await.map(|rest| check(&[start, rest].concat(), "").events);
        assert_eq!(events, if left > 1 { Ok(6) } else { Err(Code::Aborted) });
        two.audit.trim().await.unwrap();
        assert_eq!(two.all().await.len(), 1);
    }
}

async fn one_action_is_proved_alone(location: &Location) {
    let [one, two] = &replicas(location).await;
    let (gone, write) = (one.action(AutoRun), one.action(AutoRun));
    let others = |count| (0..count).map(|_| close(&one.action(AutoRun))).collect::<Vec<_>>();
    one.append_all([vec![close(&gone)], others(300), vec![open(&write)], others(300), vec![close(&write)]].concat())
        .await;
    one.keep(5, 1).await.unwrap();
    one.append(open(&one.action(AutoRun))).await.unwrap();
    one.audit.trim().await.unwrap();
    let proof = rest(begin_export(two, &write.id).await).await.unwrap();
    let Summary { action, events, .. } = check(&proof, "");
    assert_eq!((action, events), (Some(write.id), 1));
    assert_eq!(rest(begin_export(two, &gone.id).await).await, Err(Code::NotFound));
}

async fn a_trim_is_recorded_in_its_own_stream_and_calls_for_no_other(location: &Location) {
    let [one, two] = &replicas(location).await;
    one.append_all(one.reads(10).into_iter().chain([close(&one.action(AutoRun))])).await;
    one.keep(1, 1).await.unwrap();
    for _ in 0..3 {
        tokio::try_join!(one.audit.trim(), two.audit.trim()).unwrap();
    }
    let trims = one.list(ListActionsRequest { user: TRIM_USER.into(), ..everything() }).await;
    assert_eq!(trims.iter().map(|trim| &trim.arguments_json).collect::<Vec<_>>(), [r#"{"from":0,"to":9}"#]);
    let sizes: Vec<_> = exported(two, "").await.streams.iter().map(|stream| (stream.size, stream.events)).collect();
    assert_eq!(sizes, [(1, 1), (11, 2)]);
}

async fn a_changed_tree_is_not_signed_and_its_unsigned_events_are_not_trimmed(location: &Location) {
    let [one, two] = &replicas(location).await;
    one.append_all(one.reads(3)).await;
    tokio::try_join!(checkpoints(one), checkpoints(two)).unwrap();
    by_hand(location, "UPDATE tiles SET hashes = (SELECT packed FROM events WHERE sequence = 0)").await;
    one.append_all(one.reads(4).into_iter().chain([close(&one.action(AutoRun))])).await;
    assert_eq!(two.audit.sign().await.unwrap_err().code(), Code::DataLoss);
    assert_eq!(rest(begin_export(one, "").await).await, Err(Code::DataLoss));
    // The other stream is signed all the same.
    assert_eq!(by_hand(location, "SELECT CAST(SUM(size) AS BIGINT) FROM checkpoints").await, Some(3 + 1));
    one.keep(1, 1).await.unwrap();
    one.audit.trim().await.unwrap_err();
    assert!(one.all().await.len() > 4);

    // Nor is a tree begun anew when its checkpoint is taken away.
    by_hand(location, "DELETE FROM tiles").await;
    by_hand(location, "DELETE FROM checkpoints").await;
    for log in [one, two] {
        assert!(checkpoints(log).await.unwrap_err().message().contains("gone back"));
    }
}

async fn a_renamed_stream_is_reported_and_the_other_is_signed(location: &Location) {
    let log = Log::start(location).await;
    log.append_all(log.reads(1)).await;
    log.audit.sign().await.unwrap();
    by_hand(location, "UPDATE streams SET name = 'renamed'").await;
    log.append_all(log.reads(4).into_iter().chain([close(&log.action(AutoRun))])).await;
    let refusal = log.audit.sign().await.unwrap_err();
    assert!(refusal.code() == Code::DataLoss && refusal.message().contains("acme/renamed"), "{refusal}");
    assert_eq!(by_hand(location, "SELECT CAST(SUM(size) AS BIGINT) FROM checkpoints").await, Some(1 + 1));
}

async fn an_edited_event_is_not_trimmed(location: &Location) {
    let log = Log::start(location).await;
    log.append_all(log.reads(300)).await;
    log.audit.sign().await.unwrap();
    let edit = "UPDATE events SET packed = (SELECT packed FROM events WHERE sequence = 0) WHERE sequence = 260";
    by_hand(location, edit).await;
    log.keep(1, 1).await.unwrap();
    let alarm = log.audit.trim().await.unwrap_err();
    assert!(alarm.code() == Code::DataLoss && alarm.message().contains("event 260 is not"), "{alarm}");
    assert_eq!(by_hand(location, "SELECT MIN(sequence) FROM events").await, Some(256));
    let export = rest(begin_export(&log, "").await).await.unwrap();
    verify(&export[..], key().public(), &Earlier::default()).unwrap_err();
}

#[tokio::test]
async fn trimmed_space_is_reused() {
    let scratch = Scratch::sqlite().await;
    let (log, mut pages) = (Log::start(&scratch.location).await, Vec::new());
    log.keep(500, 1).await.unwrap();
    for _ in 0..12 {
        log.append_all(log.reads(500)).await;
        log.audit.trim().await.unwrap();
        pages.push(by_hand(&scratch.location, "PRAGMA page_count").await.unwrap());
    }
    assert!(pages[11] < pages[2] * 11 / 10, "{pages:?}");
}

#[tokio::test]
async fn only_the_newest_ten_thousand_trimmed_checkpoints_are_remembered() {
    let scratch = Scratch::sqlite().await;
    let (log, mut kept) = (Log::start(&scratch.location).await, Vec::new());
    for count in [1, 1, 5000, 5000] {
        log.append_all(log.reads(count)).await;
        kept.push(checkpoints(&log).await.unwrap());
    }
    // As if a checkpoint had been taken after every event.
    let each = "INSERT OR IGNORE INTO given_checkpoints SELECT stream_key, sequence FROM events";
    by_hand(&scratch.location, each).await;
    log.append_all(log.reads(1)).await;
    log.keep(1, 1).await.unwrap();
    log.audit.trim().await.unwrap();
    assert_eq!(by_hand(&scratch.location, "SELECT COUNT(*) FROM trimmed_spans").await, Some(10_001));

    let export = rest(begin_export(&log, "").await).await.unwrap();
    assert_eq!(check(&export, &kept[1..].concat()).streams[1].earlier_checkpoints, 3);
    let mut forgotten = Earlier::default();
    forgotten.read(kept[0].as_bytes(), key().public()).unwrap();
    assert!(verify(&export[..], key().public(), &forgotten).unwrap_err().problem.contains("cannot be checked"));
}

async fn of_many_streams_that_share_a_commit_only_the_changed_one_is_not_signed(location: &Location) {
    let [one, two] = &replicas(location).await;
    let in_each = || (0..70).map(|number| read(&Action { workspace: format!("w{number}"), ..one.action(AutoRun) }));
    one.append_all(in_each().chain(in_each())).await;
    tokio::try_join!(one.audit.sign(), two.audit.sign()).unwrap();
    let swap = "UPDATE tiles SET hashes = (SELECT body FROM events LIMIT 1) \
                WHERE stream_key = (SELECT stream_key FROM streams WHERE workspace = 'w7')";
    by_hand(location, swap).await;
    one.append_all(in_each()).await;
    for log in [one, two] {
        assert!(log.audit.sign().await.unwrap_err().message().contains("w7/others"));
    }
    assert_eq!(by_hand(location, "SELECT CAST(SUM(size) AS BIGINT) FROM checkpoints").await, Some(69 * 3 + 2));
}

#[tokio::test]
async fn a_checkpoint_that_cannot_be_read_holds_up_no_other_stream() {
    let scratch = Scratch::sqlite().await;
    let log = Log::start(&scratch.location).await;
    let in_both = || log.reads(1).into_iter().chain([close(&log.action(AutoRun))]);
    log.append_all(in_both()).await;
    log.audit.sign().await.unwrap();
    by_hand(&scratch.location, "UPDATE checkpoints SET note = x'ff' WHERE note LIKE '%others%'").await;
    log.append_all(in_both()).await;
    log.audit.sign().await.unwrap_err();
    assert_eq!(by_hand(&scratch.location, "SELECT SUM(size) FROM checkpoints").await, Some(1 + 2));
}
