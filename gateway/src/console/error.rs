//! A request that fails, as a page that names the cause and the next step.

use axum::{
    Extension,
    response::{IntoResponse, Response},
};
use http::StatusCode;
use maud::{Markup, html};
use tonic::{Code, Status};
use toolgate_proto::{BadEnum, is_paused};

use super::{HOME, Page, Person, links::Visit, session::not_you, words::sentence};
use crate::retry_after::{retry_after_header, retry_after_ms};

#[derive(Clone)]
pub struct Error {
    status: StatusCode,
    /// `None` if a service did not answer.
    message: Option<String>,
    retry_after_ms: Option<u64>,
    next_step: Option<Markup>,
}

impl Error {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: Some(message.into()), retry_after_ms: None, next_step: None }
    }

    pub fn unreadable(status: StatusCode, visit: &Visit) -> Self {
        let message = match (visit.is_form, status) {
            (true, _) => "this form was incomplete or out of date, so nothing was changed. Go back and send it again",
            (false, StatusCode::METHOD_NOT_ALLOWED) => "this address only takes a form, so nothing was changed",
            (false, _) => "a part of this address cannot be read. Check that the whole link was copied",
        };
        Self::new(status, message)
    }

    /// Shows `next_step` instead of the way back.
    pub fn offering(self, next_step: Markup) -> Self {
        Self { next_step: Some(next_step), ..self }
    }

    /// Offers to sign out, for a page that may belong to another user.
    pub fn offering_sign_out(self, person: &Person, page: &str) -> Self {
        self.offering(html! { (not_you(person, page)) (to_console()) })
    }

    /// With the navigation if the person is known, so that the switches can be reached while another service is down.
    pub fn page(self, person: Option<&Person>, visit: &Visit) -> Page {
        let title = match self.status {
            StatusCode::FORBIDDEN => "Not allowed",
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::TOO_MANY_REQUESTS => "Too many attempts",
            StatusCode::SERVICE_UNAVAILABLE => "Unavailable",
            _ => "That did not work",
        };
        let may_pass = matches!(self.status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE);
        let body = html! {
            section.card.narrow {
                h1 { (title) }
                p {
                    @match (&self.message, visit.is_form) {
                        (Some(message), _) => (sentence(message)),
                        (None, false) => "A part of toolgate did not answer. Try again shortly.",
                        (None, true) => {
                            "A part of toolgate did not answer, so your change may or may not have been made. Go back "
                            "to see how it stands."
                        }
                    }
                }
                div.row {
                    @match self.next_step {
                        Some(next_step) => (next_step),
                        None if visit.is_form => a.button.primary href=(visit.page) { "Go back" },
                        None if may_pass => a.button.primary href=(visit.page) { "Try again" },
                        None => (to_console()),
                    }
                }
            }
        };
        match person {
            Some(person) => Page::new(person, title, body),
            None => Page::bare(title, body),
        }
    }
}

fn to_console() -> Markup {
    html! { a.button href=(HOME) { "Go to the console" } }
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
                return Self { message: None, ..Self::new(StatusCode::SERVICE_UNAVAILABLE, "") };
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

/// The guard makes the page, since it knows the request.
impl IntoResponse for Error {
    fn into_response(self) -> Response {
        (self.status, self.retry_after_ms.map(retry_after_header), Extension(self)).into_response()
    }
}
