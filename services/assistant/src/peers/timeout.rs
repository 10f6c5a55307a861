//! The timeout on a request to another service, and which of its errors the person sees.

use tonic::{Code, Response, Status};

use crate::limits::SERVICE_TIMEOUT;

/// Only for a request that dispatches nothing. A refusal is passed on, and any other error becomes UNAVAILABLE.
pub(super) async fn with_timeout<T>(
    service: &str,
    request: impl Future<Output = Result<Response<T>, Status>>,
) -> Result<T, Status> {
    let answer = tokio::time::timeout(SERVICE_TIMEOUT, request).await;
    let status = match answer.unwrap_or_else(|late| Err(Status::deadline_exceeded(late.to_string()))) {
        Ok(answer) => return Ok(answer.into_inner()),
        Err(status) => status,
    };
    match status.code() {
        Code::Unauthenticated | Code::PermissionDenied | Code::NotFound | Code::ResourceExhausted => Err(status),
        _ => {
            tracing::warn!(cause = status.message(), "the {service} did not answer");
            Err(Status::unavailable(format!("toolgate's {service} cannot answer; try again shortly")))
        }
    }
}
