//! The keywords that hold no schema. Only known ones with sound values are carried over.

use serde_json::{Map, Value, json};

use crate::document::Lenient;
use crate::names::brief;

const COUNTS: [&str; 6] = ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"];

pub fn types(schema: &Value) -> Vec<&'static str> {
    if schema.text("format") == "int-or-string" || schema.flag("x-kubernetes-int-or-string") {
        return vec!["integer", "string"];
    }
    let known = |name: &str| match &*name.to_ascii_lowercase() {
        "string" | "text" | "date" | "datetime" | "date-time" | "uuid" => Some("string"),
        "integer" | "int" | "long" | "int32" | "int64" => Some("integer"),
        "number" | "float" | "double" | "decimal" => Some("number"),
        "boolean" | "bool" => Some("boolean"),
        "array" | "list" => Some("array"),
        "object" => Some("object"),
        "null" => Some("null"),
        _ => None,
    };
    let types: indexmap::IndexSet<_> = schema.texts("type").chain([schema.text("type")]).filter_map(known).collect();
    types.into_iter().collect()
}

pub fn plain(schema: &Value) -> Map<String, Value> {
    let mut out = Map::new();
    let mut set = |key: &str, value: Option<Value>| out.extend(value.map(|value| (key.to_owned(), value)));
    let kept = |key: &str, is_sound: fn(&Value) -> bool| schema.get(key).filter(|value| is_sound(value)).cloned();
    // A number in quotes still counts.
    let number = |key: &str, is_sound: fn(&Value) -> bool| {
        kept(key, is_sound).or_else(|| schema.text(key).parse().ok().filter(is_sound))
    };
    let types = types(schema);
    set("type", if types.len() > 1 { Some(json!(types)) } else { types.first().map(|only| json!(only)) });
    set("description", Some(brief(schema.text("description"), 160)).filter(|it| !it.is_empty()).map(Value::from));
    set("format", kept("format", Value::is_string).filter(|_| types == ["string"] || types == ["string", "null"]));
    set("enum", choices(schema, &types));
    set("const", schema.get("const").cloned());
    set("default", kept("default", |value| value.is_number() || value.is_boolean() || value.is_string()));
    for (bound, exclusive) in [("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")] {
        set(if schema.flag(exclusive) { exclusive } else { bound }, number(bound, Value::is_number));
        set(exclusive, number(exclusive, Value::is_number));
    }
    set("multipleOf", number("multipleOf", |value| value.as_f64().is_some_and(|step| step > 0.0)));
    COUNTS.iter().for_each(|key| set(key, number(key, Value::is_u64)));
    set("uniqueItems", kept("uniqueItems", |value| value == true));
    out
}

fn choices(schema: &Value, types: &[&str]) -> Option<Value> {
    // YAML reads `1` as a number and `"1"` as text, whichever type the author declared.
    let as_declared = |choice: &Value| match (choice, types) {
        (Value::Number(_) | Value::Bool(_), ["string"]) => choice.to_string().into(),
        (Value::String(text), ["integer" | "number" | "boolean"]) => text.parse().unwrap_or_else(|_| choice.clone()),
        _ => choice.clone(),
    };
    let choices = schema.list("enum");
    // Beside `type: array`, a list of scalars was meant for the items, and no array would match it.
    let can_match = if types == ["array"] { choices.iter().any(Value::is_array) } else { !choices.is_empty() };
    can_match.then(|| choices.iter().map(as_declared).collect())
}

pub fn or_null(mut schema: Map<String, Value>) -> Value {
    if ["$ref", "allOf", "anyOf", "const", "not"].iter().any(|key| schema.contains_key(*key)) {
        let mut outer: Map<_, _> = schema.shift_remove_entry("description").into_iter().collect();
        outer.insert("anyOf".into(), json!([schema, { "type": "null" }]));
        return outer.into();
    }
    for (key, nothing) in [("type", json!("null")), ("enum", Value::Null)] {
        match schema.get_mut(key) {
            Some(Value::Array(listed)) if !listed.contains(&nothing) => listed.push(nothing),
            Some(one @ Value::String(_)) if *one != nothing => *one = json!([one, nothing]),
            _ => {}
        }
    }
    schema.into()
}
