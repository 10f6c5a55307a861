//! What holds for windows wherever they are kept.

use futures::future::join_all;
use tonic::{Code, Request};
use toolgate_proto::{
    NamedWindow, RaiseMarkRequest, RefundRequest, TakeRequest, ratelimit_service_server::RatelimitService,
};
use toolgate_rpc::Lifecycle;

use crate::fixture::{Fixture, MINUTE_MS, service};

macro_rules! on_every_back_end {
    ($($case:ident),+ $(,)?) => {
        mod memory {$(
            #[tokio::test]
            async fn $case() {
                super::$case(super::Fixture::memory().await).await
            }
        )+}
        mod redis {$(
            #[tokio::test]
            #[ignore = "needs Redis: run scripts/test"]
            async fn $case() {
                super::$case(super::Fixture::redis().await).await
            }
        )+}
    };
}

on_every_back_end!(
    windows_agree_with_a_plain_list_of_events,
    a_lowered_limit_waits_for_enough_events_to_leave,
    a_refund_frees_its_own_slot_once,
    racing_callers_get_exactly_the_limit,
    events_with_one_id_share_one_slot,
    an_event_takes_a_slot_in_all_its_windows_or_in_none,
    a_mark_never_falls,
    a_full_window_leaves_other_keys_alone,
    bad_requests_are_refused_and_take_no_place,
);

async fn windows_agree_with_a_plain_list_of_events(fixture: Fixture) {
    const PERIOD: u64 = 10;
    let mut random = fastrand::Rng::with_seed(7);
    let (mut now, mut limit, mut admitted, mut refusals) = (0, 5, Vec::new(), 0);
    for step in 0..1500 {
        match random.u8(..40) {
            0 => limit = random.u32(1..30),
            roll @ 1..6 => {
                let minutes = if roll == 1 { random.u64(..15) } else { 1 };
                fixture.pass_minutes(minutes).await;
                now += minutes;
            }
            _ => {
                let has_room = |at| admitted.iter().filter(|&&time| time + PERIOD > at).count() < limit as usize;
                let wait = (0..).find(|wait| has_room(now + wait)).unwrap();
                let answer = fixture.take(limit, PERIOD).await;
                if wait == 0 {
                    assert!(answer.admitted, "step {step}");
                    admitted.push(now);
                } else {
                    fixture.assert_waits(&answer, wait);
                    refusals += 1;
                }
            }
        }
    }
    assert!(admitted.len() > 200 && refusals > 200, "{} admitted, {refusals} refused", admitted.len());
}

async fn a_lowered_limit_waits_for_enough_events_to_leave(fixture: Fixture) {
    for _ in 0..5 {
        assert!(fixture.take(5, 10).await.admitted);
        fixture.pass_minutes(1).await;
    }
    fixture.assert_waits(&fixture.take(5, 10).await, 5);
    fixture.assert_waits(&fixture.take(2, 10).await, 8);
    fixture.pass_minutes(8).await;
    assert!(fixture.take(2, 10).await.admitted);
    fixture.assert_waits(&fixture.take(2, 10).await, 1);
}

async fn racing_callers_get_exactly_the_limit(fixture: Fixture) {
    let answers = join_all((0..300).map(|_| fixture.take(120, 10))).await;
    assert_eq!(answers.iter().filter(|answer| answer.admitted).count(), 120);
}

async fn events_with_one_id_share_one_slot(fixture: Fixture) {
    for id in ["a", "b", "a"] {
        assert!(join_all((0..20).map(|_| fixture.take_as(id, 2, 10))).await.iter().all(|answer| answer.admitted));
    }
    for _refused_and_not_remembered in 0..2 {
        fixture.assert_waits(&fixture.take_as("c", 2, 10).await, 10);
    }
}

fn window(name: &str, limit: u32, minutes: u64) -> NamedWindow {
    NamedWindow { name: name.into(), limit, period_ms: minutes * MINUTE_MS }
}

