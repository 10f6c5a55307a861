//! Every schema that may describe one value of an answer: through references, parts, choices and the items of lists.

use std::collections::HashSet;

use serde_json::Value;

use crate::document::{Document, Lenient};

/// Unlike a [`Shape`](super::Shape), it keeps what is read-only, and passes over a broken reference.
pub struct Facets<'a>(pub Vec<&'a Value>);

impl<'a> Facets<'a> {
    pub fn of(document: &'a Document, schema: &'a Value) -> Self {
        let (mut facets, mut seen, mut open) = (Vec::new(), HashSet::new(), vec![schema]);
        while let Some(part) = open.pop() {
            if !part.is_object() || !seen.insert(std::ptr::from_ref(part)) {
                continue;
            }
            facets.push(part);
            open.extend(["allOf", "oneOf", "anyOf", "prefixItems", "items"].iter().flat_map(|key| part.list(key)));
            open.extend(["items", "then", "else"].map(|key| part.at(key)));
            open.extend(part.at("$ref").as_str().and_then(|reference| document.target(reference).ok()));
        }
        Self(facets)
    }

    pub fn properties(&self) -> impl Iterator<Item = (&'a String, &'a Value)> {
        self.0.iter().flat_map(|facet| facet.entries("properties"))
    }

    /// The schemas of a map's values.
    pub fn map_values(&self) -> impl Iterator<Item = &'a Value> {
        let patterns = self.0.iter().flat_map(|facet| facet.entries("patternProperties")).map(|(_, schema)| schema);
        self.0.iter().map(|facet| facet.at("additionalProperties")).filter(|it| it.is_object()).chain(patterns)
    }

    pub fn types(&self) -> impl Iterator<Item = &'a str> {
        self.0.iter().flat_map(|facet| facet.texts("type").chain(facet.at("type").as_str()))
    }

    pub fn has_type(&self, name: &str) -> bool {
        self.types().any(|it| it == name)
    }

    /// The first text that a facet has under this key.
    pub fn text(&self, key: &str) -> &'a str {
        self.0.iter().find_map(|facet| facet.at(key).as_str()).unwrap_or_default()
    }
}
