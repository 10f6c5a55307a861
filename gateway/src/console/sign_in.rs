//! Signing in, through the provider or by a link. The registry checks everything; these pages carry the cookies.

use axum::{
    Form,
    extract::{Query, State},
    response::{AppendHeaders, IntoResponse, Redirect, Response},
};
use http::{HeaderMap, StatusCode, header};
use maud::{Markup, html};
use serde::Deserialize;
use tonic::{Code, Request, Status};
use toolgate_ids::random_secret;
use toolgate_proto::{
    BeginSignInRequest, FinishSignInRequest, FinishSignInResponse, GetSignInMethodsRequest, NewSession,
    RedeemSignInLinkRequest, finish_sign_in_response::Outcome, is_own_unavailable,
};
use url::form_urlencoded;

use super::{
    Access, Console, Error, HOME, Page, Person, Route, SIGN_IN, Tone,
    links::{local_path, with_parameter},
    notice,
    outcome::request_id_field,
    visible,
    words::sentence,
};
use crate::{client_address::ClientAddress, credentials::Cookie};

const PROVIDER: &str = "/console/sign-in/provider";
const LINK: &str = "/console/sign-in/link";
/// Ties an attempt at the provider to the browser that began it.
const BROWSER_COOKIE: &str = "toolgate_sign_in";
/// The page that asked for a sign-in, so that a link which is opened in another tab leads there too.
const NEXT_COOKIE: &str = "toolgate_next";
const NEXT_SECONDS: u32 = 600;

pub fn routes() -> Vec<Route> {
    vec![
        Route::get(SIGN_IN, Access::Open, show),
        Route::post(PROVIDER, Access::Open, begin),
        Route::get("/console/sign-in/callback", Access::Open, finish),
        Route::get(LINK, Access::Open, show_link),
        Route::post(LINK, Access::Open, redeem),
    ]
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    next: String,
    code: String,
    state: String,
    iss: String,
    error: String,
    /// Asks the provider for a fresh login. Otherwise it would sign the previous user in again.
    another: bool,
    request_id: String,
}

fn next_cookie(console: &Console) -> Cookie {
    Cookie::new(NEXT_COOKIE, &console.public_url).lasting(NEXT_SECONDS)
}

async fn show(
    State(console): State<Console>,
    person: Result<Person, Response>,
    Query(fields): Query<Fields>,
) -> Result<Response, Error> {
    let next = local_path(&fields.next);
    if person.is_ok() {
        return Ok(Redirect::to(next).into_response());
    }
    let remembering = (next != HOME).then(|| next_cookie(&console).set_value(&next)).transpose()?;
    let page = choices(&console, &fields, html! {}).await?;
    Ok((remembering.map(|cookie| [(header::SET_COOKIE, cookie)]), page).into_response())
}

async fn choices(console: &Console, fields: &Fields, problem: Markup) -> Result<Page, Error> {
    let methods = console.sign_in.get_sign_in_methods(Request::new(GetSignInMethodsRequest {})).await?.into_inner();
    let next = html! {
        input type="hidden" name="next" value=(local_path(&fields.next));
        input type="hidden" name="another" value=(fields.another);
    };
    let by_link = html! {
        form method="post" action=(LINK) {
            (next)
            (request_id_field())
            div.field {
                label for="code" { "Sign-in link" }
                input #code type="text" name="code" required autocomplete="off" aria-describedby="how";
                span.hint #how {
                    "Ask whoever runs toolgate for one. They make it with "
                    code.nowrap { "toolgate sign-in-link NAME" } "."
                }
            }
            button.primary[!methods.provider] { "Sign in with the link" }
        }
    };
    let body = html! {
        section.card data-next=(local_path(&fields.next)) {
            h1 { "Sign in" }
            (problem)
            @if methods.provider {
                p.lead { "Use the account that your organisation gave you." }
                form method="post" action=(PROVIDER) { (next) p { button.primary { "Continue with single sign-on" } } }
                details { summary { "I have a sign-in link" } (by_link) }
            } @else {
                p.lead { "Open the one-time link that you were given, or paste it here." }
                (by_link)
            }
        }
    };
    Ok(Page::bare("Sign in", body).leading_elsewhere())
}

/// Shows why a sign-in failed, on a page from which the person can start again.
async fn refused(
    console: &Console,
    fields: &Fields,
    status: Status,
    signed_in: Option<Person>,
) -> Result<Response, Error> {
    let http = match status.code() {
        Code::FailedPrecondition | Code::InvalidArgument => StatusCode::BAD_REQUEST,
        _ if is_own_unavailable(&status) => StatusCode::SERVICE_UNAVAILABLE,
        _ => return Err(status.into()),
    };
    let problem = html! {
        (notice(Tone::Bad, sentence(status.message())))
        @if let Some(Person { caller, .. }) = signed_in {
            p { "You are still signed in." }
            p { a.button.primary href=(local_path(&fields.next)) { span { "Continue as " (visible(&caller.user)) } } }
        }
    };
    Ok((http, choices(console, fields, problem).await?).into_response())
}

