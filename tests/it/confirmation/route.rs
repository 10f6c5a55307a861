//! `confirm: route`: the app's own dry run is the preview, and an answer that is not a dry run allows no confirmation.

use serde_json::json;

use super::{Client, TOOLS, confirmed, sent};
use crate::harness::{Fixture, Reply, Topology, on_every_topology};

on_every_topology!(
    the_dry_run_is_the_preview,
    an_answer_that_is_no_dry_run_switches_the_tool_off,
    an_unreadable_answer_is_unknown_for_that_call_alone,
    a_dry_run_that_fails_arms_nothing,
    a_confirmation_whose_answer_is_lost_is_not_sent_again,
);

const DRY: &str = r#"/schedule {"id":1,"confirm":false}"#;
const REAL: &str = r#"/schedule {"id":1,"confirm":true}"#;

fn dry_run() -> Reply {
    Reply::json(200, json!({ "dryRun": true, "wouldSchedule": 1 }))
}

async fn the_dry_run_is_the_preview(topology: Topology) {
    let fixture = Fixture::start(topology, TOOLS).await;
    for client in Client::both(&fixture.stack).await {
        client.expect("not_previewed", "schedule", confirmed(1)).await;
        fixture.app.on("/schedule", dry_run());
        let preview = client.value("schedule", json!({ "id": 1 })).await;
        let expected = json!({
            "dryRun": true, "wouldSchedule": 1, "description": "Schedule a page.", "app": "app",
            "request": { "method": "POST", "url": format!("{}/schedule", fixture.app.url), "body": r#"{"id":1}"# },
            "instruction": preview["instruction"],
        });
        assert_eq!(preview, expected);
        assert!(preview["instruction"].as_str().unwrap().contains("confirm: true"), "{preview}");

        fixture.app.on("/schedule", Reply::json(200, json!({ "scheduled": 1 })));
        assert_eq!(client.value("schedule", confirmed(1)).await, json!({ "scheduled": 1 }));
        client.expect("not_previewed", "schedule", confirmed(1)).await;
    }
    assert_eq!(sent(&fixture.app), [DRY, REAL].repeat(2));
    let refused = "schedule refused not_previewed";
    assert_eq!(fixture.trail().await, [refused, "schedule previewed", "schedule confirmed", refused].repeat(2));
}

async fn an_answer_that_is_no_dry_run_switches_the_tool_off(topology: Topology) {
    let Fixture { stack, app, .. } = &Fixture::start(topology, TOOLS).await;
    let bodies = [json!({ "scheduled": 1 }), json!({ "dryRun": false }), json!({ "dryRun": "true" }), json!([true])];
    let replies = bodies.map(|body| Reply::json(200, body)).into_iter().chain([Reply::new(204, &[], "")]);
    for (reply, client) in replies.zip(Client::both(stack).await.iter().cycle()) {
        app.on("/schedule", reply);
        let message = client.expect("outcome_unknown", "schedule", json!({ "id": 1 })).await;
        assert!(message.contains("switched off"), "{message}");
        client.expect("disabled", "schedule", json!({ "id": 1 })).await;
        stack.operate("tool enable schedule").await;
        client.expect("not_previewed", "schedule", confirmed(1)).await;
    }
    assert_eq!(sent(app), [DRY; 5]);
    assert_eq!(stack.audit("--tool schedule --status unknown").await.len(), 5);
}

async fn an_unreadable_answer_is_unknown_for_that_call_alone(topology: Topology) {
    let Fixture { stack, app, .. } = &Fixture::start(topology, TOOLS).await;
    let replies = [
        Reply::CloseAfter("HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{\"dryRun\":true"),
        Reply::CloseAfter("HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n2\r\n{}\r\n"),
        Reply::CloseAfter("HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n\r\n{\"pages\":[1,"),
        Reply::CloseAfter("HTTP/1.1 200 OK\r\ncontent-length: 9000000\r\n\r\n{"),
        Reply::Bytes(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n\xff\x00".as_slice().into()),
    ];
    for (reply, client) in replies.into_iter().zip(Client::both(stack).await.iter().cycle()) {
        app.on("/schedule", reply);
        let message = client.expect("outcome_unknown", "schedule", json!({ "id": 1 })).await;
        assert!(message.contains("nothing to confirm"), "{message}");
        client.expect("not_previewed", "schedule", confirmed(1)).await;
    }
    assert_eq!(sent(app), [DRY; 5]);
    assert_eq!(stack.audit("--tool schedule --status unknown").await.len(), 5);
}

async fn a_dry_run_that_fails_arms_nothing(topology: Topology) {
    let Fixture { stack, app, .. } = &Fixture::start(topology, TOOLS).await;
    for client in Client::both(stack).await {
        let refusal = Reply::json(403, json!({ "dryRun": true }));
        for (reply, outcome) in [(refusal, "upstream_refused"), (Reply::Reset, "outcome_unknown")] {
            app.on("/schedule", reply);
            client.expect(outcome, "schedule", json!({ "id": 1 })).await;
            client.expect("not_previewed", "schedule", confirmed(1)).await;
        }
    }
    assert_eq!(sent(app), [DRY; 4]);
}

async fn a_confirmation_whose_answer_is_lost_is_not_sent_again(topology: Topology) {
    let Fixture { stack, app, .. } = &Fixture::start(topology, TOOLS).await;
    for client in Client::both(stack).await {
        app.on("/schedule", dry_run());
        client.value("schedule", json!({ "id": 1 })).await;
        app.on("/schedule", Reply::Reset);
        client.expect("outcome_unknown", "schedule", confirmed(1)).await;
        client.expect("not_previewed", "schedule", confirmed(1)).await;
    }
    assert_eq!(sent(app), [DRY, REAL].repeat(2));
}
