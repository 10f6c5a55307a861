//! Who is signed in to the admin area. A real app has its own sign-in; here a secret link stands in for it.

use std::borrow::Cow;

use axum::{
    Form,
    extract::{FromRequest, Path, Request, State},
    http::{HeaderMap, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use maud::html;
use toolgate_ids::sha256;

use super::{
    Admin,
    frame::{bare, kept_text},
    pages::Draft,
};
use crate::permissions::Actor;

const COOKIE: &str = "demo_cms_session=";

pub(super) async fn enter(State(admin): State<Admin>, Path(secret): Path<String>) -> Response {
    if holder(&admin, &secret).is_none() {
        return signed_out(None);
    }
    let cookie = format!("{COOKIE}{secret}; Path=/admin; HttpOnly; SameSite=Lax");
    ([(header::SET_COOKIE, cookie)], Redirect::to("/admin/sites/main")).into_response()
}

/// Hands the route its [`Actor`].
pub(super) async fn admit(State(admin): State<Admin>, mut request: Request, next: Next) -> Response {
    let headers = request.headers();
    if !request.method().is_safe() && !is_from_own_page(headers) {
        return (StatusCode::FORBIDDEN, "Only the CMS's own pages may send this.\n").into_response();
    }
    let cookies = text(headers, header::COOKIE);
    let secret = cookies.split(';').find_map(|cookie| cookie.trim().strip_prefix(COOKIE));
    let Some(actor) = secret.and_then(|secret| holder(&admin, secret)) else {
        let draft = match request.method().is_safe() {
            true => None,
            false => Form::from_request(request, &()).await.ok().map(|Form(draft)| draft),
        };
        return signed_out(draft);
    };
    request.extensions_mut().insert(actor);
    ([(header::CACHE_CONTROL, "no-store")], next.run(request).await).into_response()
}

fn signed_out(draft: Option<Draft>) -> Response {
    let main = html! {
        p.lead { "Open one of the editor links that the demo printed as it started." }
        @if let Some(draft) = draft {
            p.problem role="alert" { "Nothing was changed. Copy your text, sign in, and save it again." }
            (kept_text(&draft.markdown))
        }
    };
    (StatusCode::UNAUTHORIZED, [(header::CACHE_CONTROL, "no-store")], bare("You are signed out", main)).into_response()
}

/// `SameSite` alone would let in a page on another port of this host.
fn is_from_own_page(headers: &HeaderMap) -> bool {
    text(headers, header::ORIGIN).split_once("://").is_some_and(|(_, host)| host == text(headers, header::HOST))
}

/// Lossy, as another app on this host may have set a cookie that is not ASCII.
fn text(headers: &HeaderMap, name: header::HeaderName) -> Cow<'_, str> {
    headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes())).unwrap_or_default()
}

fn holder(admin: &Admin, secret: &str) -> Option<Actor> {
    // Comparing digests takes a time that says nothing of the secret.
    let (name, _) =
        admin.area.secrets.iter().find(|(_, known)| sha256(known.as_bytes()) == sha256(secret.as_bytes()))?;
    admin.cms.content.read().actor(name)
}
