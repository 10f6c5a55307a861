//! How every form is answered: a redirect to a page, which then says once what happened.
//!
//! The words travel in a short-lived cookie that names the page. No address can make a notice appear, and neither
//! Back nor a reload shows one again. A form says how things now stand, so its words are true if it was sent twice.

use axum::{
    Extension,
    response::{IntoResponse, Redirect, Response},
};
use http::{HeaderMap, HeaderValue};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};
use tonic::Status;
use toolgate_ids::random_secret;

use super::{Console, Tone, notice, visible};
use crate::credentials::Cookie;

const COOKIE: &str = "toolgate_notice";
const COOKIE_SECONDS: u32 = 60;

pub struct Outcome {
    page: String,
    notice: Notice,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Notice {
    path: String,
    tone: Tone,
    words: String,
}

impl Outcome {
    pub fn new(page: impl Into<String>, tone: Tone, words: impl Into<String>) -> Self {
        let page = page.into();
        let path = page.split(['?', '#']).next().unwrap_or_default().into();
        Self { page, notice: Notice { path, tone, words: words.into() } }
    }

    pub fn done(page: impl Into<String>, words: impl Into<String>) -> Self {
        Self::new(page, Tone::Good, words)
    }
}

impl IntoResponse for Outcome {
    fn into_response(self) -> Response {
        (Extension(self.notice), Redirect::to(&self.page)).into_response()
    }
}

impl Notice {
    fn cookie(console: &Console) -> Cookie {
        Cookie::new(COOKIE, &console.public_url).lasting(COOKIE_SECONDS)
    }

    /// The notice that waits for the page at `path`.
    pub fn waiting(console: &Console, headers: &HeaderMap, path: &str) -> Option<Self> {
        Self::cookie(console).read_value(headers).filter(|notice: &Self| notice.path == path)
    }

    pub fn set(&self, console: &Console) -> Result<HeaderValue, Status> {
        Self::cookie(console).set_value(self)
    }

    pub fn clear(console: &Console) -> Result<HeaderValue, Status> {
        Self::cookie(console).clear()
    }

    /// Good news floats over the page, so that no row moves under the pointer and a page that has scrolled shows it.
    pub fn show(&self, may_float: bool) -> Markup {
        if !may_float || !matches!(self.tone, Tone::Good) {
            return notice(self.tone, visible(&self.words));
        }
        html! {
            div.toast {
                p role="status" { (visible(&self.words)) }
                button.quiet.small.scripted type="button" data-dismiss { "Dismiss" }
            }
        }
    }
}

/// For a form whose service makes something new. Sent twice with this field, the form gets the same thing again.
pub fn request_id_field() -> Markup {
    html! { input type="hidden" name="request_id" value=(random_secret("")); }
}
