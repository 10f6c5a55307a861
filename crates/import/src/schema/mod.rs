//! OpenAPI's schemas, of any version, as the JSON Schema that a manifest takes. A named one is converted once.

mod facets;
pub mod keywords;
mod shape;

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use serde_json::{Map, Value, json};
use toolgate_manifest::InputSchema;

pub use self::facets::Facets;
pub use self::shape::Shape;
use crate::document::{Document, Lenient, MAX_VALUES, Reason};
use crate::{names, parts, references};

pub struct Schemas<'a> {
    document: &'a Document,
    /// The name of each shared schema, by its reference in the document.
    names: HashMap<&'a str, String>,
    naming: Naming,
    waiting: VecDeque<(String, &'a Value)>,
    shared: Map<String, Value>,
    guard: Option<String>,
    patterns: HashMap<&'a str, bool>,
    converted: usize,
}

/// How shared schemas are named in a manifest that may hold others.
#[derive(Default)]
pub struct Naming {
    pub taken: HashSet<String>,
    /// Unless it is empty, it starts every name, so that no name depends on what another app has.
    pub namespace: String,
}

pub struct Shared {
    pub schemas: Map<String, Value>,
    /// The schemas that cannot be used, each with the reason.
    pub broken: Vec<(String, Reason)>,
    pub dropped_patterns: BTreeSet<String>,
}

fn reference_to(name: &str) -> Value {
    format!("{}{name}", references::PREFIX).into()
}

impl<'a> Schemas<'a> {
    pub fn new(document: &'a Document, naming: Naming) -> Self {
        let (names, waiting, shared, patterns) = Default::default();
        Self { document, names, naming, waiting, shared, guard: None, patterns, converted: 0 }
    }

    pub fn convert(&mut self, schema: &'a Value) -> Result<Value, Reason> {
        self.convert_part(schema, &HashSet::new(), None)
    }

    /// A reference to the one schema that restricts a free-form body's keys.
    pub fn guard(&mut self, make: impl FnOnce() -> Value) -> Value {
        let name = self.guard.take().unwrap_or_else(|| {
            let name = self.claim("SafeKeys");
            self.shared.insert(name.clone(), make());
            name
        });
        json!({ "$ref": reference_to(self.guard.insert(name)) })
    }

    pub fn finish(mut self) -> Shared {
        let mut broken = Vec::new();
        while let Some((name, schema)) = self.waiting.pop_front() {
            let converted = self.convert(schema).map_err(|reason| broken.push((name.clone(), reason)));
            self.shared.insert(name, converted.unwrap_or_default());
        }
        let cyclic = references::cyclic(&self.shared).into_iter();
        broken.extend(cyclic.map(|name| (name.to_owned(), format!("its schema `{name}` is a cyclic reference"))));
        self.shared.sort_keys();
        let dropped = self.patterns.into_iter().filter(|(_, holds)| !holds).map(|(pattern, _)| pattern.to_owned());
        Shared { schemas: self.shared, broken, dropped_patterns: dropped.collect() }
    }

    fn claim(&mut self, stem: &str) -> String {
        let Naming { taken, namespace } = &mut self.naming;
        let start = if namespace.is_empty() { String::new() } else { format!("{namespace:.24}_") };
        // A long name ends with the part that tells it apart.
        let end = stem.get((start.len() + stem.len()).saturating_sub(names::MAX_NAME_LENGTH)..).unwrap_or(stem);
        let name = names::unused(&format!("{start}{end}"), |name| taken.contains(name));
        taken.insert(name.clone());
        name
    }

    fn share(&mut self, reference: &'a str) -> Result<Value, Reason> {
        // A document often lists a schema only to name the file that holds it.
        let listed = self.document.target(reference)?.as_object().filter(|keys| keys.len() == 1);
        let file = listed.and_then(|keys| keys.get("$ref")?.as_str()).filter(|it| parts::is_reference(it));
        let reference = file.filter(|_| !parts::is_reference(reference)).unwrap_or(reference);
        if let Some(name) = self.names.get(reference) {
            return Ok(reference_to(name));
        }
        let schema = self.document.target(reference)?;
        let stem = parts::schema_name(reference);
        let name = self.claim(if stem.is_empty() { "Schema" } else { &stem });
        self.names.insert(reference, name.clone());
        self.waiting.push_back((name.clone(), schema));
        Ok(reference_to(&name))
    }

    fn holds(&mut self, pattern: &'a str) -> bool {
        *self.patterns.entry(pattern).or_insert_with(|| InputSchema::compile(&json!({ "pattern": pattern })).is_ok())
    }

