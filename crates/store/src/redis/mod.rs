//! One multiplexed connection to Redis, which is made anew when it breaks, goes silent or no longer leads to a primary.

mod address;
mod listen;
mod topology;

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared, try_join_all},
};
use parking_lot::Mutex;
use redis::{Cmd, ErrorKind, FromRedisValue, RedisError, RedisResult, ToRedisArgs, cmd};
use secrecy::SecretString;
use tokio::time::{sleep, timeout};

use self::{
    address::{Address, TIMEOUT, VARIABLE},
    topology::{Connection, Topology},
};
use crate::{error::OpenError, trouble::Trouble};

const SENTINEL_INTERVAL: Duration = Duration::from_secs(1);
const CHECK_TIMEOUT: Duration = Duration::from_millis(1500);
/// Enough keys that a check reaches each shard of a small Cluster.
const CLUSTER_CHECK_KEYS: u32 = 16;

/// A connection, or the attempt to make it, shared by all who need it.
type Attempt = Shared<BoxFuture<'static, RedisResult<Arc<Connection>>>>;

#[derive(Clone)]
pub struct Redis(Arc<Link>);

struct Link {
    topology: Arc<Topology>,
    current: Mutex<Option<Attempt>>,
}

/// A Lua script, which Redis is given whenever it does not know it.
pub struct Script {
    source: &'static str,
    digest: String,
}

impl Script {
    pub fn new(source: &'static str) -> Self {
        Self { source, digest: redis::Script::new(source).get_hash().into() }
    }
}

impl Redis {
    /// docs/running.md describes the URL.
    pub async fn connect(url: &SecretString) -> Result<Self, OpenError> {
        let address = Address::parse(url)?;
        let connecting = async {
            let topology = Arc::new(Topology::of(&address).await?);
            let redis = Self(Arc::new(Link { topology, current: Mutex::default() }));
            redis.0.attempt().await.map(|_| redis)
        };
        let redis = connecting.await.map_err(|error| {
            let (store, variable, cause) = (address.store.clone(), VARIABLE, address.explain(&error));
            match is_transient(&error) {
                true => OpenError::Unreachable { store, variable, cause },
                false => OpenError::Refused { store, variable, cause },
            }
        })?;
        if let Topology::Sentinel(_) = *redis.0.topology {
            tokio::spawn(follow_sentinels(Arc::downgrade(&redis.0)));
        }
        Ok(redis)
    }

    /// A connection is only found to be stale by using it, so `command` may run twice and must be safe to repeat.
    pub async fn run<T: FromRedisValue>(&self, command: &Cmd) -> RedisResult<T> {
        match self.0.run(command).await {
            Err(error) if is_stale(&error) && !error.is_timeout() => self.0.run(command).await,
            answer => answer,
        }
    }

    /// Like [`Self::run`]. In a Cluster, `keys` must share a slot.
    pub async fn evaluate<T: FromRedisValue>(
        &self,
        script: &Script,
        keys: &[String],
        arguments: impl ToRedisArgs,
    ) -> RedisResult<T> {
        match self.run(cmd("EVALSHA").arg(&script.digest).arg(keys.len()).arg(keys).arg(&arguments)).await {
            Err(error) if error.code() == Some("NOSCRIPT") => {
                self.run(cmd("EVAL").arg(script.source).arg(keys.len()).arg(keys).arg(&arguments)).await
            }
            answer => answer,
        }
    }

    /// Makes a small write.
    pub async fn check(&self) -> Result<(), Trouble> {
        let keys = if let Topology::Cluster(..) = *self.0.topology { CLUSTER_CHECK_KEYS } else { 1 };
        let writes = (0..keys).map(|key| async move { self.run::<()>(&small_write(key)).await });
        let written = timeout(CHECK_TIMEOUT, try_join_all(writes)).await;
        written.map_err(|_| Trouble::NoAnswer).inspect_err(|_| self.0.reconnect())?.map_err(|it| Trouble::from(&it))?;
        Ok(())
    }
}

impl Link {
    fn attempt(&self) -> Attempt {
        let connect = || {
            let topology = self.topology.clone();
            let attempt = async move { timeout(TIMEOUT, connect_to_primary(&topology)).await.map_err(timed_out)? };
            let attempt = attempt.boxed().shared();
            // Spawned, so that it goes on after its callers have given up.
            tokio::spawn(attempt.clone());
            attempt
        };
        self.current.lock().get_or_insert_with(connect).clone()
    }

    async fn run<T: FromRedisValue>(&self, command: &Cmd) -> RedisResult<T> {
        let attempt = self.attempt();
        let connection = attempt.clone().await.inspect_err(|_| self.give_up(&attempt))?;
        connection.run(command).await.inspect_err(|error| {
            if is_stale(error) {
                self.give_up(&attempt);
            }
        })
    }

    /// A newer attempt is left alone.
    fn give_up(&self, attempt: &Attempt) {
        self.current.lock().take_if(|current| current.ptr_eq(attempt));
    }

    fn reconnect(&self) {
        self.current.lock().take_if(|current| current.peek().is_some());
    }
}

/// A replica answers reads with old data, so it is not used at all. A primary that is full is.
async fn connect_to_primary(topology: &Topology) -> RedisResult<Arc<Connection>> {
    let connection = topology.connect().await?;
    match connection.run::<()>(&small_write(0)).await {
        Err(error) if Trouble::from(&error) != Trouble::Full => Err(error),
        _ => Ok(Arc::new(connection)),
    }
}

async fn follow_sentinels(link: Weak<Link>) {
    loop {
        sleep(SENTINEL_INTERVAL).await;
        let Some(link) = link.upgrade() else { return };
        let attempt = link.attempt();
        match attempt.clone().await {
            Ok(connection) if !link.topology.has_moved_from(&connection).await => {}
            _ => link.give_up(&attempt),
        }
    }
}

fn small_write(key: u32) -> Cmd {
    cmd("SET").arg(format!("toolgate:ready:{key}")).arg("").arg("PX").arg(1000).clone()
}

fn timed_out(late: tokio::time::error::Elapsed) -> RedisError {
    std::io::Error::from(late).into()
}

/// Whether another connection could do better.
fn is_stale(error: &RedisError) -> bool {
    error.is_io_error()
        || error.kind() == ErrorKind::ClusterConnectionNotFound
        || matches!(error.code(), Some("READONLY" | "MASTERDOWN" | "MOVED"))
}

/// Whether a failure to connect can go away with no change of settings.
fn is_transient(error: &RedisError) -> bool {
    match error.code() {
        Some("ERR") if error.to_string().contains("AUTH") => false,
        Some(code) => !matches!(code, "NOAUTH" | "WRONGPASS" | "NOPERM" | "DENIED"),
        // The Sentinels name no primary during an election.
        None if error.kind() == ErrorKind::MasterNameNotFoundBySentinel => true,
        // Only the message tells a refused certificate from other I/O errors.
        None => error.is_io_error() && !error.to_string().contains("certificate"),
    }
}
