//! A key-value store whose entries expire: Redis, or SQL when there is no Redis.

use std::time::Duration;

use async_trait::async_trait;
use redis::{Cmd, cmd};
use toolgate_clock::{SharedClock, whole_ms};
use toolgate_store::{Database, Location, Migration, OpenError, Redis, SqlError, Trouble};

pub const MIGRATIONS: &[Migration] = &[Migration { name: "held", sql: include_str!("../../migrations/1_held.sql") }];

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error(transparent)]
    Sql(#[from] SqlError),
    #[error(transparent)]
    Redis(#[from] redis::RedisError),
}

#[async_trait]
pub(super) trait Backend: Send + Sync {
    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, Fault>;
    async fn put(&self, key: &str, value: Vec<u8>, ttl: Duration) -> Result<(), Fault>;
    /// Atomic: of any number of racing calls on a free key, exactly one gets `true`.
    async fn put_new(&self, key: &str, value: Vec<u8>, ttl: Duration) -> Result<bool, Fault>;
    async fn remove(&self, key: &str) -> Result<(), Fault>;
    /// Atomic: a value that has replaced it meanwhile stays, and of racing calls at most one gets `true`.
    async fn remove_if(&self, key: &str, value: Vec<u8>) -> Result<bool, Fault>;
    /// Makes a small write.
    async fn check(&self) -> Result<(), Trouble>;
    async fn close(&self) {}
}

pub(super) struct RedisBackend(pub Redis);

fn command(name: &str, key: &str) -> Cmd {
    cmd(name).arg(redis_key(key)).clone()
}

/// The format's version is part of the key, so a value of another format is never read or overwritten.
fn redis_key(key: &str) -> String {
    format!("toolgate:held:v1:{key}")
}

#[async_trait]
impl Backend for RedisBackend {
    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, Fault> {
        Ok(self.0.run(&command("GET", key)).await?)
    }

    async fn put(&self, key: &str, value: Vec<u8>, ttl: Duration) -> Result<(), Fault> {
        Ok(self.0.run(command("SET", key).arg(value).arg("PX").arg(whole_ms(ttl))).await?)
    }

    async fn put_new(&self, key: &str, value: Vec<u8>, ttl: Duration) -> Result<bool, Fault> {
        // A command may run twice, and no two sealed values are equal, so finding this one means that it was put.
        let script = "return redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2], 'NX') and 1 \
                      or redis.call('GET', KEYS[1]) == ARGV[1]";
        Ok(self.0.run(cmd("EVAL").arg(script).arg(1).arg(redis_key(key)).arg(value).arg(whole_ms(ttl))).await?)
    }

    async fn remove(&self, key: &str) -> Result<(), Fault> {
        Ok(self.0.run(&command("DEL", key)).await?)
    }

    async fn remove_if(&self, key: &str, value: Vec<u8>) -> Result<bool, Fault> {
        let script = "if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end return 0";
        Ok(self.0.run(cmd("EVAL").arg(script).arg(1).arg(redis_key(key)).arg(value)).await?)
    }

    async fn check(&self) -> Result<(), Trouble> {
        self.0.check().await
    }
}

pub(super) struct SqlBackend {
    database: Database,
    clock: SharedClock,
}

impl SqlBackend {
    pub(super) async fn open(location: &Location, clock: SharedClock) -> Result<Self, OpenError> {
        Ok(Self { database: Database::open(location, "gating", MIGRATIONS).await?, clock })
    }

    /// Each write also clears what has expired, so the table holds no more than one lifetime's worth.
    async fn write(&self, insert: &str, key: &str, value: Vec<u8>, ttl: Duration) -> Result<bool, Fault> {
        let now = self.clock.now_ms();
        let clear = self.database.statement("DELETE FROM held WHERE expires_at <= $1").with(now);
        let insert = self.database.statement(insert).with(key).with(value);
        let insert = insert.with(now.saturating_add_unsigned(whole_ms(ttl)));
        let writing = self.database.change(|change| {
            Box::pin(async move {
                clear.execute(change).await?;
                Ok(insert.execute(change).await? == 1)
            })
        });
        writing.await
    }
}

#[async_trait]
impl Backend for SqlBackend {
    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, Fault> {
        let select = self.database.statement("SELECT sealed FROM held WHERE key = $1 AND expires_at > $2");
        Ok(self.database.fetch(select.with(key).with(self.clock.now_ms())).await?.pop().map(|(sealed,)| sealed))
    }

    async fn put(&self, key: &str, value: Vec<u8>, ttl: Duration) -> Result<(), Fault> {
        let insert = "INSERT INTO held (key, sealed, expires_at) VALUES ($1, $2, $3) \
                      ON CONFLICT (key) DO UPDATE SET sealed = excluded.sealed, expires_at = excluded.expires_at";
        self.write(insert, key, value, ttl).await.map(drop)
    }

    async fn put_new(&self, key: &str, value: Vec<u8>, ttl: Duration) -> Result<bool, Fault> {
        let insert = "INSERT INTO held (key, sealed, expires_at) VALUES ($1, $2, $3) ON CONFLICT (key) DO NOTHING";
        self.write(insert, key, value, ttl).await
    }

    async fn remove(&self, key: &str) -> Result<(), Fault> {
        self.database.execute(self.database.statement("DELETE FROM held WHERE key = $1").with(key)).await?;
        Ok(())
    }

    async fn remove_if(&self, key: &str, value: Vec<u8>) -> Result<bool, Fault> {
        let delete = self.database.statement("DELETE FROM held WHERE key = $1 AND sealed = $2").with(key).with(value);
        Ok(self.database.execute(delete).await? == 1)
    }

    async fn check(&self) -> Result<(), Trouble> {
        self.database.check().await
    }

    async fn close(&self) {
        self.database.close().await;
    }
}

#[cfg(test)]
mod tests {
    use toolgate_clock::ManualClock;
    use toolgate_ids::random_secret;
    use toolgate_store::testing;

    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    async fn contract(backend: &dyn Backend) -> String {
        let key = random_secret("");
        assert_eq!(backend.get(&key).await.unwrap(), None);
        let (first, second) = tokio::join!(backend.put_new(&key, vec![1], HOUR), backend.put_new(&key, vec![2], HOUR));
        let (first, second) = (first.unwrap(), second.unwrap());
        assert_ne!(first, second);
        assert_eq!(backend.get(&key).await.unwrap(), Some(vec![if first { 1 } else { 2 }]));
        assert!(!backend.remove_if(&key, vec![9]).await.unwrap());
        assert!(!backend.put_new(&key, vec![3], HOUR).await.unwrap());
        let remove = || backend.remove_if(&key, vec![if first { 1 } else { 2 }]);
        let (first, second) = tokio::join!(remove(), remove());
        assert_ne!(first.unwrap(), second.unwrap());
        assert!(backend.put_new(&key, vec![3], HOUR).await.unwrap());
        backend.remove(&key).await.unwrap();
        assert!(backend.put_new(&key, vec![3], HOUR * 2).await.unwrap());
        backend.put(&key, vec![0, 255], HOUR).await.unwrap();
        assert_eq!(backend.get(&key).await.unwrap(), Some(vec![0, 255]));
        key
    }

    #[tokio::test]
    async fn sqlite_keeps_the_contract() {
        let (scratch, clock) = (testing::Scratch::sqlite().await, ManualClock::at_noon());
        let backend = SqlBackend::open(&scratch.location, clock.clone()).await.unwrap();
        let key = contract(&backend).await;
        clock.advance(HOUR);
        assert_eq!(backend.get(&key).await.unwrap(), None);
        assert!(backend.put_new(&key, vec![4], HOUR).await.unwrap());
    }

    #[tokio::test]
    #[ignore = "needs Redis: run scripts/test"]
    async fn redis_keeps_the_contract() {
        let backend = RedisBackend(Redis::connect(&testing::redis_url()).await.unwrap());
        let key = contract(&backend).await;
        let seconds_left: i64 = backend.0.run(&command("TTL", &key)).await.unwrap();
        assert!((1..=3600).contains(&seconds_left), "{seconds_left}");
    }
}