    /// `read_only` names the properties that the schemas around this one mark so. `subtype` extends this schema.
    fn convert_part(
        &mut self,
        schema: &'a Value,
        read_only: &HashSet<&'a str>,
        subtype: Option<&Value>,
    ) -> Result<Value, Reason> {
        self.converted += 1;
        if self.converted > MAX_VALUES / 8 {
            return Err("the document's schemas expand past the limit of a million; import a part of it".to_owned());
        }
        if schema.is_boolean() {
            return Ok(schema.clone());
        }
        let mut out = keywords::plain(schema);
        if let Some(reference) = schema.at("$ref").as_str() {
            out.insert("$ref".into(), self.share(reference)?);
        }
        if let Some(pattern) = schema.at("pattern").as_str().filter(|pattern| self.holds(pattern)) {
            out.insert("pattern".into(), pattern.into());
        }
        let mut read_only = read_only.clone();
        if ["properties", "required", "allOf"].iter().any(|key| schema.get(key).is_some()) {
            read_only.extend(Shape::of(self.document, schema)?.read_only);
        }
        self.members(schema, &read_only, &mut out)?;
        self.items(schema, &mut out)?;
        let mut all = Vec::new();
        for part in schema.list("allOf") {
            // A base that lists its subtypes as choices would lead each subtype back to itself.
            let base = self.document.resolve(part)?;
            let mut choices = base.list("oneOf").iter().chain(base.list("anyOf"));
            let lists_us = choices.any(|it| self.document.resolve(it).is_ok_and(|it| std::ptr::eq(it, schema)));
            let inline = lists_us && subtype.is_none();
            all.push(self.convert_part(if inline { base } else { part }, &read_only, inline.then_some(schema))?);
        }
        // Choices often overlap, above all without their read-only properties, and `oneOf` would then refuse a sound call.
        for choices in ["anyOf", "oneOf"].map(|key| schema.list(key)).into_iter().filter(|_| subtype.is_none()) {
            let choices = choices.iter().map(|choice| self.convert_part(choice, &read_only, None));
            match choices.collect::<Result<Vec<_>, _>>()? {
                choices if choices.is_empty() => {}
                choices if out.contains_key("anyOf") => all.push(json!({ "anyOf": choices })),
                choices => drop(out.insert("anyOf".into(), choices.into())),
            }
        }
        if !all.is_empty() {
            out.insert("allOf".into(), all.into());
        }
        // Under `not`, a keyword that was dropped would forbid too much.
        if let Some(not) = schema.get("not")
            && self.convert(not)? == *not
        {
            out.insert("not".into(), not.clone());
        }
        Ok(if schema.flag("nullable") || schema.flag("x-nullable") { keywords::or_null(out) } else { out.into() })
    }

    fn members(
        &mut self,
        schema: &'a Value,
        read_only: &HashSet<&str>,
        out: &mut Map<String, Value>,
    ) -> Result<(), Reason> {
        let (mut properties, mut patterns, mut is_whole) = (Map::new(), Map::new(), true);
        for (name, property) in schema.entries("properties").filter(|(name, _)| !read_only.contains(name.as_str())) {
            properties.insert(name.clone(), self.convert(property)?);
        }
        for (pattern, property) in schema.entries("patternProperties") {
            if self.holds(pattern) {
                patterns.insert(pattern.clone(), self.convert(property)?);
            } else {
                is_whole = false;
            }
        }
        let maps = [("properties", properties), ("patternProperties", patterns)];
        out.extend(maps.into_iter().filter(|(_, map)| !map.is_empty()).map(|(key, map)| (key.into(), map.into())));
        let required: indexmap::IndexSet<_> = schema.texts("required").filter(|it| !read_only.contains(it)).collect();
        if !required.is_empty() {
            out.insert("required".into(), required.into_iter().collect());
        }
        for key in ["additionalProperties", "propertyNames"] {
            if let Some(inner) = schema.get(key).filter(|_| is_whole) {
                out.insert(key.into(), self.convert(inner)?);
            }
        }
        Ok(())
    }

    fn items(&mut self, schema: &'a Value, out: &mut Map<String, Value>) -> Result<(), Reason> {
        let tuple = schema.list("prefixItems").iter().chain(schema.list("items")).map(|item| self.convert(item));
        let tuple = tuple.collect::<Result<Vec<_>, _>>()?;
        if !tuple.is_empty() {
            out.insert("prefixItems".into(), tuple.into());
        }
        if let Some(items) = schema.get("items").filter(|items| !items.is_array()) {
            out.insert("items".into(), self.convert(items)?);
        }
        Ok(())
    }
}
