//! Numbers, statuses and services' messages, as a person reads them.

use indexmap::IndexMap;
use maud::{Markup, html};
use serde_json::value::RawValue;
use toolgate_proto::{ActionStatus, Source};

use super::{Tone, badge, visible};

/// A service's message, which has no capital and no full stop, and puts code between backticks.
pub fn sentence(message: &str) -> Markup {
    let (mut rest, mut pieces) = (message.trim_end_matches('.'), Vec::new());
    // A tool's name would otherwise get a capital.
    if let Some((name, _)) = rest.split_once(' ').filter(|(name, _)| name.contains('_') && !name.contains('`')) {
        pieces.push(html! { code { (visible(name)) } });
        rest = rest.strip_prefix(name).unwrap_or(rest);
    }
    while let Some((words, after)) = rest.split_once('`')
        && let Some((code, after)) = after.split_once('`')
    {
        pieces.push(html! { @if !words.is_empty() { (visible(words)) } code { (visible(code)) } });
        rest = after;
    }
    html! { span.sentence { @for piece in pieces { (piece) } (visible(rest)) "." } }
}

/// With a comma between thousands.
pub fn figure(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", figure(number / 1000), number % 1000),
    }
}

pub fn status_words(status: ActionStatus) -> (Tone, &'static str) {
    use ActionStatus::*;
    match status {
        AutoRun => (Tone::Good, "Ran"),
        Confirmed => (Tone::Good, "Confirmed"),
        Approved => (Tone::Good, "Approved"),
        Pending => (Tone::Warn, "Waiting"),
        Running => (Tone::Warn, "Running"),
        Unknown | Unspecified => (Tone::Warn, "Outcome unknown"),
        Refused => (Tone::Bad, "Refused"),
        Errored => (Tone::Bad, "Failed"),
        Previewed => (Tone::Plain, "Previewed"),
        Skipped => (Tone::Plain, "Skipped"),
        Expired => (Tone::Plain, "Expired"),
    }
}

pub fn status(status: ActionStatus) -> Markup {
    let (tone, words) = status_words(status);
    badge(tone, words)
}

/// The way that a call came in, to follow "through".
pub fn client(source: Source, label: &str) -> Markup {
    html! {
        @match (source, label) {
            (Source::Assistant, _) => "the assistant",
            (Source::Grpc, "") => "an unnamed program",
            (_, "") => "an unnamed client",
            // In quotes, since a client may call itself anything.
            (_, name) => q { (visible(name)) },
        }
    }
}

/// A JSON object on one line, as `id: 7, title: "Prices"`. Its values stay as they were written.
pub fn arguments(json: &str) -> String {
    let fields: IndexMap<String, &RawValue> = serde_json::from_str(json).unwrap_or_default();
    Vec::from_iter(fields.iter().map(|(name, value)| format!("{name}: {value}"))).join(", ")
}

/// The start of a text that a row has no room for.
pub fn shortened(text: &str, most_characters: usize) -> Markup {
    match text.char_indices().nth(most_characters).and_then(|(end, _)| text.get(..end)) {
        Some(start) => html! { (visible(start)) "…" },
        None => visible(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paired_backticks_become_code() {
        let shown = sentence("run `a <b>` or ` c").into_string().replace("<bdi>", "").replace("</bdi>", "");
        assert_eq!(shown, r#"<span class="sentence">run <code>a &lt;b&gt;</code> or ` c.</span>"#);
    }

    #[test]
    fn thousands_are_set_apart() {
        assert_eq!([0, 999, 1000, 1_002_030].map(figure), ["0", "999", "1,000", "1,002,030"]);
    }
}
