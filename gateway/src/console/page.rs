//! The frame around every page, and the small parts that pages share. style.css lists the classes.

use axum::{
    Extension,
    response::{IntoResponse, Response},
};
use maud::{DOCTYPE, Markup, Render, html};

use super::{HOME, Person, STYLESHEET, guard::LeadsElsewhere, session, visible};

const TOOLS: &str = "/console/tools";
const PERSONAL: &[(&str, &str)] =
    &[(HOME, "Approvals"), ("/console/connections", "Connections"), ("/console/credentials", "Credentials")];
const ADMINISTRATIVE: &[(&str, &str)] =
    &[(TOOLS, "Tools"), ("/console/people", "People"), ("/console/tokens", "Tokens")];
const LOG: (&str, &str) = ("/console/audit", "Audit log");

/// The logo, as an SVG path.
const MARK: &str = "M5 20V9a7 7 0 0 1 14 0v11M5 14h14";

/// A whole page. Its body brings its own `h1`.
pub struct Page {
    title: String,
    header: Option<Markup>,
    body: Markup,
    leads_elsewhere: bool,
    reloads: bool,
}

impl Page {
    /// With the navigation that this person's role gives them.
    pub fn new(person: &Person, title: &str, body: Markup) -> Self {
        let body = html! {
            // The tools page has its own notice, beside the switch.
            @if person.read_only && person.path != TOOLS {
                (notice(Tone::Warn, html! {
                    strong { "Read-only mode is on." }
                    " Every call that would change something is refused, even if it is approved."
                }))
            }
            @if person.caller.highest_scope == 0 {
                (notice(Tone::Warn, "You are in no group that has access, so your clients get no tools."))
            }
            (body)
        };
        Self { header: Some(header(person)), ..Self::bare(title, body) }
    }

    /// One narrow column and no navigation: for signing in, consent and errors.
    pub fn bare(title: &str, body: Markup) -> Self {
        Self { title: title.into(), header: None, body, leads_elsewhere: false, reloads: false }
    }

    /// Lets this page's forms be answered with a redirect to another site.
    pub fn leading_elsewhere(self) -> Self {
        Self { leads_elsewhere: true, ..self }
    }

    /// Whether the browser fetches the page again after a moment.
    pub fn reloading(self, reloads: bool) -> Self {
        Self { reloads, ..self }
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        let icon = format!(
            "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24'%3E%3Cpath d='{MARK}' \
             fill='none' stroke='%232f8f83' stroke-width='3'/%3E%3C/svg%3E"
        );
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    @if self.reloads { meta http-equiv="refresh" content="3"; }
                    title { (self.title) " · toolgate" }
                    link rel="icon" href=(icon);
                    link rel="stylesheet" href=(STYLESHEET);
                }
                body.bare[self.header.is_none()] {
                    @if let Some(header) = &self.header {
                        a.skip href="#content" { "Skip to content" }
                        (header)
                    } @else {
                        header { span.brand { (brand()) } }
                    }
                    main #content tabindex="-1" { (self.body) }
                }
            }
        };
        (self.leads_elsewhere.then_some(Extension(LeadsElsewhere)), page).into_response()
    }
}

fn brand() -> Markup {
    html! { svg viewBox="0 0 24 24" aria-hidden="true" { path d=(MARK) {} } "toolgate" }
}

fn header(person: &Person) -> Markup {
    let links = PERSONAL.iter().chain(ADMINISTRATIVE.iter().filter(|_| person.caller.admin));
    let links = links.chain(person.reads_log().then_some(&LOG));
    html! {
        header.top {
            a.brand href=(person.link(HOME)) { (brand()) }
            nav aria-label="Console" {
                @for (path, name) in links {
                    a href=(person.link(path)) aria-current=[person.path.starts_with(path).then_some("page")] { (name) }
                }
            }
            div.account {
                (workspaces(person))
                span.user { (visible(&person.caller.user)) }
                form method="post" action=(person.link(session::SIGN_OUT)) { button.quiet.small { "Sign out" } }
            }
        }
    }
}

fn workspaces(person: &Person) -> Markup {
    let current = html! { span.for-readers { "Workspace " } (person.caller.workspace) };
    html! {
        @if person.workspaces.len() > 1 {
            details.menu {
                summary { (current) }
                form method="post" {
                    @for name in &person.workspaces {
                        button.quiet formaction={ (session::SWITCH) "?workspace=" (name) } { (name) }
                    }
                }
            }
        } @else {
            (badge(Tone::Plain, current))
        }
    }
}

#[derive(Clone, Copy)]
pub enum Tone {
    Plain,
    Good,
    Warn,
    Bad,
}

impl Tone {
    fn class(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Good => "good",
            Self::Warn => "warn",
            Self::Bad => "bad",
        }
    }
}

pub fn badge(tone: Tone, words: impl Render) -> Markup {
    html! { span.badge.(tone.class()) { (words) } }
}

pub fn notice(tone: Tone, words: impl Render) -> Markup {
    html! { div.notice.(tone.class()) role="status" { (words) } }
}
