//! Loads that are within the limits and large when parsed. All six services share one process, and so one cap.

use std::time::Duration;

use futures::future::join_all;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{
    assistant_api::fixture::sign_in,
    harness::{Answer, Fixture, Reply, Service, Topology, call_with},
};

const CAP_MIB: u64 = 512;
const TOOLS: &str = "    timeout: 5m
limits: { calls_per_minute: 100000, answer_bytes: 8388608 }
audit: { arguments: full }
tools:
  look: { description: Look., effect: read, request: { method: GET, path: /look } }
  save:
    description: Save.
    effect: write
    input: &any { properties: { rows: {} } }
    request: { method: POST, path: /save, body: { rows: $rows } }
  named:
    description: Save if one member allows it.
    effect: write
    require: [{ get: /large, that: response.ok, else: No. }]
    request: { method: POST, path: /save }
  counted:
    description: Save if there are rows.
    effect: write
    require: [{ get: /large, that: size(response.rows) > 0, else: No. }]
    request: { method: POST, path: /save }
  ask:
    description: Ask.
    effect: publish
    confirm: human
    input: *any
    request: { method: POST, path: /ask, body: { rows: $rows } }
";

/// A list of about `bytes`, of the values that take most room when parsed.
fn dense_rows(bytes: usize) -> String {
    format!("[{}]", vec![r#"{"a":0}"#; bytes / 8].join(","))
}

/// Runs `load` while another user reads without pause. As under a container's limit, passing the cap ends the server.
async fn under_the_cap<T>(fixture: &mut Fixture, load: impl AsyncFnOnce(&Fixture) -> T) -> T {
    let peak = fixture.stack.process(Service::Gating).peak_memory();
    let operator = fixture.stack.operator().await;
    operator.add_member("other", "key").await;
    let other = fixture.stack.mcp(&operator.token("other", toolgate_proto::Surface::Mcp).await);
    let is_within = || assert!((1..=CAP_MIB).contains(&peak()), "the server has held {} MiB", peak());
    let mut served = 0;
    let result = tokio::select! {
        result = load(fixture) => result,
        _ = async { loop { is_within(); sleep(Duration::from_millis(5)).await } } => unreachable!(),
        _ = async { loop { other.call("look", json!({})).await.expect("ok"); served += 1 } } => unreachable!(),
    };
    is_within();
    println!("peak: {} MiB", peak());
    assert!(served > 0);
    result
}

#[tokio::test]
async fn dense_arguments_are_refused_and_long_text_is_served() {
    let mut fixture = Fixture::start(Topology::Embedded, TOOLS).await;
    let reader = fixture.stack.mcp(&fixture.stack.token("--user editor --scope read").await);
    let call = |rows: &str| call_with(&format!(r#""name":"save","arguments":{{"rows":{rows}}}"#));
    let (dense, text) = (call(&dense_rows(4_000_000)), call(&json!("x".repeat(4_000_000)).to_string()));
    under_the_cap(&mut fixture, async |fixture| {
        for (client, body, outcome) in [
            (&reader, &dense, "unknown_tool"),
            (&fixture.mcp, &dense, "invalid_arguments"),
            (&fixture.mcp, &text, "ok"),
        ] {
            let answers = join_all((0..10).map(|_| client.send_text(body))).await;
            let outcomes: Vec<_> = answers.iter().map(Answer::outcome).collect();
            let is_expected = |found: &String| [outcome, "http 503", "unavailable"].contains(&&**found);
            assert!(outcomes.iter().all(is_expected) && outcomes.contains(&outcome.into()), "{outcomes:?}");
        }
    })
    .await;
}

#[tokio::test]
async fn rules_that_read_large_answers_are_decided_or_refused() {
    let mut fixture = Fixture::start(Topology::Embedded, TOOLS).await;
    let large = format!(r#"{{"rows":{},"ok":true}}"#, dense_rows(7_000_000));
    fixture.app.on("/large", Reply::new(200, &[("content-type", "application/json")], &large));
    under_the_cap(&mut fixture, async |fixture| {
        for answer in join_all((0..8).map(|_| fixture.mcp.call("named", json!({})))).await {
            answer.expect("ok");
        }
        for answer in join_all((0..8).map(|_| fixture.mcp.call("counted", json!({})))).await {
            assert!(answer.text().contains("32 MiB"), "{}", answer.body);
        }
    })
    .await;
    assert_eq!(fixture.sent("/save"), 8);
}

#[tokio::test]
async fn large_cards_are_listed_in_pages() {
    let mut fixture = Fixture::start(Topology::Embedded, TOOLS).await;
    let admin = fixture.stack.mcp(&fixture.stack.add_admin().await);
    let person = sign_in(&fixture.stack, "admin", "full").await;
    under_the_cap(&mut fixture, async |_| {
        for number in 0..100 {
            admin.call("ask", json!({ "rows": [number, "x".repeat(400_000)] })).await.expect("ok");
        }
        let views = join_all((0..32).map(|_| person.get("actions?status=pending"))).await;
        assert!(views.iter().all(|view| [200, 503].contains(&view.status) && view.body.len() < 4 << 20));
        assert!(views.iter().any(|view| view.status == 200));

        let (mut listed, mut next) = (Vec::new(), Some(String::new()));
        while let Some(token) = next {
            let page = person.get(&format!("actions?status=pending&pageToken={token}")).await.json;
            listed.extend(page["actions"].as_array().unwrap().iter().map(|card| card["arguments"]["rows"][0].clone()));
            next = page["nextPageToken"].as_str().filter(|token| !token.is_empty()).map(Into::into);
        }
        assert_eq!(listed, (0..100).rev().map(Value::from).collect::<Vec<_>>());
    })
    .await;
}
