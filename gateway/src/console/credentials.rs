//! A person's own identity at each app: a pasted credential, or an account connected by OAuth. No secret is shown.

use axum::{
    Form,
    extract::{Path, Query, State},
    response::{IntoResponse, Redirect, Response},
};
use http::{HeaderMap, StatusCode, Uri};
use maud::{Markup, html};
use serde::Deserialize;
use tonic::{Code, Status};
use toolgate_proto::{self as pb, Bearer};

use super::{
    Access, Console, Error, Outcome, Page, Person, Route, Tone, badge, connections, empty,
    links::{local_path, with_parameter},
    notice,
    session::not_you,
    visible,
    words::sentence,
};

pub const PATH: &str = "/console/credentials";
const CONNECT: &str = "/console/credentials/connect";

pub fn routes() -> Vec<Route> {
    vec![
        Route::get(PATH, Access::SignedIn, list),
        Route::post(PATH, Access::SignedIn, set),
        Route::post(CONNECT, Access::SignedIn, begin_connect),
        Route::get("/console/connect/{workspace}/{upstream}", Access::SignedIn, finish_connect),
    ]
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct View {
    /// Shows this app alone.
    upstream: String,
    /// For whom a link to this page was made.
    user: String,
    /// The page to return to.
    next: String,
}

pub async fn own_credentials(console: &Console, person: &Person) -> Result<Vec<pb::OwnCredential>, Status> {
    let request = person.bearer.request(pb::ListOwnCredentialsRequest {});
    Ok(console.registry.list_own_credentials(request).await?.into_inner().credentials)
}

async fn list(
    State(console): State<Console>,
    person: Person,
    uri: Uri,
    Query(view): Query<View>,
) -> Result<Page, Error> {
    let banner = html! {
        @if !view.user.is_empty() && view.user != person.caller.user {
            (notice(Tone::Warn, html! {
                p {
                    "This link was made for " strong { (visible(&view.user)) } ", and you are signed in as "
                    strong { (visible(&person.caller.user)) } ". What you connect here is for your own calls."
                }
                (not_you(&person, &uri.to_string()))
            }))
        }
    };
    page(&console, &person, &view, banner).await
}

async fn page(console: &Console, person: &Person, view: &View, banner: Markup) -> Result<Page, Error> {
    let apps = own_credentials(console, person).await?;
    let chosen = apps.iter().find(|app| app.upstream == view.upstream);
    let body = html! {
        h1 { "Credentials" }
        p.lead {
            "toolgate calls an app with your own credential, so an AI can do no more there than you can. "
            "It is stored encrypted, and never shown again."
        }
        (banner)
        @for app in chosen.map_or(&apps[..], std::slice::from_ref) { (card(person, app, &view.next)) }
        @if apps.is_empty() {
            (empty("No app in this workspace needs a credential from you.", html! {
                "You can go straight on and " a href=(person.link(connections::PATH)) { "connect a client" } "."
            }))
        }
        div.row {
            @if !view.next.is_empty() { a.button.primary href=(local_path(&view.next)) { "Go back" } }
            @if chosen.is_some() && apps.len() > 1 { a.button href=(person.link(PATH)) { "All apps" } }
        }
    };
    Ok(Page::new(person, "Credentials", body).leading_elsewhere())
}

fn card(person: &Person, app: &pb::OwnCredential, next: &str) -> Markup {
    let what = if app.scheme.eq_ignore_ascii_case("basic") { "name:password" } else { "token or API key" };
    html! {
        form.card method="post" action=(person.link(PATH)) {
            div.spread { h2 { (visible(&app.upstream)) } (state(app)) }
            @if !app.stale_origin.is_empty() { (stale(app)) }
            @if !app.origin.is_empty() {
                p.muted {
                    @if !app.account.is_empty() { "The app knows it as " strong { (visible(&app.account)) } ". " }
                    "Sent only to " code { (app.origin) }
                }
            }
            input type="hidden" name="upstream" value=(app.upstream);
            input type="hidden" name="next" value=(next);
            div.fields {
                @if app.oauth {
                    button.primary[!is_usable(app)] formaction=(person.link(CONNECT)) {
                        @if app.stored { "Connect again" } @else { "Connect" }
                    }
                } @else if !app.origin.is_empty() {
                    label.field {
                        @if app.stored { "New " (what) } @else { "Your " (what) }
                        input type="password" name="credential" autocomplete="off" required;
                    }
                    button.primary { "Save" }
                }
                @if app.stored || !app.stale_origin.is_empty() {
                    button.danger name="remove" value="true" formnovalidate {
                        @if app.oauth && app.stored { "Disconnect" } @else { "Remove" }
                    }
                }
            }
        }
    }
}

fn stale(app: &pb::OwnCredential) -> Markup {
    let cause = match &app.origin {
        origin if origin.is_empty() => "this app takes none any more. You can remove it.",
        origin if *origin == app.stale_origin => "the way to connect to the app has changed. Replace it, or remove it.",
        _ => "the app's address has changed. If you trust the new address, replace it. Otherwise remove it.",
    };
    notice(
        Tone::Warn,
        html! {
            "The credential that you stored for " code { (app.stale_origin) } " is no longer sent, because " (cause)
        },
    )
}

pub fn is_usable(app: &pb::OwnCredential) -> bool {
    app.stored && !app.refused
}

fn state(app: &pb::OwnCredential) -> Markup {
    match (app.stored, app.oauth) {
        _ if app.refused => badge(Tone::Bad, "access has ended"),
        _ if !app.stale_origin.is_empty() => badge(Tone::Warn, "out of date"),
        (true, true) => badge(Tone::Good, "connected"),
        (true, false) => badge(Tone::Good, "stored"),
        (false, true) => badge(Tone::Warn, "not connected"),
        (false, false) => badge(Tone::Warn, "not stored"),
    }
}

/// One app on another page, with the way to connect it and come back to `next`.
pub fn summary(person: &Person, app: &pb::OwnCredential, next: &str) -> Markup {
    let name = visible(&app.upstream);
    html! {
        form.row method="post" action=(person.link(CONNECT)) {
            strong { (name) }
            (state(app))
            @if is_usable(app) {
                @if !app.account.is_empty() { span.muted { "as " (visible(&app.account)) } }
            } @else if app.oauth {
                input type="hidden" name="upstream" value=(app.upstream);
                input type="hidden" name="next" value=(next);
                button.small { "Connect" span.for-readers { " " (name) } }
            } @else {
                a href=(person.link_with(PATH, &[("upstream", &app.upstream), ("next", next)])) {
                    "Store a credential" span.for-readers { " for " (name) }
                }
            }
        }
    }
}

#[derive(Deserialize)]
struct Change {
    upstream: String,
    #[serde(default)]
    credential: String,
    #[serde(default)]
    remove: bool,
    #[serde(default)]
    next: String,
}

async fn set(State(console): State<Console>, person: Person, Form(change): Form<Change>) -> Result<Response, Error> {
    let Change { upstream, credential, remove, next } = change;
    let (credential, mut tried) = (if remove { "" } else { credential.trim() }.to_owned(), Default::default());
    if !remove {
        let request = pb::TryCredentialRequest { upstream: upstream.clone(), credential: credential.clone() };
        tried = match console.gating.try_credential(person.bearer.request(request)).await {
            Err(status) if status.code() == Code::InvalidArgument => {
                let (view, banner) = (View { upstream, next, ..View::default() }, sentence(status.message()));
                let page = page(&console, &person, &view, notice(Tone::Bad, banner)).await?;
                return Ok((StatusCode::BAD_REQUEST, page).into_response());
            }
            tried => tried?.into_inner(),
        };
    }
    let pb::TryCredentialResponse { account, doubt } = tried;
    let (tone, words) = match (remove, doubt.is_empty()) {
        (true, _) => (Tone::Good, format!("Removed. toolgate holds no credential of yours for {upstream}.")),
        (_, true) => (Tone::Good, "Saved. Your next call will use it.".into()),
        _ => (Tone::Warn, "Saved, but the app did not confirm it. If your calls fail, store another.".into()),
    };
    let request = pb::SetOwnCredentialRequest { upstream, credential, remove, account };
    match console.registry.set_own_credential(person.bearer.request(request)).await {
        // It is gone already, as after the first click of two.
        Err(status) if remove && status.code() == Code::NotFound => {}
        stored => drop(stored?),
    }
    Ok(Outcome::new(person.link_with(PATH, &[("next", &next)]), tone, words).into_response())
}

async fn begin_connect(
    State(console): State<Console>,
    person: Person,
    Form(Change { upstream, next, .. }): Form<Change>,
) -> Result<Redirect, Error> {
    let connected = || person.link_with(PATH, &[("upstream", &upstream)]);
    let next = if next.is_empty() { connected() } else { next };
    let request = pb::BeginConnectRequest { upstream, public_url: console.public_url.to_string(), next };
    Ok(Redirect::to(&console.gating.begin_connect(person.bearer.request(request)).await?.get_ref().authorization_url))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Callback {
    state: String,
    code: String,
    error: String,
}

async fn finish_connect(
    State(console): State<Console>,
    headers: HeaderMap,
    Path((workspace, upstream)): Path<(String, String)>,
    Query(Callback { state, code, error }): Query<Callback>,
) -> Result<Outcome, Error> {
    let again = with_parameter(&with_parameter(PATH, "workspace", &workspace), "upstream", &upstream);
    let (secret, _) = console.secret_and_workspace(&headers).unwrap_or_default();
    let session = Bearer::new(&format!("{secret}.{workspace}"))
        .map_err(|_| Error::new(StatusCode::NOT_FOUND, "there is no such workspace"))?;
    let request = session.request(pb::FinishConnectRequest { upstream, state, code, error });
    let finished = console.gating.finish_connect(request).await;
    let offer = |status| Error::from(status).offering(html! { a.button.primary href=(again) { "Try again" } });
    let next = finished.map_err(offer)?.into_inner().next;
    let rest = if next.starts_with(PATH) { " You can go back to your conversation." } else { "" };
    Ok(Outcome::done(local_path(&next), format!("Connected.{rest}")))
}
