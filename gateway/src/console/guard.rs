//! What holds for every console route: no cross-site post, a bounded body, and the security headers.

use axum::{
    body::{Body, to_bytes},
    extract::{Request, State},
    middleware::Next,
    response::{IntoResponse, Response},
};
use http::{HeaderValue, StatusCode, header};
use maud::html;

use super::{
    Console, Error,
    links::{local_path, referring_page},
};
use crate::{body, credentials::may_use_cookie, in_flight};

/// A form is read before anyone knows who sent it, so only the number of connections bounds their memory.
const MAX_FORM_BYTES: usize = in_flight::SMALL_BYTES;

macro_rules! policy {
    ($more:literal) => {
        concat!("default-src 'none'; style-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'", $more)
    };
}

/// Marks a page whose form is answered with a redirect to another site, which `form-action` would stop.
#[derive(Clone)]
pub struct LeadsElsewhere;

pub async fn protect(State(console): State<Console>, request: Request, next: Next) -> Response {
    let mut response = match receive(&console, request).await {
        Ok(request) => as_page(next.run(request).await).await,
        // The rest of the body is still on its way, so the connection cannot carry another request.
        Err(error) => ([(header::CONNECTION, "close")], error).into_response(),
    };
    let policy = match response.extensions().get() {
        Some(LeadsElsewhere) => policy!(""),
        None => policy!("; form-action 'self'"),
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, policy),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
        // Under `no-referrer` a browser sends `Origin: null` with our own forms.
        (header::REFERRER_POLICY, "same-origin"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn receive(console: &Console, request: Request) -> Result<Request, Error> {
    let (parts, body) = request.into_parts();
    // No other origin can read an answer, and a link may come from anywhere.
    if !parts.method.is_safe() && !may_use_cookie(&parts.method, &parts.headers, &console.public_url) {
        let own = console.public_url.origin().ascii_serialization();
        let message = format!("this form was not sent from {own}, so nothing was changed. Open the console there");
        let page = referring_page(&parts.headers).unwrap_or_default();
        let there = html! { a.button.primary href={ (own) (local_path(&page)) } { "Open it there" } };
        return Err(Error::new(StatusCode::FORBIDDEN, message).offering(there));
    }
    let form = body::read(body, MAX_FORM_BYTES).await.map_err(|error| Error::new(error.status(), error.message()))?;
    Ok(Request::from_parts(parts, Body::from(form)))
}

/// axum's extractors refuse a bad form or address in plain text.
async fn as_page(response: Response) -> Response {
    let (status, kind) = (response.status(), response.headers().get(header::CONTENT_TYPE));
    if !status.is_client_error() || !kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/plain")) {
        return response;
    }
    let cause = to_bytes(response.into_body(), MAX_FORM_BYTES).await.unwrap_or_default();
    Error::new(status, String::from_utf8_lossy(&cause)).into_response()
}
