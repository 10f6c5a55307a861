//! One multiplexed Redis connection that mends itself and never repeats a command.

use std::time::Duration;

use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use secrecy::{ExposeSecret, SecretString};

use crate::{OpenError, address};

const VARIABLE: &str = "TOOLGATE_REDIS_URL";
const PATIENCE: Duration = Duration::from_secs(3);

pub async fn connect_redis(url: &SecretString) -> Result<ConnectionManager, OpenError> {
    let bad_url = || OpenError::BadUrl { variable: VARIABLE, example: "redis://host:6379" };
    let parsed = url::Url::parse(url.expose_secret().trim()).map_err(|_| bad_url())?;
    let client = redis::Client::open(parsed.as_str()).map_err(|_| bad_url())?;
    // With no retries a command fails at once while Redis is away, and the next one connects anew.
    let config = ConnectionManagerConfig::new()
        .set_number_of_retries(0)
        .set_connection_timeout(Some(PATIENCE))
        .set_response_timeout(Some(PATIENCE));
    ConnectionManager::new_with_config(client, config).await.map_err(|error| OpenError::Unreachable {
        store: format!("Redis at {}", address(&parsed, 6379)),
        variable: VARIABLE,
        cause: error.to_string(),
    })
}
