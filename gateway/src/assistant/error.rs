//! The ways in which a request fails, each with its HTTP status and `{ "error": { "reason", "message" } }`.

use std::error::Error;

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use http::{HeaderValue, StatusCode, header};
use serde::Serialize;
use tonic::{Code, Status};
use toolgate_proto::{Named, RETRY_AFTER_MS, Reason, Remote};

use super::card::Card;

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

    /// A request whose answer is lost may have been carried out, and must not pass for one that was not.
    pub fn unanswered(status: Status, if_lost: &str) -> Self {
        let is_the_services_word = status.code() == Code::Unavailable && status.source().is_none();
        let had_no_effect = is_the_services_word || Remote::never_sent(&status);
        let error = Self::from(status);
        if had_no_effect || !error.status.is_server_error() { error } else { Self::outcome_unknown(if_lost) }
    }
}

impl From<Status> for ApiError {
    fn from(status: Status) -> Self {
        let (http, reason) = match status.code() {
            Code::InvalidArgument | Code::OutOfRange => return Self::invalid(status.message()),
            Code::Unauthenticated => (StatusCode::UNAUTHORIZED, "unauthenticated"),
            Code::PermissionDenied => (StatusCode::FORBIDDEN, "forbidden"),
            Code::NotFound => (StatusCode::NOT_FOUND, "not_found"),
            Code::Aborted => (StatusCode::CONFLICT, "busy"),
            Code::FailedPrecondition => (StatusCode::CONFLICT, "conflict"),
            Code::ResourceExhausted => {
                let wait = status.metadata().get(RETRY_AFTER_MS).and_then(|ms| ms.to_str().ok()?.parse().ok());
                return Self::rate_limited(status.message(), wait);
            }
            _ => {
                tracing::warn!(%status, "a service did not answer the assistant API");
                let message = "toolgate is unavailable; try again shortly";
                return Self::new(StatusCode::SERVICE_UNAVAILABLE, Reason::Unavailable.name(), message);
            }
        };
        Self::new(http, reason, status.message())
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(&self.body)).into_response();
        let headers = response.headers_mut();
        if let Some(ms) = self.body.retry_after_ms {
            headers.insert(header::RETRY_AFTER, ms.div_ceil(1000).into());
        }
        if self.status == StatusCode::UNAUTHORIZED {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static(r#"Bearer realm="toolgate""#));
        }
        if self.closes {
            headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }
}
