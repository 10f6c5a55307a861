//! Reads a request's path and JSON body, within the limits of size, depth and time.

use axum::{
    body::{Bytes, HttpBody},
    extract::{FromRequest, FromRequestParts, Path, Request},
};
use http::{StatusCode, header, request::Parts};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::DeserializeOwned;

use super::error::ApiError;
use crate::{
    CLIENT_TIMEOUT,
    mcp::{MAX_DEPTH, is_too_deep},
};

pub const MAX_BYTES: usize = 4 << 20;

/// A path's `{id}`.
pub struct Id(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Id {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let id = Path::<String>::from_request_parts(parts, state).await.map(|Path(id)| id).ok();
        let id = id.filter(|id| !id.is_empty() && !id.contains(char::is_control));
        id.map(Self).ok_or_else(|| ApiError::invalid("the id in the path must be printable text, percent-encoded"))
    }
}

pub struct Input<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Input<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let bytes = read(request).await.map_err(ApiError::with_body_unread)?;
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        if is_too_deep(json) {
            return Err(ApiError::invalid(format!("the JSON is nested deeper than the limit of {MAX_DEPTH} levels")));
        }
        let input = serde_json::from_slice(json);
        input.map(Self).map_err(|error| ApiError::invalid(format!("the body is not valid: {:.300}", error.to_string())))
    }
}

async fn read(request: Request) -> Result<Bytes, ApiError> {
    // A form on another site cannot send this type.
    let kind = request.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    if !kind.is_some_and(|kind| kind.trim().eq_ignore_ascii_case("application/json")) {
        let message = "send `Content-Type: application/json`";
        return Err(ApiError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "unsupported_media_type", message));
    }
    if request.body().size_hint().lower() > MAX_BYTES as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(CLIENT_TIMEOUT, Limited::new(request.into_body(), MAX_BYTES).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(_)) => Err(ApiError::invalid("the body was cut short")),
        Err(_) => {
            let message = format!("the body did not arrive within the limit of {CLIENT_TIMEOUT:?}");
            Err(ApiError::new(StatusCode::REQUEST_TIMEOUT, "timeout", message))
        }
    }
}

fn too_large() -> ApiError {
    let message = format!("the request is larger than the limit of {} MiB", MAX_BYTES >> 20);
    ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message)
}
