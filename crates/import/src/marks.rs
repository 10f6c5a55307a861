//! The `sends_to` that an import gives a tool. It follows from the tool alone, so any other is a person's edit.

use serde_json::{Map, Value};

use crate::document::Lenient;
use crate::names::{among, fits_a_path, words};
use crate::references;

pub const ANYONE: &str = "anyone";
const ADDRESS_FORMATS: &str = "uri url iri uri-reference iri-reference hostname idn-hostname";
/// What a manifest allows in one `sends_to`.
const MOST_PATHS: usize = 32;
/// Schemas may be recursive, so the search of one tool's arguments is bounded.
const DEEPEST_FIELD: usize = 3;
const MOST_FIELDS: usize = 1_000;
const MOST_PARTS: usize = 32;

/// No document says who can read a change. A read sends only where an argument is plainly an address.
pub fn usual(tool: &Value, schemas: &Map<String, Value>) -> Option<Value> {
    if tool.text("effect") != "read" {
        return Some(ANYONE.into());
    }
    match addresses(tool.at("input"), schemas) {
        paths if paths.is_empty() => None,
        paths if paths.len() > MOST_PATHS => Some(ANYONE.into()),
        paths => Some(paths.into()),
    }
}

pub fn is_edited(tool: &Value, schemas: &Map<String, Value>) -> bool {
    tool.get("sends_to") != usual(tool, schemas).as_ref()
}

/// Gives the tool its usual mark, below its effect.
pub fn set(tool: &mut Value, schemas: &Map<String, Value>) {
    let (mark, Value::Object(keys)) = (usual(tool, schemas), tool) else { return };
    match mark {
        None => drop(keys.shift_remove("sends_to")),
        Some(mark) if keys.contains_key("sends_to") => drop(keys.insert("sends_to".into(), mark)),
        Some(mark) => {
            let effect = keys.keys().rposition(|key| among("effect confirm", key));
            keys.shift_insert(effect.map_or(keys.len(), |at| at + 1), "sends_to".into(), mark);
        }
    }
}

/// The paths of the arguments, and of the fields inside them, that take any address.
fn addresses(input: &Value, schemas: &Map<String, Value>) -> Vec<String> {
    let mut found = indexmap::IndexSet::new();
    let mut fields: Vec<_> = input.entries("properties").map(|(name, schema)| (name.clone(), 1, schema)).collect();
    let mut next = 0;
    while let Some((path, depth, schema)) = fields.get(next).cloned() {
        next += 1;
        let parts = parts(schema, schemas);
        if is_address(&path, &parts) {
            found.insert(path);
        } else if depth < DEEPEST_FIELD {
            let inner = parts.iter().flat_map(|part| part.entries("properties")).filter(|it| fits_a_path(it.0));
            let inner = inner.map(|(name, schema)| (format!("{path}.{name}"), depth + 1, schema));
            fields.extend(inner.take(MOST_FIELDS.saturating_sub(fields.len())));
        }
    }
    found.into_iter().collect()
}

/// The schemas that may describe one value, or its items.
fn parts<'a>(schema: &'a Value, schemas: &'a Map<String, Value>) -> Vec<&'a Value> {
    let (mut parts, mut open) = (Vec::new(), vec![schema]);
    while let Some(part) = open.pop().filter(|_| parts.len() < MOST_PARTS) {
        parts.push(part);
        open.extend(part.list("allOf").iter().chain(part.list("anyOf")).chain(part.get("items")));
        open.extend(references::target(part).and_then(|name| schemas.get(name)));
    }
    parts
}

fn is_address(path: &str, parts: &[&Value]) -> bool {
    let types = || parts.iter().flat_map(|part| part.texts("type").chain(part.at("type").as_str()));
    let is_text = types().any(|it| it == "string") || types().all(|it| among("array null", it));
    let is_free = parts.iter().all(|part| ["enum", "const", "properties"].iter().all(|key| part.get(key).is_none()));
    let is_named = words(path)
        .last()
        .is_some_and(|word| among("url urls uri uris href link callback webhook host hostname", word));
    is_text && is_free && (is_named || parts.iter().any(|part| among(ADDRESS_FORMATS, part.text("format"))))
}
