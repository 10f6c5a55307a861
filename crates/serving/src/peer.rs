//! The way to a service in another process. It connects at first use, and again whenever it has to.

use std::{fmt, time::Duration};

use tonic::transport::{Channel, Endpoint};
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};
use toolgate_proto::Remote;
use url::{Host, Url};

use crate::{Lifecycle, grpc::KEEP_ALIVE, health::WITH_PEERS};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// Each reads on from the name of the setting that held the URL.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PeerError {
    #[error("must be a URL such as http://127.0.0.1:7401")]
    BadUrl,
    #[error(
        "is not on loopback, and gRPC would carry tokens there in plain text; if a mesh or private network covers \
         it, pass --private-network or set TOOLGATE_PRIVATE_NETWORK=true"
    )]
    OffLoopback,
}

#[derive(Clone, Debug)]
pub struct Peer {
    channel: Channel,
    origin: String,
    /// Whose health it asks for.
    subject: &'static str,
}

impl Peer {
    pub fn new(url: &str, private_network: bool) -> Result<Self, PeerError> {
        let url = Url::parse(url).or(Err(PeerError::BadUrl))?;
        let origin = url.origin().ascii_serialization();
        if url.scheme() != "http" || url.as_str().strip_suffix('/') != Some(&origin) {
            return Err(PeerError::BadUrl);
        }
        if !private_network && !url.host().is_some_and(is_loopback) {
            return Err(PeerError::OffLoopback);
        }
        let channel = (Endpoint::from_shared(origin.clone()).or(Err(PeerError::BadUrl))?)
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(KEEP_ALIVE)
            .keep_alive_timeout(KEEP_ALIVE)
            .keep_alive_while_idle(true)
            .connect_lazy();
        Ok(Self { channel, origin, subject: "" })
    }

    /// Ready only if the services that it calls are too.
    pub fn with_its_peers(self) -> Self {
        Self { subject: WITH_PEERS, ..self }
    }

    pub fn remote(&self, deadline: Duration) -> Remote {
        Remote::new(self.channel.clone(), deadline)
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.origin)
    }
}

#[async_trait::async_trait]
impl Lifecycle for Peer {
    async fn is_ready(&self) -> bool {
        let answer =
            HealthClient::new(self.channel.clone()).check(HealthCheckRequest { service: self.subject.into() }).await;
        answer.is_ok_and(|answer| answer.get_ref().status() == ServingStatus::Serving)
    }
}

fn is_loopback(host: Host<&str>) -> bool {
    match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.to_canonical().is_loopback(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    // A peer connects at first use, so nothing is sent to these addresses.
    #[tokio::test]
    async fn plain_text_leaves_the_machine_only_on_a_private_network() {
        for url in ["http://127.0.0.1:1", "http://localhost:1/", "http://[::1]:1"] {
            assert!(Peer::new(url, false).is_ok(), "{url}");
        }
        for url in ["http://gating.invalid:1", "http://localhost.invalid", "http://192.0.2.1:1"] {
            assert_eq!(Peer::new(url, false).err(), Some(PeerError::OffLoopback), "{url}");
            assert!(Peer::new(url, true).is_ok(), "{url}");
        }
        for url in ["localhost:1", "https://localhost", "http://name:word@localhost", "http://localhost/path", ""] {
            assert_eq!(Peer::new(url, true).err(), Some(PeerError::BadUrl), "{url}");
        }
    }
}
