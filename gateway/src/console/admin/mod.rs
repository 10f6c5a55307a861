//! The administrators' pages: tools and read-only mode, tokens, and the audit log. The services decide who may use them.

mod action;
mod chart;
mod log;
mod tokens;
mod tools;

use maud::{Markup, html};
use toolgate_proto::Timestamp;
use url::form_urlencoded::Serializer;

use super::{Person, Route};

pub fn routes() -> Vec<Route> {
    [tools::routes(), tokens::routes(), log::routes(), action::routes()].into_iter().flatten().collect()
}

/// `path` in this person's workspace, with those of `parameters` that are not empty.
fn link(person: &Person, path: &str, parameters: &[(&str, &str)]) -> String {
    let set = parameters.iter().filter(|(_, value)| !value.is_empty());
    match Serializer::new(String::new()).extend_pairs(set).finish().as_str() {
        "" => person.link(path),
        query => person.link(&format!("{path}?{query}")),
    }
}

/// A search form replaces the query of its address, so it carries the workspace itself.
fn workspace_field(person: &Person) -> Markup {
    html! { input type="hidden" name="workspace" value=(person.caller.workspace); }
}

/// A select's options, each a value and its words.
fn options<'a>(choices: impl IntoIterator<Item = (&'a str, &'a str)>, chosen: &str) -> Markup {
    html! { @for (value, words) in choices { option value=(value) selected[value == chosen] { (words) } } }
}

/// The ends of a list that is newest first. Each link is `None` at its own end.
fn newest_and_older(newest: Option<String>, older: Option<String>) -> Markup {
    html! {
        nav.row aria-label="Pages" {
            @if let Some(newest) = newest { a.button href=(newest) { "Newest" } }
            @if let Some(older) = older { a.button rel="next" href=(older) { "Older" } }
        }
    }
}

/// The day as `2030-01-31` and the time of day as `23:59:59`, in UTC.
fn day_and_time(time: Option<Timestamp>) -> (String, String) {
    let text = Timestamp { nanos: 0, ..time.unwrap_or_default() }.to_string();
    let (day, time) = text.trim_end_matches('Z').split_once('T').unwrap_or_default();
    (day.into(), time.into())
}

fn exact(time: Option<Timestamp>) -> Markup {
    let (day, time_of_day) = day_and_time(time);
    html! { time datetime=(time.unwrap_or_default()) { span.muted { (day) } " " (time_of_day) } }
}

/// With a comma between thousands.
fn figure(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", figure(number / 1000), number % 1000),
    }
}
