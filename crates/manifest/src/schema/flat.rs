//! Merges the choices and references at a schema's root into one object, the only root that every model API takes.

use std::collections::HashSet;

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use super::{required_names, types::Document};

/// Ends the walk of a schema that refers to itself.
const MAX_BRANCHES: u32 = 256;

#[derive(Default)]
pub(super) struct Flat {
    pub properties: Map<String, Value>,
    pub required: IndexSet<String>,
    /// For each choice, what each of its branches requires beyond the others.
    pub alternatives: Vec<Vec<Vec<String>>>,
    /// The properties that only some branches of a choice describe.
    partial: HashSet<String>,
}

impl Flat {
    /// Has only the root's own properties, because the gate refuses any other argument.
    pub(super) fn of(document: Document) -> Self {
        let mut flat = Self::gather(document.root, document, &mut { MAX_BRANCHES });
        let is_declared = |name: &String| document.root["properties"].get(name).is_some_and(|schema| *schema != false);
        flat.properties.retain(|name, _| is_declared(name));
        flat.required.retain(is_declared);
        flat
    }

    fn gather(schema: &Value, document: Document, branches_left: &mut u32) -> Self {
        let Some(left) = branches_left.checked_sub(1) else { return Self::default() };
        *branches_left = left;
        let list = |key: &str| schema[key].as_array().into_iter().flatten();
        let mut flat = Self {
            properties: schema["properties"].as_object().cloned().unwrap_or_default(),
            required: required_names(schema).map(str::to_owned).collect(),
            ..Self::default()
        };
        for part in document.target(schema).into_iter().chain(list("allOf")) {
            flat.and(Self::gather(part, document, branches_left));
        }
        for key in ["oneOf", "anyOf"] {
            flat.and(Self::any(list(key).map(|choice| Self::gather(choice, document, branches_left)).collect()));
        }
        flat
    }

    fn and(&mut self, other: Self) {
        self.required.extend(other.required);
        self.alternatives.extend(other.alternatives);
        let has_type =
            |schema: &Value| ["type", "$ref", "anyOf", "oneOf", "allOf"].iter().any(|key| schema.get(key).is_some());
        for (name, schema) in other.properties {
            let known = self.properties.entry(&name).or_insert(true.into());
            // One branch's bounds would forbid what another allows, so they serve only where no type is known.
            if other.partial.contains(&name) {
                if has_type(known) || !has_type(&schema) {
                    continue;
                }
                self.partial.insert(name);
            }
            match (known, schema) {
                (known @ Value::Bool(true), schema) => *known = schema,
                (Value::Object(known), Value::Object(more)) => {
                    for (keyword, value) in more {
                        known.entry(keyword).or_insert(value);
                    }
                }
                _ => {}
            }
        }
    }

    fn any(branches: Vec<Self>) -> Self {
        let mut flat = Self::default();
        let in_all = |name: &&String| branches.iter().all(|branch| branch.required.contains(*name));
        flat.required = branches.iter().flat_map(|branch| &branch.required).filter(in_all).cloned().collect();
        let beyond = |branch: &Self| branch.required.difference(&flat.required).cloned().collect::<Vec<_>>();
        let alternatives: Vec<_> = branches.iter().map(beyond).collect();
        if !alternatives.is_empty() && alternatives.iter().all(|names| !names.is_empty()) {
            flat.alternatives.push(alternatives);
        }
        for name in branches.iter().flat_map(|branch| branch.properties.keys()).collect::<IndexSet<_>>() {
            let mut choices = Vec::new();
            for branch in &branches {
                let schema = branch.properties.get(name);
                if schema.is_none() || branch.partial.contains(name) {
                    flat.partial.insert(name.clone());
                }
                choices.extend(schema.filter(|schema| !choices.contains(schema)));
            }
            let schema = if let [only] = choices[..] { only.clone() } else { json!({ "anyOf": choices }) };
            flat.properties.insert(name.clone(), schema);
        }
        flat
    }
}
