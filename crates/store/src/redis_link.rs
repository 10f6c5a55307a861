//! One multiplexed Redis connection that reconnects by itself and never repeats a command.

use std::time::Duration;

use redis::{
    Client, RedisError, TlsCertificates,
    aio::{ConnectionManager, ConnectionManagerConfig},
};
use secrecy::{ExposeSecret, SecretString};

use crate::error::{OpenError, address};

const VARIABLE: &str = "TOOLGATE_REDIS_URL";
const TIMEOUT: Duration = Duration::from_secs(3);

/// A `rediss://` URL may name a private CA, as `?ca_file=PATH`.
pub async fn connect_redis(url: &SecretString) -> Result<ConnectionManager, OpenError> {
    let bad_url = || OpenError::BadUrl { variable: VARIABLE, example: "redis://host:6379" };
    let parsed = url::Url::parse(url.expose_secret().trim()).map_err(|_| bad_url())?;
    let store = format!("Redis at {}", address(&parsed, 6379));
    let refused = |cause| OpenError::Refused { store: store.clone(), variable: VARIABLE, cause };
    let client = match parsed.query_pairs().find(|(name, _)| name == "ca_file") {
        None => Client::open(parsed.as_str()).map_err(|_| bad_url())?,
        Some(_) if parsed.scheme() != "rediss" => return Err(refused("`ca_file` needs a rediss:// URL".into())),
        Some((_, path)) => {
            let pem =
                std::fs::read_to_string(&*path).map_err(|error| refused(format!("cannot read {path}: {error}")))?;
            let root_cert = Some(pem.trim_start_matches('\u{feff}').into());
            let client = Client::build_with_tls(parsed.as_str(), TlsCertificates { client_tls: None, root_cert });
            client.map_err(|error| refused(error.to_string()))?
        }
    };
    // With no retries a command fails at once while Redis is away, and the next one connects anew.
    let config = ConnectionManagerConfig::new()
        .set_number_of_retries(0)
        .set_connection_timeout(Some(TIMEOUT))
        .set_response_timeout(Some(TIMEOUT));
    let connect = async {
        let mut connection = ConnectionManager::new_with_config(client, config).await?;
        // Only a command shows that a password is missing.
        redis::cmd("PING").exec_async(&mut connection).await.map(|()| connection)
    };
    connect.await.map_err(|error| match is_transient(&error) {
        true => OpenError::Unreachable { store: store.clone(), variable: VARIABLE, cause: error.to_string() },
        false => refused(error.to_string()),
    })
}

/// Whether a failure to connect can go away with no change of settings.
fn is_transient(error: &RedisError) -> bool {
    match error.code() {
        Some(code) => !matches!(code, "NOAUTH" | "WRONGPASS" | "NOPERM" | "DENIED"),
        // Only the message tells a refused certificate from other I/O errors.
        None => error.is_io_error() && !error.to_string().contains("certificate"),
    }
}
