//! The schemas that a manifest writes once, and the part of them that one tool reaches.

use std::collections::HashSet;

use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// By name. A schema refers to one as `#/$defs/NAME`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SharedSchemas(pub(crate) IndexMap<String, Value>);

impl SharedSchemas {
    /// A tool's `input` as a schema that stands alone: its `$defs` gain the shared schemas that it reaches.
    pub fn complete(&self, input: &Value) -> Value {
        let mut reached = Map::new();
        let mut unread = vec![input];
        while let Some(schema) = unread.pop() {
            self.each_named_in(schema, &mut |name, shared| {
                if !reached.contains_key(name) {
                    reached.insert(name.to_owned(), shared.clone());
                    unread.push(shared);
                }
            });
        }
        with_definitions(input, reached)
    }

    /// `schema` with `true` in place of each shared schema, so that checking it costs no more than its own size.
    pub(crate) fn stood_in_for(&self, schema: &Value) -> Value {
        let mut stand_ins = Map::new();
        self.each_named_in(schema, &mut |name, _| {
            stand_ins.insert(name.to_owned(), true.into());
        });
        with_definitions(schema, stand_ins)
    }

    /// The shared schema that a `$ref` names as a whole.
    pub(crate) fn named(&self, reference: &str) -> Option<(&str, &Value)> {
        let pointer = percent_decode_str(reference).decode_utf8_lossy();
        let name = pointer.strip_prefix("#/$defs/").filter(|name| !name.contains('/'))?;
        let (name, schema) = self.0.get_key_value(&name.replace("~1", "/").replace("~0", "~"))?;
        Some((name, schema))
    }

    /// Where the `$ref` of `schema` leads, among these or in the tool's `input`.
    pub(crate) fn target<'a>(&'a self, input: &'a Value, schema: &Value) -> Option<&'a Value> {
        let reference = schema.get("$ref")?.as_str()?;
        self.named(reference).map(|(_, shared)| shared).or_else(|| input.pointer(reference.strip_prefix('#')?))
    }

    /// `schema` and every other that describes the same value, through `$ref`, `allOf`, `anyOf` and `oneOf`.
    pub(crate) fn facets<'a>(&'a self, input: &'a Value, schema: &'a Value) -> Vec<&'a Value> {
        let (mut facets, mut seen, mut unread) = (Vec::new(), HashSet::new(), vec![schema]);
        while let Some(facet) = unread.pop() {
            if seen.insert(std::ptr::from_ref(facet)) {
                let branches = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|key| facet.get(key)?.as_array());
                unread.extend(branches.flatten().rev().chain(self.target(input, facet)));
                facets.push(facet);
            }
        }
        facets
    }

    fn each_named_in<'a>(&'a self, schema: &Value, visit: &mut impl FnMut(&'a str, &'a Value)) {
        if let Some((name, shared)) = schema.get("$ref").and_then(|reference| self.named(reference.as_str()?)) {
            visit(name, shared);
        }
        for inner in schema.as_array().into_iter().flatten().chain(schema.as_object().into_iter().flat_map(Map::values))
        {
            self.each_named_in(inner, visit);
        }
    }
}

fn with_definitions(schema: &Value, definitions: Map<String, Value>) -> Value {
    let mut schema = schema.clone();
    if let Some(root) = schema.as_object_mut().filter(|_| !definitions.is_empty())
        && let Value::Object(own) = root.entry("$defs").or_insert(json!({}))
    {
        own.extend(definitions);
    }
    schema
}
