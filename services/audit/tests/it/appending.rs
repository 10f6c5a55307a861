//! What each transition does, what is refused, and that replicas agree on the order.

use std::time::Duration;

use tonic::Code;
use toolgate_proto::{ActionStatus::*, audit_service_server::AuditService, *};
use toolgate_rpc::Lifecycle;
use toolgate_store::{Location, on_every_database};

use crate::log::*;

on_every_database!(
    every_field_outlives_a_restart,
    each_method_takes_only_its_own_token,
    a_bad_event_is_refused_alone,
    a_repeated_whole_event_overwrites_nothing,
    an_open_action_lapses_at_its_deadline_and_still_takes_its_outcome,
    tallies_add_up_and_share_an_event_within_a_commit,
    two_replicas_keep_each_stream_gapless,
    draining_commits_what_is_queued,
);

async fn every_field_outlives_a_restart(location: &Location) {
    let log = Log::start(location).await;
    let odd = "a\0b\n\"'\\ é😀";
    let action = Action {
        user: odd.into(),
        token_id: "tok_1".into(),
        session_id: "chat".into(),
        tool: odd.repeat(2000),
        risk: Risk::High.into(),
        reason: Reason::UpstreamRefused.into(),
        argument_names: vec![odd.into(), "id".into()],
        arguments_digest: "00ff".into(),
        arguments_json: r#"{"id":18446744073709551615,"text":"\u0000"}"#.into(),
        approved_by: "admin".into(),
        result_summary: "HTTP 403".into(),
        record_count: Some(0),
        duration_ms: u64::MAX,
        trace_id: "abc".into(),
        count: 3,
        preview_id: "act_0".into(),
        client: "Coder".into(),
        ..log.action(Errored)
    };
    let laid_out = Action { arguments_json: action.arguments_json.replace(',', ",\r\n "), ..action.clone() };
    log.append(read(&laid_out)).await.unwrap();
    log.audit.drain().await;

    let log = Log::start_on(location, log.clock).await;
    let found = log.list(ListActionsRequest { user: odd.into(), tool: action.tool.clone(), ..everything() }).await;
    assert_eq!(found, std::slice::from_ref(&action));
    let event = Event { stream: Stream::Others.into(), sequence: 0, time: action.time, action: Some(action.clone()) };
    assert_eq!(log.history(&action).await, Ok(vec![event]));
    assert_eq!(log.history(&Action { workspace: "other".into(), ..action }).await, Err(Code::NotFound));
}

async fn each_method_takes_only_its_own_token(location: &Location) {
    let log = Log::start(location).await;
    let Log { audit, operator, service, .. } = &log;
    let retention = SetRetentionRequest { workspace: WORKSPACE.into(), keep: 1, revision: 1, keep_for_ms: None };
    let history = GetActionHistoryRequest { workspace: WORKSPACE.into(), id: log.action(AutoRun).id };
    let refusals = [
        audit.append(operator.request(read(&log.action(AutoRun)))).await.unwrap_err(),
        audit.set_retention(operator.request(retention)).await.unwrap_err(),
        audit.claim(operator.request(ClaimRequest::default())).await.unwrap_err(),
        audit.list_actions(tonic::Request::new(everything())).await.unwrap_err(),
        audit.get_action_history(tonic::Request::new(history.clone())).await.unwrap_err(),
    ];
    assert_eq!(refusals.map(|status| status.code()), [Code::Unauthenticated; 5]);
    audit.list_actions(service.request(everything())).await.unwrap();
    assert_eq!(audit.get_action_history(service.request(history)).await.unwrap_err().code(), Code::NotFound);
}

