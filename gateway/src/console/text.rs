//! Shows text that others wrote. It stays text, hides nothing, and cannot reorder what stands around it.

use icu_properties::{
    CodePointMapData, CodePointSetData,
    props::{DefaultIgnorableCodePoint, GeneralCategory, GeneralCategoryGroup},
};
use maud::{Markup, html};

/// Deeper levels are not indented further, so that a page grows no faster than the JSON on it.
const MAX_INDENTS: usize = 16;
const BLANK_BRAILLE: char = '\u{2800}';

/// `text`, with each invisible or direction-changing character shown as its code point.
pub fn visible(text: &str) -> Markup {
    html! {
        bdi {
            @for piece in text.split_inclusive(is_unseen) {
                (piece.strip_suffix(is_unseen).unwrap_or(piece))
                @if let Some(unseen) = piece.chars().next_back().filter(|last| is_unseen(*last)) {
                    mark.unseen { (format!("U+{:04X}", u32::from(unseen))) }
                }
            }
        }
    }
}

pub fn is_unseen(character: char) -> bool {
    let blank = GeneralCategoryGroup::Other.union(GeneralCategoryGroup::Separator);
    !matches!(character, ' '..='~' | '\n')
        && (blank.contains(CodePointMapData::<GeneralCategory>::new().get(character))
            || CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(character)
            || character == BLANK_BRAILLE)
}

/// Well-formed JSON as an indented block. Only white space changes: parsing it would round its numbers.
pub fn pretty_json(json: &str) -> Markup {
    let (mut depth, mut previous) = (0_usize, "");
    let mut space_before = |token| {
        let (after_opening, closes) = (matches!(previous, "{" | "["), matches!(token, "}" | "]"));
        depth = (depth + usize::from(after_opening)).saturating_sub(closes.into());
        match std::mem::replace(&mut previous, token) {
            ":" => " ".into(),
            last if last == "," || after_opening != closes => format!("\n{}", "  ".repeat(depth.min(MAX_INDENTS))),
            _ => String::new(),
        }
    };
    html! {
        pre.json {
            @for token in tokens(json) {
                (space_before(token))
                @if token.starts_with('"') { (visible(token)) } @else { (token) }
            }
        }
    }
}

fn tokens(mut json: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        json = json.trim_ascii_start();
        let length = if let Some(string) = json.strip_prefix('"') {
            let mut escaped = false;
            let end = string.bytes().position(|byte| {
                let ends = byte == b'"' && !escaped;
                escaped = byte == b'\\' && !escaped;
                ends
            });
            end.map(|end| end + 2)
        } else {
            json.find(['{', '}', '[', ']', ',', ':', ' ', '\t', '\r', '\n']).map(|end| end.max(1))
        };
        let token;
        (token, json) = json.split_at_checked(length.unwrap_or(json.len()))?;
        Some(token).filter(|token| !token.is_empty())
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(json: &str) -> String {
        let tags = [r#"<pre class="json">"#, "</pre>", "<bdi>", "</bdi>"];
        tags.iter().fold(pretty_json(json).into_string(), |text, tag| text.replace(tag, "")).replace("&quot;", "\"")
    }

    fn any_value(random: &mut fastrand::Rng, depth: u8) -> Value {
        let text: String =
            (0..4).filter_map(|_| random.choice(['"', '\\', '{', ']', ',', ':', ' ', '\n', 'é'])).collect();
        match random.u8(..if depth == 0 { 3 } else { 6 }) {
            0 => json!(random.u64(..)),
            1 => json!(text),
            2 => Value::Null,
            3 => (0..random.u8(..4)).map(|_| any_value(random, depth - 1)).collect(),
            _ => (0..random.u8(..4)).map(|n| (format!("{text}{n}"), any_value(random, depth - 1))).collect(),
        }
    }

    #[test]
    fn json_is_laid_out_as_serde_would_and_numbers_stay_as_written() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..500 {
            let value = any_value(&mut random, 4);
            assert_eq!(read(&value.to_string()), format!("{value:#}"));
            assert_eq!(read(&format!("{value:#}")), format!("{value:#}"));
        }
        assert_eq!(read("[1e999,123456789012345678901.10]"), "[\n  1e999,\n  123456789012345678901.10\n]");
    }

    #[test]
    fn what_cannot_be_seen_is_named_and_the_rest_is_left_alone() {
        for unseen in
            "\u{202e}\u{2066}\u{200b}\u{feff}\u{ad}\u{a0}\u{3164}\u{fe0f}\u{e0041}\u{2028}\u{2800}\r\0".chars()
        {
            let expected = format!(r#"<bdi>a<mark class="unseen">U+{:04X}</mark>b</bdi>"#, u32::from(unseen));
            assert_eq!(visible(&format!("a{unseen}b")).into_string(), expected);
        }
        assert_eq!(visible("<b> Grüße שלום 日本 🙂").into_string(), "<bdi>&lt;b&gt; Grüße שלום 日本 🙂</bdi>");
    }
}
