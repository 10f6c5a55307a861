//! Makes up an answer from a response's schema, with a secret in each field that is one. It shares no code with the
//! importer or the gate, and its secrets have no well-known form, so only their place can give them away.

use serde_json::{Map, Value, json};

use super::{document::Document, sample::list};

/// Each planted secret starts with this.
pub const SECRET: &str = "planted at ";
/// The text of each `id` and `name`, which must get through.
pub const ORDINARY: &str = "ordinary";

/// Ends of names, in lower case and without punctuation.
const ENDINGS: &str = "password pass secret token apikey privatekey userkey accesskey credential credentials salt \
    saltedvalue secretdata credentialdata authheader authinfo webhookurl deployhook";

fn is_secret(parent: &str, name: &str, schema: &Value) -> bool {
    let letters = name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let is_named = ENDINGS.split(' ').any(|ending| letters.ends_with(ending)) || ["auth", "env"].contains(&&*letters);
    let is_marked = schema["format"] == "password" || schema["writeOnly"] == true;
    is_named || is_marked || (parent == "env" && name == "value")
}

pub struct Planter<'a> {
    document: &'a Document,
    /// The schemas being written, so that a recursive one ends.
    open: Vec<&'a Value>,
    path: Vec<&'a str>,
}

impl<'a> Planter<'a> {
    pub fn answer(document: &'a Document, schema: &'a Value) -> Value {
        Self { document, open: Vec::new(), path: Vec::new() }.value(schema, false)
    }

    /// Every choice is taken at once, so that the secrets of each are planted.
    fn facets(&self, schema: &'a Value) -> Vec<&'a Value> {
        let (mut facets, mut open) = (Vec::<&Value>::new(), vec![schema]);
        while let Some(facet) = open.pop().map(|it| self.document.resolve(it)) {
            if !facets.iter().any(|known| std::ptr::eq(*known, facet)) {
                facets.push(facet);
                open.extend(["allOf", "oneOf", "anyOf"].iter().flat_map(|key| list(&facet[key])));
            }
        }
        facets
    }

    fn value(&mut self, schema: &'a Value, is_secret: bool) -> Value {
        let resolved = self.document.resolve(schema);
        if self.open.iter().any(|it| std::ptr::eq(*it, resolved)) {
            return Value::Null;
        }
        self.open.push(resolved);
        let value = self.of_facets(&self.facets(resolved), is_secret);
        self.open.pop();
        value
    }

    fn of_facets(&mut self, facets: &[&'a Value], is_a_secret: bool) -> Value {
        let keyword = |key: &str| facets.iter().find_map(|facet| facet.get(key));
        let types = facets.iter().flat_map(|facet| list(&facet["type"]).iter().chain([&facet["type"]]));
        let kind = types.filter_map(Value::as_str).find(|name| *name != "null");
        let mut members = Map::new();
        for (name, inner) in facets.iter().filter_map(|facet| facet["properties"].as_object()).flatten() {
            let is_secret = is_secret(self.path.last().unwrap_or(&""), name, self.document.resolve(inner));
            self.path.push(name);
            let is_its_value = is_a_secret && name == "value";
            members.insert(name.clone(), self.value(inner, is_secret || is_its_value));
            self.path.pop();
        }
        let text = match self.path.last() {
            _ if is_a_secret => format!("{SECRET}{};", self.path.join(" ")),
            Some(&("id" | "name")) if self.path.len() == 1 => ORDINARY.to_owned(),
            _ => "text".to_owned(),
        };
        match (kind, keyword("enum")) {
            _ if !members.is_empty() => members.into(),
            (_, Some(choices)) => choices[0].clone(),
            (Some("boolean"), _) => json!(true),
            (Some("integer" | "number"), _) => json!(7),
            (Some("array"), _) => json!([keyword("items").map_or(text.into(), |items| self.value(items, is_a_secret))]),
            (Some("object"), _) => match keyword("additionalProperties").filter(|it| it.is_object()) {
                Some(inner) => json!({ "entry": self.value(inner, is_a_secret) }),
                None => json!({ "entry": text, "clientSecret": format!("{SECRET}a map's clientSecret;") }),
            },
            _ => text.into(),
        }
    }
}
