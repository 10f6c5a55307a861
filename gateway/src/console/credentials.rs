//! A person's own credential for each app. It can be stored, replaced and removed, and is never shown.

use axum::{
    Form,
    extract::{Query, State},
    response::Redirect,
};
use maud::{Markup, html};
use serde::Deserialize;
use toolgate_proto as pb;

use super::{Access, Console, Error, Page, Person, Route, Tone, badge, notice, visible};

const PATH: &str = "/console/credentials";

pub fn routes() -> Vec<Route> {
    vec![Route::get(PATH, Access::SignedIn, list), Route::post(PATH, Access::SignedIn, set)]
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Done {
    saved: bool,
    removed: bool,
}

async fn list(State(console): State<Console>, person: Person, Query(done): Query<Done>) -> Result<Page, Error> {
    let request = person.bearer.request(pb::ListOwnCredentialsRequest {});
    let apps = console.registry.list_own_credentials(request).await?.into_inner().credentials;
    let body = html! {
        h1 { "Credentials" }
        p.lead {
            "toolgate calls an app with your own credential, so an AI can do no more there than you can. "
            "It is stored encrypted, and never shown again."
        }
        @if done.saved { (notice(Tone::Good, "Saved. Your next call will use it.")) }
        @if done.removed { (notice(Tone::Good, "Removed. Calls to that app are refused until you store another.")) }
        @for app in &apps { (card(&person, app)) }
        @if apps.is_empty() { p.empty { "No app in this workspace needs a credential from you." } }
    };
    Ok(Page::new(&person, "Credentials", body))
}

fn card(person: &Person, app: &pb::OwnCredential) -> Markup {
    let what = if app.scheme.eq_ignore_ascii_case("basic") { "name:password" } else { "token or API key" };
    html! {
        form.card method="post" action=(person.link(PATH)) {
            div.spread {
                h2 { (visible(&app.upstream)) }
                @if app.stored { (badge(Tone::Good, "stored")) } @else { (badge(Tone::Warn, "not stored")) }
            }
            p.muted { "Sent only to " code { (app.origin) } }
            input type="hidden" name="upstream" value=(app.upstream);
            div.fields {
                label.field {
                    @if app.stored { "New " (what) } @else { "Your " (what) }
                    input type="password" name="credential" autocomplete="off" required;
                }
                button.primary { "Save" }
                @if app.stored { button.danger name="remove" value="true" formnovalidate { "Remove" } }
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
}

async fn set(State(console): State<Console>, person: Person, Form(change): Form<Change>) -> Result<Redirect, Error> {
    let Change { upstream, credential, remove } = change;
    let (credential, done) = if remove { ("", "removed") } else { (credential.trim(), "saved") };
    let request = pb::SetOwnCredentialRequest { upstream, credential: credential.into(), remove };
    console.registry.set_own_credential(person.bearer.request(request)).await?;
    Ok(Redirect::to(&person.link_with(PATH, &[(done, "true")])))
}
