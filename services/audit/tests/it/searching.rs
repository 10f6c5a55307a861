//! Searches by target and approver, against a plain filter; approvals that race; and the queue of notifications.

use std::time::Duration;

use futures::future::join_all;
use toolgate_proto::{ActionStatus::*, audit_service_server::AuditService, *};
use toolgate_store::{Location, on_every_database};

use crate::log::*;

on_every_database!(
    a_search_finds_what_a_plain_filter_finds_before_and_after_trimming,
    a_count_stops_at_its_limit_and_is_exact_for_matches_that_are_all_old,
    of_approvals_that_follow_one_event_one_wins,
    a_notification_is_leased_to_one_sender_until_it_is_settled,
);

const PATHS: [&str; 6] =
    ["/", "/repos/acme", "/repos/Acme/API", "/repos/acme/api/issues/1", "/repos/acme/api2", "/orgs"];
const PEOPLE: [&str; 3] = ["", "first", "second"];

fn instant(time: Option<Timestamp>) -> Option<(i64, i32)> {
    time.map(|time| (time.seconds, time.nanos))
}

async fn count(log: &Log, search: ListActionsRequest) -> (u64, bool) {
    let request = log.operator.request(ListActionsRequest { count: true, ..search });
    let MatchCount { actions, more } = log.audit.list_actions(request).await.unwrap().into_inner().count.unwrap();
    (actions, more)
}

fn is_match(request: &ListActionsRequest, action: &Action) -> bool {
    let folder = |path: &str| format!("{}/", path.to_lowercase().trim_end_matches('/'));
    let was_approved = matches!(action.status(), Errored | Unknown) && !action.approved_by.is_empty();
    (request.target.is_empty()
        || action.target.strip_prefix("PUT ").is_some_and(|it| folder(it).starts_with(&folder(&request.target))))
        && (request.approved_by.is_empty() || action.all_approvers().contains(&request.approved_by))
        && (request.user.is_empty() || request.user == action.user)
        && (request.tool.is_empty() || request.tool == action.tool)
        && (request.status == 0 || request.status == action.status || (request.status() == Approved && was_approved))
        && (!request.changes || (action.effect() != Effect::Read && action.status() != Refused))
        && (request.until.is_none() || instant(action.time) < instant(request.until))
}

async fn a_search_finds_what_a_plain_filter_finds_before_and_after_trimming(location: &Location) {
    let (log, mut random) = (Log::start(location).await, fastrand::Rng::with_seed(16));
    let statuses = [AutoRun, Approved, Errored, Unknown, Skipped, Refused];
    let events: Vec<_> = (0..600)
        .map(|_| {
            let mut action = log.action(random.choice(statuses).unwrap());
            action.user = random.choice(["editor", "author"]).unwrap().into();
            action.tool = if random.u8(..8) == 0 { "rare" } else { "common" }.into();
            if action.status() == AutoRun && random.bool() {
                return read(&Action { effect: Effect::Read.into(), ..action });
            }
            if action.status() == Approved || (matches!(action.status(), Errored | Unknown) && random.bool()) {
                action.approved_by = PEOPLE[random.usize(1..3)].into();
            }
            // The others are as an earlier version wrote them.
            if random.u8(..4) > 0 {
                action.target = format!("PUT {}", random.choice(PATHS).unwrap());
                action.effect = Effect::Publish.into();
                let approvers = ["first".to_owned(), action.approved_by.clone()];
                action.approvers = approvers.into_iter().filter(|_| !action.approved_by.is_empty()).collect();
                action.approvers.dedup();
            }
            event(&action, if action.status() == Refused { Stream::Others } else { Stream::Changes }, Transition::Whole)
        })
        .collect();
    log.append_all(events).await;
    for kept in [600, 200] {
        let all = log.all().await;
        assert!(all.len() <= kept && all.len() > 50, "{}", all.len());
        let mut found_any = 0;
        for _ in 0..120 {
            let request = ListActionsRequest {
                target: random.choice(PATHS).filter(|_| random.bool()).unwrap_or_default().to_uppercase(),
                approved_by: random.choice(PEOPLE).unwrap().into(),
                user: random.choice(["", "", "editor"]).unwrap().into(),
                status: random.choice(statuses).filter(|_| random.bool()).unwrap_or_default().into(),
                changes: random.bool(),
                until: random.choice(&all).filter(|_| random.bool()).and_then(|action| action.time),
                page_size: 40,
                ..everything()
            };
            let expected: Vec<_> = all.iter().filter(|action| is_match(&request, action)).cloned().collect();
            found_any += usize::from(!expected.is_empty());
            assert_eq!(log.list(request.clone()).await, expected, "{request:?}");
            let since = random.choice(&all).and_then(|action| action.time);
            let later = expected.iter().filter(|action| instant(action.time) >= instant(since)).count();
            let request = ListActionsRequest { since, page_size: 1, ..request };
            // `all` leaves out the record of a trim.
            if kept == 600 {
                assert_eq!(count(&log, request.clone()).await, (later as u64, false), "{request:?}");
            }
        }
        assert!(found_any > 40, "{found_any}");
        // Pages this small are often not filled by the newest rows of a term, and are then read by path.
        for (target, user, tool) in [("/", "", "rare"), ("/repos", "editor", "rare"), ("", "editor", "rare")] {
            for (status, changes) in [(Unspecified, true), (Approved, false), (Skipped, true), (Refused, false)] {
                let (target, user, tool, status) = (target.into(), user.into(), tool.into(), status.into());
                let request = ListActionsRequest { target, user, tool, status, changes, page_size: 1, ..everything() };
                let expected: Vec<_> = all.iter().filter(|action| is_match(&request, action)).cloned().collect();
                assert_eq!(log.list(request.clone()).await, expected, "{request:?}");
            }
        }
        log.keep(100, 1).await.unwrap();
        log.audit.trim().await.unwrap();
    }
}

