//! A tool's schema in the form that MCP clients and model APIs take. The gate checks calls against the original.

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::{
    ListedNames, SharedSchemas,
    flat::Flat,
    keywords::{APPLICATORS, SCHEMA_MAPS},
    types::{Document, Types},
};

const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];
const KEPT_AT_ROOT: [&str; 3] = ["$schema", "description", "additionalProperties"];

impl SharedSchemas {
    /// The listed form of a tool's `input`. Listing that again changes nothing.
    pub fn list_input(&self, input: &Value) -> Value {
        let (document, names) = (Document { root: input, shared: self }, ListedNames::of_arguments(input));
        let Flat { properties, required, alternatives, .. } = Flat::of(document);
        let properties: Map<_, _> =
            properties.into_iter().map(|(name, schema)| (names.listed(&name).to_owned(), schema)).collect();
        let mut root = Map::from_iter([("type".into(), "object".into()), ("properties".into(), properties.into())]);
        if !required.is_empty() {
            root.insert("required".into(), required.iter().map(|name| names.listed(name)).collect());
        }
        let kept = KEPT_AT_ROOT.into_iter().chain(DEFINITIONS);
        root.extend(kept.filter_map(|key| Some((key.to_owned(), input.get(key)?.clone()))));
        if !alternatives.is_empty() {
            let sentences = alternatives.iter().map(|choice| in_words(choice, &names));
            let sentences: Vec<_> =
                input["description"].as_str().map(str::to_owned).into_iter().chain(sentences).collect();
            root.insert("description".into(), sentences.join("\n").into());
        }

        let (mut root, mut adapter) = (Value::Object(root), Adapter { document, moved: IndexMap::new() });
        adapter.adapt(&mut root, true);
        let mut done = 0;
        while let Some((name, mut copy)) = adapter.moved.get_index(done).map(|(_, moved)| moved.clone()) {
            adapter.adapt(&mut copy, true);
            let definitions = root.as_object_mut().map(|root| root.entry("$defs").or_insert(json!({})));
            definitions.and_then(Value::as_object_mut).map(|definitions| definitions.insert(name, copy));
            done += 1;
        }
        root
    }

    /// The listed forms of these schemas, with which to [`complete`](Self::complete) a listed input.
    pub fn listed(&self) -> Self {
        let mut adapter = Adapter { document: Document { root: &Value::Null, shared: self }, moved: IndexMap::new() };
        let mut listed = self.clone();
        listed.0.values_mut().for_each(|schema| adapter.adapt(schema, true));
        listed
    }
}

/// Says what a choice at the root requires, which the merged object cannot.
fn in_words(choice: &[Vec<String>], names: &ListedNames) -> String {
    let together = |branch: &Vec<String>| {
        branch.iter().map(|name| format!("`{}`", names.listed(name))).collect::<Vec<_>>().join(" and ")
    };
    format!("Give {}.", choice.iter().map(together).collect::<Vec<_>>().join(", or "))
}

struct Adapter<'a> {
    document: Document<'a>,
    /// By `$ref`, the name under `$defs` and a copy of each target that merging or renaming may take from its place.
    moved: IndexMap<String, (String, Value)>,
}

impl Adapter<'_> {
    /// `describes` is false under `not` and `if`, where an added `type` would change the meaning.
    fn adapt(&mut self, schema: &mut Value, describes: bool) {
        if describes {
            self.state_type(schema);
        }
        self.move_target(schema);
        let Value::Object(keywords) = schema else { return };
        // This keyword promises that a header is checked against the argument, but toolgate reads only the body.
        keywords.shift_remove("x-mcp-header");
        for (keyword, value) in keywords {
            let (keyword, inner): (_, Vec<_>) = match (keyword.as_str(), value) {
                (keyword, Value::Object(map)) if SCHEMA_MAPS.contains(&keyword) => {
                    (keyword, map.values_mut().collect())
                }
                (keyword, _) if !APPLICATORS.contains(&keyword) => continue,
                (keyword, Value::Array(list)) => (keyword, list.iter_mut().collect()),
                (keyword, one) => (keyword, vec![one]),
            };
            for schema in inner {
                // Clients want an object in these places, and some drop the whole list over a boolean.
                if let (Some(allows), "properties" | "items") = (schema.as_bool(), keyword) {
                    *schema = if allows { json!({}) } else { json!({ "not": {} }) };
                }
                self.adapt(schema, describes && !matches!(keyword, "not" | "if"));
            }
        }
    }

    /// Clients send a string for an argument with no `type`, and refuse an array with no `items`.
    fn state_type(&self, schema: &mut Value) {
        if schema.is_object() && schema.get("type").is_none() {
            let types = self.document.intended_types(schema);
            let is_choice = schema.get("anyOf").or(schema.get("oneOf")).is_some();
            match types.names().as_slice() {
                [one] => schema["type"] = json!(one),
                many @ [_, _, ..] if types != Types::ALL && !is_choice => schema["type"] = json!(many),
                _ => {}
            }
        }
        if Types::named(&schema["type"]).has(Types::ARRAY) && schema.get("items").is_none() {
            // A client that follows no `$ref` still learns the type of the items.
            let target = self.document.target(schema).filter(|target| target.get("prefixItems").is_none());
            let types = target.map(|target| self.document.intended_types(&target["items"]).names());
            schema["items"] = if let Some([one]) = types.as_deref() { json!({ "type": one }) } else { json!({}) };
        }
    }

    fn move_target(&mut self, schema: &mut Value) {
        let stays = |reference: &&str| DEFINITIONS.iter().any(|place| reference.starts_with(&format!("#/{place}/")));
        let Some(reference) = schema["$ref"].as_str().filter(|reference| !stays(reference)) else { return };
        let (Document { root, shared }, number) = (self.document, self.moved.len() + 1);
        let (name, _) = self.moved.entry(reference.to_owned()).or_insert_with(|| {
            let mut name = format!("part{number}");
            while root["$defs"].get(&name).is_some() || shared.0.contains_key(&name) {
                name.push('_');
            }
            let mut copy = self.document.target(schema).cloned().unwrap_or_else(|| json!({}));
            if let Value::Object(keywords) = &mut copy {
                keywords.retain(|key, _| {
                    !DEFINITIONS.contains(&key.as_str()) && !matches!(&**key, "$schema" | "$id" | "$anchor")
                });
            }
            (name, copy)
        });
        schema["$ref"] = format!("#/$defs/{name}").into();
    }
}
