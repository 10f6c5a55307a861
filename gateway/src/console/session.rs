//! The header's two forms: switching workspace, and signing out.

use axum::{
    extract::State,
    response::{IntoResponse, Redirect},
};
use http::{HeaderMap, header};
use toolgate_proto::SignOutRequest;

use super::{Access, Console, Error, HOME, Person, Route, SIGN_IN};

pub const SWITCH: &str = "/console/workspace";
pub const SIGN_OUT: &str = "/console/sign-out";

pub fn routes() -> Vec<Route> {
    vec![Route::post(SWITCH, Access::SignedIn, switch), Route::post(SIGN_OUT, Access::SignedIn, sign_out)]
}

/// Makes the workspace that `?workspace=` names the cookie's own.
async fn switch(
    State(console): State<Console>,
    person: Person,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Error> {
    let cookie = console.cookie();
    let (secret, _) = cookie.read(&headers).and_then(|value| value.split_once('.')).unwrap_or_default();
    let switched = cookie.set(&format!("{secret}.{}", person.caller.workspace))?;
    Ok(([(header::SET_COOKIE, switched)], Redirect::to(&person.link(HOME))))
}

async fn sign_out(State(console): State<Console>, person: Person) -> Result<impl IntoResponse, Error> {
    console.sign_in.sign_out(person.bearer.request(SignOutRequest {})).await?;
    Ok(([(header::SET_COOKIE, console.cookie().clear()?)], Redirect::to(SIGN_IN)))
}