async fn a_count_stops_at_its_limit_and_is_exact_for_matches_that_are_all_old(location: &Location) {
    let log = Log::start(location).await;
    for (user, actions) in [("author", 120), ("editor", 16_001)] {
        let change = || Action { user: user.into(), effect: Effect::Write.into(), ..log.action(AutoRun) };
        let events: Vec<_> = (0..actions).map(|_| event(&change(), Stream::Changes, Transition::Whole)).collect();
        for some in events.chunks(2000) {
            log.append_all(some.to_vec()).await;
        }
        log.clock.advance(Duration::from_secs(1));
    }
    // Each search indexes what it can within its deadline.
    while let Err(status) = log.page(ListActionsRequest { changes: true, ..everything() }).await {
        assert_eq!(status.code(), tonic::Code::Aborted);
    }
    for (user, expected) in [("author", (120, false)), ("editor", (10_000, true)), ("", (10_000, true))] {
        for changes in [false, true] {
            let search = ListActionsRequest { user: user.into(), changes, page_size: 50, ..everything() };
            assert_eq!(count(&log, search).await, expected, "{user} {changes}");
        }
    }
}

async fn of_approvals_that_follow_one_event_one_wins(location: &Location) {
    let first = Log::start(location).await;
    let replicas = [Log::start_on(location, first.clock.clone()).await, first];
    let parked = replicas[0].action(Pending);
    replicas[0].append(hold(&parked, Stream::Changes, "")).await.unwrap();
    for round in 0..3 {
        let latest_sequence = replicas[0].history(&parked).await.unwrap().pop().map(|event| event.sequence);
        let approve = |number: usize| {
            let approved = Action { approvers: vec![format!("{round}-{number}")], ..parked.clone() };
            let next = Some(event(&approved, Stream::Changes, Transition::Amend));
            replicas[number % 2].send_claim(ClaimRequest { held_id: parked.id.clone(), next, latest_sequence })
        };
        assert_eq!(join_all((0..6).map(approve)).await.into_iter().filter(|won| won.unwrap()).count(), 1);
    }
    // An approval does not renew the hold.
    replicas[0].clock.advance(DEADLINE);
    replicas[0].audit.sweep().await.unwrap();
    assert_eq!(replicas[0].statuses(&parked).await, [Pending, Pending, Pending, Pending, Expired]);
    assert_eq!(replicas[0].all().await[0].approvers.len(), 1);
}

async fn a_notification_is_leased_to_one_sender_until_it_is_settled(location: &Location) {
    let first = Log::start(location).await;
    let replicas = [Log::start_on(location, first.clock.clone()).await, first];
    let log = &replicas[0];
    let take = async || {
        let request = TakeNotificationsRequest { most: 64, lease_ms: 1000 };
        let taken =
            join_all(replicas.iter().map(|log| log.audit.take_notifications(log.service.request(request)))).await;
        taken.into_iter().flat_map(|taken| taken.unwrap().into_inner().notifications).collect::<Vec<_>>()
    };
    let parked = Action { notifies: true, arguments_json: r#"{"id":7}"#.into(), ..log.action(Pending) };
    log.append_all([hold(&parked, Stream::Changes, ""), hold(&log.action(Pending), Stream::Changes, "")]).await;
    let [Notification { event: Some(event), attempts: 0, .. }] = &take().await[..] else { panic!("not one") };
    assert_eq!(event.action.as_ref().map(|action| (&action.id, &*action.arguments_json)), Some((&parked.id, "")));
    assert_eq!(take().await, []);
    log.clock.advance(Duration::from_secs(1));
    assert_eq!(take().await[0].attempts, 1);

    let settled =
        SettleNotificationRequest { workspace: WORKSPACE.into(), sequence: event.sequence, ..Default::default() };
    log.audit.settle_notification(log.service.request(settled)).await.unwrap();
    log.clock.advance(DEADLINE);
    log.audit.sweep().await.unwrap();
    let [Notification { event: Some(expiry), was_parked: true, .. }] = &take().await[..] else { panic!("not one") };
    assert_eq!(expiry.action.as_ref().unwrap().status(), Expired);
}
