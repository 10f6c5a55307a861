//! Reads a tool's `input` and the shared `schemas`. It is stricter than JSON Schema, where a misspelt bound would silently not hold.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::field::{COMMA_HINT, Field};
use crate::SharedSchemas;
use crate::error::{Fault, nearest, quoted, suggest};
use crate::schema::keywords::{APPLICATORS, SCHEMA_MAPS};
use crate::schema::{required_names, schema_fault, validator_of};

const DIALECT: &str = "https://json-schema.org/draft/2020-12/schema";

/// The last four are OpenAPI's annotations.
const OTHER_KEYWORDS: &str = "$anchor $comment $dynamicAnchor $dynamicRef $id $ref $schema const contentEncoding \
    contentMediaType default dependentRequired deprecated description enum examples exclusiveMaximum exclusiveMinimum \
    format maxContains maxItems maxLength maxProperties maximum minContains minItems minLength minProperties minimum \
    multipleOf pattern readOnly required title type uniqueItems writeOnly discriminator example externalDocs xml";

/// A tool's arguments, by name.
#[derive(Default)]
pub(super) struct Declared(IndexMap<String, Argument>);

pub(super) struct Argument {
    pub required: bool,
    /// True unless the argument's `type` rules it out. Each value is checked again when it is sent.
    pub fits_a_path: bool,
    pub may_be_object: bool,
    pub may_be_string: bool,
}

impl Declared {
    pub fn of(schema: &Value, shared: &SharedSchemas) -> Option<Self> {
        let required: HashSet<_> = required_names(schema).collect();
        let argument = |(name, property): (&String, &Value)| {
            let types = types_of(schema, property, shared);
            let fits_a_path = !types.iter().any(|name| matches!(*name, "object" | "null"));
            let [may_be_object, may_be_string] = ["object", "string"].map(|it| types.is_empty() || types.contains(&it));
            let required = required.contains(name.as_str());
            (name.clone(), Argument { required, fits_a_path, may_be_object, may_be_string })
        };
        Some(Self(schema.get("properties")?.as_object()?.iter().map(argument).collect()))
    }

    pub fn get(&self, name: &str) -> Option<&Argument> {
        self.0.get(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.0.keys().map(String::as_str)
    }

    pub fn expect(&self, name: &str, field: Field<'_>) {
        if self.get(name).is_none() {
            let message = || format!("{} is not an argument; {}", quoted(name), suggest(name, self.names()));
            field.report(|| field.node.at, message);
        }
    }
}

/// What an argument's `type` lists, there or behind its `$ref`.
pub(super) fn types_of<'a>(schema: &'a Value, property: &'a Value, shared: &'a SharedSchemas) -> Vec<&'a str> {
    own_types(shared.target(schema, property).filter(|_| property.get("type").is_none()).unwrap_or(property))
}

pub(super) fn own_types(schema: &Value) -> Vec<&str> {
    let types = schema.get("type").unwrap_or(&Value::Null);
    types.as_array().map_or(std::slice::from_ref(types), Vec::as_slice).iter().filter_map(Value::as_str).collect()
}

pub(super) fn no_arguments() -> Value {
    json!({ "type": "object", "properties": {} })
}

/// Each shared schema is checked here, once, however many tools reach it.
pub(super) fn shared(section: Field<'_>) -> SharedSchemas {
    let entries = section.entries().into_iter().flatten();
    let shared = SharedSchemas(entries.map(|entry| (entry.key.to_owned(), entry.node.to_json())).collect());
    for field in section.children().map(|field| field.owning("schema")) {
        match shared.0.get(field.key) {
            Some(schema @ (Value::Object(_) | Value::Bool(_))) => check(field, schema, &shared, SchemaKind::Shared),
            _ => field.problem("this must be a schema, such as `{ type: string }`"),
        }
    }
    shared
}

#[derive(Clone, Copy, PartialEq)]
enum SchemaKind {
    Input,
    Shared,
}

fn check(field: Field<'_>, schema: &Value, shared: &SharedSchemas, schema_kind: SchemaKind) {
    let schema = shared.stood_in_for(schema);
    let mut lint = Lint { root: &schema, shared, schema_kind, references_hold: true };
    lint.schema(field);
    let report = |fault: Fault| field.report(|| field.node.locate(&fault.at), || fault.message);
    if !jsonschema::draft202012::meta::is_valid(&schema) {
        jsonschema::draft202012::meta::validator().iter_errors(&schema).for_each(|error| report(schema_fault(&error)));
    } else if lint.references_hold
        && let Err(fault) = validator_of(&schema)
    {
        report(fault);
    }
}

