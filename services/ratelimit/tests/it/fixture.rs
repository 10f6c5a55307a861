//! Two replicas on one back end, one window of their own, and a way to make time pass in it.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use redis::{AsyncTypedCommands, Client, aio::MultiplexedConnection};
use secrecy::ExposeSecret;
use toolgate_clock::{ManualClock, whole_ms};
use toolgate_ids::random_secret;
use toolgate_proto::{TakeRequest, TakeResponse, ratelimit_service_server::RatelimitService};
use toolgate_ratelimit::Ratelimit;
use toolgate_rpc::credentials::ServiceToken;
use toolgate_store::{Redis, testing::redis_url};

pub const MINUTE_MS: u64 = 60_000;

pub fn service() -> ServiceToken {
    ServiceToken::new(&"s".repeat(32)).unwrap()
}

pub async fn shared_redis() -> MultiplexedConnection {
    Client::open(redis_url().expose_secret()).unwrap().get_multiplexed_async_connection().await.unwrap()
}

pub struct Fixture {
    pub replicas: [Arc<Ratelimit>; 2],
    pub key: String,
    time: Time,
}

enum Time {
    Manual(Arc<ManualClock>),
    Redis { connection: MultiplexedConnection, started: Instant },
}

impl Fixture {
    pub async fn memory() -> Self {
        let clock = ManualClock::at_noon();
        let only = Ratelimit::in_memory(service(), clock.clone());
        Self { replicas: [only.clone(), only], key: random_secret("test:"), time: Time::Manual(clock) }
    }

    pub async fn redis() -> Self {
        let replica = async || Ratelimit::in_redis(service(), Redis::connect(&redis_url()).await.unwrap());
        let replicas = [replica().await, replica().await];
        let time = Time::Redis { connection: shared_redis().await, started: Instant::now() };
        Self { replicas, key: random_secret("test:"), time }
    }

    pub fn redis_key(&self) -> String {
        format!("toolgate:window:v1:{}", self.key)
    }

    pub async fn take(&self, limit: u32, minutes: u64) -> TakeResponse {
        self.take_as("", limit, minutes).await
    }

    pub async fn take_as(&self, id: &str, limit: u32, minutes: u64) -> TakeResponse {
        self.send(TakeRequest { limit, period_ms: minutes * MINUTE_MS, event_id: id.into(), ..Default::default() })
            .await
    }

    pub async fn send(&self, request: TakeRequest) -> TakeResponse {
        let request = TakeRequest { key: self.key.clone(), ..request };
        self.replicas[fastrand::usize(..2)].take(service().request(request)).await.unwrap().into_inner()
    }

    pub async fn pass_minutes(&self, minutes: u64) {
        match &self.time {
            Time::Manual(clock) => clock.advance(Duration::from_millis(minutes * MINUTE_MS)),
            // Redis's clock cannot be moved, so the events are moved back instead.
            Time::Redis { connection, .. } => {
                let (mut connection, key) = (connection.clone(), self.redis_key());
                for (index, time) in (0..).zip(connection.lrange(&key, 0, -1).await.unwrap()) {
                    let earlier = time.parse::<u64>().unwrap() - minutes * MINUTE_MS * 1000;
                    connection.lset(&key, index, earlier).await.unwrap();
                }
            }
        }
    }

    /// Exact on a manual clock. On Redis's, the wait is shorter by at most the time that the test has taken.
    #[track_caller]
    pub fn assert_waits(&self, answer: &TakeResponse, minutes: u64) {
        let slack = match &self.time {
            Time::Manual(_) => 0,
            Time::Redis { started, .. } => whole_ms(started.elapsed()) + 1,
        };
        let expected = (minutes * MINUTE_MS).saturating_sub(slack)..=minutes * MINUTE_MS;
        assert!(!answer.admitted && expected.contains(&answer.retry_after_ms), "{answer:?} is not in {expected:?}");
    }
}
