//! Makes up a call from a tool's schema: every argument, with values that differ and that need encoding.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, Value, json};

/// Below this depth, only required members are given.
const FULL_DEPTH: usize = 4;

pub struct Sampler<'a> {
    input: &'a Value,
    shared: &'a Value,
    count: i64,
}

impl<'a> Sampler<'a> {
    pub fn new(input: &'a Value, shared: &'a Value) -> Self {
        Self { input, shared, count: 0 }
    }

    pub fn arguments(mut self) -> Value {
        self.object(&[self.input], 0)
    }

    /// The schemas that a value must fit together, taking the first of each choice.
    fn facets(&self, schema: &'a Value) -> Vec<&'a Value> {
        let name = schema["$ref"].as_str().map(|to| to.strip_prefix("#/$defs/").unwrap());
        let target = name.map(|name| self.shared.get(name).unwrap_or(&self.input["$defs"][name]));
        let chosen = ["anyOf", "oneOf"].map(|key| list(&schema[key]).iter().find(|branch| branch["type"] != "null"));
        let inner = target.into_iter().chain(list(&schema["allOf"])).chain(chosen.into_iter().flatten());
        [schema].into_iter().chain(inner.flat_map(|inner| self.facets(inner))).collect()
    }

    fn value(&mut self, schema: &'a Value, depth: usize) -> Value {
        let facets = self.facets(schema);
        let keyword = |key: &str| facets.iter().find_map(|facet| facet.get(key)).unwrap_or(&Value::Null);
        self.count += 1;
        if let Some(fixed) = list(keyword("enum")).iter().chain([keyword("const")]).find(|value| !value.is_null()) {
            return fixed.clone();
        }
        // A list of types may stand above a choice of one.
        let single = facets.iter().map(|facet| &facet["type"]).find(|kind| kind.is_string());
        let types = single.into_iter().chain(list(keyword("type")));
        match types.filter_map(Value::as_str).find(|name| *name != "null") {
            Some("boolean") => (self.count % 2 == 0).into(),
            Some("integer" | "number") => {
                let least = keyword("minimum").as_i64().or(keyword("exclusiveMinimum").as_i64()).unwrap_or(0);
                (least + self.count).min(keyword("maximum").as_i64().unwrap_or(i64::MAX)).into()
            }
            Some("array") => {
                let is_choice = self.facets(keyword("items")).iter().any(|facet| facet.get("enum").is_some());
                let wanted = if depth > FULL_DEPTH { 0 } else { 1 + u64::from(depth == 1 && !is_choice) };
                let length = wanted.max(keyword("minItems").as_u64().unwrap_or(0));
                (0..length).map(|_| self.value(keyword("items"), depth + 1)).collect()
            }
            Some("object") if keyword("properties").get("base64").is_some() => {
                let media_type = keyword("properties")["mediaType"]["enum"][0].as_str().unwrap_or("image/png");
                let base64 = BASE64_STANDARD.encode(format!("--{}\r\n", self.text("")));
                json!({ "name": format!("file {}.png", self.count), "mediaType": media_type, "base64": base64 })
            }
            Some("object") => self.object(&facets, depth),
            None if keyword("properties").is_object() => self.object(&facets, depth),
            _ => self.text(keyword("format").as_str().unwrap_or_default()).into(),
        }
    }

    fn object(&mut self, facets: &[&'a Value], depth: usize) -> Value {
        let is_required = |name: &str| facets.iter().any(|facet| list(&facet["required"]).contains(&json!(name)));
        let members = facets.iter().filter_map(|facet| facet["properties"].as_object()).flatten();
        let given = members.filter(|(name, schema)| **schema != false && (depth < FULL_DEPTH || is_required(name)));
        given.map(|(name, schema)| (name.clone(), self.value(schema, depth + 1))).collect::<Map<_, _>>().into()
    }

    fn text(&self, format: &str) -> String {
        let count = self.count;
        match format {
            "date" => format!("{}-01-02", 2000 + count),
            "date-time" => format!("{}-01-02T03:04:05+01:00", 2000 + count),
            "email" => format!("editor{count}@example.com"),
            "uri" => format!("https://example.com/{count}?a=b&c"),
            "uuid" => format!("00000000-0000-4000-8000-{count:012}"),
            _ => format!("é/{count}&x=+%"),
        }
    }
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