async fn begin(
    State(console): State<Console>,
    ClientAddress(client_address): ClientAddress,
    headers: HeaderMap,
    Form(fields): Form<Fields>,
) -> Result<Response, Error> {
    let (cookie, fresh) = (Cookie::new(BROWSER_COOKIE, &console.public_url), random_secret(""));
    // Reuse an existing secret, so that a sign-in in one tab does not spoil another's.
    let browser_secret = cookie.read(&headers).filter(|held| held.len() == fresh.len()).unwrap_or(&fresh).to_owned();
    let set_cookie = [(header::SET_COOKIE, cookie.set(&browser_secret)?)];
    let request = BeginSignInRequest { client_address, browser_secret, next: local_path(&fields.next).into() };
    match console.sign_in.begin_sign_in(Request::new(request)).await {
        Ok(begun) => {
            let url = begun.into_inner().authorization_url;
            let url = if fields.another { with_parameter(&url, "prompt", "login") } else { url };
            Ok((set_cookie, Redirect::to(&url)).into_response())
        }
        Err(status) => refused(&console, &fields, status, None).await,
    }
}

async fn finish(
    State(console): State<Console>,
    ClientAddress(client_address): ClientAddress,
    headers: HeaderMap,
    Query(Fields { code, state, iss: issuer, error, .. }): Query<Fields>,
) -> Result<Response, Error> {
    let browser_secret = Cookie::new(BROWSER_COOKIE, &console.public_url).read(&headers).unwrap_or_default().into();
    let request = FinishSignInRequest { client_address, browser_secret, state, code, issuer, error };
    let finished = match console.sign_in.finish_sign_in(Request::new(request)).await {
        Ok(finished) => finished.into_inner(),
        Err(status) => return refused(&console, &Fields::default(), status, None).await,
    };
    match finished.outcome.clone().ok_or_else(|| Status::internal("a sign-in has no outcome"))? {
        Outcome::Session(session) => signed_in(&console, &session, &finished.next),
        Outcome::UnknownSubject(subject) => Ok((StatusCode::FORBIDDEN, no_access(&subject, &finished)).into_response()),
    }
}

fn no_access(subject: &str, FinishSignInResponse { causes, next, .. }: &FinishSignInResponse) -> Page {
    let body = html! {
        section.card {
            h1 { "You have no access yet" }
            @for cause in causes { (notice(Tone::Warn, sentence(cause))) }
            p { "You signed in, but you have no active account here. Give this subject to an administrator:" }
            pre { (visible(subject)) }
            p.hint {
                "If a user here is meant to be you, they link it with "
                code { "toolgate user link NAME --subject SUBJECT" }
            }
            a.button href=(with_parameter(SIGN_IN, "next", local_path(next))) { "Try again" }
        }
    };
    Page::bare("No access", body)
}

/// Changes nothing, because a mail scanner or a chat's preview may fetch the link.
async fn show_link(Query(Fields { code, next, .. }): Query<Fields>) -> Page {
    let body = html! {
        section.card {
            h1 { "Sign in with this link" }
            p.lead { "It works once. Go on only if it was made for you." }
            form method="post" action=(LINK) {
                input type="hidden" name="code" value=(code);
                input type="hidden" name="next" value=(local_path(&next));
                (request_id_field())
                button.primary { "Sign in" }
            }
        }
    };
    Page::bare("Sign in", body)
}

async fn redeem(
    State(console): State<Console>,
    ClientAddress(client_address): ClientAddress,
    person: Result<Person, Response>,
    headers: HeaderMap,
    Form(mut fields): Form<Fields>,
) -> Result<Response, Error> {
    // A whole link may have been pasted.
    let query = fields.code.trim().split_once('?').unwrap_or_default().1.as_bytes();
    let pasted = |wanted| form_urlencoded::parse(query).find(|(name, _)| name == wanted).map(|(_, it)| it.into_owned());
    let code = pasted("code").unwrap_or_else(|| fields.code.trim().into());
    let pages = [Some(fields.next.clone()), pasted("next"), next_cookie(&console).read_value(&headers)];
    fields.next = pages.into_iter().flatten().find(|page| local_path(page) != HOME).unwrap_or_default();

    let request = RedeemSignInLinkRequest { client_address, code, request_id: fields.request_id.clone() };
    match console.sign_in.redeem_sign_in_link(Request::new(request)).await {
        Ok(redeemed) => signed_in(&console, &redeemed.into_inner().session.unwrap_or_default(), &fields.next),
        Err(status) => refused(&console, &fields, status, person.ok()).await,
    }
}

fn signed_in(console: &Console, session: &NewSession, next: &str) -> Result<Response, Error> {
    let cookies = [console.cookie().set(&session.bearer)?, next_cookie(console).clear()?];
    Ok((AppendHeaders(cookies.map(|it| (header::SET_COOKIE, it))), Redirect::to(local_path(next))).into_response())
}
