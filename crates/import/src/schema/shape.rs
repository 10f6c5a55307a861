//! What a schema describes once its references and `allOf` parts are taken together.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::Value;

use super::keywords;
use crate::document::{Document, Lenient, Reason};

const MAX_PARTS: usize = 256;

#[derive(Default)]
pub struct Shape<'a> {
    /// The first `type` other than null.
    pub kind: Option<&'static str>,
    /// Each writable property, with every schema that a part gives it.
    pub properties: IndexMap<&'a str, Vec<&'a Value>>,
    pub required: HashSet<&'a str>,
    pub read_only: HashSet<&'a str>,
    /// Whether it has more members than `properties` lists: it is a map, or one of several choices.
    pub is_open: bool,
    pub is_file: bool,
    pub items: Option<&'a Value>,
}

impl<'a> Shape<'a> {
    pub fn of(document: &'a Document, schema: &'a Value) -> Result<Self, Reason> {
        document.resolve(schema)?;
        let (mut shape, mut seen, mut open) = (Self::default(), HashSet::new(), vec![schema]);
        while let Some(part) = open.pop() {
            if !seen.insert(std::ptr::from_ref(part)) {
                continue;
            }
            if seen.len() > MAX_PARTS {
                return Err(format!("one of its schemas is made of more than {MAX_PARTS} parts"));
            }
            open.extend(part.list("allOf").iter().rev());
            open.extend(part.at("$ref").as_str().map(|reference| document.target(reference)).transpose()?);
            let choices = part.list("oneOf").iter().chain(part.list("anyOf"));
            match choices.filter(|choice| choice.text("type") != "null").collect::<Vec<_>>()[..] {
                [] => {}
                [only] => open.push(only),
                _ => shape.is_open = true,
            }
            shape.take_in(document, part);
        }
        shape.properties.retain(|name, _| !shape.read_only.contains(name));
        let implied =
            if shape.items.is_some() { Some("array") } else { (!shape.properties.is_empty()).then_some("object") };
        shape.kind = shape.kind.or(implied);
        Ok(shape)
    }

    fn take_in(&mut self, document: &'a Document, part: &'a Value) {
        self.kind = self.kind.or(keywords::types(part).into_iter().find(|kind| *kind != "null"));
        self.items = self.items.or(part.get("items"));
        self.is_file |= part.text("type") == "file" || part.text("format") == "binary";
        self.is_open |= part.entries("additionalProperties").chain(part.entries("patternProperties")).next().is_some();
        self.required.extend(part.texts("required"));
        for (name, property) in part.entries("properties") {
            let mut sources = property.list("allOf").iter().chain([property]);
            if sources.any(|it| it.flag("readOnly") || document.resolve(it).is_ok_and(|it| it.flag("readOnly"))) {
                self.read_only.insert(name);
            }
            self.properties.entry(name).or_default().push(property);
        }
    }
}
