//! Comments in a JSON file, which editors allow and YAML would read as text.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::de::IgnoredAny;

#[expect(clippy::expect_used, reason = "the pattern is a constant, and the tests use it")]
static STRING_OR_COMMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|(//[^\r\n]*|/\*(?s:.*?)\*/)"#).expect("a valid pattern"));

/// The text with spaces for its comments, so that positions stay. `None` unless it has some and opens like JSON.
///
/// Only strict JSON is given back: in YAML's flow style, `//` may be part of a value.
pub(super) fn blanked(source: &str) -> Option<Result<String, serde_json::Error>> {
    let source = source.trim_start_matches('\u{feff}');
    if !source.trim_start().starts_with(['{', '/']) {
        return None;
    }
    let json = STRING_OR_COMMENT.replace_all(source, |found: &Captures<'_>| match found.get(1) {
        Some(comment) => comment.as_str().replace(|c| c != '\n', " "),
        None => found.get_match().as_str().to_owned(),
    });
    let opens_like_json = json.trim_start().strip_prefix('{')?.trim_start().starts_with('"');
    (opens_like_json && json != source).then(|| serde_json::from_str::<IgnoredAny>(&json).map(|_| json.to_string()))
}
