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
use tonic::{Code, Status};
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

pub const PATH: &str = "/console/tokens";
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
struct TokenForm {
    user: String,
    label: String,
    scope: String,
    surface: String,
    days: u32,
}

/// Carries a new token across the redirect after its form, as `SESSION_ID.TOKEN`. The page that shows it clears it,
/// so a reload neither shows it again nor makes another, and the gateway keeps nothing.
fn new_token_cookie(console: &Console) -> Cookie {
    Cookie::new("toolgate_new_token", &console.public_url)
}

async fn list(
    State(console): State<Console>,
    admin: Admin,
    headers: HeaderMap,
    Query(view): Query<View>,
) -> Result<Response, Error> {
    let cookie = new_token_cookie(&console);
    let carried = cookie.read(&headers);
    let secret = carried.and_then(|value| value.strip_prefix(&admin.caller.token_id)?.strip_prefix('.'));
    let banner = html! {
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
    let page = page(&console, &admin, &view, banner, &TokenForm { user, label, scope, surface, days: 30 }).await?;
    let clearing = carried.map(|_| cookie.clear()).transpose()?;
    Ok((clearing.map(|clearing| [(header::SET_COOKIE, clearing)]), page).into_response())
}

async fn page(console: &Console, admin: &Admin, view: &View, banner: Markup, form: &TokenForm) -> Result<Page, Error> {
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
        (banner)
        (token_form(admin, form))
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

fn token_form(person: &Person, form: &TokenForm) -> Markup {
    html! {
        form.card method="post" action=(person.link(PATH)) {
            h2 { "New token" }
            div.fields {
                label.field { "User" input name="user" required value=(form.user) autocapitalize="none"; }
                label.field { "Label" input name="label" value=(form.label) placeholder="What it is for"; }
                label.field.wide { "Scope" select name="scope" { (options(SCOPES, &form.scope)) } }
                label.field.wide { "Works on" select name="surface" { (options(SURFACES, &form.surface)) } }
                label.field { "Lasts" select name="days" { (options(DAYS, &form.days.to_string())) } }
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

impl TokenForm {
    fn request(&self, workspace: &str) -> Result<pb::CreateTokenRequest, Status> {
        let scope = Scope::from_name(&self.scope)
            .ok_or_else(|| Status::invalid_argument("a token's scope must be read, content or full"))?;
        let surface = Surface::from_name(&self.surface)
            .ok_or_else(|| Status::invalid_argument("a token's surface must be mcp or assistant"))?;
        Ok(pb::CreateTokenRequest {
            workspace: workspace.into(),
            user: self.user.trim().into(),
            scope: scope.into(),
            surface: surface.into(),
            lifetime_seconds: u64::from(self.days) * 86_400,
            label: self.label.trim().into(),
            request_id: String::new(),
        })
    }
}

async fn create(State(console): State<Console>, admin: Admin, Form(form): Form<TokenForm>) -> Result<Response, Error> {
    let created =
        async { console.registry.create_token(admin.bearer.request(form.request(&admin.caller.workspace)?)).await };
    let refusal = match created.await {
        Ok(made) => {
            let carrying =
                new_token_cookie(&console).set(&format!("{}.{}", admin.caller.token_id, made.get_ref().secret))?;
            return Ok(([(header::SET_COOKIE, carrying)], Redirect::to(&admin.link(PATH))).into_response());
        }
        Err(status) => status,
    };
    match refusal.code() {
        Code::InvalidArgument | Code::NotFound | Code::FailedPrecondition | Code::PermissionDenied => {
            let banner = notice(Tone::Bad, sentence(refusal.message()));
            Ok((StatusCode::BAD_REQUEST, page(&console, &admin, &View::default(), banner, &form).await?)
                .into_response())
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_scope_or_surface_is_refused_and_never_a_default() {
        let request = |scope: &str, surface: &str| {
            let form = TokenForm {
                user: "editor".into(),
                label: String::new(),
                scope: scope.into(),
                surface: surface.into(),
                days: 1,
            };
            form.request("acme").map(|request| (request.scope(), request.surface())).map_err(|status| status.code())
        };
        assert_eq!(request("content", "assistant"), Ok((Scope::Content, Surface::Assistant)));
        for (scope, surface) in [("", "mcp"), ("all", "mcp"), ("read", ""), ("read", "web")] {
            assert_eq!(request(scope, surface), Err(Code::InvalidArgument), "{scope:?} on {surface:?}");
        }
    }
}
