//! Rewrites a tool's schema as one plain object, the only root that every API takes.
//!
//! The result may allow more than the original, against which the gate still checks every call.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value, json};

/// Ends the walk of a schema that refers to itself.
const MAX_BRANCHES: u32 = 256;
const KEPT_AT_ROOT: [&str; 4] = ["description", "additionalProperties", "$defs", "definitions"];

#[derive(Default)]
pub(crate) struct FlatSchema {
    pub(crate) properties: Map<String, Value>,
    required: Vec<String>,
    root: Map<String, Value>,
}

pub(crate) fn flatten(schema: &Value) -> FlatSchema {
    let mut flat = gather(schema, schema, &mut { MAX_BRANCHES });
    flat.root.extend(KEPT_AT_ROOT.iter().filter_map(|&key| Some((key.to_owned(), schema.get(key)?.clone()))));
    flat
}

fn gather(schema: &Value, root: &Value, branches_left: &mut u32) -> FlatSchema {
    let Some(left) = branches_left.checked_sub(1) else { return FlatSchema::default() };
    *branches_left = left;
    let list = |key: &str| schema[key].as_array().into_iter().flatten();
    let mut flat = FlatSchema {
        properties: schema["properties"].as_object().cloned().unwrap_or_default(),
        required: list("required").filter_map(Value::as_str).map(str::to_owned).collect(),
        root: Map::new(),
    };
    let referred = schema["$ref"].as_str().and_then(|target| root.pointer(target.strip_prefix('#')?));
    for part in referred.into_iter().chain(list("allOf")) {
        flat.and(gather(part, root, branches_left));
    }
    for key in ["oneOf", "anyOf"] {
        let choices = list(key).map(|choice| gather(choice, root, branches_left));
        flat.and(choices.reduce(FlatSchema::or).unwrap_or_default());
    }
    flat
}

impl FlatSchema {
    fn and(&mut self, other: Self) {
        self.required.extend(other.required);
        for (name, schema) in other.properties {
            let known = self.properties.entry(name).or_insert_with(|| json!({}));
            if let (Value::Object(known), Value::Object(more)) = (known, schema) {
                for (keyword, value) in more {
                    known.entry(keyword).or_insert(value);
                }
            }
        }
    }

    fn or(mut self, other: Self) -> Self {
        let also_required: HashSet<_> = other.required.into_iter().collect();
        self.required.retain(|name| also_required.contains(name));
        for (name, schema) in other.properties {
            let known = self.properties.entry(name).or_insert_with(|| schema.clone());
            let is_choice = known.as_object().is_some_and(|keywords| keywords.len() == 1);
            if let Some(Value::Array(choices)) = known.get_mut("anyOf").filter(|_| is_choice) {
                choices.extend((!choices.contains(&schema)).then_some(schema));
            } else if *known != schema {
                *known = json!({ "anyOf": [known.take(), schema] });
            }
        }
        self
    }

    /// `names` has one name for each property, in order.
    pub(crate) fn rename_properties(&mut self, names: Vec<String>) {
        let new: HashMap<_, _> = self.properties.keys().zip(&names).collect();
        self.required = self.required.iter().filter_map(|name| new.get(name).copied().cloned()).collect();
        self.properties = names.into_iter().zip(std::mem::take(&mut self.properties).into_values()).collect();
    }

    pub(crate) fn into_schema(mut self) -> Value {
        let mut seen = HashSet::new();
        self.required.retain(|name| seen.insert(name.clone()));
        let mut schema =
            Map::from_iter([("type".into(), "object".into()), ("properties".into(), self.properties.into())]);
        if !self.required.is_empty() {
            schema.insert("required".into(), self.required.into());
        }
        schema.extend(self.root);
        schema.into()
    }
}
