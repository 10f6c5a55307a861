//! Names that models accept, and descriptions short enough to review.

use heck::ToSnakeCase;

pub const MAX_NAME_LENGTH: usize = 64;

/// Each run of other characters than letters, digits, `_` and `-` becomes one `_`, or nothing at either end.
pub fn safe(text: &str) -> String {
    let parts = text.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '_' | '-'));
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("_")
}

/// `stem` is ASCII, and is cut to leave room for `suffix`.
pub fn suffixed(stem: &str, suffix: &str) -> String {
    stem.chars().take(MAX_NAME_LENGTH.saturating_sub(suffix.len())).chain(suffix.chars()).collect()
}

pub fn unused(stem: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..usize::MAX).map(|number| suffixed(stem, &format!("_{number}")));
    std::iter::once(suffixed(stem, "")).chain(numbered).find(|name| !is_taken(name)).unwrap_or_default()
}

/// The name of a tool whose own name another app has taken.
pub fn qualified(upstream: &str, name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    unused(&format!("{upstream}_{name}"), is_taken)
}

/// Whether a manifest takes this as a name, or as the start of one.
pub fn is_name(text: &str, longest: usize) -> bool {
    (1..=longest).contains(&text.len()) && safe(text) == text
}

/// Splits a name into lower-case words, whatever joined them.
pub fn words(text: &str) -> Vec<String> {
    text.to_snake_case().split_terminator('_').map(str::to_owned).collect()
}

/// Whether a list that is written with spaces holds the word.
pub fn among(list: &str, word: &str) -> bool {
    // Most words are in no list, which one search shows.
    list.contains(word) && list.split(' ').any(|listed| listed == word)
}

/// Whether a path of `result` can name this key.
pub fn fits_a_path(key: &str) -> bool {
    !key.split('.').any(|part| part.is_empty() || part == "$")
        && !key.contains([',', '*', '[', '/'])
        && key.trim() == key
}

pub fn clip(text: &str, longest: usize) -> String {
    let mut chars = text.chars();
    let start: String = chars.by_ref().take(longest).collect();
    if chars.next().is_none() { start } else { format!("{}…", start.rsplit_once(' ').map_or(&*start, |cut| cut.0)) }
}

/// The first paragraph on one line, cut after a sentence if it is long.
pub fn brief(text: &str, longest: usize) -> String {
    let paragraph = text.trim_start().lines().take_while(|line| !line.trim().is_empty());
    let line = paragraph.flat_map(str::split_whitespace).take(longest).collect::<Vec<_>>().join(" ");
    let clipped = clip(&line, longest);
    match clipped.rsplit_once(". ") {
        Some((sentences, _)) if clipped != line => format!("{sentences}."),
        _ => clipped,
    }
}
