//! A few users, or clients with no token, cannot take what the others need.

use futures::{StreamExt, future::join_all, stream};
use serde_json::json;
use tokio::net::TcpStream;
use toolgate_proto::Surface;

use super::tools;
use crate::harness::{Fixture, Mcp, Reply, Service, Topology, on_every_topology};

on_every_topology!(of_130_calls_parked_at_once_100_are_held);

async fn member(fixture: &Fixture, name: &str) -> Mcp {
    let operator = fixture.stack.operator().await;
    operator.add_member(name, "key").await;
    fixture.stack.mcp(&operator.token(name, Surface::Mcp).await)
}

#[tokio::test]
async fn users_with_64_slow_reads_each_leave_room_for_others() {
    let fixture =
        Fixture::start(Topology::Embedded, &format!("    timeout: 5m\n    max_concurrent: 128{}", Fixture::PAGES))
            .await;
    fixture.app.on("/pages/slow", Reply::Held);
    let mut slow = tokio::task::JoinSet::new();
    for (name, held) in [("first", 64), ("second", 96), ("third", 97), ("fourth", 98)] {
        let client = member(&fixture, name).await;
        for client in vec![client; 64] {
            slow.spawn(async move { client.call("get_page", json!({ "id": "slow" })).await });
        }
        fixture.app.until_seen(held).await;
    }
    fixture.read().await.expect("ok");
    fixture.write().await.expect("ok");
    assert_eq!(fixture.sent("/pages/slow"), 98);
}

#[tokio::test]
#[ignore = "opens 10,000 connections: run scripts/test"]
async fn idle_connections_with_no_token_shut_nobody_out() {
    let fixture = Fixture::start(Topology::Embedded, Fixture::PAGES).await;
    fixture.read().await.expect("ok");
    for url in [fixture.stack.url(), fixture.stack.grpc_url(Service::Gating)] {
        let connecting =
            stream::repeat(()).take(10_000).map(|()| TcpStream::connect(url.trim_start_matches("http://")));
        let idle: Vec<_> = connecting.buffer_unordered(100).map(Result::unwrap).collect().await;
        fixture.read().await.expect("ok");
        fixture.stack.mcp(&fixture.token).call("get_page", json!({ "id": "1" })).await.expect("ok");
        assert!(fixture.stack.operate("user list").await.stdout.contains("editor"));
        drop(idle);
    }
}

#[tokio::test]
async fn large_bodies_from_many_tokens_share_their_users_room() {
    let fixture = Fixture::start(Topology::Embedded, Fixture::PAGES).await;
    let (operator, mut stalled) = (fixture.stack.operator().await, Vec::new());
    let rest = format!("content-length: {}\r\n\r\n{}", 4 << 20, " ".repeat(40 << 10));
    for _ in 0..8 {
        let client = fixture.stack.mcp(&operator.token("editor", Surface::Mcp).await);
        stalled.extend(join_all((0..20).map(|_| client.send_over_tcp(&rest))).await);
    }
    member(&fixture, "other").await.call("create_page", json!({ "title": "x".repeat(3 << 20) })).await.expect("ok");
}

async fn of_130_calls_parked_at_once_100_are_held(topology: Topology) {
    let rest = format!("limits: {{ calls_per_minute: 1000 }}\naudit: {{ arguments: full }}{}", tools());
    let fixture = Fixture::start(topology, &rest).await;
    let admin = fixture.stack.mcp(&fixture.stack.add_admin().await);
    let park = |number| admin.call("ask", json!({ "note": format!("{number}{}", "x".repeat(30_000)) }));
    let answers = join_all((0..130).map(park)).await;
    let mut parked = answers.iter().filter(|answer| answer.outcome() == "ok").count();
    // Some may have found no room in memory, so the limit is also reached one by one.
    for number in 130..240 {
        parked += usize::from(park(number).await.outcome() == "ok");
    }
    assert_eq!((parked, fixture.stack.audit("--status pending").await.len()), (100, 100));
}
