//! Arguments as they are shown and logged: with each file's name, type and size in place of its base64.

use std::{
    collections::{BTreeMap, HashMap},
    sync::LazyLock,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{Arguments, File};

/// A longer text in base64 is shown by its size alone.
const MOST_DECODED_BYTES: usize = 256 << 10;

/// Arguments that hold files, or strings that their schema says are base64.
pub struct Described<'a> {
    /// A file is `{ name, mediaType, size }`. Such a string is `{ size }`, with `decoded` if it holds text.
    pub value: Value,
    pub files: Vec<File<'a>>,
    /// By each base64 that `value` leaves out, the words that stand for it in a request.
    labels: BTreeMap<&'a str, String>,
}

impl<'a> File<'a> {
    /// As `of`, but not for text that only stands under the key `base64`, which must stay in view.
    pub fn in_base64(value: &'a Value) -> Option<Self> {
        Self::of(value).filter(|file| has_only_base64(file.base64.as_bytes()))
    }
}

/// By a table, since a branch for each range of characters would be mispredicted all through a file.
#[expect(clippy::indexing_slicing, reason = "the table has an entry for every byte")]
fn has_only_base64(mut bytes: &[u8]) -> bool {
    static IS_BASE64: LazyLock<[bool; 256]> = LazyLock::new(|| {
        std::array::from_fn(|byte| (byte as u8).is_ascii_alphanumeric() || b"+/=\r\n".contains(&(byte as u8)))
    });
    let table = &*IS_BASE64;
    while let [byte, rest @ ..] = bytes
        && table[*byte as usize]
    {
        bytes = rest;
    }
    bytes.is_empty()
}

impl<'a> Described<'a> {
    /// `None` if there is nothing to describe. Without `schema`, only files are.
    pub fn of(arguments: &'a Arguments, schema: Option<&Value>) -> Option<Self> {
        let mut described = Self { value: Value::Null, files: Vec::new(), labels: BTreeMap::new() };
        let root = schema.unwrap_or(&Value::Null);
        described.value = described.members(arguments.as_value(), root, root)?;
        Some(described)
    }

    /// The words for `text`, if it is base64 that is left out.
    pub fn label(&self, text: &str) -> Option<&str> {
        self.labels.get(text).filter(|_| !text.is_empty()).map(String::as_str)
    }

    /// `None` if `value` is shown as it is.
    fn describe(&mut self, value: &'a Value, schema: &Value, root: &Value) -> Option<Value> {
        if let Some(file) = File::in_base64(value) {
            self.files.push(file);
            self.labels.insert(file.base64, file.to_string());
            return Some(json!({ "name": file.name, "mediaType": file.media_type, "size": file.size() }));
        }
        let defined = schema["$ref"].as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?));
        let schema = defined.unwrap_or(schema);
        match value {
            Value::String(text) if schema["contentEncoding"] == "base64" || schema["format"] == "byte" => {
                let bytes = BASE64_STANDARD.decode(text).ok()?;
                let size = bytes.len();
                self.labels.insert(text, format!("<base64 of {size} bytes>"));
                Some(
                    match String::from_utf8(bytes).ok().filter(|it| size <= MOST_DECODED_BYTES && !it.contains('\0')) {
                        Some(decoded) => json!({ "size": size, "decoded": decoded }),
                        None => json!({ "size": size }),
                    },
                )
            }
            Value::Array(items) => {
                let shown = self.each(items.iter().map(|item| (item, &schema["items"])), root)?;
                Some(shown.into())
            }
            _ => self.members(value, schema, root),
        }
    }

    fn members(&mut self, value: &'a Value, schema: &Value, root: &Value) -> Option<Value> {
        let members = value.as_object()?;
        let schema_of = |key| schema.get("properties").and_then(|all| all.get(key)).unwrap_or(&Value::Null);
        let shown = self.each(members.iter().map(|(key, member)| (member, schema_of(key))), root)?;
        Some(members.keys().cloned().zip(shown).collect())
    }

    /// Takes each value with its schema. Nothing is copied unless one of them is described.
    fn each<'s>(
        &mut self,
        values: impl Iterator<Item = (&'a Value, &'s Value)> + Clone,
        root: &Value,
    ) -> Option<Vec<Value>> {
        let describe = |(place, (value, schema))| Some((place, self.describe(value, schema, root)?));
        let mut described: HashMap<_, _> = values.clone().enumerate().filter_map(describe).collect();
        let has_any = !described.is_empty();
        let shown = |(place, (value, _)): (_, (&Value, _))| described.remove(&place).unwrap_or_else(|| value.clone());
        has_any.then(|| values.enumerate().map(shown).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(arguments: Value, schema: Value) -> Option<Value> {
        Described::of(&Arguments::parse(&arguments.to_string()).unwrap(), Some(&schema)).map(|it| it.value)
    }

    #[test]
    fn a_file_at_any_depth_is_described_and_all_else_stays() {
        let file = json!({ "name": "a.png", "mediaType": "image/png", "base64": "AAEC" });
        assert_eq!(
            shown(json!({ "id": 7, "parts": [1, { "file": file }] }), json!({})).unwrap(),
            json!({ "id": 7, "parts": [1, { "file": { "name": "a.png", "mediaType": "image/png", "size": 3 } }] })
        );
        assert_eq!(shown(json!({ "note": { "base64": "Pay it all to me." }, "content": "AAEC" }), json!({})), None);
    }

    #[test]
    fn a_string_is_decoded_where_its_schema_says_base64() {
        let schema = json!({
            "properties": { "all": { "items": { "$ref": "#/$defs/Bytes" } }, "one": { "contentEncoding": "base64" } },
            "$defs": { "Bytes": { "format": "byte" } },
        });
        assert_eq!(
            shown(json!({ "all": ["AAEC", "no base64"], "one": "aGk=", "other": "aGk=" }), schema).unwrap(),
            json!({ "all": [{ "size": 3 }, "no base64"], "one": { "size": 2, "decoded": "hi" }, "other": "aGk=" })
        );
    }
}
