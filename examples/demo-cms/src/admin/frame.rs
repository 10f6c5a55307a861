//! What surrounds every admin page, the chat panel included.

use axum::response::Response;
use maud::{Markup, html};

use super::Admin;
use crate::{content::Content, document::document, permissions::Actor};

pub(super) fn frame(admin: &Admin, content: &Content, actor: Actor, title: &str, main: Markup) -> Response {
    let (gateway, origin) = (&admin.area.gateway, admin.area.gateway.origin().ascii_serialization());
    let policy = format!(
        "default-src 'none'; script-src 'self' {origin}; connect-src 'self' {origin}; style-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    );
    let assets = html! {
        link rel="stylesheet" href="/admin/admin.css";
        script type="module" src="/admin/admin.js" {}
        script type="module" src={ (gateway.as_str().trim_end_matches('/')) "/panel.js" } {}
    };
    let body = html! {
        header {
            strong { "Demo CMS" }
            nav { @for site in content.sites { a href={ "/admin/sites/" (site.key) } { (site.name) } } }
            span.quiet { "Signed in as " (actor.name) }
        }
        main { h1 { (title) } (main) }
        toolgate-chat token-url="/admin/assistant-token" {}
    };
    document(&policy, &format!("{title} · Demo CMS"), assets, body)
}
