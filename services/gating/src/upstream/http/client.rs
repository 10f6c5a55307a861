//! The HTTP exchange with an app. A change is sent once, no redirect is followed, and no answer is read past its limit.

use std::{error::Error, sync::Arc, time::Duration};

use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder, builderstates::WantsSchemes};
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use rustls::{ClientConfig, crypto::aws_lc_rs::default_provider};
use tokio::time::{Instant, timeout_at};
use toolgate_policy::{BodyFault, Reply};

use super::slots::Slot;
use crate::telemetry::AppRequest;

pub(super) const MAX_ANSWER_BYTES: usize = 8 << 20;
pub(super) const SMALL_ANSWER_BYTES: usize = 256 << 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Shorter than any common server's keep-alive, so that a change is not sent into a connection that is being closed.
const IDLE_TIMEOUT: Duration = Duration::from_millis(750);

#[derive(Debug, thiserror::Error)]
pub(crate) enum NoReply {
    #[error("the app could not be reached ({0})")]
    NeverSent(String),
    #[error("the app did not answer within {} s", .0.as_secs_f32())]
    TimedOut(Duration),
    #[error("the connection to the app broke before it answered")]
    Broken,
}

#[derive(Clone)]
pub(crate) struct Client(legacy::Client<HttpsConnector<HttpConnector>, String>);

impl Client {
    pub(crate) fn new() -> std::io::Result<Self> {
        HttpsConnectorBuilder::new().with_provider_and_platform_verifier(default_provider()).map(Self::over)
    }

    /// A client that trusts only the CAs in the text of an upstream's `ca_file`.
    pub(super) fn trusting([pem]: [&str; 1]) -> anyhow::Result<Self> {
        let tls =
            ClientConfig::builder_with_provider(Arc::new(default_provider())).with_safe_default_protocol_versions()?;
        let tls = tls.with_root_certificates(toolgate_pem::authorities("ca_file", pem)?).with_no_client_auth();
        Ok(Self::over(HttpsConnectorBuilder::new().with_tls_config(tls)))
    }

    fn over(tls: HttpsConnectorBuilder<WantsSchemes>) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let connector = tls.https_or_http().enable_http1().wrap_connector(tcp);
        // hyper moves a request to another connection only if none of its bytes were written, so it is still sent once.
        let mut builder = legacy::Client::builder(TokioExecutor::new());
        builder.pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE_TIMEOUT).pool_max_idle_per_host(256);
        Self(builder.build(connector))
    }

    pub(super) async fn send_once(
        &self,
        slot: &Slot<'_>,
        mut request: http::Request<String>,
        timeout: Duration,
    ) -> Result<Reply, NoReply> {
        let mut measured = AppRequest::begin(&mut request);
        let deadline = Instant::now() + timeout;
        let response = timeout_at(deadline, self.0.request(request)).await.or(Err(NoReply::TimedOut(timeout)))??;
        let (head, body) = response.into_parts();
        measured.status = Some(head.status);
        let body = timeout_at(deadline, read_bounded(body, slot, deadline)).await.unwrap_or(Err(BodyFault::CutOff));
        Ok(Reply { status: head.status, headers: head.headers, body })
    }

    /// A read is retried once if its connection broke, as happens when the app closes one just as it is reused.
    pub(super) async fn read(
        &self,
        slot: &Slot<'_>,
        request: http::Request<String>,
        timeout: Duration,
    ) -> Result<Reply, NoReply> {
        let started = Instant::now();
        let again = request.method().is_safe().then(|| request.clone());
        match (self.send_once(slot, request, timeout).await, again) {
            (Err(NoReply::Broken), Some(again)) => {
                self.send_once(slot, again, timeout.saturating_sub(started.elapsed())).await
            }
            (reply, _) => reply,
        }
    }
}

impl From<legacy::Error> for NoReply {
    fn from(error: legacy::Error) -> Self {
        let root = std::iter::successors(error.source(), |&cause| cause.source()).last();
        match error.is_connect() {
            true => Self::NeverSent(root.map(ToString::to_string).unwrap_or_default()),
            false => Self::Broken,
        }
    }
}

async fn read_bounded(mut body: Incoming, slot: &Slot<'_>, deadline: Instant) -> Result<Vec<u8>, BodyFault> {
    let announced = usize::try_from(body.size_hint().lower()).ok().filter(|length| *length <= MAX_ANSWER_BYTES);
    let announced = announced.ok_or(BodyFault::TooLarge)?;
    let mut bytes = Vec::with_capacity(announced.min(SMALL_ANSWER_BYTES));
    while let Some(frame) = body.frame().await {
        if let Ok(data) = frame.or(Err(BodyFault::CutOff))?.into_data() {
            if bytes.len() + data.len() > MAX_ANSWER_BYTES {
                return Err(BodyFault::TooLarge);
            }
            if bytes.len() + data.len() > SMALL_ANSWER_BYTES {
                Box::pin(slot.allow_large_answer(deadline)).await.then_some(()).ok_or(BodyFault::CutOff)?;
                bytes.reserve(announced.saturating_sub(bytes.len()));
            }
            bytes.extend_from_slice(&data);
        }
    }
    Ok(bytes)
}
