//! The ways in which a request fails, each with its HTTP status and `{ "error": { "reason", "message" } }`.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use http::{StatusCode, header};
use serde::Serialize;
use tonic::{Code, Status};
use toolgate_proto::{Named, Reason, Remote, is_own_unavailable, is_paused};

use super::card::Card;
use crate::{
    body::BodyError,
    retry_after::{retry_after_header, retry_after_ms},
};

pub struct ApiError {
    status: StatusCode,
    body: Box<Body>,
    closes: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Body {
    error: Cause,
    #[serde(skip_serializing_if = "Option::is_none")]
    retry_after_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    action: Option<Card>,
}

#[derive(Serialize)]
struct Cause {
    reason: &'static str,
    message: String,
}

impl ApiError {
    pub fn new(status: StatusCode, reason: &'static str, message: impl Into<String>) -> Self {
        let body = Body { error: Cause { reason, message: message.into() }, retry_after_ms: None, action: None };
        Self { status, body: Box::new(body), closes: false }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_request", message)
    }

    pub fn unavailable(message: &str) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, Reason::Unavailable.name(), message)
    }

    pub fn rate_limited(message: impl Into<String>, retry_after_ms: Option<u64>) -> Self {
        let mut error = Self::new(StatusCode::TOO_MANY_REQUESTS, Reason::RateLimited.name(), message);
        error.body.retry_after_ms = retry_after_ms;
        error
    }

    pub fn about(mut self, action: Card) -> Self {
        self.body.action = Some(action);
        self
    }

    /// The rest of the body is still on its way, so the connection cannot carry another request.
    pub fn with_body_unread(self) -> Self {
        Self { closes: true, ..self }
    }

    pub fn outcome_unknown(message: &str) -> Self {
        Self::new(StatusCode::BAD_GATEWAY, Reason::OutcomeUnknown.name(), message)
    }

    /// The error for a request that changes state. If its answer was lost it may have run, so it is not called
    /// unavailable.
    pub fn unanswered(status: Status, if_lost: &str) -> Self {
        if is_own_unavailable(&status) {
            return Self::unavailable(status.message());
        }
        let had_no_effect = Remote::never_sent(&status);
        let error = Self::from(status);
        if had_no_effect || !error.status.is_server_error() { error } else { Self::outcome_unknown(if_lost) }
    }
}

impl From<Status> for ApiError {
    fn from(status: Status) -> Self {
        let (http, reason) = match status.code() {
            _ if is_paused(&status) => return Self::unavailable(status.message()),
            Code::InvalidArgument | Code::OutOfRange => return Self::invalid(status.message()),
            Code::Unauthenticated => (StatusCode::UNAUTHORIZED, "unauthenticated"),
            Code::PermissionDenied => (StatusCode::FORBIDDEN, "forbidden"),
            Code::NotFound => (StatusCode::NOT_FOUND, "not_found"),
            Code::Aborted => (StatusCode::CONFLICT, "busy"),
            Code::FailedPrecondition => (StatusCode::CONFLICT, "conflict"),
            Code::ResourceExhausted => return Self::rate_limited(status.message(), retry_after_ms(&status)),
            _ => {
                tracing::warn!(%status, "a service did not answer the assistant API");
                return Self::unavailable("toolgate is unavailable; try again shortly");
            }
        };
        Self::new(http, reason, status.message())
    }
}

impl From<BodyError> for ApiError {
    fn from(error: BodyError) -> Self {
        let reason = match error {
            BodyError::TooLarge { .. } => "too_large",
            BodyError::CutShort => "invalid_request",
            BodyError::Late => "timeout",
        };
        Self::new(error.status(), reason, error.message()).with_body_unread()
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let wait = self.body.retry_after_ms.map(retry_after_header);
        let challenge = [(header::WWW_AUTHENTICATE, r#"Bearer realm="toolgate""#)];
        let challenge = (self.status == StatusCode::UNAUTHORIZED).then_some(challenge);
        let close = self.closes.then_some([(header::CONNECTION, "close")]);
        (self.status, wait, challenge, close, Json(self.body)).into_response()
    }
}
