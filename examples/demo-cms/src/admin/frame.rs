//! What surrounds every admin page, the chat panel included.

use axum::{
    http::header,
    response::{IntoResponse, Response},
};
use maud::{DOCTYPE, Markup, html};

use super::Admin;
use crate::{content::Content, permissions::Actor};

pub(super) fn document(admin: &Admin, content: &Content, actor: Actor, title: &str, main: Markup) -> Response {
    let (gateway, origin) = (&admin.area.gateway, admin.area.gateway.origin().ascii_serialization());
    let policy = format!(
        "default-src 'none'; script-src 'self' {origin}; connect-src 'self' {origin}; style-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    );
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Demo CMS" }
                link rel="stylesheet" href="/admin/admin.css";
                script type="module" src="/admin/admin.js" {}
                script type="module" src={ (gateway.as_str().trim_end_matches('/')) "/panel.js" } {}
            }
            body {
                header {
                    strong { "Demo CMS" }
                    nav { @for site in content.sites { a href={ "/admin/sites/" (site.key) } { (site.name) } } }
                    span.quiet { "Signed in as " (actor.name) }
                }
                main { h1 { (title) } (main) }
                toolgate-chat token-url="/admin/assistant-token" {}
            }
        }
    };
    ([(header::CONTENT_SECURITY_POLICY, policy)], document).into_response()
}
