//! The workspace's tokens and grants: making one, which is shown once, listing and revoking.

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

use super::{
    controls::{options, workspace_field},
    names::Kind,
};
use crate::{
    console::{
        Access, Admin, Console, Error, Outcome, Page, Person, Route, Tone, badge,
        connections::{kind, revoke_button, revoked},
        empty, notice,
        outcome::request_id_field,
        parts::{client_configuration, copy_button, newest_and_older},
        time::time_until,
        visible,
        words::sentence,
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
}

#[derive(Default, Deserialize)]
struct TokenForm {
    user: String,
    label: String,
    scope: String,
    surface: String,
    days: u32,
    #[serde(default)]
    request_id: String,
}

/// Carries a new token across the redirect after its form, as `SESSION_ID.SURFACE.TOKEN`. The page that shows it clears
/// it, so a reload neither shows it again nor makes another, and the gateway keeps nothing.
fn new_token_cookie(console: &Console) -> Cookie {
    Cookie::new("toolgate_new_token", &console.public_url).lasting(60)
}

async fn list(
    State(console): State<Console>,
    admin: Admin,
    headers: HeaderMap,
    Query(view): Query<View>,
) -> Result<Response, Error> {
    let cookie = new_token_cookie(&console);
    let carried = cookie.read(&headers);
    let made = carried.and_then(|value| value.strip_prefix(&admin.caller.token_id)?.strip_prefix('.')?.split_once('.'));
    let banner = html! { @if let Some((surface, secret)) = made { (new_token(&console, surface, secret)) } };
    let [user, scope, surface] = [&admin.caller.user, "read", "mcp"].map(String::from);
    let form = TokenForm { user, scope, surface, days: 30, ..TokenForm::default() };
    let page = page(&console, &admin, &view, banner, &form).await?;
    let clearing = carried.map(|_| cookie.clear()).transpose()?;
    Ok((clearing.map(|clearing| [(header::SET_COOKIE, clearing)]), page).into_response())
}

fn new_token(console: &Console, surface: &str, secret: &str) -> Markup {
    html! {
        section.card.new-token {
            h2 { label for="token" { "Copy the new token now. It is not shown again." } }
            div.copyable {
                input.mono #token readonly autofocus autocomplete="off" value=(secret); (copy_button("the token"))
            }
            @if surface == Surface::Mcp.name() {
                p.muted { "Or give an MCP client this configuration, which holds it:" }
                (client_configuration(console, Some(secret)))
            }
        }
    }
}

async fn page(console: &Console, admin: &Admin, view: &View, banner: Markup, form: &TokenForm) -> Result<Page, Error> {
    let (user, suggestions) =
        tokio::try_join!(Kind::User.meant(console, admin, &view.user), Kind::User.suggestions(console, admin))?;
    let request = pb::ListTokensRequest {
        workspace: admin.caller.workspace.clone(),
        user: user.name.clone(),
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
        (suggestions)
        form.fields.filters role="search" action=(PATH) {
            (workspace_field(admin))
            label.field {
                "Only this user's"
                input type="search" name="user" value=(view.user) list=(Kind::User.list()) autocapitalize="none";
            }
            button { "Filter" }
        }
        @if listed.tokens.is_empty() {
            (empty("No token to show.", html! {
                (user.did_you_mean(|name| admin.link_with(PATH, &[("user", name)])))
                "Make one above, or have people connect their own clients under Connections."
            }))
        } @else {
            div.table { table.stacks {
                thead { tr {
                    th { "Token" } th { "User" } th { "Kind" } th { "Scope" } th { "Last used" } th { "Expires" }
                    th { span.for-readers { "State" } }
                } }
                tbody {
                    @for token in &listed.tokens {
                        (row(admin, token, &at(&format!("{PATH}/{}/revoke", token.id), &view.page)))
                    }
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
            (request_id_field())
            div.fields {
                label.field {
                    "User" input name="user" required value=(form.user) list=(Kind::User.list()) autocapitalize="none";
                }
                label.field { "Label" input name="label" value=(form.label) placeholder="What it is for"; }
                label.field.wide { "Scope" select name="scope" { (options(SCOPES, &form.scope)) } }
                label.field.wide { "Works on" select name="surface" { (options(SURFACES, &form.surface)) } }
                label.field { "Lasts" select name="days" { (options(DAYS, &form.days.to_string())) } }
                button.primary { "Create token" }
            }
        }
    }
}

fn row(admin: &Person, token: &Token, revoke: &str) -> Markup {
    let (zone, expired) = (admin.zone, token.expire_time.is_some() && time_until(token.expire_time).is_none());
    html! {
        tr {
            td.name {
                @if !token.label.is_empty() { strong.clamped title=(token.label) { (visible(&token.label)) } }
                code.hint { (token.id) }
            }
            td data-label="User" {
                (visible(&token.user)) @if token.user_disabled { " " (badge(Tone::Warn, "disabled")) }
            }
            td data-label="Kind" { (kind(token)) }
            td data-label="Scope" { (badge(Tone::Plain, token.scope().name())) }
            td data-label="Last used" { (zone.relative(token.last_use_time)) }
            td data-label="Expires" {
                @if token.revoke_time.is_some() { span.muted { "—" } } @else { (zone.relative(token.expire_time)) }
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
    fn request(&self, workspace: &str, user: String) -> Result<pb::CreateTokenRequest, Status> {
        let scope = Scope::from_name(&self.scope)
            .ok_or_else(|| Status::invalid_argument("a token's scope must be read, content or full"))?;
        let surface = Surface::from_name(&self.surface)
            .ok_or_else(|| Status::invalid_argument("a token's surface must be mcp or assistant"))?;
        Ok(pb::CreateTokenRequest {
            workspace: workspace.into(),
            user,
            scope: scope.into(),
            surface: surface.into(),
            lifetime_seconds: u64::from(self.days) * 86_400,
            label: self.label.trim().into(),
            request_id: self.request_id.clone(),
        })
    }
}

async fn create(State(console): State<Console>, admin: Admin, Form(form): Form<TokenForm>) -> Result<Response, Error> {
    let created = async {
        let user = Kind::User.meant(&console, &admin, &form.user).await?.name;
        console.registry.create_token(admin.bearer.request(form.request(&admin.caller.workspace, user)?)).await
    };
    let refusal = match created.await {
        Ok(made) => {
            let carried = format!("{}.{}.{}", admin.caller.token_id, form.surface, made.get_ref().secret);
            let carrying = [(header::SET_COOKIE, new_token_cookie(&console).set(&carried)?)];
            return Ok((carrying, Redirect::to(&admin.link(PATH))).into_response());
        }
        Err(status) if status.code() == Code::NotFound => {
            Status::not_found(format!("there is no user `{}`; choose one of those under People", form.user.trim()))
        }
        Err(status) => status,
    };
    match refusal.code() {
        Code::InvalidArgument
        | Code::NotFound
        | Code::AlreadyExists
        | Code::FailedPrecondition
        | Code::PermissionDenied => {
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
) -> Result<Outcome, Error> {
    let request = pb::RevokeTokenRequest { workspace: admin.caller.workspace.clone(), id };
    let token = console.registry.revoke_token(admin.bearer.request(request)).await?.into_inner().token;
    Ok(revoked(admin.link_with(PATH, &[("user", &view.user), ("page", &view.page)]), &token.unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_scope_or_surface_is_refused_and_never_a_default() {
        let request = |scope: &str, surface: &str| {
            let form = TokenForm { scope: scope.into(), surface: surface.into(), ..TokenForm::default() };
            let request = form.request("acme", "editor".into());
            request.map(|request| (request.scope(), request.surface())).map_err(|status| status.code())
        };
        assert_eq!(request("content", "assistant"), Ok((Scope::Content, Surface::Assistant)));
        for (scope, surface) in [("", "mcp"), ("all", "mcp"), ("read", ""), ("read", "web")] {
            assert_eq!(request(scope, surface), Err(Code::InvalidArgument), "{scope:?} on {surface:?}");
        }
    }
}
