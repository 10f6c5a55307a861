//! Plain reads, which are stored apart from other actions, against a plain filter; and the calls that equal another.

use std::time::Duration;

use toolgate_clock::Clock;
use toolgate_ids::ActionId;
use toolgate_proto::{ActionStatus::*, audit_service_server::AuditService, *};
use toolgate_store::{Location, on_every_database};

use crate::log::*;

on_every_database!(
    reads_are_found_among_other_actions_before_and_after_they_are_indexed_and_trimmed,
    only_a_users_own_sent_calls_with_the_same_arguments_are_found,
);

/// One of them is also a tool's name.
const USERS: [&str; 3] = ["editor", "rare", "get"];
const TOOLS: [&str; 3] = ["get", "list", "rare"];

async fn reads_are_found_among_other_actions_before_and_after_they_are_indexed_and_trimmed(location: &Location) {
    let (log, mut random) = (Log::start(location).await, fastrand::Rng::with_seed(20));
    // Two ranges of 4,096 events, and some that are in none.
    let appended: Vec<_> = (0..8600)
        .map(|_| {
            let mut name =
                |names: [&str; 3]| names[[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 2][random.usize(..14)]].into();
            let (user, tool) = (name(USERS), name(TOOLS));
            let action = log.action(if random.u8(..50) == 0 { Refused } else { AutoRun });
            // A slow read is recorded long after it began.
            let began =
                log.clock.now() - Duration::from_millis(if random.u8(..40) == 0 { random.u64(..6000) } else { 0 });
            let (id, time) = (ActionId::new(began).to_string(), Some(began.into()));
            Action { id, time, user, tool, effect: Effect::Read.into(), ..action }
        })
        .collect();
    for some in appended.chunks(2000) {
        log.append_all(some.iter().map(read)).await;
    }
    let ms = |time: Option<Timestamp>| time.map(|time| (time.seconds, time.nanos));
    for (round, kept) in [8600, 8600, 7000].into_iter().enumerate() {
        if round > 0 {
            log.keep(kept as u64, 1).await.unwrap();
            log.audit.trim().await.unwrap();
        }
        let trims = log.list(ListActionsRequest { user: toolgate_proof::TRIM_USER.into(), ..everything() }).await;
        // A stream may run over by 1%.
        let over = (8600 - kept) % 256 * usize::from((8600 - kept) % 256 < kept / 100);
        let mut all: Vec<_> = appended[8600 - kept - over..].iter().chain(&trims).collect();
        all.sort_by(|one, other| other.id.cmp(&one.id));
        for _ in 0..25 {
            let mut time = || random.choice(&all).filter(|_| random.u8(..3) == 0).and_then(|action| action.time);
            let request = ListActionsRequest {
                since: time(),
                until: time(),
                user: random.choice(USERS).filter(|_| random.bool()).unwrap_or_default().into(),
                tool: random.choice(TOOLS).filter(|_| random.bool()).unwrap_or_default().into(),
                status: random.choice([Unspecified, Unspecified, AutoRun, Refused]).unwrap().into(),
                page_size: random.u32(1..40),
                count: true,
                ..everything()
            };
            let is_match = |action: &&Action| {
                ["", &action.user].contains(&&*request.user)
                    && ["", &action.tool].contains(&&*request.tool)
                    && [0, action.status].contains(&request.status)
                    && ms(action.time) >= ms(request.since)
                    && (request.until.is_none() || ms(action.time) < ms(request.until))
            };
            let expected: Vec<_> = all.iter().copied().filter(is_match).collect();
            let first = log.page(request.clone()).await.unwrap();
            assert_eq!(first.count, Some(MatchCount { actions: expected.len() as u64, more: false }), "{request:?}");
            let mut found = first.actions;
            if !first.next_page_token.is_empty() {
                let next = ListActionsRequest { page_token: first.next_page_token, count: false, ..request.clone() };
                found.extend(log.page(next).await.unwrap().actions);
            }
            assert!(found.iter().eq(expected.into_iter().take(2 * request.page_size as usize)), "{request:?}");
        }
        for place in [0, 2000, 5000, 8599] {
            let events = log.history(&appended[place]).await.unwrap_or_default();
            let expected = (place >= 8600 - kept).then_some((place as u64, Some(appended[place].clone())));
            assert!(events.into_iter().map(|event| (event.sequence, event.action)).eq(expected), "{place}");
        }
    }
}

async fn only_a_users_own_sent_calls_with_the_same_arguments_are_found(location: &Location) {
    let log = Log::start(location).await;
    let call = |status| Action { arguments_digest: "abc".into(), ..log.action(status) };
    let [approved, errored] = [Approved, Errored].map(call);
    let others = [
        call(Skipped),
        Action { user: "author".into(), ..call(Approved) },
        Action { tool: "other".into(), ..call(Approved) },
        Action { workspace: "other".into(), ..call(Approved) },
        Action { arguments_digest: "def".into(), result_summary: "abc".into(), ..call(Approved) },
    ];
    log.append_all([&approved, &errored].into_iter().chain(&others).map(close)).await;
    let Action { workspace, user, tool, arguments_digest, .. } = approved.clone();
    let request = FindSentCallsRequest { workspace, user, tool, arguments_digest };
    let found = log.audit.find_sent_calls(log.service.request(request.clone())).await.unwrap();
    assert_eq!(found.into_inner().actions, [errored, approved]);
    log.audit.find_sent_calls(log.operator.request(request.clone())).await.unwrap_err();

    // Large calls are found too, and no more of them than one answer can hold.
    let arguments_json = format!(r#"{{"text":"{}"}}"#, "a".repeat(1 << 20));
    let large = ["abc", "abc", "def", "abc"].map(|digest| Action {
        arguments_digest: digest.into(),
        arguments_json: arguments_json.clone(),
        ..call(Approved)
    });
    log.append_all(large.iter().map(close)).await;
    let found = log.audit.find_sent_calls(log.service.request(request)).await.unwrap().into_inner().actions;
    assert!(found.iter().map(|it| &it.id).eq([&large[3].id]));
}
