//! Choosing a scope: at consent, and on the page where a person changes that of a connected client.

use axum::{
    Form,
    extract::{Path, RawQuery, State},
};
use http::StatusCode;
use maud::{Markup, html};
use serde::Deserialize;
use toolgate_domain::Scope;
use toolgate_proto::{self as pb, TokenKind};
use url::form_urlencoded;

use super::reach::{self, GrantPreview};
use crate::console::{Access, Console, Error, Outcome, Page, Person, Route, connections, visible};

/// The parameter that holds the scope which the person has chosen, as `SCOPE.NONCE`.
pub const CHOICE: &str = "grant";

pub fn routes() -> Vec<Route> {
    let path = "/console/connections/{id}";
    vec![Route::get(path, Access::SignedIn, show), Route::post(path, Access::SignedIn, change)]
}

/// The client writes the first address, so a choice counts only with the person's nonce, which the client cannot know.
pub fn chosen(query: &str, person: &Person) -> Option<Scope> {
    let (_, choice) = form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == CHOICE)?;
    named(choice.strip_suffix(&person.link_nonce)?.strip_suffix('.')?).ok()
}

/// The value of [`CHOICE`].
pub fn choice(scope: Scope, person: &Person) -> String {
    format!("{}.{}", scope.name(), person.link_nonce)
}

pub fn named(name: &str) -> Result<Scope, Error> {
    let unknown = || Error::new(StatusCode::BAD_REQUEST, "a scope is read, content or full");
    Scope::ALL.into_iter().find(|scope| scope.name() == name).ok_or_else(unknown)
}

/// The most that the person's groups allow.
pub fn highest(person: &Person) -> Result<Scope, Error> {
    let none = || Error::new(StatusCode::FORBIDDEN, "you are in no group that has access here; ask an administrator");
    pb::Scope::decode_optional(person.caller.highest_scope)?.ok_or_else(none)
}

/// A link for each scope up to `most`, and what the current one means.
pub fn options(current: Scope, most: Scope, address: impl Fn(Scope) -> String) -> Markup {
    html! {
        nav.options aria-label="Scope" {
            @for scope in Scope::ALL.into_iter().filter(|scope| *scope <= most) {
                a href=(address(scope)) aria-current=(scope == current) title=(meaning(scope)) { (scope.name()) }
            }
        }
        div.hint { (meaning(current)) }
    }
}

/// Says why no higher scope is offered.
pub fn limit_hint(highest: Scope) -> Markup {
    html! { div.hint { "Your groups allow no more than " strong { (highest.name()) } "." } }
}

fn meaning(scope: Scope) -> &'static str {
    match scope {
        Scope::Read => "It looks, and changes nothing.",
        Scope::Content => "It looks, and makes low-risk changes, such as drafts.",
        Scope::Full => "It also makes high-risk changes, such as publishing or deleting.",
    }
}

async fn show(
    State(console): State<Console>,
    person: Person,
    Path(id): Path<String>,
    RawQuery(query): RawQuery,
) -> Result<Page, Error> {
    let (path, highest) = (format!("{}/{id}", connections::PATH), highest(&person)?);
    let grant = own_grant(&console, &person, &id).await?.ok_or_else(|| {
        let message = format!("you are signed in as {}, and no client of yours is at this link", person.caller.user);
        Error::new(StatusCode::NOT_FOUND, message).offering_sign_out(&person, &person.link(&path))
    })?;
    let present = pb::Scope::decode(grant.scope)?;
    let scope = chosen(&query.unwrap_or_default(), &person).unwrap_or(present).min(highest);
    let preview = GrantPreview::of(&console, &person, scope).await?;
    let body = html! {
        section.card.narrow.consent {
            h1 { "What may “" (visible(&grant.label)) "” do as you?" }
            p.muted {
                "You connected it " (person.zone.relative(grant.create_time)) ". Its scope is now "
                strong { (present.name()) } "."
            }
            div.scopes {
                (options(scope, highest, |scope| person.link_with(&path, &[(CHOICE, &choice(scope, &person))])))
                @if highest < Scope::Full { (limit_hint(highest)) }
            }
            (reach::could(&preview, scope))
            (reach::limits(&preview, scope))
            form.actions.pinned method="post" action=(person.link(&path)) {
                @if scope != present {
                    button.primary name="scope" value=(scope.name()) { "Change to " (scope.name()) }
                }
                a.button href=(person.link(connections::PATH)) { "Cancel" }
                @if scope == present { span.hint { "To change it, choose another scope above." } }
            }
        }
    };
    Ok(Page::new(&person, "A client's scope", body))
}

async fn own_grant(console: &Console, person: &Person, id: &str) -> Result<Option<pb::Token>, Error> {
    let mut page_token = String::new();
    loop {
        let request = person.bearer.request(pb::ListOwnConnectionsRequest { page_size: 0, page_token });
        let listed = console.registry.list_own_connections(request).await?.into_inner();
        let grant = listed.tokens.into_iter().find(|token| token.id == id && token.kind() == TokenKind::Grant);
        if grant.is_some() || listed.next_page_token.is_empty() {
            return Ok(grant);
        }
        page_token = listed.next_page_token;
    }
}

#[derive(Deserialize)]
struct Change {
    scope: String,
}

async fn change(
    State(console): State<Console>,
    person: Person,
    Path(id): Path<String>,
    Form(change): Form<Change>,
) -> Result<Outcome, Error> {
    let request = pb::SetOwnConnectionScopeRequest { id, scope: pb::Scope::encode(named(&change.scope)?) };
    console.registry.set_own_connection_scope(person.bearer.request(request)).await?;
    let words = format!("Changed to {}. The client may have to list its tools again.", change.scope);
    Ok(Outcome::done(person.link(connections::PATH), words))
}
