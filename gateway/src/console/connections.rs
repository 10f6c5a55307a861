//! The clients and tokens that can act as this person, and the way to end one.

use axum::extract::{Path, Query, State};
use maud::{Markup, html};
use serde::Deserialize;
use toolgate_proto::{self as pb, Named, Surface, TokenKind};

use super::{
    Access, Console, Error, Outcome, Page, Person, Route, Tone, badge, empty,
    parts::{client_configuration, copyable, mcp_url},
    visible,
};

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
}

async fn list(State(console): State<Console>, person: Person, Query(view): Query<View>) -> Result<Page, Error> {
    let request = person.bearer.request(pb::ListOwnConnectionsRequest { page_size: 100, page_token: view.page });
    let listed = console.registry.list_own_connections(request).await?.into_inner();
    let next = &listed.next_page_token;
    let body = html! {
        h1 { "Connections" }
        p.lead { "Clients and tokens that can act as you." }
        @if listed.tokens.is_empty() {
            (empty("Nothing is connected.", "Give an MCP client the address below, and it asks you for access."))
        } @else {
            div.table { table.stacks {
                thead { tr {
                    th { "Client" } th { "Kind" } th { "Scope" } th { "Connected" } th { "Last used" } th { "Expires" }
                    th { span.for-readers { "Revoke" } }
                } }
                tbody {
                    @for token in &listed.tokens {
                        @let name = visible(name(token));
                        tr {
                            td.name { strong.clamped title=(token.label) { (name) } }
                            td data-label="Kind" { (kind(token)) }
                            td data-label="Scope" {
                                (badge(Tone::Plain, token.scope().name()))
                                @if token.kind() == TokenKind::Grant {
                                    " " a href=(person.link(&format!("{PATH}/{}", token.id))) {
                                        "Change" span.for-readers { " the scope of " (name) }
                                    }
                                }
                            }
                            td data-label="Connected" { (person.zone.relative(token.create_time)) }
                            td data-label="Last used" { (person.zone.relative(token.last_use_time)) }
                            td data-label="Expires" { (person.zone.relative(token.expire_time)) }
                            td.end { (revoke_button(&person.link(&format!("{PATH}/{}/revoke", token.id)), name)) }
                        }
                    }
                }
            } }
        }
        @if !next.is_empty() { p { a.button href=(person.link_with(PATH, &[("page", next)])) { "Newer connections" } } }
        section.card {
            h2 { "Connect a client" }
            p.muted { "Add this address to your MCP client. It opens a page on which you choose what it may do." }
            (copyable("the address", &mcp_url(&console)))
            details { summary { "As a configuration file" } (client_configuration(&console, None)) }
        }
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

fn name(token: &pb::Token) -> &str {
    if token.label.is_empty() { &token.id } else { &token.label }
}

pub fn revoked(page: String, token: &pb::Token) -> Outcome {
    Outcome::done(page, format!("Revoked “{}”. Its next call will fail.", name(token)))
}

async fn revoke(State(console): State<Console>, person: Person, Path(id): Path<String>) -> Result<Outcome, Error> {
    let request = person.bearer.request(pb::RevokeOwnConnectionRequest { id });
    let token = console.registry.revoke_own_connection(request).await?.into_inner().token;
    Ok(revoked(person.link(PATH), &token.unwrap_or_default()))
}
