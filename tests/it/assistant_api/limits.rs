//! A user's limit on messages, and a tool's own limit at approval.

use std::time::Instant;

use serde_json::json;

use super::{
    client::ApiAnswer,
    fixture::{ApiFixture, administrator, second_client},
};
use crate::harness::{Answer, Topology, on_every_topology};

on_every_topology!(
    the_21st_message_is_refused_and_decisions_are_not_messages,
    a_tools_own_limit_leaves_the_card_waiting
);

#[track_caller]
fn wait_in(answer: &Answer) -> u128 {
    assert_eq!(answer.refusal(), "429 rate_limited");
    let ms = answer.json["retryAfterMs"].as_u64().unwrap();
    assert_eq!(answer.headers["retry-after"], ms.div_ceil(1000).to_string());
    ms.into()
}

async fn the_21st_message_is_refused_and_decisions_are_not_messages(topology: Topology) {
    let mut setup = ApiFixture::start(topology).await;
    let ways = [setup.api.clone(), second_client(&mut setup.fixture.stack).await];
    let before_first = Instant::now();
    let early = setup.park_deletion("c", 1).await;
    let after_first = Instant::now();
    let (resumed, skipped) = (setup.park_deletion("d", 2).await, setup.park_deletion("e", 3).await);
    assert_eq!(setup.api.resume("c", &early, true).await.ending(), "success");
    for (count, api) in (4..=20).zip(ways.iter().cycle()) {
        assert_eq!(api.say(&format!("chat{}", count % 3), "Hello").await.ending(), "success", "message {count}");
    }
    for api in &ways {
        let least_passed = after_first.elapsed().as_millis();
        let passed = 300_000 - wait_in(&api.say("new", "One too many").await);
        assert!(
            (least_passed.saturating_sub(2)..=before_first.elapsed().as_millis() + 2).contains(&passed),
            "{passed}"
        );
    }
    assert!(!setup.prompts().contains("One too many"));

    // The official client resends the history with its decisions.
    let history = setup.api.get("sessions/d/messages").await.ok()["messages"].clone();
    let resume = json!([{ "interruptId": resumed["id"], "status": "resolved", "payload": { "approved": true } }]);
    let input = json!({ "threadId": "d", "runId": "r", "messages": history, "resume": resume });
    assert_eq!(setup.api.post("messages", input).await.ending(), "success");
    assert_eq!(setup.api.decide("skip", &skipped).await.ok()["status"], "skipped");
    assert_eq!(setup.dispatched(), ["/pages/1/delete", "/pages/2/delete"]);
    assert_eq!(administrator(&setup.fixture.stack, "other").await.say("own", "Hello").await.ending(), "success");
}

async fn a_tools_own_limit_leaves_the_card_waiting(topology: Topology) {
    let setup = ApiFixture::start(topology).await;
    setup.reapply(|manifest| manifest.replace("effect: delete", "effect: delete\n    calls_per_minute: 1")).await;
    let (first, second) = (setup.park_deletion("c", 1).await, setup.park_deletion("c", 2).await);
    setup.api.decide("approve", &first).await.ok();
    assert!((1..=60_000).contains(&wait_in(&setup.api.decide("approve", &second).await)));
    assert_eq!(setup.api.pending().await, [second]);
}
