//! The HTTP exchange with an app. A change is sent once, and no redirect is followed.

use std::{error::Error, pin::pin, sync::Arc, time::Duration};

use anyhow::Context;
use bytes::Bytes;
use http::{
    HeaderValue, Method, StatusCode, Version,
    header::{CONTENT_LENGTH, PROXY_AUTHORIZATION},
};
use http_body_util::Full;
use hyper_util::{
    client::legacy::{self, connect::capture_connection},
    rt::{TokioExecutor, TokioTimer},
};
use rustls::{ClientConfig, ConfigBuilder, WantsVerifier, crypto::aws_lc_rs::default_provider};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::time::{Instant, sleep_until, timeout_at};
use toolgate_manifest::Payload;
use toolgate_policy::Refusal;

use super::{
    connector::{Connector, root_cause},
    proxy::Proxies,
    response::{Response, SMALL_ANSWER_BYTES},
};
use crate::{telemetry::AppRequest, upstream::StopCheck};

/// Shorter than any common server's keep-alive, so that a change is not sent into a connection that is being closed.
const IDLE_TIMEOUT: Duration = Duration::from_millis(750);
/// An HTTP/2 connection in steady use is never idle, so only a ping shows that it has died.
const PING_INTERVAL: Duration = Duration::from_secs(30);
/// The largest that HTTP/2 allows, so that an answer which waits to be read holds up no other on its connection.
const CONNECTION_WINDOW: u32 = (1 << 31) - 1;
const REFUSED_STREAM: &str = "it refused the request unread";

#[derive(Debug, thiserror::Error)]
pub(crate) enum NoReply {
    #[error("the app could not be reached ({0})")]
    NeverSent(String),
    #[error("the app did not answer within {} s", .0.as_secs_f32())]
    TimedOut(Duration),
    #[error("the connection to the app broke before it answered")]
    Broken,
    #[error(transparent)]
    Stopped(Refusal),
    /// The app answered 401 to an access token, and the request was not sent again.
    #[error(transparent)]
    Unauthorized(Refusal),
}

#[derive(Clone)]
pub(crate) struct Client(Arc<Pools>);

struct Pools {
    usual: Pool,
    /// For requests that are marked as HTTP/2.
    http2_only: Pool,
}

struct Pool {
    client: legacy::Client<Connector, Full<Bytes>>,
    connector: Connector,
}

impl Pool {
    /// hyper moves a request to another connection only if it is still in the first one's queue, in either version of
    /// HTTP. It never does so after a reset or a GOAWAY, so a request is sent once.
    fn new(connector: Connector, is_http2_only: bool) -> Self {
        let client = legacy::Client::builder(TokioExecutor::new())
            .timer(TokioTimer::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .pool_max_idle_per_host(1024)
            .http2_only(is_http2_only)
            // The app refuses streams over its limit, which is not known until its settings arrive.
            .http2_initial_max_send_streams(1)
            .http2_initial_stream_window_size(SMALL_ANSWER_BYTES as u32)
            .http2_initial_connection_window_size(CONNECTION_WINDOW)
            .http2_max_header_list_size(SMALL_ANSWER_BYTES as u32)
            .http2_keep_alive_interval(PING_INTERVAL)
            .build(connector.clone());
        Self { client, connector }
    }
}

fn tls_builder() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>, rustls::Error> {
    ClientConfig::builder_with_provider(Arc::new(default_provider())).with_safe_default_protocol_versions()
}

impl Client {
    pub(crate) fn new() -> anyhow::Result<Self> {
        Self::over(None)
    }

    /// A client that trusts only the CAs in the text of an upstream's `ca_file`.
    pub(super) fn trusting([pem]: [&str; 1]) -> anyhow::Result<Self> {
        let authorities = toolgate_pem::authorities("ca_file", pem)?;
        Self::over(Some(tls_builder()?.with_root_certificates(authorities).with_no_client_auth()))
    }

    fn over(app_tls: Option<ClientConfig>) -> anyhow::Result<Self> {
        let system = tls_builder()?.with_platform_verifier();
        let system = system.context("cannot load this system's CA certificates; install ca-certificates")?;
        let system = system.with_no_client_auth();
        let app_tls = app_tls.unwrap_or_else(|| system.clone());
        let connector = Connector::new(Arc::new(Proxies::from_environment()?), system, app_tls);
        let http2_only = Pool::new(connector.for_http2_only(), true);
        Ok(Self(Arc::new(Pools { usual: Pool::new(connector, false), http2_only })))
    }

