//! What holds for every console route: no cross-site post, a bounded body, one frame around pages and errors, and the
//! security headers.

use axum::{
    body::Body,
    extract::{Request, State},
    middleware::Next,
    response::{IntoResponse, Response},
};
use http::{HeaderValue, StatusCode, header};
use maud::html;

use super::{
    Console, Error, Page, Person,
    links::{Visit, local_path, referring_page},
    outcome::Notice,
};
use crate::{body, credentials::may_use_cookie, in_flight};

/// A form is read before anyone knows who sent it, so only the number of connections bounds their memory.
const MAX_FORM_BYTES: usize = in_flight::SMALL_BYTES;

macro_rules! policy {
    ($more:literal) => {
        concat!(
            "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:; \
             base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
            $more
        )
    };
}

pub async fn protect(State(console): State<Console>, request: Request, next: Next) -> Response {
    let visit = Visit::of(request.method(), request.uri(), request.headers());
    let waiting = Notice::waiting(&console, request.headers(), request.uri().path()).filter(|_| !visit.is_form);
    let mut response = match receive(&console, request).await {
        Ok(request) => next.run(request).await,
        // The rest of the body is still on its way, so the connection cannot carry another request.
        Err(error) => ([(header::CONNECTION, "close")], error).into_response(),
    };
    let page = take_page(&mut response, &visit);
    let policy = match page.as_ref().is_some_and(|page| page.leads_elsewhere) {
        true => policy!(""),
        false => policy!("; form-action 'self'"),
    };
    let cookie = match response.extensions().get::<Notice>() {
        Some(notice) => notice.set(&console).ok(),
        None => waiting.as_ref().and_then(|_| Notice::clear(&console).ok()),
    };
    if let Some(page) = page {
        *response.body_mut() = page.render(waiting.as_ref()).into_string().into();
        response.headers_mut().remove(header::CONTENT_LENGTH);
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/html; charset=utf-8"));
    }
    let headers = response.headers_mut();
    if let Some(cookie) = cookie {
        headers.append(header::SET_COOKIE, cookie);
    }
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, policy),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
        // Under `no-referrer` a browser sends `Origin: null` with our own forms.
        (header::REFERRER_POLICY, "same-origin"),
    ] {
        headers.entry(name).or_insert(HeaderValue::from_static(value));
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

/// The page that a handler gave, or that its error becomes. Any other failure is axum's own, in a programmer's words.
fn take_page(response: &mut Response, visit: &Visit) -> Option<Page> {
    let (status, extensions) = (response.status(), response.extensions_mut());
    extensions.remove::<Page>().or_else(|| {
        let error = extensions.remove::<Error>();
        let error = error.or_else(|| status.is_client_error().then(|| Error::unreadable(status, visit)))?;
        Some(error.page(extensions.get::<Person>(), visit))
    })
}
