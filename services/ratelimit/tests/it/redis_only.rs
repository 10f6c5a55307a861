//! What is particular to Redis: keys that expire, large lists, and a server that restarts.

use std::{path::Path, process::Stdio};

use redis::AsyncTypedCommands;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};
use tonic::Code;
use toolgate_proto::{TakeRequest, ratelimit_service_server::RatelimitService};
use toolgate_ratelimit::Ratelimit;
use toolgate_rpc::Lifecycle;
use toolgate_store::Redis;

use crate::fixture::{Fixture, MINUTE_MS, service, shared_redis};

#[tokio::test]
#[ignore = "needs Redis: run scripts/test"]
async fn a_key_expires_with_its_newest_event() {
    let fixture = Fixture::redis().await;
    fixture.take(5, 1).await;
    let left_ms = shared_redis().await.pttl(fixture.redis_key()).await.unwrap().raw();
    assert!((1..=60_001).contains(&left_ms), "{left_ms}");
}

#[tokio::test]
#[ignore = "needs Redis: run scripts/test"]
async fn a_window_of_100_000_events_drops_exactly_the_expired_ones() {
    let (fixture, mut redis) = (Fixture::redis().await, shared_redis().await);
    fixture.take(1, 1).await;
    let now: u64 = redis.lrange(fixture.redis_key(), 0, 0).await.unwrap()[0].parse().unwrap();
    redis.lpush(fixture.redis_key(), vec![now; 38_765]).await.unwrap();
    redis.lpush(fixture.redis_key(), vec![now - MINUTE_MS * 1000; 61_234]).await.unwrap();
    assert!(fixture.take(38_767, 1).await.admitted);
    fixture.assert_waits(&fixture.take(38_767, 1).await, 1);
    assert_eq!(redis.llen(fixture.redis_key()).await.unwrap(), 38_767);
}

#[tokio::test]
#[ignore = "needs Redis: run scripts/test"]
async fn an_event_from_a_clock_that_was_an_hour_fast_holds_its_slot_for_one_period() {
    let (fixture, mut redis) = (Fixture::redis().await, shared_redis().await);
    fixture.take(2, 1).await;
    let now: u64 = redis.lrange(fixture.redis_key(), 0, 0).await.unwrap()[0].parse().unwrap();
    redis.lset(fixture.redis_key(), 0, now + 60 * MINUTE_MS * 1000).await.unwrap();
    assert!(fixture.take(2, 1).await.admitted);
    fixture.assert_waits(&fixture.take(2, 1).await, 1);
    fixture.pass_minutes(1).await;
    assert!(fixture.take(1, 1).await.admitted);
}

async fn start_redis(socket: &Path) -> Child {
    let mut command = Command::new("redis-server");
    command.args(["--port", "0", "--save", "", "--unixsocket"]).arg(socket).current_dir(socket.parent().unwrap());
    let mut server = command.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut log = BufReader::new(server.stdout.as_mut().unwrap()).lines();
    while !log.next_line().await.unwrap().unwrap().to_lowercase().contains("ready to accept") {}
    server
}

#[tokio::test]
#[ignore = "needs redis-server: run scripts/test"]
async fn calls_fail_while_redis_is_down_and_work_once_it_is_back_empty() {
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("redis.sock");
    let mut server = start_redis(&socket).await;
    let connection = Redis::connect(&format!("unix://{}", socket.display()).into()).await.unwrap();
    let ratelimit = Ratelimit::in_redis(service(), connection);
    let take = async || {
        let request =
            service().request(TakeRequest { key: "key".into(), limit: 1, period_ms: MINUTE_MS, ..Default::default() });
        ratelimit.take(request).await.map(|answer| answer.get_ref().admitted).map_err(|status| status.code())
    };
    assert_eq!([take().await, take().await], [Ok(true), Ok(false)]);

    server.kill().await.unwrap();
    server = start_redis(&socket).await;
    assert_eq!([take().await, take().await], [Ok(true), Ok(false)], "after a restart that no call noticed");

    server.kill().await.unwrap();
    assert_eq!(take().await, Err(Code::Unavailable));
    assert_eq!(ratelimit.readiness().await.unwrap_err(), "the rate limiter's Redis does not answer");
    let _server = start_redis(&socket).await;
    assert_eq!([take().await, take().await], [Ok(true), Ok(false)], "after an outage");
}
