//! Counts large bodies, and the large answers that have not been read yet, against the gateway's memory.

use axum::{
    body::{Body, Bytes, HttpBody, to_bytes},
    response::Response,
};
use toolgate_limits::{Budget, Charge};
use toolgate_proto::Caller;

/// A body or an answer up to this size is bounded by the number of connections alone.
pub const SMALL_BYTES: usize = 32 << 10;
/// A body is held as it came, in the request to a service, and encoded.
const BODY_COPIES: usize = 3;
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

/// Starts a charge on the share of the caller's user, whichever token they have sent.
pub fn charge_to(caller: &Caller) -> Charge {
    Budget::of_process().open(("gateway", &caller.workspace, &caller.user))
}

/// What to charge for a body that may be as long as `limit`.
pub fn weight(body: &Body, limit: usize) -> usize {
    let most = body.size_hint().upper().and_then(|most| most.try_into().ok()).unwrap_or(limit).min(limit);
    if most > SMALL_BYTES { most * BODY_COPIES } else { 0 }
}

/// The length of an answer that is in memory, if it is large.
pub fn large_length(response: &Response) -> Option<usize> {
    response.body().size_hint().exact()?.try_into().ok().filter(|length| *length > SMALL_BYTES)
}

/// Keeps `charge` until a large answer is sent.
pub async fn until_sent(response: Response, charge: Charge) -> Response {
    if large_length(&response).is_none() {
        return response;
    }
    let (head, body) = response.into_parts();
    // A body of known length is already in memory.
    let bytes = to_bytes(body, usize::MAX).await.unwrap_or_default();
    Response::from_parts(head, charged(bytes, charge).into())
}

/// `bytes`, which count against `charge` until they are dropped.
pub fn charged(bytes: Bytes, mut charge: Charge) -> Bytes {
    charge.settle(bytes.len());
    Bytes::from_owner(Unread { bytes, _charge: charge })
}
