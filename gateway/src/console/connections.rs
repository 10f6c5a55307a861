//! The clients and tokens that can act as this person, and the way to end one.

use axum::{
    extract::{Path, Query, State},
    response::Redirect,
};
use maud::{Markup, html};
use serde::Deserialize;
use toolgate_proto::{self as pb, Named, Surface, TokenKind};

use super::{Access, Console, Error, Page, Person, Route, Tone, badge, notice, visible, words::relative};

pub const PATH: &str = "/console/connections";

pub fn routes() -> Vec<Route> {
    vec![
        Route::get(PATH, Access::SignedIn, list),
        Route::post("/console/connections/{id}/revoke", Access::SignedIn, revoke),
    ]
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct View {
    page: String,
    revoked: bool,
    changed: bool,
}

async fn list(State(console): State<Console>, person: Person, Query(view): Query<View>) -> Result<Page, Error> {
    let request = person.bearer.request(pb::ListOwnConnectionsRequest { page_size: 100, page_token: view.page });
    let listed = console.registry.list_own_connections(request).await?.into_inner();
    let next = &listed.next_page_token;
    let body = html! {
        h1 { "Connections" }
        p.lead {
            "Clients and tokens that can act as you. To connect an MCP client, give it the address "
            code { (console.public_url.as_str().trim_end_matches('/')) "/mcp" } "."
        }
        @if view.revoked { (revoked_notice()) }
        @if view.changed { (notice(Tone::Good, "Changed. The client may have to list its tools again.")) }
        @if listed.tokens.is_empty() {
            p.empty { "Nothing is connected." }
        } @else {
            div.table { table.stacks {
                thead { tr {
                    th { "Client" } th { "Kind" } th { "Scope" } th { "Connected" } th { "Last used" } th { "Expires" }
                    th { span.for-readers { "Revoke" } }
                } }
                tbody {
                    @for token in &listed.tokens {
                        @let name = visible(if token.label.is_empty() { &token.id } else { &token.label });
                        tr {
                            td { strong { (name) } }
                            td data-label="Kind" { (kind(token)) }
                            td data-label="Scope" {
                                (badge(Tone::Plain, token.scope().name()))
                                @if token.kind() == TokenKind::Grant {
                                    " " a href=(person.link(&format!("{PATH}/{}", token.id))) {
                                        "Change" span.for-readers { " the scope of " (name) }
                                    }
                                }
                            }
                            td data-label="Connected" { (relative(token.create_time)) }
                            td data-label="Last used" { (relative(token.last_use_time)) }
                            td data-label="Expires" { (relative(token.expire_time)) }
                            td.end { (revoke_button(&person.link(&format!("{PATH}/{}/revoke", token.id)), name)) }
                        }
                    }
                }
            } }
        }
        @if !next.is_empty() { a.button href=(person.link_with(PATH, &[("page", next)])) { "Newer connections" } }
    };
    Ok(Page::new(&person, "Connections", body))
}

pub fn kind(token: &pb::Token) -> &'static str {
    match (token.kind(), token.surface()) {
        (TokenKind::Grant, _) => "Signed-in client",
        (_, Surface::Assistant) => "Assistant token",
        (_, Surface::Mcp) => "MCP token",
        (_, Surface::Unspecified) => "Token",
    }
}

/// `name` tells a screen reader which of the page's buttons this is.
pub fn revoke_button(action: &str, name: Markup) -> Markup {
    html! { form method="post" action=(action) { button.danger.small { "Revoke" span.for-readers { " " (name) } } } }
}

pub fn revoked_notice() -> Markup {
    notice(Tone::Good, "Revoked. Its next call will fail.")
}

async fn revoke(State(console): State<Console>, person: Person, Path(id): Path<String>) -> Result<Redirect, Error> {
    console.registry.revoke_own_connection(person.bearer.request(pb::RevokeOwnConnectionRequest { id })).await?;
    Ok(Redirect::to(&person.link_with(PATH, &[("revoked", "true")])))
}
