//! What surrounds every admin page, the chat panel included.

use axum::response::Response;
use maud::{Markup, html};

use super::Admin;
use crate::{content::Content, document::document, permissions::Actor};

const DEMO_WITH_A_MODEL: &str = r"toolgate demo --model NAME \
  --model-api openai-chat \
  --model-url http://127.0.0.1:11434/v1";

/// The page's heading, and the site that it belongs to.
pub(super) struct Heading<'a> {
    pub title: &'a str,
    pub site: Option<&'a str>,
}

pub(super) fn frame(admin: &Admin, content: &Content, actor: Actor, heading: Heading<'_>, main: Markup) -> Response {
    let Heading { title, site: current } = heading;
    let (gateway, origin) = (&admin.area.gateway, admin.area.gateway.origin().ascii_serialization());
    let policy = format!(
        "default-src 'none'; script-src 'self' {origin}; connect-src 'self' {origin}; style-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    );
    let assets = html! {
        (stylesheet())
        script type="module" src="/admin/admin.js" {}
        script type="module" src={ (gateway.as_str().trim_end_matches('/')) "/panel.js" } {}
    };
    let body = html! {
        header {
            strong { "Demo CMS" }
            nav aria-label="Sites" {
                @for site in content.sites {
                    a href={ "/admin/sites/" (site.key) } aria-current=[(current == Some(site.key)).then_some("true")] {
                        (site.name)
                    }
                }
            }
            span.user { "Signed in as " b { (actor.name) } }
        }
        main { h1 { (title) } (main) }
        toolgate-chat token-url="/admin/assistant-token" page-name=(title) { (how_to_add_a_model()) }
    };
    document(&policy, &format!("{title} · Demo CMS"), assets, body)
}

/// A page for someone who is signed out, so without the sites and the panel.
pub(super) fn bare(title: &str, main: Markup) -> Response {
    let policy = "default-src 'none'; style-src 'self'; base-uri 'none'; frame-ancestors 'none'";
    let body = html! { header { strong { "Demo CMS" } } main { h1 { (title) } (main) } };
    document(policy, &format!("{title} · Demo CMS"), stylesheet(), body)
}

/// Text that could not be saved, for the person to copy.
pub(super) fn kept_text(markdown: &str) -> Markup {
    html! { label for="kept" { "Your text" } textarea id="kept" rows="12" readonly { "\n" (markdown) } }
}

fn stylesheet() -> Markup {
    html! { link rel="stylesheet" href="/admin/admin.css"; }
}

/// What the panel says if the assistant has no model.
fn how_to_add_a_model() -> Markup {
    html! {
        div.no-model slot="no-model" {
            p { "Start the demo again, and name one. For Ollama:" }
            pre { (DEMO_WITH_A_MODEL) }
            p.quiet {
                "Then open the link “Edit as admin” that it prints, since this page's session ends with the demo. "
                "Add " code { "--model-key-env VARIABLE" } " if the model takes a key. Outside the demo, set "
                code { "assistant.model" } " in the manifest."
            }
        }
    }
}
