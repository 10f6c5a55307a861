//! The web origins that may use the gateway. A request from any other page is refused before its token is looked at.

use std::{io, sync::Arc};

use axum::{
    Json,
    extract::{Request, State},
    middleware::Next,
    response::{IntoResponse, Response},
};
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use serde_json::json;
use url::{Position, Url};

#[derive(Clone)]
pub struct Origins(Arc<[String]>);

impl Origins {
    /// The public URL's own origin, and `others`.
    pub fn new(public_url: &Url, others: &[String]) -> io::Result<Self> {
        let others = others.iter().map(|origin| as_browsers_send(origin));
        others.chain([Ok(public_url.origin().ascii_serialization())]).collect::<io::Result<_>>().map(Self)
    }

    fn allow(&self, origin: &HeaderValue) -> bool {
        self.0.iter().any(|allowed| origin == allowed)
    }
}

fn as_browsers_send(origin: &str) -> io::Result<String> {
    let url = Url::parse(origin).ok().filter(|url| {
        url.host_str().is_some_and(|host| !host.contains('*')) && matches!(&url[Position::BeforePath..], "" | "/")
    });
    // `Url::origin` would turn a browser extension's scheme into `null`, which any sandboxed page can send.
    url.map(|url| format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPort])).ok_or_else(|| {
        let fix = "write a scheme and a host, with no path or wildcard, as in https://app.example.com";
        io::Error::new(io::ErrorKind::InvalidInput, format!("--allow-origin {origin:?} is not an origin; {fix}"))
    })
}

/// Refuses other origins, and lets a page on an allowed one read its answers (CORS). Cookies are never allowed.
pub async fn guard(State(origins): State<Origins>, request: Request, next: Next) -> Response {
    let Some(origin) = request.headers().get(header::ORIGIN).cloned() else {
        return next.run(request).await;
    };
    if !request.headers().get_all(header::ORIGIN).iter().all(|origin| origins.allow(origin)) {
        let message = "this Origin is not allowed; an operator can add it with --allow-origin";
        let body = Json(json!({ "error": { "reason": "origin", "message": message } }));
        return (StatusCode::FORBIDDEN, [(header::CONNECTION, "close")], body).into_response();
    }
    let mut response = match *request.method() {
        Method::OPTIONS => preflight(request.headers()),
        _ => next.run(request).await,
    };
    let headers = response.headers_mut();
    headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    let exposed = HeaderValue::from_static("date, retry-after, www-authenticate");
    headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, exposed);
    headers.append(header::VARY, HeaderValue::from_static("origin"));
    response
}

pub fn preflight(asked: &HeaderMap) -> Response {
    let allowed = asked.get(header::ACCESS_CONTROL_REQUEST_HEADERS).cloned();
    let allowed = allowed.map(|names| [(header::ACCESS_CONTROL_ALLOW_HEADERS, names)]);
    let always = [(header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, DELETE"), (header::ACCESS_CONTROL_MAX_AGE, "600")];
    (StatusCode::NO_CONTENT, allowed, always).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_is_read_as_a_browser_would_send_it() {
        for (written, sent) in [
            ("HTTPS://App.Example.com:443/", "https://app.example.com"),
            ("http://localhost:3000", "http://localhost:3000"),
            ("chrome-extension://abcdef", "chrome-extension://abcdef"),
        ] {
            assert_eq!(as_browsers_send(written).unwrap(), sent);
        }
    }

    #[test]
    fn what_is_not_one_origin_is_an_error() {
        for written in ["*", "null", "", "localhost:3000", "https://*.example.com", "https://example.com/app"] {
            assert!(as_browsers_send(written).is_err(), "{written}");
        }
    }
}
