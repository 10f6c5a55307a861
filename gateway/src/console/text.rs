//! Shows text that others wrote. It stays text, hides nothing, and cannot reorder what stands around it.

use std::ops::RangeInclusive;

use icu_properties::{
    CodePointMapData, CodePointSetData,
    props::{DefaultIgnorableCodePoint, ExtendedPictographic, GeneralCategory, GeneralCategoryGroup},
};
use maud::{Markup, html};

/// Deeper levels are not indented further, so that a page grows no faster than the JSON on it.
const MAX_INDENTS: usize = 16;
const BLANK_BRAILLE: char = '\u{2800}';
const KEYCAP: char = '\u{20e3}';
const SKIN_TONES: RangeInclusive<char> = '\u{1f3fb}'..='\u{1f3ff}';
/// Arabic to Sinhala, whose words are spelt with joiners.
const JOINING_SCRIPTS: RangeInclusive<char> = '\u{600}'..='\u{dff}';
/// England, Scotland and Wales: the only emoji that are written with tag characters.
const REGIONAL_FLAGS: [&str; 3] = [
    "\u{1f3f4}\u{e0067}\u{e0062}\u{e0065}\u{e006e}\u{e0067}\u{e007f}",
    "\u{1f3f4}\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
    "\u{1f3f4}\u{e0067}\u{e0062}\u{e0077}\u{e006c}\u{e0073}\u{e007f}",
];

/// `text`, with each invisible or direction-changing character shown as its code point.
pub fn visible(text: &str) -> Markup {
    let mut shown = 0;
    html! {
        bdi {
            @for (at, character) in unseen(text) {
                (text.get(std::mem::replace(&mut shown, at + character.len_utf8())..at).unwrap_or_default())
                mark.unseen { (code_point(character)) }
            }
            (text.get(shown..).unwrap_or_default())
        }
    }
}

pub fn code_point(character: char) -> String {
    format!("U+{:04X}", u32::from(character))
}

/// The characters that [`visible`] spells out, each with its place.
pub fn unseen(text: &str) -> impl Iterator<Item = (usize, char)> {
    text.char_indices().filter(|&(at, character)| is_unseen(character) && !is_spelling(text, at, character))
}

/// Whether an invisible character is a part of an emoji or a word. Only one fits each place, so a run of them, in which
/// a text could hide, is still shown.
fn is_spelling(text: &str, at: usize, character: char) -> bool {
    let Some((head, tail)) = text.split_at_checked(at) else { return false };
    let (before, after) = (head.chars().next_back(), tail.chars().nth(1));
    let is_picture =
        |it: Option<char>| it.is_some_and(|it| CodePointSetData::new::<ExtendedPictographic>().contains(it));
    let is_joining = |it: Option<char>| it.is_some_and(|it| JOINING_SCRIPTS.contains(&it) && !is_unseen(it));
    match character {
        '\u{fe0e}' | '\u{fe0f}' if is_picture(before) => true,
        '\u{fe0f}' => matches!((before, after), (Some('0'..='9' | '#' | '*'), Some(KEYCAP))),
        '\u{200c}' | '\u{200d}' if is_joining(before) && is_joining(after) => true,
        '\u{200d}' => {
            let base = head.strip_suffix(|it| it == '\u{fe0f}' || SKIN_TONES.contains(&it)).unwrap_or(head);
            is_picture(base.chars().next_back()) && is_picture(after)
        }
        _ => REGIONAL_FLAGS.iter().any(|flag| {
            flag.char_indices().any(|(place, _)| {
                at.checked_sub(place).and_then(|start| text.get(start..)).is_some_and(|it| it.starts_with(flag))
            })
        }),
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

    #[test]
    fn emoji_and_joined_letters_are_left_alone_and_nothing_hides_behind_them() {
        for plain in [
            "I \u{2764}\u{fe0f} it",
            "1\u{fe0f}\u{20e3}",
            "\u{1f469}\u{1f3fd}\u{200d}\u{1f4bb}",
            "\u{1f3f3}\u{fe0f}\u{200d}\u{1f308}",
            "\u{645}\u{6cc}\u{200c}\u{62e}",
            REGIONAL_FLAGS[1],
        ] {
            assert_eq!(visible(plain).into_string(), format!("<bdi>{plain}</bdi>"));
        }
        for (text, spelt_out) in [
            ("\u{2764}\u{fe0f}\u{fe0f}\u{fe01}", 2),
            ("1\u{fe0f}0", 1),
            ("\u{2764}\u{200d}\u{200d}\u{2764}", 2),
            ("\u{2764}\u{200d}a", 1),
            ("\u{645}\u{200c}\u{200c}\u{62e}", 2),
            ("\u{1f3f4}\u{e0068}\u{e0069}\u{e007f}", 3),
            (&format!("{}\u{e0067}", REGIONAL_FLAGS[0]), 1),
        ] {
            assert_eq!(unseen(text).count(), spelt_out, "{text:?}");
        }
    }
}
