//! Switching workspace, and signing out.

use axum::{
    extract::{Query, State},
    response::{IntoResponse, Redirect},
};
use http::{HeaderMap, header};
use maud::{Markup, html};
use serde::Deserialize;
use tonic::Code;
use toolgate_proto::SignOutRequest;

use super::{Access, Console, Error, HOME, Outcome, Person, Route, SIGN_IN, links::with_parameter};

pub const SWITCH: &str = "/console/workspace";
pub const SIGN_OUT: &str = "/console/sign-out";
pub const SIGNED_OUT: &str = "You are signed out.";

pub fn routes() -> Vec<Route> {
    vec![Route::post(SWITCH, Access::SignedIn, switch), Route::post(SIGN_OUT, Access::SignedIn, sign_out)]
}

/// Makes the workspace that `?workspace=` names the cookie's own.
async fn switch(
    State(console): State<Console>,
    person: Person,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Error> {
    let (secret, _) = console.secret_and_workspace(&headers).unwrap_or_default();
    let switched = console.cookie().set(&format!("{secret}.{}", person.caller.workspace))?;
    Ok(([(header::SET_COOKIE, switched)], Redirect::to(&person.link(HOME))))
}

/// A button that signs out, and returns to `page` once someone has signed in.
pub fn not_you(person: &Person, page: &str) -> Markup {
    let action = with_parameter(&person.link(SIGN_OUT), "next", page);
    html! { form method="post" action=(action) { button { "Not you? Sign out" } } }
}

#[derive(Deserialize)]
struct SignOutQuery {
    next: Option<String>,
}

async fn sign_out(
    State(console): State<Console>,
    person: Person,
    Query(SignOutQuery { next }): Query<SignOutQuery>,
) -> Result<impl IntoResponse, Error> {
    match console.sign_in.sign_out(person.bearer.request(SignOutRequest {})).await {
        Err(status) if status.code() != Code::Unauthenticated => return Err(status.into()),
        _ => {}
    }
    let as_another = next.map(|next| with_parameter(&format!("{SIGN_IN}?another=true"), "next", &next));
    let outcome = Outcome::done(as_another.as_deref().unwrap_or(SIGN_IN), SIGNED_OUT);
    Ok(([(header::SET_COOKIE, console.cookie().clear()?)], outcome))
}
