//! A refusal in OAuth's own shape.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use http::{StatusCode, header};
use serde_json::json;
use tonic::{Code, Status};
use toolgate_proto::OAUTH_ERROR;

use crate::{
    body::BodyError,
    retry_after::{retry_after_header, retry_after_ms},
};

pub struct Error {
    status: Status,
    closes: bool,
}

impl Error {
    pub fn invalid_request(description: &str) -> Self {
        Status::invalid_argument(description).into()
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        Self { status, closes: false }
    }
}

impl From<BodyError> for Error {
    fn from(error: BodyError) -> Self {
        Self { closes: true, ..Self::invalid_request(&error.message()) }
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let Self { status, closes } = self;
        let named = status.metadata().get(OAUTH_ERROR).and_then(|value| value.to_str().ok());
        let (http, error, description) = match status.code() {
            Code::InvalidArgument | Code::FailedPrecondition => {
                (StatusCode::BAD_REQUEST, named.unwrap_or("invalid_request"), status.message())
            }
            Code::ResourceExhausted => (StatusCode::TOO_MANY_REQUESTS, "temporarily_unavailable", status.message()),
            _ => {
                tracing::warn!(%status, "the registry did not answer an OAuth request");
                (
                    StatusCode::SERVICE_UNAVAILABLE,
                    "temporarily_unavailable",
                    "toolgate is unavailable; try again shortly",
                )
            }
        };
        let wait = retry_after_ms(&status).map(retry_after_header);
        let close = closes.then_some([(header::CONNECTION, "close")]);
        (http, wait, close, Json(json!({ "error": error, "error_description": description }))).into_response()
    }
}
