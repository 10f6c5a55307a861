//! The ways in which a request ends without a result, each with its HTTP status and JSON-RPC error.

use std::borrow::Cow;

use axum::response::{IntoResponse, Response};
use http::{HeaderValue, StatusCode, header};
use rmcp::model::{ErrorCode, ErrorData};
use serde::Serialize;
use serde_json::{json, value::RawValue};
use tonic::{Code, Status};
use toolgate_proto::{Named, Reason, is_paused};

use crate::{body::BodyError, in_flight::OVER_BUDGET, retry_after};

pub const UNAVAILABLE: &str = "toolgate is unavailable and did nothing; try again shortly";

#[derive(Debug)]
pub struct Failure {
    status: StatusCode,
    error: Box<ErrorData>,
    challenge: Option<&'static str>,
    retry_after_ms: Option<u64>,
}

impl Failure {
    pub fn new(status: StatusCode, error: ErrorData) -> Self {
        Self { status, error: Box::new(error), challenge: None, retry_after_ms: None }
    }

    /// A fault of the HTTP request, found before its body was understood.
    pub fn http(status: StatusCode, message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(status, ErrorData::invalid_request(message, None))
    }

    pub fn bad_request(code: ErrorCode, message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, ErrorData::new(code, message, None))
    }

    /// Sent with status 200, since clients take any other for a fault of the transport.
    pub fn invalid_params(message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(StatusCode::OK, ErrorData::invalid_params(message, None))
    }

    pub fn no_token(public_url: &str) -> Self {
        let message = format!(
            "send one `Authorization: Bearer TOKEN` header. Connect by OAuth, or ask an administrator for a token; the \
             person's own are listed at {}/console/connections",
            public_url.trim_end_matches('/')
        );
        Self { challenge: Some(r#"Bearer realm="toolgate""#), ..Self::http(StatusCode::UNAUTHORIZED, message) }
    }

    pub fn over_budget() -> Self {
        Self::unavailable(OVER_BUDGET)
    }

    fn unavailable(message: impl Into<Cow<'static, str>>) -> Self {
        let data = json!({ "toolgate/reason": Reason::Unavailable.name() });
        Self::new(StatusCode::SERVICE_UNAVAILABLE, ErrorData::internal_error(message, Some(data)))
    }

    fn rate_limited(status: &Status) -> Self {
        let retry_after_ms = retry_after::retry_after_ms(status);
        let data = json!({ "toolgate/reason": Reason::RateLimited.name(), "toolgate/retryAfterMs": retry_after_ms });
        let error = ErrorData::internal_error(status.message().to_owned(), Some(data));
        Self { retry_after_ms, ..Self::new(StatusCode::TOO_MANY_REQUESTS, error) }
    }

    pub fn into_error(self) -> ErrorData {
        *self.error
    }

    /// The JSON-RPC message alone.
    pub fn message(&self, id: Option<&RawValue>) -> Vec<u8> {
        #[derive(Serialize)]
        struct Body<'a> {
            jsonrpc: &'a str,
            id: Option<&'a RawValue>,
            error: &'a ErrorData,
        }
        serde_json::to_vec(&Body { jsonrpc: "2.0", id, error: &self.error }).unwrap_or_default()
    }

    pub fn into_response(self, id: Option<&RawValue>) -> Response {
        let body = ([(header::CONTENT_TYPE, "application/json")], self.message(id));
        let mut response =
            (self.status, self.retry_after_ms.map(retry_after::retry_after_header), body).into_response();
        let headers = response.headers_mut();
        if let Some(challenge) = self.challenge {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static(challenge));
        }
        if self.status == StatusCode::METHOD_NOT_ALLOWED {
            headers.insert(header::ALLOW, HeaderValue::from_static("POST"));
        }
        response
    }
}

/// Only for a request that changes nothing, since the message says that toolgate did nothing.
impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        if status.code() == Code::Unauthenticated {
            let challenge = Some(r#"Bearer realm="toolgate", error="invalid_token""#);
            return Self { challenge, ..Self::http(StatusCode::UNAUTHORIZED, status.message().to_owned()) };
        }
        if status.code() == Code::ResourceExhausted {
            return Self::rate_limited(&status);
        }
        if is_paused(&status) {
            return Self::unavailable(status.message().to_owned());
        }
        tracing::warn!(%status, "gating did not answer");
        Self::unavailable(UNAVAILABLE)
    }
}

impl From<BodyError> for Failure {
    fn from(error: BodyError) -> Self {
        Self::http(error.status(), error.message())
    }
}

/// For JSON that toolgate itself made.
impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        tracing::error!(%error, "an MCP answer could not be written");
        let error = ErrorData::internal_error("toolgate could not write its answer; its log has the cause", None);
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error)
    }
}
