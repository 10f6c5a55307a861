//! A request that fails, as a page that names the cause.

use axum::response::{IntoResponse, Response};
use http::StatusCode;
use maud::{Markup, html};
use tonic::{Code, Status};
use toolgate_proto::{BadEnum, is_paused};

use super::{HOME, Page, Person, session::not_you, words::sentence};
use crate::retry_after::{retry_after_header, retry_after_ms};

pub struct Error {
    status: StatusCode,
    message: String,
    retry_after_ms: Option<u64>,
    next_step: Markup,
}

impl Error {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        let next_step = html! { a.button href=(HOME) { "Go to the console" } };
        Self { status, message: message.into(), retry_after_ms: None, next_step }
    }

    /// Shows `next_step` instead of the link to the console.
    pub fn offering(self, next_step: Markup) -> Self {
        Self { next_step, ..self }
    }

    /// Also offers to sign out, for a page that may belong to another user.
    pub fn offering_sign_out(self, person: &Person, page: &str) -> Self {
        let next_step = html! { (not_you(person, page)) (self.next_step) };
        self.offering(next_step)
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        let http = match status.code() {
            _ if is_paused(&status) => StatusCode::SERVICE_UNAVAILABLE,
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

/// A service that is newer than this gateway may answer with a value that a page cannot describe truthfully.
impl From<BadEnum> for Error {
    fn from(error: BadEnum) -> Self {
        Status::internal(error.to_string()).into()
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
                div.row { (self.next_step) }
            }
        };
        let wait = self.retry_after_ms.map(retry_after_header);
        (self.status, wait, Page::bare(title, body)).into_response()
    }
}
