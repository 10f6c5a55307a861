//! Shows a destination, which an attacker may have chosen: whole, as text, and with all but plain ASCII pointed out.

use indexmap::IndexSet;
use maud::{Markup, html};

use super::text::{code_point, is_unseen};

const MOST_NAMED: usize = 6;

/// Unlike in other text, a line break and a joiner are always spelt out: each makes it another address.
pub fn destination(value: &str) -> Markup {
    let is_hidden = |character| character == '\n' || is_unseen(character);
    let foreign: IndexSet<_> = value.chars().filter(|&it| !it.is_ascii() && !is_hidden(it)).collect();
    let named: Vec<_> = foreign.iter().take(MOST_NAMED).map(|&character| code_point(character)).collect();
    html! {
        code.destination {
            @for character in value.chars() {
                @if is_hidden(character) { mark.unseen { (code_point(character)) } }
                @else if character.is_ascii() { (character) }
                @else { mark.foreign { (character) } }
            }
        }
        @if !foreign.is_empty() {
            div.look-alike {
                strong { "It may imitate another address." } " The marked characters are not ASCII: " (named.join(", "))
                @if foreign.len() > MOST_NAMED { " and others" } "."
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_ascii_goes_unmarked() {
        assert_eq!(destination("<a>@b.test").into_string(), r#"<code class="destination">&lt;a&gt;@b.test</code>"#);
        for (value, marked, imitates) in [
            ("\u{430}cme.test", "<mark class=\"foreign\">\u{430}</mark>cme", true),
            ("a\u{202e}b", r#"a<mark class="unseen">U+202E</mark>b"#, false),
            ("a\nb", "U+000A", false),
            ("\u{645}\u{200c}\u{62e}", "U+200C", true),
        ] {
            let shown = destination(value).into_string();
            assert!(shown.contains(marked) && shown.contains("may imitate") == imitates, "{shown}");
        }
    }
}