    pub(super) async fn send_once(
        &self,
        mut request: http::Request<String>,
        stops: Option<&dyn StopCheck>,
        timeout: Duration,
    ) -> Result<Response, NoReply> {
        let pool = if request.version() == Version::HTTP_2 { &self.0.http2_only } else { &self.0.usual };
        // hyper leaves it out for an empty body, which some servers answer with 411.
        let is_empty = request.extensions().get().map_or(request.body().is_empty(), |Payload(bytes)| bytes.is_empty());
        if is_empty && matches!(*request.method(), Method::POST | Method::PUT | Method::PATCH) {
            request.headers_mut().insert(CONTENT_LENGTH, HeaderValue::from_static("0"));
        }
        let forwarder = pool.connector.forwarder(request.uri());
        let proxy_login = forwarder.as_ref().and_then(|proxy| proxy.basic_auth());
        request.headers_mut().extend(proxy_login.map(|login| (PROXY_AUTHORIZATION, login.clone())));
        let connection = (stops.is_some() || !request.method().is_safe()).then(|| capture_connection(&mut request));

        let mut measured = AppRequest::begin(&mut request);
        let deadline = Instant::now() + timeout;
        let is_unconnected =
            || connection.as_ref().is_some_and(|connection| connection.connection_metadata().is_none());
        let payload = request.extensions_mut().remove::<Payload>();
        let request = request.map(|text| Full::new(payload.map_or_else(|| text.into(), |Payload(bytes)| bytes)));
        let sending = timeout_at(deadline, pool.client.request(request));
        let (head, body) = match unless_stopped(sending, stops, is_unconnected).await.map_err(NoReply::Stopped)? {
            Ok(Ok(response)) => response.into_parts(),
            Ok(Err(error)) if is_refused_stream(&error) => return Err(NoReply::NeverSent(REFUSED_STREAM.into())),
            Ok(Err(error)) => {
                let is_unsent = error.is_connect() || is_unconnected();
                return Err(if is_unsent { NoReply::NeverSent(root_cause(&error)) } else { NoReply::Broken });
            }
            Err(_) if is_unconnected() => return Err(NoReply::NeverSent("connecting timed out".into())),
            Err(_) => return Err(NoReply::TimedOut(timeout)),
        };
        measured.status = Some(head.status);
        if forwarder.is_some() && head.status == StatusCode::PROXY_AUTHENTICATION_REQUIRED {
            return Err(NoReply::NeverSent("through its proxy: proxy authorization required".into()));
        }
        Ok(Response::new(head, body, deadline, proxy_login.cloned(), measured))
    }

    /// A read is retried once if its connection broke, as happens when the app closes one just as it is reused.
    pub(super) async fn read(&self, request: http::Request<String>, timeout: Duration) -> Result<Response, NoReply> {
        let started = Instant::now();
        let again = request.method().is_safe().then(|| request.clone());
        match (self.send_once(request, None, timeout).await, again) {
            (Err(fault), Some(again)) if fault.may_pass() => {
                self.send_once(again, None, timeout.saturating_sub(started.elapsed())).await
            }
            (reply, _) => reply,
        }
    }
}

impl NoReply {
    fn may_pass(&self) -> bool {
        matches!(self, Self::Broken) || matches!(self, Self::NeverSent(cause) if cause == REFUSED_STREAM)
    }
}

/// Connecting can take long, so stops are looked for meanwhile. hyper sends a request only when it is polled.
async fn unless_stopped<T>(
    sending: impl Future<Output = T>,
    stops: Option<&dyn StopCheck>,
    is_unconnected: impl Fn() -> bool,
) -> Result<T, Refusal> {
    let mut sending = pin!(sending);
    while let Some(stops) = stops.filter(|_| is_unconnected()) {
        tokio::select! {
            biased;
            () = sleep_until(stops.due()) => if is_unconnected() { stops.check().await? },
            response = &mut sending => return Ok(response),
        }
    }
    Ok(sending.await)
}

/// With `REFUSED_STREAM` an app promises that it has not acted. A GOAWAY proves nothing here, because hyper can also
/// give that error for a request which the app has taken.
fn is_refused_stream(error: &legacy::Error) -> bool {
    let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
    let reset = causes.find_map(|cause| cause.downcast_ref::<h2::Error>()).filter(|it| it.is_reset() && it.is_remote());
    reset.and_then(h2::Error::reason) == Some(h2::Reason::REFUSED_STREAM)
}
