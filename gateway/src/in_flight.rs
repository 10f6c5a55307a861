//! Counts a token's large bodies, and the large answers that it has not read yet, against the gateway's memory.

use axum::{
    body::{Body, Bytes, HttpBody, to_bytes},
    response::Response,
};
use toolgate_limits::Charge;

/// A body or an answer up to this size is bounded by the number of connections alone.
pub const SMALL_BYTES: usize = 32 << 10;
pub const OVER_BUDGET: &str = "too many large requests or unread answers are in flight, so toolgate did nothing; \
                           try again once some have ended";

struct Unread {
    bytes: Bytes,
    _charge: Charge,
}

impl AsRef<[u8]> for Unread {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// What to charge for a body that may be as long as `limit`.
pub fn weight(body: &Body, limit: usize) -> usize {
    let most = body.size_hint().upper().and_then(|most| most.try_into().ok()).unwrap_or(limit).min(limit);
    if most > SMALL_BYTES { most } else { 0 }
}

/// Keeps `charge` until a large answer is sent. The answer is never refused, because it may report a change.
pub async fn until_sent(response: Response, charge: Charge) -> Response {
    if response.body().size_hint().exact().is_none_or(|length| length <= SMALL_BYTES as u64) {
        return response;
    }
    let (head, body) = response.into_parts();
    // A body of known length is already in memory.
    let bytes = to_bytes(body, usize::MAX).await.unwrap_or_default();
    Response::from_parts(head, charged(bytes, charge).into())
}

/// `bytes`, which count against `charge` until they are dropped.
pub fn charged(bytes: Bytes, mut charge: Charge) -> Bytes {
    charge.overdraw(bytes.len());
    Bytes::from_owner(Unread { bytes, _charge: charge })
}
