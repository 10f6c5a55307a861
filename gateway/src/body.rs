//! Reads a request's whole body, within a limit of size and the client's time.

use axum::body::{Body, Bytes, HttpBody};
use http::{HeaderMap, StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};

use crate::timeouts::CLIENT_TIMEOUT;

/// After any of these the rest of the body may still be on its way, so the answer must close the connection.
pub enum BodyError {
    TooLarge { limit: usize },
    CutShort,
    Late,
}

impl BodyError {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::TooLarge { .. } => StatusCode::PAYLOAD_TOO_LARGE,
            Self::CutShort => StatusCode::BAD_REQUEST,
            Self::Late => StatusCode::REQUEST_TIMEOUT,
        }
    }

    pub fn message(&self) -> String {
        match *self {
            Self::TooLarge { limit } => {
                let (count, unit) = if limit < 1 << 20 { (limit >> 10, "KiB") } else { (limit >> 20, "MiB") };
                format!("the request is larger than the limit of {count} {unit}")
            }
            Self::CutShort => "the request's body was cut short; send it again".into(),
            Self::Late => format!("the request's body did not arrive within the limit of {CLIENT_TIMEOUT:?}"),
        }
    }
}

pub async fn read(body: Body, limit: usize) -> Result<Bytes, BodyError> {
    if body.size_hint().lower() > limit as u64 {
        return Err(BodyError::TooLarge { limit });
    }
    match tokio::time::timeout(CLIENT_TIMEOUT, Limited::new(body, limit).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(BodyError::TooLarge { limit }),
        Ok(Err(_)) => Err(BodyError::CutShort),
        Err(_) => Err(BodyError::Late),
    }
}

/// Whether `Content-Type` names `media_type`, with or without parameters.
pub fn is_of_type(headers: &HeaderMap, media_type: &str) -> bool {
    let named = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    named.is_some_and(|named| named.trim().eq_ignore_ascii_case(media_type))
}
