//! A client of a service in other processes. It connects at first use, and follows the replicas as they come and go.

#[cfg(test)]
mod batch_tests;
mod link;
mod replicas;
mod target;
#[cfg(test)]
mod tests;

use std::{fmt, sync::Arc, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::time::timeout;
use tonic::{Status, body::Body};
use toolgate_proto::Remote;
use toolgate_telemetry::trace::SpanExt;
use tracing::Span;
use url::{Host, Url};

use self::{link::Link, replicas::Replicas, target::Target};
use crate::{
    Lifecycle, Readiness, Tls,
    credentials::ServiceToken,
    health::WITH_PEERS,
    tls::{CA, CERT, KEY},
};

/// Each message is written to follow the name of the setting that held the URL.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PeerError {
    #[error("must be a URL such as http://127.0.0.1:7401, or several with commas between them")]
    BadUrl,
    #[error(
        "is not on loopback, and gRPC would carry tokens there in plain text; use https:// with {CERT}, or if a mesh \
         or private network covers it, pass --private-network or set TOOLGATE_PRIVATE_NETWORK=true"
    )]
    OffLoopback,
    #[error("is an https:// URL, which needs {CERT}, {KEY} and {CA}")]
    NeedsTls,
    #[error("is an http:// URL although {CERT} is set; use https://, or set no TOOLGATE_TLS_ variable")]
    IgnoresTls,
}

#[derive(Clone)]
pub struct Peer {
    replicas: Arc<Replicas>,
    /// The health check that decides whether the peer is ready.
    health_check: &'static str,
}

impl Peer {
    /// `urls` is a comma-separated list.
    pub fn new(urls: &str, tls: Option<&Tls>, private_network: bool) -> Result<Self, PeerError> {
        let targets = urls.split(',').map(|url| target(url, tls, private_network).map(Arc::new));
        Ok(Self { replicas: Replicas::new(targets.collect::<Result<_, _>>()?, None), health_check: "" })
    }

    /// For a peer that is called with `token`. Use it before the first call.
    pub fn called_with(self, token: ServiceToken) -> Self {
        Self { replicas: Replicas::new(self.replicas.targets.clone(), Some(token)), ..self }
    }

    /// The peer as something that calls depend on. `name` stands for it when it does not answer in `deadline`.
    pub fn dependency(&self, name: &'static str, deadline: Duration) -> Arc<dyn Lifecycle> {
        Arc::new(Dependency { name, deadline, peer: self.clone() })
    }

    /// Makes the peer count as ready only if the services that it calls are ready too.
    pub fn with_its_peers(self) -> Self {
        Self { health_check: WITH_PEERS, ..self }
    }

    /// Each request joins the trace of the task that sends it.
    pub fn remote(&self, deadline: Duration) -> Remote {
        let replicas = self.replicas.clone();
        let send = move |mut request: http::Request<Body>| {
            Span::current().add_traceparent(request.headers_mut());
            replicas.clone().call(request)
        };
        Remote::new(tower::service_fn(send), deadline).traced_by(|| Span::current().traceparent().map(Into::into))
    }

    /// Ready if any replica says so, and otherwise one replica's cause. The error is for a peer that cannot be asked.
    pub async fn readiness(&self, deadline: Duration) -> Result<Readiness, Status> {
        let mut verdict = Err(Status::unavailable(format!("no answer in {deadline:?}")));
        let asking = async {
            let links = self.replicas.links().await.map_err(replicas::never_sent)?;
            let check = |link| Link::health(link, self.health_check, self.replicas.token.as_ref());
            let mut answers: FuturesUnordered<_> = links.iter().map(Arc::as_ref).map(check).collect();
            while let Some(answer) = answers.next().await {
                match answer {
                    Ok(Ok(())) => return Ok(true),
                    Err(_) if verdict.is_ok() => {}
                    answer => verdict = answer,
                }
            }
            Ok::<_, Status>(false)
        };
        if timeout(deadline, asking).await.unwrap_or(Ok(false))? { Ok(Ok(())) } else { verdict }
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origins = self.replicas.targets.iter().map(|target| target.origin.to_string());
        f.write_str(&origins.map(|origin| origin.trim_end_matches('/').to_owned()).collect::<Vec<_>>().join(","))
    }
}

struct Dependency {
    name: &'static str,
    deadline: Duration,
    peer: Peer,
}

#[async_trait::async_trait]
impl Lifecycle for Dependency {
    async fn readiness(&self) -> Readiness {
        self.peer.readiness(self.deadline).await.unwrap_or_else(|_| Err(format!("{} does not answer", self.name)))
    }
}

fn target(url: &str, tls: Option<&Tls>, private_network: bool) -> Result<Target, PeerError> {
    let url = Url::parse(url).or(Err(PeerError::BadUrl))?;
    let origin = url.origin().ascii_serialization();
    let port = url.port_or_known_default().filter(|_| url.as_str().strip_suffix('/') == Some(&origin));
    let port = port.ok_or(PeerError::BadUrl)?;
    match (url.scheme(), tls) {
        ("https", None) => Err(PeerError::NeedsTls),
        ("http", Some(_)) => Err(PeerError::IgnoresTls),
        ("http", None) if !private_network && !url.host().is_some_and(is_loopback) => Err(PeerError::OffLoopback),
        ("http" | "https", _) => Ok(Target::new(origin.parse().or(Err(PeerError::BadUrl))?, port, tls.cloned())),
        _ => Err(PeerError::BadUrl),
    }
}

fn is_loopback(host: Host<&str>) -> bool {
    match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.to_canonical().is_loopback(),
    }
}
