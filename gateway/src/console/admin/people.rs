//! The workspace's people and agents: their groups, connections and last use, and the way to stop one.

use axum::{
    Form,
    extract::{Query, State},
};
use maud::{Markup, html};
use serde::Deserialize;
use toolgate_proto::{self as pb, Named, Scope, User};

use super::{controls::workspace_field, tokens};
use crate::console::{Access, Admin, Console, Error, Outcome, Page, Person, Route, Tone, badge, empty, visible};

pub const PATH: &str = "/console/people";
const PAGE_SIZE: u32 = 50;
const GROUPS_SHOWN: usize = 8;

pub fn routes() -> Vec<Route> {
    vec![Route::get(PATH, Access::Admin, list), Route::post(PATH, Access::Admin, set_disabled)]
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct View {
    search: String,
    page: String,
}

async fn list(State(console): State<Console>, admin: Admin, Query(view): Query<View>) -> Result<Page, Error> {
    let request = pb::ListUsersRequest {
        workspace: admin.caller.workspace.clone(),
        page_size: PAGE_SIZE,
        page_token: view.page.clone(),
        search: view.search.trim().into(),
    };
    let listed = console.registry.list_users(admin.bearer.request(request)).await?.into_inner();
    let at = |page: &str| admin.link_with(PATH, &[("search", &view.search), ("page", page)]);
    let body = html! {
        h1 { "People" }
        p.lead { "Everyone who has an account here. Disabling someone stops their clients and their agents at once." }
        form.fields.filters role="search" action=(PATH) {
            (workspace_field(&admin))
            label.field { "Name" input type="search" name="search" value=(view.search) autocapitalize="none"; }
            button { "Search" }
        }
        @if listed.users.is_empty() {
            (empty("Nobody matches.", html! {
                "Try a part of the name, or " a href=(admin.link(PATH)) { "list everyone" } ". People get an account "
                "from an operator, from the identity provider, or by signing up."
            }))
        } @else {
            div.table { table.stacks {
                thead { tr {
                    th { "Name" } th { "Groups" } th { "Up to" } th { "Clients" } th { "Apps" } th { "Last used" }
                    th { span.for-readers { "State" } }
                } }
                tbody { @for user in &listed.users { (row(&admin, user, &at(&view.page))) } }
            } }
        }
        nav.row aria-label="Pages" hidden[view.page.is_empty() && listed.next_page_token.is_empty()] {
            @if !view.page.is_empty() { a.button href=(at("")) { "First" } }
            @if !listed.next_page_token.is_empty() { a.button rel="next" href=(at(&listed.next_page_token)) { "Next" } }
        }
    };
    Ok(Page::new(&admin, "People", body))
}

fn row(admin: &Person, user: &User, action: &str) -> Markup {
    let (name, none) = (visible(&user.name), html! { span.muted { "none" } });
    let (shown, more) = user.groups.split_at(user.groups.len().min(GROUPS_SHOWN));
    html! {
        tr {
            td {
                strong { (name) }
                @if user.admin || user.admin_by_group { " " (badge(Tone::Plain, "admin")) }
                @if user.auditor { " " (badge(Tone::Plain, "auditor")) }
                @if !user.owner.is_empty() { div.hint { "Agent of " (visible(&user.owner)) } }
            }
            td data-label="Groups" {
                @if user.groups_expired { span.muted { "expired until they sign in" } }
                @else if shown.is_empty() { (none) }
                @else { (visible(&shown.join(", "))) }
                @if !more.is_empty() { span.muted { " and " (more.len()) " more" } }
            }
            td data-label="Up to" {
                @if user.highest_scope() == Scope::Unspecified { (badge(Tone::Warn, "no access")) }
                @else { (badge(Tone::Plain, user.highest_scope().name())) }
            }
            td data-label="Clients" {
                a href=(admin.link_with(tokens::PATH, &[("user", &user.name)])) {
                    (user.connections) span.for-readers { " of " (name) }
                }
            }
            td data-label="Apps" { @if user.credentials.is_empty() { (none) } @else { (user.credentials.join(", ")) } }
            td data-label="Last used" { (admin.zone.relative(user.last_use_time)) }
            td.end { (state(admin, user, action)) }
        }
    }
}

fn state(admin: &Person, user: &User, action: &str) -> Markup {
    html! {
        @if user.deactivated { (badge(Tone::Warn, "deactivated by the provider")) }
        @else if user.owner_stopped { (badge(Tone::Warn, "stopped with its owner")) }
        @else if user.name == admin.caller.user { span.muted { "you" } }
        @else {
            form method="post" action=(action) {
                input type="hidden" name="name" value=(user.name);
                @if user.disabled { (badge(Tone::Warn, "disabled")) " " }
                button.small.danger[!user.disabled] name="disabled" value=(!user.disabled) {
                    @if user.disabled { "Enable" } @else { "Disable" }
                    span.for-readers { " " (visible(&user.name)) }
                }
            }
        }
    }
}

#[derive(Deserialize)]
struct Change {
    name: String,
    disabled: bool,
}

async fn set_disabled(
    State(console): State<Console>,
    admin: Admin,
    Query(view): Query<View>,
    Form(Change { name, disabled }): Form<Change>,
) -> Result<Outcome, Error> {
    let words = match disabled {
        true => format!("{name} is disabled. Their next call will fail."),
        false => format!("{name} is enabled. Their tokens work again."),
    };
    let request = pb::SetUserDisabledRequest { workspace: admin.caller.workspace.clone(), name, disabled };
    console.registry.set_user_disabled(admin.bearer.request(request)).await?;
    Ok(Outcome::done(admin.link_with(PATH, &[("search", &view.search), ("page", &view.page)]), words))
}
