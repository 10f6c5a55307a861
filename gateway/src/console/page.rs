//! The frame around every page.

use std::time::Duration;

use axum::{
    Extension,
    response::{IntoResponse, Response},
};
use http::header::REFRESH;
use maud::{DOCTYPE, Markup, html};

use super::{
    Person, Tone,
    admin::tools,
    assets::{SCRIPT, STYLESHEET},
    navigation::{MARK, brand, navigation},
    notice,
    outcome::Notice,
};

/// A whole page. Its body brings its own `h1`.
#[derive(Clone)]
pub struct Page {
    title: String,
    navigation: Option<Markup>,
    body: Markup,
    /// Whether its forms may be answered with a redirect to another site, which `form-action` would stop.
    pub leads_elsewhere: bool,
    reloads_after: Option<Duration>,
}

impl Page {
    /// With the navigation that this person's role gives them.
    pub fn new(person: &Person, title: &str, body: Markup) -> Self {
        let body = html! {
            // The tools page has its own notice, beside the switch.
            @if person.read_only && person.path != tools::PATH {
                (notice(Tone::Warn, html! {
                    strong { "Read-only mode is on." }
                    " Every call that would change something is refused, even if it is approved. "
                    @if person.caller.admin { a href=(person.link(tools::PATH)) { "Leave it under Tools." } }
                    @else { "An administrator can end it." }
                }))
            }
            @if person.caller.highest_scope == 0 {
                (notice(Tone::Warn, "You are in no group that has access, so your clients get no tools. Ask an \
                                     administrator which group to join."))
            }
            (body)
        };
        Self { navigation: Some(navigation(person)), ..Self::bare(title, body) }
    }

    /// One narrow column and no navigation: for signing in and consent.
    pub fn bare(title: &str, body: Markup) -> Self {
        Self { title: title.into(), navigation: None, body, leads_elsewhere: false, reloads_after: None }
    }

    pub fn leading_elsewhere(self) -> Self {
        Self { leads_elsewhere: true, ..self }
    }

    /// Has the browser fetch the page again, with or without script.
    pub fn reloading_after(self, reloads_after: Option<Duration>) -> Self {
        Self { reloads_after, ..self }
    }

    pub fn render(self, outcome: Option<&Notice>) -> Markup {
        let icon = format!(
            "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24'%3E%3Cpath d='{MARK}' \
             fill='none' stroke='%232f8f83' stroke-width='3'/%3E%3C/svg%3E"
        );
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) " · toolgate" }
                    link rel="icon" href=(icon);
                    link rel="stylesheet" href=(STYLESHEET.address());
                    script type="module" src=(SCRIPT.address()) {}
                }
                body.bare[self.navigation.is_none()] {
                    @if let Some(navigation) = &self.navigation {
                        a.skip href="#content" { "Skip to content" }
                        (navigation)
                    } @else {
                        header { span.brand { (brand()) } }
                    }
                    main #content tabindex="-1" {
                        @if let Some(outcome) = outcome { (outcome.show(self.navigation.is_some())) }
                        (self.body)
                    }
                }
            }
        }
    }
}

/// The guard renders it, since it holds the outcome of the form before.
impl IntoResponse for Page {
    fn into_response(self) -> Response {
        (self.reloads_after.map(|wait| [(REFRESH, wait.as_secs())]), Extension(self)).into_response()
    }
}