pub(super) fn read(field: Field<'_>, shared: &SharedSchemas) -> Option<Value> {
    let child = |key| field.children().find(|child| child.key == key);
    let mut schema: serde_json::Map<_, _> =
        field.entries()?.map(|entry| (entry.key.to_owned(), entry.node.to_json())).collect();
    if *schema.entry("type").or_insert("object".into()) != "object" {
        child("type")?.problem("the `type` of `input` must be `object`; declare each argument under `properties`");
        return None;
    }
    schema.entry("properties").or_insert(json!({}));
    let schema = Value::Object(schema);
    let properties = child("properties").into_iter().flat_map(Field::children);
    for reserved in properties.filter(|child| ["confirm", crate::SKIP_ARGUMENT].contains(&child.key)) {
        let name = reserved.key;
        reserved.key_problem(format!("no argument may be named `{name}`, which the gate uses itself; rename it"));
    }
    for own in child("$defs").into_iter().flat_map(Field::children).filter(|own| shared.0.contains_key(own.key)) {
        own.key_problem(format!("{} is under `schemas` too; rename one", quoted(own.key)));
    }
    check(field, &schema, shared, SchemaKind::Input);
    // With a misspelt `properties` or a `required` that is no list, each use of an argument would be blamed as well.
    let misspelt =
        |child: Field<'_>| !is_keyword(child.key) && nearest(child.key, ["properties", "required"]).is_some();
    if field.children().any(misspelt) || schema.get("required").is_some_and(|names| !names.is_array()) {
        return None;
    }
    let declared = Declared::of(&schema, shared)?;
    for item in child("required").into_iter().flat_map(Field::items) {
        if let Some(name) = item.node.scalar().and_then(Value::as_str) {
            declared.expect(name, item);
        }
    }
    Some(schema)
}

fn keywords<'a>() -> impl Iterator<Item = &'a str> {
    SCHEMA_MAPS.iter().chain(APPLICATORS).copied().chain(OTHER_KEYWORDS.split(' '))
}

fn is_keyword(key: &str) -> bool {
    static KEYWORDS: std::sync::LazyLock<HashSet<&str>> = std::sync::LazyLock::new(|| keywords().collect());
    KEYWORDS.contains(key) || key.starts_with("x-")
}

struct Lint<'a> {
    root: &'a Value,
    shared: &'a SharedSchemas,
    schema_kind: SchemaKind,
    references_hold: bool,
}

impl Lint<'_> {
    fn schema(&mut self, schema: Field<'_>) {
        for field in schema.children() {
            let text = field.node.scalar().and_then(Value::as_str);
            match (field.key, text) {
                ("$ref" | "$dynamicRef", Some(target)) => self.reference(field, target),
                (key @ ("$id" | "$anchor" | "$dynamicAnchor"), _) if self.schema_kind == SchemaKind::Shared => {
                    field.key_problem(format!("a shared schema is known by its name alone; remove `{key}`"));
                }
                ("$schema", Some(dialect)) if dialect.trim_end_matches('#') != DIALECT => {
                    field.problem("`input` is JSON Schema 2020-12; remove this `$schema`");
                }
                (key, _) if SCHEMA_MAPS.contains(&key) => field.children().for_each(|inner| self.schema(inner)),
                (key, _) if APPLICATORS.contains(&key) => {
                    field.items().chain([field]).for_each(|inner| self.schema(inner));
                }
                (key, _) if is_keyword(key) => {}
                _ => field.report(|| field.key_at, || unknown_keyword(field)),
            }
        }
    }

    fn reference(&mut self, field: Field<'_>, target: &str) {
        let message = match target.strip_prefix('#').map(percent_encoding::percent_decode_str) {
            None => "a remote `$ref` is never fetched; copy the schema under `$defs` and write `#/$defs/NAME`",
            Some(_) if field.key == "$ref" && self.shared.named(target).is_some() => return,
            Some(_) if self.schema_kind == SchemaKind::Shared => {
                "this `$ref` names no shared schema; write `#/$defs/NAME`, with a NAME that is under `schemas`"
            }
            Some(pointer)
                if target.starts_with("#/") && self.root.pointer(&pointer.clone().decode_utf8_lossy()).is_none() =>
            {
                "this `$ref` leads nowhere; write `#/$defs/NAME`, with a NAME under `schemas` or this `input`'s `$defs`"
            }
            Some(_) => return,
        };
        field.problem(message);
        self.references_hold = false;
    }
}

fn unknown_keyword(field: Field<'_>) -> String {
    // `id: { type: string }` is one letter from `if` and `$id`, yet it is an argument out of place.
    let has_type = field.children().any(|child| child.key == "type" && child.node.scalar().is_some());
    let fits = |keyword: &&str| !has_type || (APPLICATORS.contains(keyword) && keyword.len() > 3);
    let fix = match nearest(field.key, keywords().filter(fits)) {
        Some(keyword) => format!("did you mean `{keyword}`?"),
        None if field.key == "nullable" => "list \"null\" in `type` instead".to_owned(),
        None if field.node.is_null() => COMMA_HINT.to_owned(),
        None => "an argument goes under `properties`, and a note of your own starts with `x-`".to_owned(),
    };
    format!("unknown schema keyword {}; {fix}", quoted(field.key))
}
