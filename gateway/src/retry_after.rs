//! How long a refused caller should wait, from a gRPC status to an HTTP header.

use http::{HeaderName, header};
use tonic::Status;
use toolgate_proto::RETRY_AFTER_MS;

pub fn retry_after_ms(status: &Status) -> Option<u64> {
    status.metadata().get(RETRY_AFTER_MS)?.to_str().ok()?.parse().ok()
}

/// Rounded up, so that a client which waits this long is admitted.
pub fn retry_after_header(ms: u64) -> [(HeaderName, u64); 1] {
    [(header::RETRY_AFTER, ms.div_ceil(1000))]
}
