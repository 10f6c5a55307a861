//! A tool's compiled input schema. Checking and refusing both cost no more than the arguments' size warrants.

mod digits;
mod flat;
pub(crate) mod keywords;
mod listed;
mod names;
mod safe_keys;
mod shared;
mod types;
mod wording;

use std::borrow::Cow;

use indexmap::IndexMap;
use jsonschema::{PatternOptions, Validator};
use serde_json::{Map, Value, json};

pub use self::names::{ListedNames, portable_name, property_names};
pub use self::safe_keys::{Reserved, SAFE_KEYS, SAFE_KEYS_EXCEPT, plain_name};
pub use self::shared::SharedSchemas;
pub(crate) use self::wording::schema_fault;
use crate::error::{Fault, clip, listed, quoted};
use crate::{ArgumentError, Arguments, CompileError};

#[derive(Debug)]
pub struct InputSchema {
    validator: Validator,
    explainer: Explainer,
    /// Each declared argument, and whether it is optional, so that `null` will do for it.
    optional: IndexMap<String, bool>,
    /// The declared arguments, as a refusal lists them.
    takes: String,
    /// The schema's source, kept only if it has a pattern or a format, whose refusal quotes the description beside it.
    source: Option<Value>,
}

/// What finds the mistake in large arguments. To explain an `anyOf` or `oneOf`, the library lists every mistake under
/// every branch, and in a recursive schema that multiplies with each level of the arguments.
#[derive(Debug)]
enum Explainer {
    /// The schema has no such choice.
    Same,
    /// The schema with its choices hidden. `None` if a `$ref` points into one.
    Opaque(Option<Validator>),
}

impl InputSchema {
    pub fn compile(schema: &Value) -> Result<Self, CompileError> {
        let validator = validator_of(schema)?;
        let mut opaque = schema.clone();
        let explainer =
            if hide_choices(&mut opaque) { Explainer::Opaque(validator_of(&opaque).ok()) } else { Explainer::Same };
        let properties = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
        // The schema `false` forbids an argument outright.
        let mut optional: IndexMap<_, _> = properties.map(|(name, schema)| (name.clone(), schema != false)).collect();
        for name in required_names(schema) {
            if let Some(optional) = optional.get_mut(name) {
                *optional = false;
            }
        }
        let names = ListedNames::of_arguments(schema);
        let takes = if optional.is_empty() {
            "none".to_owned()
        } else {
            listed(optional.keys().map(|name| names.listed(name)))
        };
        Ok(Self { validator, explainer, optional, takes, source: prescribes_a_form(schema).then(|| schema.clone()) })
    }

    pub fn check(&self, arguments: &Arguments) -> Result<(), ArgumentError> {
        let mut undeclared = arguments.names().filter(|name| !self.optional.contains_key(*name)).peekable();
        if undeclared.peek().is_some() {
            let names = listed(undeclared.take(5).map(|name| quoted(&clip(name, 40))));
            return Err(ArgumentError(format!("unknown argument {names}; this tool takes: {}", self.takes)));
        }
        if self.validator.is_valid(arguments.as_value()) {
            return Ok(());
        }
        // Models write `null` for an optional argument that they have no use for.
        let is_given = |(name, value): &(&String, &Value)| !value.is_null() || self.optional.get(*name) != Some(&true);
        let mut given = Cow::Borrowed(arguments.as_value());
        if !arguments.entries().all(|entry| is_given(&entry)) {
            let copy = arguments.entries().filter(is_given).map(|(name, value)| (name.clone(), value.clone()));
            given = Cow::Owned(copy.collect());
            if self.validator.is_valid(&given) {
                return Ok(());
            }
        }
        let explainer = match &self.explainer {
            Explainer::Opaque(opaque) if !is_small(&given, 4, &mut 500) => opaque.as_ref(),
            _ => Some(&self.validator),
        };
        Err(match explainer.and_then(|explainer| explainer.validate(&given).err()) {
            Some(error) => wording::refusal(&error, self.source.as_ref()),
            None => ArgumentError("the arguments must fit the tool's schema".to_owned()),
        })
    }
}

pub(crate) fn validator_of(schema: &Value) -> Result<Validator, Fault> {
    jsonschema::draft202012::options()
        .offline()
        .should_validate_formats(true)
        .with_keyword(SAFE_KEYS, safe_keys::compile)
        // This engine never backtracks, so no argument makes a pattern slow.
        .with_pattern_options(PatternOptions::regex())
        .build(schema)
        .map_err(|error| schema_fault(&error))
}

fn prescribes_a_form(schema: &Value) -> bool {
    let mut inner = schema.as_array().into_iter().flatten().chain(schema.as_object().into_iter().flat_map(Map::values));
    ["pattern", "format"].iter().any(|key| schema.get(key).is_some_and(Value::is_string))
        || inner.any(prescribes_a_form)
}

/// Moves each choice under an `if`, which is decided but never explained. Says whether there was one.
fn hide_choices(schema: &mut Value) -> bool {
    let object = match schema {
        Value::Object(object) => object,
        Value::Array(items) => return items.iter_mut().map(hide_choices).filter(|found| *found).count() > 0,
        _ => return false,
    };
    let mut found = object.values_mut().map(hide_choices).filter(|found| *found).count() > 0;
    for keyword in ["anyOf", "oneOf"] {
        if object.get(keyword).is_some_and(Value::is_array) {
            let hidden = json!({ "if": { keyword: object.remove(keyword) }, "else": { "not": {} } });
            if let Value::Array(all) = object.entry("allOf").or_insert(json!([])) {
                all.push(hidden);
            }
            found = true;
        }
    }
    found
}

fn is_small(value: &Value, levels: usize, values_left: &mut usize) -> bool {
    let items = value.as_array().into_iter().flatten();
    items.chain(value.as_object().into_iter().flat_map(Map::values)).all(|inner| {
        *values_left = values_left.saturating_sub(1);
        levels > 0 && *values_left > 0 && is_small(inner, levels - 1, values_left)
    })
}

pub(crate) fn required_names(schema: &Value) -> impl Iterator<Item = &str> {
    schema.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}
