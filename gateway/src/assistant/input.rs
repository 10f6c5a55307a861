//! Reads a request's path and JSON body, within the limits of size, depth and time.

use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use http::{StatusCode, request::Parts};
use serde::de::DeserializeOwned;
use toolgate_limits::{parsed_size, parsed_size_limit};

use super::error::ApiError;
use crate::{
    body,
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
        // A form on another site cannot send this type.
        if !body::is_of_type(request.headers(), "application/json") {
            let message = "send `Content-Type: application/json`";
            let refusal = ApiError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "unsupported_media_type", message);
            return Err(refusal.with_body_unread());
        }
        let bytes = body::read(request.into_body(), MAX_BYTES).await?;
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        if is_too_deep(json) {
            return Err(ApiError::invalid(format!("the JSON is nested deeper than the limit of {MAX_DEPTH} levels")));
        }
        if parsed_size(json) > parsed_size_limit(json.len()) {
            return Err(ApiError::invalid("the JSON holds too many small values; send only the chat's newest message"));
        }
        let input = serde_json::from_slice(json);
        input.map(Self).map_err(|error| ApiError::invalid(format!("the body is not valid: {:.300}", error.to_string())))
    }
}
