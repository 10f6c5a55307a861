//! What a service's gRPC status says beyond its code.

use std::error::Error;

use http::{HeaderName, header};
use tonic::{Code, Status};
use toolgate_proto::RETRY_AFTER_MS;

/// Whether the service itself said UNAVAILABLE, in words meant for the caller. A failed connection has the same code.
pub fn is_own_unavailable(status: &Status) -> bool {
    status.code() == Code::Unavailable && status.source().is_none()
}

pub fn retry_after_ms(status: &Status) -> Option<u64> {
    status.metadata().get(RETRY_AFTER_MS)?.to_str().ok()?.parse().ok()
}

/// Rounded up, so that a client which waits this long is admitted.
pub fn retry_after_header(ms: u64) -> [(HeaderName, u64); 1] {
    [(header::RETRY_AFTER, ms.div_ceil(1000))]
}
