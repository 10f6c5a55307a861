//! A request that fails, as a page that names the cause.

use axum::response::{IntoResponse, Response};
use http::StatusCode;
use maud::{Markup, html};
use tonic::{Code, Status};

use super::{HOME, Page, Person, session::not_you, words::sentence};
use crate::retry_after::{retry_after_header, retry_after_ms};

pub struct Error {
    status: StatusCode,
    message: String,
    retry_after_ms: Option<u64>,
    way_on: Markup,
}

impl Error {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        let way_on = html! { a.button href=(HOME) { "Go to the console" } };
        Self { status, message: message.into(), retry_after_ms: None, way_on }
    }

    /// With this in place of the link to the console.
    pub fn offering(self, way_on: Markup) -> Self {
        Self { way_on, ..self }
    }

    /// For a page that may be someone else's.
    pub fn offering_sign_out(self, person: &Person, page: &str) -> Self {
        let way_on = html! { (not_you(person, page)) (self.way_on) };
        self.offering(way_on)
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        let http = match status.code() {
            Code::InvalidArgument | Code::OutOfRange => StatusCode::BAD_REQUEST,
            Code::Unauthenticated | Code::PermissionDenied => StatusCode::FORBIDDEN,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::Aborted | Code::AlreadyExists | Code::FailedPrecondition => StatusCode::CONFLICT,
            Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
            _ => {
                tracing::warn!(%status, "a service did not answer the console");
                let message = "a part of toolgate did not answer. If you were changing something, look whether it \
                               took effect; then try again shortly";
                return Self::new(StatusCode::SERVICE_UNAVAILABLE, message);
            }
        };
        Self { retry_after_ms: retry_after_ms(&status), ..Self::new(http, status.message()) }
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let title = match self.status {
            StatusCode::FORBIDDEN => "Not allowed",
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::TOO_MANY_REQUESTS => "Too many attempts",
            StatusCode::SERVICE_UNAVAILABLE => "Unavailable",
            _ => "That did not work",
        };
        let body = html! {
            section.card {
                h1 { (title) }
                p { (sentence(&self.message)) }
                div.row { (self.way_on) }
            }
        };
        let wait = self.retry_after_ms.map(retry_after_header);
        (self.status, wait, Page::bare(title, body)).into_response()
    }
}
