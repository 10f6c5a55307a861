//! Reads a request's body within the limits of size and time, and a large one only for a good token.

use axum::body::{Body, HttpBody};
use http::{HeaderMap, StatusCode};
use http_body_util::BodyExt;
use toolgate_limits::Charge;

use super::{Client, failure::Failure};
use crate::{
    body::{BodyError, is_of_type},
    in_flight,
    timeouts::CLIENT_TIMEOUT,
};

const MAX_BYTES: usize = 4 << 20;
const TOO_LARGE: BodyError = BodyError::TooLarge { limit: MAX_BYTES };

pub async fn read(
    headers: &HeaderMap,
    body: Body,
    client: &mut Client,
    charge: &mut Charge,
) -> Result<Vec<u8>, Failure> {
    if !is_of_type(headers, "application/json") {
        return Err(Failure::http(StatusCode::UNSUPPORTED_MEDIA_TYPE, "send `Content-Type: application/json`"));
    }
    if body.size_hint().lower() > MAX_BYTES as u64 {
        return Err(TOO_LARGE.into());
    }
    tokio::time::timeout(CLIENT_TIMEOUT, collect(body, client, charge)).await.map_err(|_| BodyError::Late)?
}

async fn collect(mut body: Body, client: &mut Client, charge: &mut Charge) -> Result<Vec<u8>, Failure> {
    let (mut bytes, weight) = (Vec::new(), in_flight::weight(&body, MAX_BYTES));
    let announced = body.size_hint().lower() as usize;
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|_| BodyError::CutShort)?;
        let Some(data) = frame.data_ref() else { continue };
        let length = bytes.len() + data.len();
        if length > MAX_BYTES {
            return Err(TOO_LARGE.into());
        }
        // No more than this is held for a client whose token has not been checked.
        if (bytes.len()..length).contains(&in_flight::SMALL_BYTES) {
            *charge = client.take_memory(weight).await?;
            bytes.reserve_exact(announced.saturating_sub(bytes.len()));
        }
        bytes.extend_from_slice(data);
    }
    Ok(bytes)
}
