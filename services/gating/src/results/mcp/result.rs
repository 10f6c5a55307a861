//! The parts of a tool's result, read in place from well-formed JSON.

use std::borrow::Cow;

use serde_json::Value;
use toolgate_limits::parsed_size;
use toolgate_manifest::MAX_PARSED_ANSWER_BYTES;

use crate::results::{in_turn, json};

pub(super) struct ToolResult<'a> {
    /// Its `resultType`.
    pub kind: &'a str,
    pub is_error: bool,
    content: &'a str,
    structured: Option<&'a str>,
}

pub(super) enum Block<'a> {
    Text(Cow<'a, str>),
    /// An image, audio, or a resource with a `blob`.
    File {
        base64: Cow<'a, str>,
        media_type: Cow<'a, str>,
        uri: Option<Cow<'a, str>>,
    },
    /// A resource with text, or a link to one.
    Resource(&'a str),
    Unknown,
}

impl<'a> ToolResult<'a> {
    /// `None` if it is not a tool's result.
    pub fn read(result: &'a str) -> Option<Self> {
        let mut read = Self { kind: "complete", is_error: false, content: "", structured: None };
        for (key, value) in json::members(result).filter(|(_, value)| *value != "null") {
            match &*key {
                "resultType" => read.kind = value.trim_matches('"'),
                "task" => read.kind = "task",
                "isError" => read.is_error = value != "false",
                "content" => read.content = Some(value).filter(|list| list.starts_with('['))?,
                "structuredContent" => read.structured = Some(value),
                _ => {}
            }
        }
        (read.kind != "complete" || read.is_error || !read.content.is_empty() || read.structured.is_some())
            .then_some(read)
    }

    /// Each as JSON, for [`Block::read`].
    pub fn blocks(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        json::items(self.content)
    }

    fn texts(&self) -> impl Iterator<Item = (usize, Cow<'a, str>)> + use<'a> {
        let text = |(place, block)| if let Block::Text(text) = Block::read(block) { Some((place, text)) } else { None };
        self.blocks().enumerate().filter_map(text)
    }

    pub fn all_text(&self) -> String {
        let text = self.texts().fold(String::new(), |all, (_, text)| all + &text + "\n");
        if text.trim().is_empty() { self.structured.unwrap_or_default().into() } else { text }
    }

    /// What stands for the answer, with its place among the blocks. Servers repeat `structuredContent` as text, so that
    /// is given only if the first text says something else.
    pub fn main_text(&self) -> (String, Option<usize>) {
        match (self.texts().next(), self.structured) {
            (Some((place, text)), structured) if structured.is_none_or(|json| repeats(&text, json)) => {
                (text.into_owned(), Some(place))
            }
            (_, structured) => (structured.unwrap_or_default().into(), None),
        }
    }
}

/// Whether `text` says all that `structured` does. A value that is no object comes wrapped in one, as `result`.
fn repeats(text: &str, structured: &str) -> bool {
    let is_same = |json: &str| {
        let parsed = |json: &str| {
            (parsed_size(json.as_bytes()) <= MAX_PARSED_ANSWER_BYTES).then(|| json.parse::<Value>().ok()).flatten()
        };
        text == json
            || (json.starts_with('"') && json::string(json).is_some_and(|inner| inner == text))
            || in_turn(json, || parsed(text).is_some_and(|text| Some(text) == parsed(json)))
    };
    let mut members = json::members(structured);
    is_same(structured)
        || members.next().is_some_and(|(key, value)| key == "result" && members.next().is_none() && is_same(value))
}

impl<'a> Block<'a> {
    pub fn read(block: &'a str) -> Self {
        let [kind, text, data, media_type, resource] = members(block, ["type", "text", "data", "mimeType", "resource"]);
        let file = |base64, media_type, uri| {
            let (base64, media_type) = (string(base64)?, string(media_type).unwrap_or_default());
            Some(Self::File { base64, media_type, uri: string(uri) })
        };
        let read = match kind.trim_matches('"') {
            "text" => string(text).map(Self::Text),
            "image" | "audio" => file(data, media_type, ""),
            "resource" => match members(resource, ["blob", "mimeType", "uri"]) {
                ["" | "null", ..] => resource.starts_with('{').then_some(Self::Resource(resource)),
                [blob, media_type, uri] => file(blob, media_type, uri),
            },
            "resource_link" => Some(Self::Resource(block)),
            _ => None,
        };
        read.unwrap_or(Self::Unknown)
    }
}

/// The values under `keys`, each empty if it is absent.
fn members<'a, const N: usize>(object: &'a str, keys: [&str; N]) -> [&'a str; N] {
    let mut values = [""; N];
    for (key, value) in json::members(object) {
        values.iter_mut().zip(keys).filter(|(_, wanted)| *wanted == key).for_each(|(place, _)| *place = value);
    }
    values
}

fn string(json: &str) -> Option<Cow<'_, str>> {
    json.starts_with('"').then(|| json::string(json)).flatten()
}
