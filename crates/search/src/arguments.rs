//! Reads the names, choices and descriptions of a tool's arguments from its JSON Schema.

use std::collections::{HashSet, VecDeque};

use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::words::first_characters;

// Every tool may refer to the same large schema, so only a bound for each keeps the index linear in the catalog.
const MOST_SCHEMAS: usize = 200;
const MOST_BYTES: usize = 1500;
const MOST_CHARACTERS_OF_A_TEXT: usize = 120;
/// Arguments, and the fields of those that are objects.
const NAMED_DEPTH: usize = 2;

/// Each is texts with a space between them.
#[derive(Default)]
pub(crate) struct Arguments {
    pub names: String,
    pub choices: String,
    pub descriptions: String,
}

impl Arguments {
    /// Reads the nearest parts first. A `$ref` leads into `input`, or else into `shared`.
    pub(crate) fn of(input: &Value, shared: &Value) -> Self {
        let mut found = Self::default();
        let (mut unread, mut seen, mut room) = (VecDeque::from([(input, 0)]), HashSet::new(), MOST_SCHEMAS);
        while let Some((schema, depth)) = unread.pop_front() {
            if !seen.insert(std::ptr::from_ref(schema)) {
                continue;
            }
            let list = |key| schema.get(key).and_then(Value::as_array).into_iter().flatten();
            for choice in list("enum").chain(schema.get("const")).take(MOST_SCHEMAS).filter_map(Value::as_str) {
                append(&mut found.choices, choice);
            }
            if let Some(description) = schema.get("description").and_then(Value::as_str).filter(|_| depth == 1) {
                append(&mut found.descriptions, description);
            }
            let branches = list("allOf").chain(list("anyOf")).chain(list("oneOf"));
            for same in
                referred(schema, input, shared).into_iter().chain(schema.get("items")).chain(branches).take(room)
            {
                unread.push_front((same, depth));
                room -= 1;
            }
            let fields = schema.get("properties").and_then(Value::as_object).filter(|_| depth < NAMED_DEPTH);
            for (name, field) in fields.into_iter().flatten().take(room) {
                append(&mut found.names, name);
                unread.push_back((field, depth + 1));
                room -= 1;
            }
        }
        found
    }
}

fn referred<'a>(schema: &Value, input: &'a Value, shared: &'a Value) -> Option<&'a Value> {
    let reference = schema.get("$ref")?.as_str().filter(|reference| reference.len() <= MOST_BYTES)?;
    let pointer = percent_decode_str(reference.strip_prefix('#')?).decode_utf8_lossy();
    input.pointer(&pointer).or_else(|| shared.pointer(pointer.strip_prefix("/$defs")?))
}

fn append(texts: &mut String, text: &str) {
    if texts.len() < MOST_BYTES {
        texts.extend([first_characters(text, MOST_CHARACTERS_OF_A_TEXT), " "]);
    }
}
