//! The workspace's tokens and grants: making one, which is shown once, listing and revoking.

use std::time::SystemTime;

use axum::{
    Form,
    extract::{Path, Query, State},
    response::{IntoResponse, Redirect, Response},
};
use http::{HeaderMap, StatusCode, header};
use maud::{Markup, html};
use serde::Deserialize;
use tonic::Code;
use toolgate_proto::{self as pb, Named, Scope, Surface, Token};

use super::controls::{newest_and_older, options, workspace_field};
use crate::{
    console::{
        Access, Admin, Console, Error, Page, Person, Route, Tone, badge,
        connections::{kind, revoke_button, revoked_notice},
        notice, visible,
        words::{relative, sentence},
    },
    credentials::Cookie,
};

const PATH: &str = "/console/tokens";
const PAGE_SIZE: u32 = 50;
const SCOPES: [(&str, &str); 3] =
    [("read", "read"), ("content", "content: drafts too"), ("full", "full: high risk too")];
const SURFACES: [(&str, &str); 2] = [("mcp", "MCP and gRPC"), ("assistant", "Assistant (your own)")];
const DAYS: [(&str, &str); 5] =
    [("1", "1 day"), ("7", "7 days"), ("30", "30 days"), ("90", "90 days"), ("365", "1 year")];

