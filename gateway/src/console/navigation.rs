//! The bar that leads to each page, and says who is signed in where.

use maud::{Markup, html};

use super::{
    HOME, Person,
    admin::{log, people, tokens, tools},
    connections, credentials, destinations, session, visible,
};

/// The logo, as an SVG path.
pub const MARK: &str = "M5 20V9a7 7 0 0 1 14 0v11M5 14h14";

/// A page's path, its name, and its icon as an SVG path.
type Link = (&'static str, &'static str, &'static str);

const PERSONAL: [Link; 4] = [
    (HOME, "Approvals", "M3 13l3-8h12l3 8v6H3zM3 13h5l1 3h6l1-3h5"),
    (connections::PATH, "Connections", "M9 3v5M15 3v5M6 8h12v3a6 6 0 0 1-12 0zM12 17v4"),
    (credentials::PATH, "Credentials", "M5 11h14v9H5zM8 11V8a4 4 0 0 1 8 0v3"),
    (destinations::PATH, "Destinations", "M21 3L3 10l7 4 4 7zM21 3L10 14"),
];
const ADMINISTRATIVE: [Link; 3] = [
    (tools::PATH, "Tools", "M8 7h8a5 5 0 0 1 0 10H8A5 5 0 0 1 8 7zM16 10.5a1.5 1.5 0 1 0 0 3 1.5 1.5 0 0 0 0-3"),
    (people::PATH, "People", "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8M4 21c0-4 4-6 8-6s8 2 8 6"),
    (tokens::PATH, "Tokens", "M8 11a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M11.5 12.5L20 4M17 7l3 3"),
];
const LOG: Link = (log::PATH, "Audit log", "M5 3h14v18H5zM9 8h6M9 12h6M9 16h3");

pub fn brand() -> Markup {
    html! { (icon(MARK)) "toolgate" }
}

fn icon(path: &str) -> Markup {
    html! { svg viewBox="0 0 24 24" aria-hidden="true" { path d=(path) {} } }
}

pub fn navigation(person: &Person) -> Markup {
    let link = |(path, name, drawing): Link| {
        let current = person.path.starts_with(path).then_some("page");
        html! { a href=(person.link(path)) aria-current=[current] { (icon(drawing)) (name) } }
    };
    html! {
        header.side {
            a.brand href=(person.link(HOME)) { (brand()) }
            (workspaces(person))
            nav aria-label="Console" {
                @for page in PERSONAL { (link(page)) }
                @if person.reads_log() { span.heading { "Workspace" } }
                @if person.caller.admin { @for page in ADMINISTRATIVE { (link(page)) } }
                @if person.reads_log() { (link(LOG)) }
            }
            div.account {
                span.user { span.for-readers { "Signed in as " } (visible(&person.caller.user)) }
                form method="post" action=(person.link(session::SIGN_OUT)) { button.quiet.small { "Sign out" } }
            }
        }
    }
}

fn workspaces(person: &Person) -> Markup {
    let current = html! { span.for-readers { "Workspace " } (person.caller.workspace) };
    html! {
        @if person.workspaces.len() > 1 {
            details.workspace.menu {
                summary { (current) }
                form method="post" {
                    @for name in &person.workspaces {
                        button.quiet formaction={ (session::SWITCH) "?workspace=" (name) } { (name) }
                    }
                }
            }
        } @else {
            span.workspace { (current) }
        }
    }
}
