//! Exposure only rises, and known destinations are bounded.

use std::{collections::HashMap, ops::Range, time::Duration};

use tonic::Code;
use toolgate_proto::Exposure;
use toolgate_store::{Location, on_every_database};

use crate::fixture::{Fixture, assert_refused};

on_every_database!(
    no_request_lowers_an_exposure,
    the_oldest_vouched_destinations_give_way_and_all_expire,
    an_owner_sees_and_forgets_an_agents_destinations_up_to_a_limit,
);

fn digests(numbers: Range<u32>) -> Vec<String> {
    numbers.map(|number| number.to_string()).collect()
}

async fn count_known(fixture: &Fixture, user: &str, numbers: Range<u32>) -> usize {
    let found = call!(service, fixture, find_destinations, workspace: "acme", user: user, digests: digests(numbers));
    found.await.unwrap().destinations.len()
}

async fn no_request_lowers_an_exposure(location: &Location) {
    let fixture = Fixture::acme(location).await;
    let (tools, parked_calls) = (vec!["b".into(), "a".into()], vec!["call".into()]);
    let highest = Exposure { read_time_ms: 2, tools, parked_calls, parked_until_ms: i64::MAX };
    for exposure in [highest.clone(), Exposure { read_time_ms: 1, ..Default::default() }] {
        call!(service, fixture, raise_exposure, workspace: "acme", user: "editor", exposure: exposure).await.unwrap();
    }
    assert_eq!(fixture.resolve(&fixture.token().await).await.unwrap().context.unwrap().exposure, Some(highest));
    let unknown = call!(service, fixture, raise_exposure, workspace: "acme", user: "nobody").await;
    assert_refused(unknown, Code::NotFound, "no user");
}

async fn the_oldest_vouched_destinations_give_way_and_all_expire(location: &Location) {
    let fixture = Fixture::acme(location).await;
    for first in (0..12_000).step_by(2_000) {
        let digests = digests(first..first + 2_000);
        call!(service, fixture, vouch_for_destinations, workspace: "acme", user: "editor",
            voucher: "v", digests: digests)
        .await
        .unwrap();
        fixture.clock.advance(Duration::from_secs(1));
    }
    assert_eq!(count_known(&fixture, "editor", 1_990..2_010).await, 10);
    fixture.clock.advance(Duration::from_hours(30 * 24));
    assert_eq!(count_known(&fixture, "editor", 11_990..12_000).await, 0);
}

async fn an_owner_sees_and_forgets_an_agents_destinations_up_to_a_limit(location: &Location) {
    let fixture = Fixture::acme(location).await;
    call!(operator, fixture, add_user, name: "agent", owner: "editor").await.unwrap();
    let remember = async |numbers| {
        let values: HashMap<_, _> = digests(numbers).into_iter().map(|it| (it.clone(), format!("to {it}"))).collect();
        call!(service, fixture, remember_destinations, workspace: "acme", user: "agent",
            approver: "editor", values: values)
        .await
    };
    remember(0..999).await.unwrap();
    assert_refused(remember(999..1_001).await, Code::ResourceExhausted, "1,000");
    fixture.clock.advance(Duration::from_secs(1));
    remember(998..1_000).await.unwrap();

    let session = fixture.session("editor").await;
    let first = with!(&session, fixture, list_own_destinations, page_size: 1_u32).await.unwrap();
    let [newest] = first.destinations.try_into().unwrap();
    assert_eq!([newest.user, newest.value], ["agent", "to 999"]);
    let rest = with!(&session, fixture, list_own_destinations, page_token: first.next_page_token).await.unwrap();
    assert_eq!(rest.destinations.len(), 999);
    with!(&session, fixture, forget_own_destination, id: newest.id).await.unwrap();
    assert_eq!([count_known(&fixture, "agent", 990..1_001).await, count_known(&fixture, "editor", 0..9).await], [9, 0]);
}
