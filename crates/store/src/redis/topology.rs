//! One server, a primary that Sentinels choose, or a Cluster: finding out which it is, and connecting to its primary.

use std::collections::HashMap;

use redis::{
    Client, Cmd, ConnectionAddr, ErrorKind, FromRedisValue, RedisError, RedisResult, Value,
    aio::{MultiplexedConnection, PubSub},
    cluster::ClusterClient,
    cluster_async::ClusterConnection,
    cmd,
    sentinel::SentinelClient,
};
use tokio::sync::Mutex;

use super::address::{Address, connection_config};

pub(super) enum Topology {
    Single(Client),
    Sentinel(Mutex<SentinelClient>),
    /// With a client for each node that the URL names.
    Cluster(ClusterClient, Vec<Client>),
}

#[derive(Clone)]
pub(super) enum Connection {
    Single(MultiplexedConnection, ConnectionAddr),
    Cluster(ClusterConnection),
}

impl Connection {
    pub async fn run<T: FromRedisValue>(&self, command: &Cmd) -> RedisResult<T> {
        match self {
            Self::Single(connection, _) => command.query_async(&mut connection.clone()).await,
            Self::Cluster(connection) => command.query_async(&mut connection.clone()).await,
        }
    }
}

impl Topology {
    /// Asks the first node that answers.
    pub async fn of(address: &Address) -> RedisResult<Self> {
        if let Some(name) = &address.sentinel {
            return Ok(Self::Sentinel(address.sentinel_client(name)?.into()));
        }
        let mut found = Err(misconfigured("it names no server"));
        for node in &address.nodes {
            found = Self::told_by(address.client(node)?, address).await;
            if found.is_ok() {
                break;
            }
        }
        found
    }

    async fn told_by(client: Client, address: &Address) -> RedisResult<Self> {
        let mut connection = client.get_multiplexed_async_connection_with_config(&connection_config()).await?;
        // Only a command shows that a password is missing.
        cmd("PING").exec_async(&mut connection).await?;
        // A proxy that does not know this command stands for one server.
        let hello: HashMap<String, Value> = cmd("HELLO").query_async(&mut connection).await.unwrap_or_default();
        match hello.get("mode").and_then(|mode| String::from_redis_value_ref(mode).ok()).as_deref() {
            Some("cluster") => {
                let nodes = address.nodes.iter().map(|node| address.client(node)).collect::<Result<_, _>>()?;
                Ok(Self::Cluster(address.cluster_client()?, nodes))
            }
            Some("sentinel") => {
                let primaries: Vec<HashMap<String, String>> =
                    cmd("SENTINEL").arg("MASTERS").query_async(&mut connection).await?;
                let names: Vec<_> = primaries.iter().filter_map(|primary| primary.get("name")).collect();
                match (names.as_slice(), client.get_connection_info().redis_settings().password()) {
                    ([only], None) => Ok(Self::Sentinel(address.sentinel_client(only)?.into())),
                    _ => Err(misconfigured("it is a Sentinel, so add ?sentinel=NAME with its name for the primary")),
                }
            }
            _ if address.nodes.len() > 1 => Err(misconfigured("`node` is for Sentinels or a Cluster")),
            _ => Ok(Self::Single(client)),
        }
    }

    pub async fn connect(&self) -> RedisResult<Connection> {
        let client = match self {
            Self::Cluster(client, _) => return Ok(Connection::Cluster(client.get_async_connection().await?)),
            Self::Sentinel(sentinels) => sentinels.lock().await.async_get_client().await?,
            Self::Single(client) => client.clone(),
        };
        let connection = client.get_multiplexed_async_connection_with_config(&connection_config()).await?;
        Ok(Connection::Single(connection, client.get_connection_info().addr().clone()))
    }

    /// Any node of a Cluster hears all that is published, so each `attempt` tries another.
    pub async fn listener(&self, attempt: usize) -> RedisResult<PubSub> {
        let client = match self {
            Self::Cluster(_, nodes) => nodes.iter().cycle().nth(attempt % nodes.len().max(1)).cloned(),
            Self::Sentinel(sentinels) => Some(sentinels.lock().await.async_get_client().await?),
            Self::Single(client) => Some(client.clone()),
        };
        client.ok_or_else(|| misconfigured("it names no server"))?.get_async_pubsub().await
    }

    /// Whether the Sentinels now name another primary. The former one may take writes for a while, and then lose them.
    pub async fn has_moved_from(&self, connection: &Connection) -> bool {
        let (Self::Sentinel(sentinels), Connection::Single(_, address)) = (self, connection) else { return false };
        let primary = sentinels.lock().await.async_get_client().await;
        primary.is_ok_and(|primary| primary.get_connection_info().addr().to_string() != address.to_string())
    }
}

fn misconfigured(cause: &'static str) -> RedisError {
    (ErrorKind::InvalidClientConfig, cause).into()
}
