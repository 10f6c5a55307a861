//! Waiting for toolgate's other services and stores. One that does not answer in time makes a call `unavailable`.

use std::{fmt::Display, time::Duration};

use tokio::time::{Instant, timeout_at};
use tonic::Status;
use toolgate_policy::Refusal;
use toolgate_proto::is_paused;

/// How long toolgate's own services may take in all before a request is sent, and again after it.
pub(crate) const SERVICE_TIMEOUT: Duration = Duration::from_secs(4);

pub(crate) fn service_deadline() -> Instant {
    Instant::now() + SERVICE_TIMEOUT
}

/// Waits for another service's answer until `deadline`.
pub(crate) async fn ask<T>(
    service: &'static str,
    deadline: Instant,
    request: impl Future<Output = Result<T, Status>>,
) -> Result<T, Refusal> {
    let answer = timeout_at(deadline, request).await.map_err(|late| unavailable(service, late))?;
    answer.map_err(|status| if is_paused(&status) { Refusal::Paused } else { unavailable(service, status.message()) })
}

/// Logs why `service` did not answer, and returns the refusal that its caller gets.
pub(crate) fn unavailable(service: &'static str, cause: impl Display) -> Refusal {
    tracing::warn!(%cause, "the {service} did not answer");
    Refusal::Unavailable(service)
}
