//! The small parts that pages share. assets/console.css lists the classes.

use maud::{Markup, Render, html};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Console;

#[derive(Clone, Copy, Serialize, Deserialize)]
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

/// Stands in for a list that has no rows.
pub fn empty(fact: &str, next_step: impl Render) -> Markup {
    html! { div.empty { strong { (fact) } p { (next_step) } } }
}

/// `what` tells a screen reader which of the page's buttons this is.
pub fn copy_button(what: &str) -> Markup {
    html! {
        button.small.scripted type="button" data-copy {
            span aria-live="polite" { "Copy" } span.for-readers { " " (what) }
        }
    }
}

pub fn copyable(what: &str, text: &str) -> Markup {
    html! { div.copyable { pre { (text) } (copy_button(what)) } }
}

pub fn mcp_url(console: &Console) -> String {
    format!("{}/mcp", console.public_url.as_str().trim_end_matches('/'))
}

/// In the form that most MCP clients read. Without a token, the client has its person sign in.
pub fn client_configuration(console: &Console, token: Option<&str>) -> Markup {
    let server = [("type", json!("http")), ("url", json!(mcp_url(console)))];
    let headers = token.map(|token| ("headers", json!({ "Authorization": format!("Bearer {token}") })));
    let server = serde_json::Value::from_iter(server.into_iter().chain(headers));
    copyable("the configuration", &format!("{:#}", json!({ "mcpServers": { "toolgate": server } })))
}

/// The ends of a list that is newest first. Each link is `None` at its own end.
pub fn newest_and_older(newest: Option<String>, older: Option<String>) -> Markup {
    html! {
        @if newest.is_some() || older.is_some() {
            nav.row aria-label="Pages" {
                @if let Some(newest) = newest { a.button href=(newest) { "Newest" } }
                @if let Some(older) = older { a.button rel="next" href=(older) { "Older" } }
            }
        }
    }
}
