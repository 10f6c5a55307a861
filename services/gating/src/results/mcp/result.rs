//! A tool's result, as a server sends it.

use std::fmt;

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{Error, SeqAccess, Visitor},
};
use serde_json::{Value, value::RawValue};
use toolgate_limits::parsed_size;
use toolgate_manifest::MAX_PARSED_ANSWER_BYTES;

use crate::results::{in_turn, json};

/// A block takes much more memory than the three bytes in which a server can write one.
const MOST_BLOCKS: usize = 10_000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ToolResult {
    result_type: Option<String>,
    is_error: Option<bool>,
    content: Option<Blocks>,
    structured_content: Option<Box<RawValue>>,
}

struct Blocks(Vec<Block>);

/// A block of any kind, or the resource inside one. Written as JSON, it describes a resource.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Block {
    #[serde(rename = "type", skip_serializing_if = "String::is_empty")]
    pub kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uri: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mime_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    size: Option<serde_json::Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// In base64.
    #[serde(alias = "blob", skip_serializing)]
    pub data: Option<String>,
    #[serde(skip_serializing)]
    pub resource: Option<Box<Block>>,
}

pub(super) enum Kind {
    Complete,
    Error,
    InputRequired,
    Other,
}

/// A complete result.
pub(super) struct Parts {
    pub before: Vec<Block>,
    /// What stands for the answer. It may be empty.
    pub main: String,
    pub after: Vec<Block>,
}

impl ToolResult {
    pub(super) fn kind(&self) -> Kind {
        match self.result_type.as_deref().unwrap_or("complete") {
            "complete" if self.is_error == Some(true) => Kind::Error,
            "complete" if self.content.is_some() || self.structured_content.is_some() => Kind::Complete,
            "input_required" => Kind::InputRequired,
            _ => Kind::Other,
        }
    }

    pub(super) fn all_text(&self) -> String {
        let texts: Vec<_> = self.content.iter().flat_map(|blocks| &blocks.0).filter_map(Block::as_text).collect();
        let structured = self.structured_content.as_deref().filter(|_| texts.is_empty());
        structured.map_or_else(|| texts.join("\n"), |json| json.get().into())
    }

    /// Servers repeat `structuredContent` as text, so it is given only if the first text says something else.
    pub(super) fn into_parts(self) -> Parts {
        let (mut blocks, structured) = (self.content.map(|it| it.0).unwrap_or_default(), self.structured_content);
        let first = blocks.iter().enumerate().find_map(|(place, block)| Some((place, block.as_text()?)));
        match first.filter(|(_, text)| structured.as_ref().is_none_or(|json| repeats(text, json.get()))) {
            Some((place, _)) => {
                let after = blocks.split_off(place + 1);
                let main = blocks.pop().and_then(|block| block.text).unwrap_or_default();
                Parts { before: blocks, main, after }
            }
            None => {
                let main = structured.as_deref().map(RawValue::get).unwrap_or_default();
                // Unwrapped, so that an empty list, which has no text, has the shape of a full one.
                let main = wrapped(main).filter(|value| value.starts_with('[')).unwrap_or(main).into();
                Parts { before: Vec::new(), main, after: blocks }
            }
        }
    }
}

impl Block {
    fn as_text(&self) -> Option<&str> {
        self.text.as_deref().filter(|_| self.kind == "text")
    }
}

impl<'de> Deserialize<'de> for Blocks {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        reader.deserialize_seq(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Blocks {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of blocks")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut blocks: A) -> Result<Self, A::Error> {
        while let Some(block) = blocks.next_element()? {
            if self.0.len() == MOST_BLOCKS {
                return Err(A::Error::custom("too many blocks"));
            }
            self.0.push(block);
        }
        Ok(self)
    }
}

/// Whether `text` says all that `structured` does.
fn repeats(text: &str, structured: &str) -> bool {
    let parsed = |json: &str| {
        (parsed_size(json.as_bytes()) <= MAX_PARSED_ANSWER_BYTES).then(|| json.parse::<Value>().ok()).flatten()
    };
    let is_same = |json: &str| {
        text == json
            || json::string(json).is_some_and(|inner| inner == text)
            || without_spaces(text).eq(without_spaces(json))
            || in_turn(json, || parsed(text).is_some_and(|text| Some(text) == parsed(json)))
    };
    text == structured || wrapped(structured).is_some_and(is_same) || is_same(structured)
}

/// A value that is no object comes wrapped in one, as `result`.
fn wrapped(structured: &str) -> Option<&str> {
    let mut members = json::members(structured);
    members.next().filter(|(key, _)| key == "result" && members.next().is_none()).map(|(_, value)| value)
}

/// The bytes of JSON, without the white space between its values.
fn without_spaces(json: &str) -> impl Iterator<Item = u8> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    json.bytes().filter(move |byte| {
        is_quoted ^= *byte == b'"' && !is_escaped;
        is_escaped = *byte == b'\\' && !is_escaped;
        is_quoted || !byte.is_ascii_whitespace()
    })
}
