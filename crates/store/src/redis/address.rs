//! What a Redis URL names: the servers to ask, how to log in, and the CA to trust.

use std::time::Duration;

use redis::{
    AsyncConnectionConfig, Client, ConnectionInfo, IntoConnectionInfo, RedisResult, TlsCertificates, TlsMode,
    cluster::ClusterClient,
    sentinel::{SentinelClient, SentinelClientBuilder, SentinelServerType},
};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::error::{OpenError, address};

pub(super) const VARIABLE: &str = "TOOLGATE_REDIS_URL";
/// Short enough that a call which meets a silent server still has time to be recorded as refused.
pub(super) const TIMEOUT: Duration = Duration::from_secs(3);

/// The last four are the redis crate's own.
const PARAMETERS: [&str; 8] = ["node", "sentinel", "sentinel_password", "ca_file", "protocol", "db", "user", "pass"];

pub(super) struct Address {
    /// How errors name the store.
    pub store: String,
    /// The URL's own server, and then each `node`.
    pub nodes: Vec<ConnectionInfo>,
    /// The name under which Sentinels know the primary.
    pub sentinel: Option<String>,
    pub sentinel_password: Option<String>,
    certificates: Option<TlsCertificates>,
    is_tls: bool,
}

pub(super) fn connection_config() -> AsyncConnectionConfig {
    AsyncConnectionConfig::new().set_connection_timeout(Some(TIMEOUT)).set_response_timeout(Some(TIMEOUT))
}

impl Address {
    pub fn parse(url: &SecretString) -> Result<Self, OpenError> {
        let bad_url = || OpenError::BadUrl {
            variable: VARIABLE,
            example: "redis://host:6379, with any further host as ?node=host:port",
        };
        let url = Url::parse(url.expose_secret().trim()).map_err(|_| bad_url())?;
        let store = format!("Redis at {}", address(&url, 6379));
        let refused = |cause| OpenError::Refused { store: store.clone(), variable: VARIABLE, cause };
        let named = |name: &'static str| url.query_pairs().filter(move |(key, _)| key == name).map(|pair| pair.1);
        // The name is not quoted, since a mistyped URL can put a password there.
        if url.query_pairs().any(|(name, _)| !PARAMETERS.contains(&&*name)) {
            return Err(refused(format!("it has an unknown parameter; use only: {}", PARAMETERS.join(", "))));
        }
        let is_tls = url.scheme() == "rediss";
        let certificates = match named("ca_file").next() {
            None => None,
            Some(_) if !is_tls => return Err(refused("`ca_file` needs a rediss:// URL".into())),
            Some(path) => {
                let pem = std::fs::read_to_string(&*path);
                let pem = pem.map_err(|error| refused(format!("cannot read {path}: {error}")))?;
                Some(TlsCertificates { client_tls: None, root_cert: Some(pem.trim_start_matches('\u{feff}').into()) })
            }
        };
        let mut nodes = vec![url.as_str().into_connection_info().map_err(|_| bad_url())?];
        for node in named("node") {
            let other = at_node(&url, &node).and_then(|other| other.as_str().into_connection_info().ok());
            nodes.push(other.ok_or_else(|| refused("each `node` is a host and a port, such as redis-2:6379".into()))?);
        }
        let [sentinel, sentinel_password] =
            ["sentinel", "sentinel_password"].map(|it| named(it).next().map(Into::into));
        Ok(Self { store, nodes, sentinel, sentinel_password, certificates, is_tls })
    }

    /// With Sentinels there are two servers and two passwords, and Redis's own error does not say which it means.
    pub fn explain(&self, error: &redis::RedisError) -> String {
        let hint = match error.kind() {
            redis::ErrorKind::MasterNameNotFoundBySentinel => {
                "; `sentinel` must be the Sentinels' name for the primary"
            }
            _ if self.sentinel.is_some() && !error.is_io_error() => {
                "; the URL's hosts must be Sentinels, its password the primary's, and `sentinel_password` the Sentinels'"
            }
            _ => "",
        };
        format!("{error}{hint}")
    }

    pub fn client(&self, node: &ConnectionInfo) -> RedisResult<Client> {
        match self.certificates.clone() {
            Some(certificates) => Client::build_with_tls(node.clone(), certificates),
            None => Client::open(node.clone()),
        }
    }

    /// The URL's login and database are those of the primary.
    pub fn sentinel_client(&self, name: &str) -> RedisResult<SentinelClient> {
        let addresses = self.nodes.iter().map(|node| node.addr().clone());
        let mut builder = SentinelClientBuilder::new(addresses, name, SentinelServerType::Master)?;
        let login = self.nodes.first().map(|node| node.redis_settings().clone()).unwrap_or_default();
        builder = builder.set_client_to_redis_db(login.db());
        if let Some(user) = login.username() {
            builder = builder.set_client_to_redis_username(user);
        }
        if let Some(password) = login.password() {
            builder = builder.set_client_to_redis_password(password);
        }
        if let Some(password) = &self.sentinel_password {
            builder = builder.set_client_to_sentinel_password(password);
        }
        if self.is_tls {
            builder = builder.set_client_to_redis_tls_mode(TlsMode::Secure);
        }
        if let Some(certificates) = &self.certificates {
            builder = builder.set_client_to_redis_certificates(certificates.clone());
            builder = builder.set_client_to_sentinel_certificates(certificates.clone());
        }
        builder.build()
    }

    /// It follows a few redirections, and otherwise fails soon, as a single server's connection does.
    pub fn cluster_client(&self) -> RedisResult<ClusterClient> {
        let builder = ClusterClient::builder(self.nodes.clone()).retries(3).min_retry_wait(20).max_retry_wait(100);
        let builder = builder.connection_timeout(TIMEOUT / 3).response_timeout(TIMEOUT);
        match self.certificates.clone() {
            Some(certificates) => builder.certs(certificates).build(),
            None => builder.build(),
        }
    }
}

fn at_node(url: &Url, node: &str) -> Option<Url> {
    let ((host, port), mut other) = (node.rsplit_once(':')?, url.clone());
    other.set_host(Some(host)).ok()?;
    other.set_port(Some(port.parse().ok()?)).ok()?;
    Some(other)
}