async fn an_event_takes_a_slot_in_all_its_windows_or_in_none(fixture: Fixture) {
    let take = async |id: &str, more: &[NamedWindow]| {
        let event_id = id.into();
        fixture
            .send(TakeRequest { limit: 3, period_ms: MINUTE_MS, event_id, more: more.into(), ..Default::default() })
            .await
    };
    let both = [window("hour", 1, 60), window("day", 2, 1440)];
    // The same id counts once in the key's own window, and for the first time in the others.
    assert!(take("a", &[]).await.admitted && take("a", &both).await.admitted && take("a", &both).await.admitted);
    for _ in 0..5 {
        let refused = take("", &both).await;
        fixture.assert_waits(&refused, 60);
        assert_eq!(refused.window, "hour");
    }
    assert!(take("", &both[1..]).await.admitted);
    assert_eq!(take("", &both).await.window, "day", "the longest wait is named");
    assert!(take("", &[]).await.admitted);
    fixture.assert_waits(&take("", &[]).await, 1);
    assert!(fixture.send(TakeRequest { more: vec![window("alone", 1, 1)], ..Default::default() }).await.admitted);
}

async fn a_refund_frees_its_own_slot_once(fixture: Fixture) {
    let more = vec![window("hour", 2, 60)];
    let event = |id: &str| TakeRequest {
        key: fixture.key.clone(),
        event_id: id.into(),
        more: more.clone(),
        ..Default::default()
    };
    let take = async |id| fixture.send(event(id)).await.admitted;
    assert_eq!([take("a").await, take("b").await, take("c").await], [true, true, false]);
    for id in ["a", "a", "c", ""] {
        fixture.replicas[1].refund(service().request(RefundRequest { event: Some(event(id)) })).await.unwrap();
    }
    assert_eq!([take("c").await, take("a").await, take("b").await], [true, false, true]);
}

async fn a_mark_never_falls(fixture: Fixture) {
    for (index, (value, highest)) in
        [(0, 0), (9, 9), (10, 10), (2, 10), ((1 << 53) - 1, (1 << 53) - 1)].into_iter().enumerate()
    {
        let request = service().request(RaiseMarkRequest { key: fixture.key.clone(), value });
        assert_eq!(fixture.replicas[index % 2].raise_mark(request).await.unwrap().get_ref().value, highest);
    }
}

async fn a_full_window_leaves_other_keys_alone(mut fixture: Fixture) {
    fixture.replicas[0].readiness().await.unwrap();
    assert!(fixture.take(1, 1).await.admitted);
    fixture.assert_waits(&fixture.take(1, 1).await, 1);
    fixture.key.push_str(" {ü}\n");
    assert!(fixture.take(1, 1).await.admitted);
}

async fn bad_requests_are_refused_and_take_no_place(fixture: Fixture) {
    let good = TakeRequest { key: fixture.key.clone(), limit: 1, period_ms: MINUTE_MS, ..Default::default() };
    for bad in [
        TakeRequest { key: String::new(), ..good.clone() },
        TakeRequest { key: "k".repeat(513), ..good.clone() },
        TakeRequest { event_id: "i".repeat(65), ..good.clone() },
        TakeRequest { limit: 0, ..good.clone() },
        TakeRequest { more: vec![window("", 1, 1)], ..good.clone() },
        TakeRequest { more: vec![window("a", 0, 1)], ..good.clone() },
        TakeRequest { more: vec![window("a", 1, 1); 2], ..good.clone() },
        TakeRequest { period_ms: 0, ..good.clone() },
        TakeRequest { period_ms: u64::MAX, ..good.clone() },
    ] {
        assert_eq!(fixture.replicas[0].take(service().request(bad)).await.unwrap_err().code(), Code::InvalidArgument);
    }
    assert_eq!(fixture.replicas[0].take(Request::new(good)).await.unwrap_err().code(), Code::Unauthenticated);
    assert!(fixture.take(1, 1).await.admitted);
}
