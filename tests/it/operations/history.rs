//! No user can push another's changes out of the log, or pass a budget by holding many tokens.

use futures::future::join_all;
use serde_json::json;
use toolgate_proto::Surface;

use super::tools;
use crate::harness::{Fixture, Mcp, Reply, Topology, eventually, on_every_topology};

on_every_topology!(a_flood_of_refused_writes_erases_nobodys_history, a_budget_counts_over_all_of_a_users_tokens);

async fn many_clients(fixture: &Fixture, count: usize) -> Vec<Mcp> {
    let operator = fixture.stack.operator().await;
    let tokens = join_all((0..count).map(|_| operator.token("editor", Surface::Mcp))).await;
    tokens.iter().map(|token| fixture.stack.mcp(token)).collect()
}

async fn a_flood_of_refused_writes_erases_nobodys_history(topology: Topology) {
    let fixture = Fixture::start(topology, &format!("audit: {{ keep: 100 }}{}", tools())).await;
    let admin = fixture.stack.mcp(&fixture.stack.add_admin().await);
    admin.call("create_page", json!({ "title": "Kept" })).await.expect("ok");
    admin.call("get_page", json!({ "id": "1" })).await.expect("ok");
    // A preview that nobody confirms must not hold up the trimming that is waited for below.
    fixture.mcp.call("pay", json!({})).await.expect("ok");
    fixture.app.on("/pages", Reply::json(403, json!({})));
    let flood = many_clients(&fixture, 25).await.into_iter().map(async |client| {
        for _ in 0..12 {
            assert_ne!(client.call("create_page", json!({ "title": "No" })).await.outcome(), "ok");
            client.call("get_page", json!({ "id": "1" })).await.expect("ok");
        }
    });
    join_all(flood).await;
    let reads = async || fixture.stack.audit("--tool get_page").await.len();
    eventually("the reads are trimmed", async || (reads().await < 200).then_some(())).await;
    assert_eq!(fixture.stack.audit("--user admin --tool create_page").await.len(), 1);
    assert_eq!(fixture.stack.audit("--user editor --tool create_page").await.len(), 300);
    fixture.mcp.call("pay", json!({ "confirm": true })).await.expect("ok");
}

async fn a_budget_counts_over_all_of_a_users_tokens(topology: Topology) {
    let limits = "limits: { budgets: [{ effects: [write], count: 3, per: 24h }] }";
    let fixture = Fixture::start(topology, &format!("{limits}{}", tools())).await;
    let (nobody, keys) = (crate::harness::Port::reserve(), format!("{limits}\n"));
    fixture.move_app(&nobody.url(), &keys).await;
    for _ in 0..4 {
        assert!(fixture.write().await.expect("upstream_failed").text().contains("nothing was sent"));
    }
    fixture.move_app(&fixture.app.url, &keys).await;
    fixture.reapply(&fixture.app.url, &format!("{limits}{}", tools())).await;
    fixture.stack.operate("tool enable pay").await;
    let clients = many_clients(&fixture, 8).await;
    let answers = join_all(clients.iter().map(|client| client.call("create_page", json!({ "title": "Hello" })))).await;
    assert_eq!(answers.iter().filter(|answer| answer.outcome() == "ok").count(), 3);
    assert!(fixture.write().await.expect("rate_limited").text().contains("budget of 3 write calls"));
    assert_eq!(fixture.sent("/pages"), 3);

    fixture.read().await.expect("ok");
    fixture.mcp.call("pay", json!({})).await.expect("ok");
    fixture.mcp.call("pay", json!({ "confirm": true })).await.expect("ok");
    let admin = fixture.stack.mcp(&fixture.stack.add_admin().await);
    admin.call("create_page", json!({ "title": "Hello" })).await.expect("ok");
}

#[tokio::test]
async fn a_user_has_a_daily_budget_that_nobody_set() {
    let fixture = Fixture::start(Topology::Embedded, &format!("limits: {{ calls_per_minute: 1 }}{}", tools())).await;
    let clients = many_clients(&fixture, 101).await;
    for client in &clients[1..] {
        client.call("create_page", json!({ "title": "Hello" })).await.expect("ok");
    }
    assert!(fixture.write().await.expect("rate_limited").text().contains("100 changes a day"));
    clients[0].call("get_page", json!({ "id": "1" })).await.expect("ok");
}