pub fn routes() -> Vec<Route> {
    vec![
        Route::get(PATH, Access::Admin, list),
        Route::post(PATH, Access::Admin, create),
        Route::post("/console/tokens/{id}/revoke", Access::Admin, revoke),
    ]
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct View {
    user: String,
    page: String,
    revoked: bool,
}

#[derive(Deserialize)]
struct Order {
    user: String,
    label: String,
    scope: String,
    surface: String,
    days: u32,
}

/// Carries a new token across the redirect after its form, as `SESSION_ID.TOKEN`. The page that shows it clears it,
/// so a reload neither shows it again nor makes another, and the gateway keeps nothing.
fn courier(console: &Console) -> Cookie {
    Cookie::new("toolgate_new_token", &console.public_url)
}

async fn list(
    State(console): State<Console>,
    admin: Admin,
    headers: HeaderMap,
    Query(view): Query<View>,
) -> Result<Response, Error> {
    let courier = courier(&console);
    let carried = courier.read(&headers);
    let secret = carried.and_then(|value| value.strip_prefix(&admin.caller.token_id)?.strip_prefix('.'));
    let news = html! {
        @if let Some(secret) = secret {
            (notice(Tone::Good, html! {
                label.field {
                    "Copy the new token now. It is not shown again."
                    input.mono readonly autofocus autocomplete="off" value=(secret);
                }
            }))
        } @else if view.revoked {
            (revoked_notice())
        }
    };
    let [user, label, scope, surface] = [&admin.caller.user, "", "read", "mcp"].map(String::from);
    let page = page(&console, &admin, &view, news, &Order { user, label, scope, surface, days: 30 }).await?;
    let clearing = carried.map(|_| courier.clear()).transpose()?;
    Ok((clearing.map(|clearing| [(header::SET_COOKIE, clearing)]), page).into_response())
}

async fn page(console: &Console, admin: &Admin, view: &View, news: Markup, order: &Order) -> Result<Page, Error> {
    let request = pb::ListTokensRequest {
        workspace: admin.caller.workspace.clone(),
        user: view.user.trim().into(),
        page_size: PAGE_SIZE,
        page_token: view.page.clone(),
        newest_first: true,
    };
    let listed = match console.registry.list_tokens(admin.bearer.request(request)).await {
        Err(status) if status.code() == Code::NotFound => Default::default(),
        listed => listed?.into_inner(),
    };
    let at = |path: &str, page: &str| admin.link_with(path, &[("user", &view.user), ("page", page)]);
    let body = html! {
        h1 { "Tokens" }
        p.lead { "A token acts as one user, within one scope. Clients that people have connected are listed too." }
        (news)
        (order_form(admin, order))
        form.fields.filters role="search" action=(PATH) {
            (workspace_field(admin))
            label.field { "Only this user's" input type="search" name="user" value=(view.user) autocapitalize="none"; }
            button { "Filter" }
        }
        @if listed.tokens.is_empty() {
            p.empty { "No token to show." }
        } @else {
            div.table { table.stacks {
                thead { tr {
                    th { "Token" } th { "User" } th { "Kind" } th { "Scope" } th { "Last used" } th { "Expires" }
                    th { span.for-readers { "State" } }
                } }
                tbody {
                    @for token in &listed.tokens { (row(token, &at(&format!("{PATH}/{}/revoke", token.id), &view.page))) }
                }
            } }
        }
        (newest_and_older(
            (!view.page.is_empty()).then(|| at(PATH, "")),
            (!listed.next_page_token.is_empty()).then(|| at(PATH, &listed.next_page_token)),
        ))
    };
    Ok(Page::new(admin, "Tokens", body))
}

fn order_form(person: &Person, order: &Order) -> Markup {
    html! {
        form.card method="post" action=(person.link(PATH)) {
            h2 { "New token" }
            div.fields {
                label.field { "User" input name="user" required value=(order.user) autocapitalize="none"; }
                label.field { "Label" input name="label" value=(order.label) placeholder="What it is for"; }
                label.field.wide { "Scope" select name="scope" { (options(SCOPES, &order.scope)) } }
                label.field.wide { "Works on" select name="surface" { (options(SURFACES, &order.surface)) } }
                label.field { "Lasts" select name="days" { (options(DAYS, &order.days.to_string())) } }
                button.primary { "Create" }
            }
        }
    }
}

fn row(token: &Token, revoke: &str) -> Markup {
    let expired = token.expire_time.and_then(|time| time.try_into().ok()).is_some_and(|at| SystemTime::now() >= at);
    html! {
        tr {
            td {
                @if !token.label.is_empty() { div { strong { (visible(&token.label)) } } }
                code.muted { (token.id) }
            }
            td data-label="User" { (visible(&token.user)) @if token.user_disabled { " " (badge(Tone::Warn, "disabled")) } }
            td data-label="Kind" { (kind(token)) }
            td data-label="Scope" { (badge(Tone::Plain, token.scope().name())) }
            td data-label="Last used" { (relative(token.last_use_time)) }
            td data-label="Expires" {
                @if token.revoke_time.is_some() { span.muted { "—" } } @else { (relative(token.expire_time)) }
            }
            td.end {
                @if token.revoke_time.is_some() {
                    (badge(Tone::Plain, "revoked"))
                } @else if expired {
                    (badge(Tone::Plain, "expired"))
                } @else {
                    (revoke_button(revoke, html! { (visible(&token.label)) " " (token.id) }))
                }
            }
        }
    }
}

async fn create(State(console): State<Console>, admin: Admin, Form(order): Form<Order>) -> Result<Response, Error> {
    let request = pb::CreateTokenRequest {
        workspace: admin.caller.workspace.clone(),
        user: order.user.trim().into(),
        // A name that is not known becomes a number that is not, which the registry refuses in its own words.
        scope: Scope::from_name(&order.scope).map_or(-1, Into::into),
        surface: Surface::from_name(&order.surface).map_or(-1, Into::into),
        lifetime_seconds: u64::from(order.days) * 86_400,
        label: order.label.trim().into(),
    };
    let refusal = match console.registry.create_token(admin.bearer.request(request)).await {
        Ok(made) => {
            let carrying = courier(&console).set(&format!("{}.{}", admin.caller.token_id, made.get_ref().secret))?;
            return Ok(([(header::SET_COOKIE, carrying)], Redirect::to(&admin.link(PATH))).into_response());
        }
        Err(status) => status,
    };
    match refusal.code() {
        Code::InvalidArgument | Code::NotFound | Code::FailedPrecondition | Code::PermissionDenied => {
            let news = notice(Tone::Bad, sentence(refusal.message()));
            Ok((StatusCode::BAD_REQUEST, page(&console, &admin, &View::default(), news, &order).await?).into_response())
        }
        _ => Err(refusal.into()),
    }
}

async fn revoke(
    State(console): State<Console>,
    admin: Admin,
    Path(id): Path<String>,
    Query(view): Query<View>,
) -> Result<Redirect, Error> {
    let request = pb::RevokeTokenRequest { workspace: admin.caller.workspace.clone(), id };
    console.registry.revoke_token(admin.bearer.request(request)).await?;
    Ok(Redirect::to(&admin.link_with(PATH, &[("user", &view.user), ("page", &view.page), ("revoked", "true")])))
}
