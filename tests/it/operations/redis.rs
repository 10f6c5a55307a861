//! A Redis that is demoted, goes silent, fills up, empties, or has its clock stepped.

use redis::{Value, cmd};
use serde_json::json;
use toolgate_proto::gating_service_server::GatingService;

use super::{on_redis, tools};
use crate::harness::{RedisServer, Relay, Service, WallClock, as_holder_of, eventually};

async fn tell(redis: &RedisServer, line: &str) -> Value {
    let words: Vec<_> = line.split(' ').collect();
    cmd(words[0]).arg(&words[1..]).query_async(&mut redis.connect().await.unwrap()).await.unwrap()
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run scripts/test"]
async fn a_demoted_primary_and_a_silent_connection_are_left() {
    let (former, successor) = (RedisServer::start().await, RedisServer::start().await);
    let address = Relay::to(&former.url).await;
    let fixture = on_redis(&address.url).await;
    let until_a_payment_works = async || {
        eventually("a payment works", async || {
            fixture.mcp.call("pay", json!({})).await;
            (fixture.mcp.call("pay", json!({ "confirm": true })).await.outcome() == "ok").then_some(())
        })
        .await;
    };
    tell(&former, &format!("REPLICAOF 127.0.0.1 {}", successor.server.port.address.port())).await;
    fixture.until_readyz(503, &["read-only"]).await;
    address.point_to(&successor.url);
    until_a_payment_works().await;

    address.silence_connections();
    until_a_payment_works().await;
    fixture.until_readyz(200, &[]).await;
    assert_eq!(fixture.sent("/pay"), 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run scripts/test"]
async fn a_full_redis_is_unready_with_the_cause_and_stops_still_work() {
    let redis = RedisServer::start().await;
    let fixture = on_redis(&redis.url).await;
    tell(&redis, "CONFIG SET maxmemory 1").await;
    fixture.until_readyz(503, &["is full"]).await;
    fixture.stack.operate("read-only on").await;
    tell(&redis, "CONFIG SET maxmemory 0").await;
    fixture.until_readyz(200, &[]).await;
    fixture.write().await.expect("read_only");
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run scripts/test"]
async fn after_redis_has_emptied_a_repeat_says_that_the_approved_call_ran() {
    let redis = RedisServer::start().await;
    let fixture = on_redis(&redis.url).await;
    let admin = fixture.stack.mcp(&fixture.stack.add_admin().await);
    let person = fixture.stack.token("--user admin --scope full --surface assistant").await.secret;
    let approval = fixture.stack.approval_of(&person, admin.call("ask", json!({})).await).await;
    fixture.stack.grpc(Service::Gating).await.decide_action(as_holder_of(&person, approval)).await.unwrap();

    tell(&redis, "FLUSHALL").await;
    let repeat = admin.call("ask", json!({})).await;
    assert!(repeat.body.contains(" ran ") && !repeat.body.contains("Nothing has changed"), "{}", repeat.body);
    assert_eq!(fixture.sent("/ask"), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL, Redis and libfaketime: run scripts/test"]
async fn a_window_recovers_from_a_clock_that_was_fast() {
    let clock = WallClock::new();
    let redis = RedisServer::start_with(clock.env()).await;
    let fixture = on_redis(&redis.url).await;
    fixture.reapply(&fixture.app.url, &format!("limits: {{ calls_per_minute: 1 }}{}", tools())).await;
    let seconds = async || redis::from_redis_value::<(u64, u64)>(tell(&redis, "TIME").await).unwrap().0;
    let half_way = seconds().await + 1800;
    clock.set("+1h");
    eventually("the clock is fast", async || (seconds().await > half_way).then_some(())).await;
    fixture.read().await.expect("ok");
    clock.set("+0");
    eventually("the clock is right", async || (seconds().await < half_way).then_some(())).await;

    let refused = fixture.read().await.expect("rate_limited");
    let numbers = refused.text().split(' ').filter_map(|word| word.parse::<u64>().ok());
    assert!(matches!(numbers.max(), Some(2..=60)), "{}", refused.text());
}
