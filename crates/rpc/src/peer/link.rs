//! One HTTP/2 connection to one replica, which knows whether a request that failed can have arrived.

use std::{
    error::Error,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::{Result, bail};
use futures::{TryFutureExt, stream};
use http::{Request, Response, Uri, request::Parts};
use http_body_util::StreamBody;
use hyper::{
    body::{Bytes, Frame, Incoming},
    client::conn::http2::{Builder, SendRequest},
};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::{net::TcpStream, time::timeout};
use tonic::{Status, body::Body};
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};

use crate::{
    KEEP_ALIVE, Readiness, Tls,
    credentials::ServiceToken,
    health::{CAUSE, LIVE},
    tls::{CA, CERT, IoStream},
};

/// A replica that takes longer than this to say that it runs counts as frozen.
const LIVE_TIMEOUT: Duration = Duration::from_secs(1);

/// How a replica was last found. The best comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Condition {
    Ready,
    /// It runs, and is stopping or cannot use its store.
    Unready,
    Silent,
}

pub(super) struct Link {
    sender: SendRequest<Body>,
    origin: Uri,
    retired: AtomicBool,
    condition: Mutex<Condition>,
    /// Locked during a probe.
    probing: tokio::sync::Mutex<()>,
}

pub(super) enum Failure {
    /// The replica provably did not act on the request.
    NotTaken,
    /// The replica may have acted on the request.
    Lost(hyper::Error),
}

impl Link {
    pub(super) async fn open(origin: Uri, host: &str, address: SocketAddr, tls: Option<&Tls>) -> Result<Self> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        let stream: Box<dyn IoStream> = match tls {
            Some(tls) => tls.connect(host, stream).await?,
            None => Box::new(stream),
        };
        let (sender, connection) = Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .keep_alive_interval(KEEP_ALIVE)
            .keep_alive_timeout(KEEP_ALIVE)
            .keep_alive_while_idle(true)
            .handshake(TokioIo::new(stream))
            .await?;
        tokio::spawn(connection);
        let (retired, probing) = Default::default();
        let link = Self { sender, origin, retired, condition: Mutex::new(Condition::Ready), probing };
        // Until it has answered once, a server may still drop the connection, because it is stopping or rejects our
        // certificate. A call sent in that time would look lost, so a health check goes first.
        match link.health(LIVE, None).await {
            Err(status) if status.source().is_some() => match tls {
                Some(_) => bail!("it hung up; check that its {CA} covers this {CERT}"),
                None => bail!("it hung up; check that this is a gRPC port without TLS"),
            },
            _ => Ok(link),
        }
    }

    pub(super) fn is_open(&self) -> bool {
        !self.retired.load(Relaxed) && !self.sender.is_closed()
    }

    pub(super) fn condition(&self) -> Condition {
        *self.condition.lock()
    }

    /// Brings the condition up to date. A slow store delays the check of readiness, so liveness is asked for apart.
    pub(super) async fn probe(self: Arc<Self>, token: Option<ServiceToken>) {
        let Ok(Ok(_)) = timeout(LIVE_TIMEOUT, self.health(LIVE, None)).await else {
            return *self.condition.lock() = Condition::Silent;
        };
        let Ok(_probing) = self.probing.try_lock() else { return };
        *self.condition.lock() = match timeout(KEEP_ALIVE, self.health("", token.as_ref())).await {
            Ok(Ok(Ok(()))) => Condition::Ready,
            Ok(Ok(Err(_))) => Condition::Unready,
            _ => Condition::Silent,
        };
    }

    pub(super) async fn health(&self, name: &str, token: Option<&ServiceToken>) -> Result<Readiness, Status> {
        let sender = self.sender.clone();
        let service = tower::service_fn(move |request: Request<Body>| {
            sender.clone().send_request(request).map_err(|error| Status::from_error(Box::new(error)))
        });
        let mut client = HealthClient::with_origin(service, self.origin.clone());
        let check = HealthCheckRequest { service: name.into() };
        let request = token.map_or_else(|| tonic::Request::new(check.clone()), |token| token.request(check.clone()));
        let answer = client.check(request).await?;
        let cause = answer.metadata().get(CAUSE).and_then(|cause| cause.to_str().ok()).unwrap_or("no cause is given");
        Ok(if answer.get_ref().status() == ServingStatus::Serving { Ok(()) } else { Err(cause.into()) })
    }

    pub(super) async fn send(&self, mut head: Parts, message: Bytes) -> Result<Response<Incoming>, Failure> {
        let mut uri = self.origin.clone().into_parts();
        uri.path_and_query = head.uri.path_and_query().cloned();
        head.uri = Uri::from_parts(uri).or(Err(Failure::NotTaken))?;
        // The connection sets this flag before it writes the message, and the error path sets it to withdraw the
        // message. If the error path is first, the message is never written, so the method cannot have run.
        let claimed = Arc::new(AtomicBool::new(false));
        let claim = claimed.clone();
        let body = stream::once(async move {
            if claim.swap(true, Relaxed) { Err(Status::cancelled("withdrawn")) } else { Ok(Frame::data(message)) }
        });
        let request = Request::from_parts(head, Body::new(StreamBody::new(body)));
        self.sender.clone().send_request(request).await.map_err(|error| {
            if claimed.swap(true, Relaxed) && !was_refused(&error) {
                return Failure::Lost(error);
            }
            self.retired.store(true, Relaxed);
            Failure::NotTaken
        })
    }
}

/// The two ways in which a server promises that it has not processed a stream (RFC 9113, section 8.7). h2 fails a
/// stream with a GOAWAY only if it is past the last one that the GOAWAY names.
fn was_refused(error: &hyper::Error) -> bool {
    let cause = error.source().and_then(|cause| cause.downcast_ref::<h2::Error>()).filter(|cause| cause.is_remote());
    cause.is_some_and(|cause| match cause.reason() {
        Some(h2::Reason::NO_ERROR) => cause.is_go_away(),
        Some(h2::Reason::REFUSED_STREAM) => cause.is_reset(),
        _ => false,
    })
}
