//! The parts with which a list is filtered and paged.

use maud::{Markup, html};

use crate::console::Person;

/// A search form replaces the query of its address, so it carries the workspace itself.
pub fn workspace_field(person: &Person) -> Markup {
    html! { input type="hidden" name="workspace" value=(person.caller.workspace); }
}

/// A select's options, each a value and its words.
pub fn options<'a>(choices: impl IntoIterator<Item = (&'a str, &'a str)>, chosen: &str) -> Markup {
    html! { @for (value, words) in choices { option value=(value) selected[value == chosen] { (words) } } }
}

/// The ends of a list that is newest first. Each link is `None` at its own end.
pub fn newest_and_older(newest: Option<String>, older: Option<String>) -> Markup {
    html! {
        nav.row aria-label="Pages" {
            @if let Some(newest) = newest { a.button href=(newest) { "Newest" } }
            @if let Some(older) = older { a.button rel="next" href=(older) { "Older" } }
        }
    }
}
