//! A refusal in OAuth's own shape.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use http::{StatusCode, header};
use serde_json::json;
use tonic::{Code, Status};
use toolgate_proto::{OAUTH_ERROR, RETRY_AFTER_MS};

pub struct Error(Status);

impl Error {
    pub fn invalid_request(description: &str) -> Self {
        Self(Status::invalid_argument(description))
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        Self(status)
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let Self(status) = self;
        let noted = |key| status.metadata().get(key).and_then(|value| value.to_str().ok());
        let (http, error, description) = match status.code() {
            Code::InvalidArgument | Code::FailedPrecondition => {
                (StatusCode::BAD_REQUEST, noted(OAUTH_ERROR).unwrap_or("invalid_request"), status.message())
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
        let wait = noted(RETRY_AFTER_MS).and_then(|ms| ms.parse::<u64>().ok());
        let wait = wait.map(|ms| [(header::RETRY_AFTER, ms.div_ceil(1000))]);
        (http, wait, Json(json!({ "error": error, "error_description": description }))).into_response()
    }
}
