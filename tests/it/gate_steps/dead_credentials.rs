//! An app that answers a dead credential as it would a visitor, and refuses it only on its `privileges` route.

use futures::future::join_all;
use serde_json::json;

use crate::harness::{Fixture, Reply, Topology, eventually, on_every_topology};

on_every_topology!(
    a_dead_credential_sends_and_parks_nothing,
    a_credential_that_dies_in_use_is_noticed,
    many_reads_share_a_check,
    a_route_that_fails_stops_nothing_and_is_noted,
);

const MORE: &str =
    "  erase: { description: A., effect: publish, confirm: human, request: { method: DELETE, path: /site } }
  ruled:
    description: A.
    effect: read
    require: [{ get: /rule, that: response.ok, else: Not now. }]
    request: { method: GET, path: /ruled }
";

async fn start(topology: Topology) -> Fixture {
    Fixture::start(topology, &format!("    privileges: {{ path: /me }}{}{MORE}", Fixture::PAGES)).await
}

fn checks(fixture: &Fixture) -> usize {
    fixture.app.requests().iter().filter(|seen| seen.target == "/me").count()
}

async fn a_dead_credential_sends_and_parks_nothing(topology: Topology) {
    let fixture = start(topology).await;
    fixture.app.on("/me", Reply::json(401, json!({})));
    let refused = fixture.read().await.expect("no_identity");
    assert!(refused.text().contains("HTTP 401") && refused.text().contains("&upstream=app&user=editor"));
    fixture.write().await.expect("no_identity");
    for tool in ["erase", "ruled"] {
        fixture.mcp.call(tool, json!({})).await.expect("no_identity");
    }
    assert_eq!(checks(&fixture), fixture.app.requests().len());
    assert_eq!(fixture.app.last().header("authorization").unwrap(), format!("Bearer {}", Fixture::CREDENTIAL));
    assert!(fixture.trail().await.iter().all(|line| line.ends_with("refused no_identity")));

    fixture.app.on("/me", Reply::json(200, json!({ "id": 1 })));
    fixture.read().await.expect("ok");
    fixture.app.on("/me", Reply::json(401, json!({})));
    fixture.stack.store_credential("editor --upstream app", "another-key").await;
    fixture.write().await.expect("no_identity");
}

async fn a_credential_that_dies_in_use_is_noticed(topology: Topology) {
    let fixture = start(topology).await;
    let use_and_kill = async || {
        fixture.app.on("/me", Reply::json(200, json!({ "id": 1 })));
        fixture.app.on("/pages/1", Reply::json(200, json!(["public", "draft"])));
        fixture.read().await.expect("ok");
        fixture.app.on("/me", Reply::json(401, json!({})));
    };
    for visitors_answer in [Reply::json(200, json!(["public"])), Reply::json(404, json!({}))] {
        use_and_kill().await;
        fixture.app.on("/pages/1", visitors_answer);
        fixture.read().await.expect("no_identity");
    }
    use_and_kill().await;
    fixture.app.on("/rule", Reply::json(403, json!({})));
    fixture.mcp.call("ruled", json!({})).await.expect("no_identity");

    fixture
        .reapply(
            &fixture.app.url,
            &format!("    privileges: {{ path: /me }}\nlimits: {{ calls_per_minute: 9999 }}{}", Fixture::PAGES),
        )
        .await;
    use_and_kill().await;
    let is_noticed = async || (fixture.read().await.outcome() == "no_identity").then_some(());
    eventually("it is noticed with no change in the answer", is_noticed).await;
}

async fn many_reads_share_a_check(topology: Topology) {
    let (fixture, started) = (start(topology).await, std::time::Instant::now());
    fixture.read().await.expect("ok");
    assert_eq!(checks(&fixture), 1);
    for _ in 0..20 {
        fixture.read().await.expect("ok");
        fixture.write().await.expect("ok");
    }
    assert!(join_all((0..20).map(|_| fixture.read())).await.iter().all(|answer| answer.outcome() == "ok"));
    assert!(checks(&fixture) as u64 <= 1 + started.elapsed().as_secs() / 2, "{} checks", checks(&fixture));
}

async fn a_route_that_fails_stops_nothing_and_is_noted(topology: Topology) {
    let fixture = start(topology).await;
    for (index, reply) in
        [Reply::json(503, json!({})), Reply::json(404, json!({})), Reply::Reset].into_iter().enumerate()
    {
        fixture.stack.store_credential("editor --upstream app", &format!("key-{index}")).await;
        fixture.app.on("/me", reply);
        let answer = fixture.read().await.expect("ok");
        assert!(answer.text() == r#"{"ok":true}"# && answer.body.contains("what a visitor may see"), "{answer:?}");
        fixture.write().await.expect("ok");
    }
}