async fn a_bad_event_is_refused_alone(location: &Location) {
    let log = Log::start(location).await;
    let good = || log.action(AutoRun);
    let bad = [
        AppendRequest { action: None, ..read(&good()) },
        AppendRequest { stream: 9, ..read(&good()) },
        AppendRequest { transition: 0, ..read(&good()) },
        AppendRequest { deadline_ms: 0, ..open(&good()) },
        event(&good(), Stream::Changes, Transition::Open),
        event(&good(), Stream::Others, Transition::Tally),
        read(&log.action(Running)),
        read(&Action { id: "act_1".into(), ..good() }),
        read(&Action { workspace: "ac\0me".into(), ..good() }),
        read(&Action { time: Some(Timestamp { seconds: i64::MAX, nanos: 0 }), ..good() }),
        read(&Action { status: 99, ..good() }),
        read(&Action { reason: 99, ..good() }),
        read(&Action { arguments_json: "[1]".into(), ..good() }),
        read(&Action { arguments_json: r#"{"a":1},"status":"x""#.into(), ..good() }),
        read(&Action { result_summary: "x".repeat(9 << 20), ..good() }),
    ];
    let count = bad.len();
    let verdicts = log.together(bad.into_iter().flat_map(|bad| [bad, read(&good())])).await;
    assert_eq!(verdicts, [Err(Code::InvalidArgument), Ok(())].repeat(count));
    assert_eq!(log.all().await.len(), count);
}

async fn a_repeated_whole_event_overwrites_nothing(location: &Location) {
    let log = Log::start(location).await;
    let (first, second) = (log.action(AutoRun), log.action(AutoRun));
    log.append(read(&first)).await.unwrap();
    let forged = Action { status: Refused.into(), ..first.clone() };
    let verdicts = log.together([read(&forged), open(&forged), read(&second)]).await;
    assert_eq!(verdicts, [Err(Code::AlreadyExists), Err(Code::AlreadyExists), Ok(())]);
    log.append(event(&forged, Stream::Others, Transition::WholeIfNew)).await.unwrap();
    assert_eq!(log.history(&second).await.unwrap()[0].sequence, 1);
    assert_eq!(log.all().await, [second, first]);
}

async fn an_open_action_lapses_at_its_deadline_and_still_takes_its_outcome(location: &Location) {
    let log = Log::start(location).await;
    let replica = Log::start_on(location, log.clock.clone()).await;
    let actions: Vec<_> = (0..30).map(|_| log.action(AutoRun)).collect();
    log.append_all(actions.iter().map(open)).await;
    log.append(close(&actions[0])).await.unwrap();

    log.clock.advance(DEADLINE - Duration::from_millis(1));
    log.audit.sweep().await.unwrap();
    assert_eq!(log.statuses(&actions[1]).await, [Running]);

    log.clock.advance(Duration::from_millis(1));
    tokio::try_join!(log.audit.sweep(), replica.audit.sweep()).unwrap();
    assert_eq!(log.statuses(&actions[0]).await, [Running, AutoRun]);
    for action in &actions[1..] {
        assert_eq!(log.statuses(action).await, [Running, Unknown]);
    }
    assert_eq!(log.all().await[0].reason(), Reason::OutcomeUnknown);

    let contradiction = Action { status: Errored.into(), ..actions[1].clone() };
    let verdicts = log.together([close(&actions[1]), close(&actions[1]), close(&contradiction)]).await;
    assert_eq!(verdicts, [Ok(()), Ok(()), Err(Code::FailedPrecondition)]);
    assert_eq!(log.statuses(&actions[1]).await, [Running, Unknown, AutoRun]);
}

async fn tallies_add_up_and_share_an_event_within_a_commit(location: &Location) {
    let log = Log::start(location).await;
    let refusal = log.action(Refused);
    let tally = |count, tool: &str| {
        event(&Action { count, tool: tool.into(), ..refusal.clone() }, Stream::Others, Transition::Tally)
    };
    log.append_all([tally(1, "get_page"), tally(2, "later")]).await;
    log.append_all([tally(4, "later"), tally(8, "later")]).await;
    let history = log.history(&refusal).await.unwrap();
    assert_eq!(history.into_iter().map(|event| event.action.unwrap().count).collect::<Vec<_>>(), [3, 15]);
    assert_eq!(log.all().await, [Action { count: 15, ..refusal }]);
}

async fn two_replicas_keep_each_stream_gapless(location: &Location) {
    let log = Log::start(location).await;
    let replica = Log::start_on(location, log.clock.clone()).await;
    let actions: Vec<_> = (0..160).map(|_| log.action(AutoRun)).collect();
    // The two name the streams in opposite orders, and race to close the same actions.
    let work = async |log: &Log, half: usize| {
        for pair in actions.chunks(4) {
            let mut events = [open(&pair[half]), read(&pair[half + 2])];
            events.rotate_left(half);
            let verdicts = log.together(events).await;
            assert!(verdicts.iter().all(|it| matches!(it, Ok(()) | Err(Code::AlreadyExists))), "{verdicts:?}");
            log.append_all([close(&pair[0]), close(&pair[1])]).await;
        }
    };
    tokio::join!(work(&log, 0), work(&replica, 1));

    let mut events = Vec::new();
    for action in &actions {
        events.extend(log.history(action).await.unwrap());
    }
    for stream in [Stream::Changes, Stream::Others] {
        let mut sequences: Vec<_> = events.iter().filter(|it| it.stream() == stream).map(|it| it.sequence).collect();
        sequences.sort_unstable();
        assert_eq!(sequences, (0..sequences.len() as u64).collect::<Vec<_>>());
    }
    let ended = events.iter().filter(|event| event.action.as_ref().unwrap().status() == AutoRun);
    assert_eq!(ended.count(), actions.len());
    assert!(replica.all().await.iter().eq(actions.iter().rev()));
}

async fn draining_commits_what_is_queued(location: &Location) {
    let log = Log::start(location).await;
    // One poll queues an event; its caller then goes away.
    for event in log.reads(300) {
        assert_eq!(futures::FutureExt::now_or_never(log.append(event)), None);
    }
    log.audit.drain().await;
    assert_eq!(log.append(read(&log.action(AutoRun))).await, Err(Code::Unavailable));
    assert_eq!(Log::start(location).await.all().await.len(), 300);
}
