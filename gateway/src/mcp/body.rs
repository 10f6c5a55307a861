//! Reads a request's body within the limits of size and time.

use axum::body::{Body, HttpBody};
use http::{HeaderMap, StatusCode, header};
use http_body_util::BodyExt;

use super::{Client, failure::Failure};
use crate::{CLIENT_TIMEOUT, in_flight};

const MAX_BYTES: usize = 4 << 20;

pub async fn read(headers: &HeaderMap, body: Body, client: &mut Client) -> Result<Vec<u8>, Failure> {
    let content_type = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    if !content_type.is_some_and(|kind| kind.trim().eq_ignore_ascii_case("application/json")) {
        return Err(Failure::http(StatusCode::UNSUPPORTED_MEDIA_TYPE, "send `Content-Type: application/json`"));
    }
    if body.size_hint().lower() > MAX_BYTES as u64 {
        return Err(too_large());
    }
    tokio::time::timeout(CLIENT_TIMEOUT, collect(body, client)).await.unwrap_or_else(|_| {
        let message = format!("the request's body did not arrive within the limit of {CLIENT_TIMEOUT:?}");
        Err(Failure::http(StatusCode::REQUEST_TIMEOUT, message))
    })
}

async fn collect(mut body: Body, client: &mut Client) -> Result<Vec<u8>, Failure> {
    let (mut bytes, weight) = (Vec::new(), in_flight::weight(&body, MAX_BYTES));
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|_| Failure::http(StatusCode::BAD_REQUEST, "the request's body was cut short"))?;
        let Some(data) = frame.data_ref() else { continue };
        let length = bytes.len() + data.len();
        if length > MAX_BYTES {
            return Err(too_large());
        }
        // No more than this is held for a client whose token has not been checked.
        if (bytes.len()..length).contains(&in_flight::SMALL_BYTES) {
            client.authenticate().await?;
            client.charge.grow(weight).then_some(()).ok_or_else(Failure::no_room)?;
        }
        bytes.extend_from_slice(data);
    }
    Ok(bytes)
}

fn too_large() -> Failure {
    let message = format!("the request is larger than the limit of {} MiB", MAX_BYTES >> 20);
    Failure::http(StatusCode::PAYLOAD_TOO_LARGE, message)
}
