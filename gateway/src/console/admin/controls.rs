//! The parts with which a list is filtered.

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
