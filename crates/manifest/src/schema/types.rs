//! Which JSON types a schema allows for a value, or for something inside it, through `$ref`s and choices.

use std::ops::{BitAnd, BitOr};

use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::{Map, Value};

use super::{SharedSchemas, required_names};

/// These end the walk of a schema that refers to itself. Past them, every type counts as allowed.
const MAX_STEPS: usize = 4096;
const MAX_DEPTH: usize = 200;
/// What compiling a key's pattern costs, in steps.
const PATTERN_STEPS: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Types(u8);

impl Types {
    const NONE: Self = Self(0);
    const OBJECT: Self = Self(1);
    pub(super) const ARRAY: Self = Self(2);
    pub(super) const STRING: Self = Self(4);
    pub(super) const INTEGER: Self = Self(8);
    pub(super) const NUMBER: Self = Self(8 | 16);
    const BOOLEAN: Self = Self(32);
    const NULL: Self = Self(64);
    pub(super) const ALL: Self = Self(127);
    const NAMED: [(&str, Self); 7] = [
        ("object", Self::OBJECT),
        ("array", Self::ARRAY),
        ("string", Self::STRING),
        ("number", Self::NUMBER),
        ("integer", Self::INTEGER),
        ("boolean", Self::BOOLEAN),
        ("null", Self::NULL),
    ];

    fn of(value: &Value) -> Self {
        match value {
            Value::Object(_) => Self::OBJECT,
            Value::Array(_) => Self::ARRAY,
            Value::String(_) => Self::STRING,
            Value::Number(number) if number.is_f64() => Self::NUMBER,
            Value::Number(_) => Self::INTEGER,
            Value::Bool(_) => Self::BOOLEAN,
            Value::Null => Self::NULL,
        }
    }

    /// Reads the value of a `type` keyword.
    pub(super) fn named(keyword: &Value) -> Self {
        let names = keyword.as_array().map_or(std::slice::from_ref(keyword), Vec::as_slice);
        let named = Self::NAMED.into_iter().filter(|(name, _)| names.iter().any(|listed| listed == name));
        named.fold(Self::NONE, |all, (_, one)| all | one)
    }

    pub(super) fn names(self) -> Vec<&'static str> {
        let is_implied = |one| one == Self::INTEGER && self.has(Self::NUMBER);
        Self::NAMED.into_iter().filter(|(_, one)| self.has(*one) && !is_implied(*one)).map(|(name, _)| name).collect()
    }

    pub(super) fn has(self, other: Self) -> bool {
        self & other == other
    }
}

impl BitAnd for Types {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Types {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// One step into a value.
#[derive(Clone, Copy)]
pub(super) enum Step<'v> {
    /// An object, and one of its keys.
    Key(&'v Map<String, Value>, &'v str),
    Index(usize),
}

/// A tool's `input`, and the shared schemas that it may refer to.
#[derive(Clone, Copy)]
pub(super) struct Document<'a> {
    pub root: &'a Value,
    pub shared: &'a SharedSchemas,
}

impl<'a> Document<'a> {
    /// Where the `$ref` of `schema` leads.
    pub(super) fn target(self, schema: &Value) -> Option<&'a Value> {
        let fragment = schema.get("$ref")?.as_str()?.strip_prefix('#')?;
        let decoded = || self.root.pointer(&percent_decode_str(fragment).decode_utf8_lossy());
        self.shared.target(self.root, schema).or_else(decoded).or_else(|| anchored(self.root, fragment))
    }

    /// The types that `schema` is written for. With no `type`, `properties` means an object and `items` an array.
    pub(super) fn intended_types(self, schema: &Value) -> Types {
        Walk { document: self, guesses: true, steps_left: MAX_STEPS, depth: 0 }.types(schema, &[])
    }

    /// Every type that may be valid at `path` in the arguments, and how many steps it took to find them. A string counts
    /// only if it may be one of digits.
    pub(super) fn allowed_types(self, path: &[Step]) -> (Types, usize) {
        let mut walk = Walk { document: self, guesses: false, steps_left: MAX_STEPS, depth: 0 };
        (walk.types(self.root, path), MAX_STEPS - walk.steps_left)
    }
}

fn anchored<'a>(schema: &'a Value, anchor: &str) -> Option<&'a Value> {
    if schema["$anchor"] == anchor {
        return Some(schema);
    }
    let mut inner = schema.as_array().into_iter().flatten().chain(schema.as_object().into_iter().flat_map(Map::values));
    inner.find_map(|inner| anchored(inner, anchor))
}

struct Walk<'a> {
    document: Document<'a>,
    guesses: bool,
    steps_left: usize,
    depth: usize,
}

impl Walk<'_> {
    fn types(&mut self, schema: &Value, path: &[Step]) -> Types {
        if *schema == false {
            return Types::NONE;
        }
        if !schema.is_object() || self.steps_left == 0 || self.depth == MAX_DEPTH {
            return Types::ALL;
        }
        self.steps_left -= 1;
        self.depth += 1;
        let own = self.own_types(schema);
        let mut types = match path.split_first() {
            None => own,
            Some((Step::Key(_, key), rest)) if own.has(Types::OBJECT) => self.of_property(schema, key, rest),
            Some((Step::Index(index), rest)) if own.has(Types::ARRAY) => {
                self.types(schema["prefixItems"].get(index).unwrap_or(&schema["items"]), rest)
            }
            Some(_) => Types::NONE,
        };
        for part in self.document.target(schema).into_iter().chain(schema["allOf"].as_array().into_iter().flatten()) {
            types = types & self.types(part, path);
        }
        for choices in ["anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()) {
            types = types & self.of_any(choices, path);
        }
        if schema.get("if").is_some() {
            types = types & self.of_any([&schema["then"], &schema["else"]], path);
        }
        self.depth -= 1;
        types
    }

    fn own_types(&self, schema: &Value) -> Types {
        let declared = match schema.get("type") {
            Some(keyword) => Types::named(keyword),
            None if self.guesses && schema.get("properties").is_some() => Types::OBJECT,
            None if self.guesses && schema.get("items").is_some() => Types::ARRAY,
            None => Types::ALL,
        };
        let of_all = |values: &[Value]| values.iter().map(Types::of).fold(Types::NONE, Types::bitor);
        let types = declared & constants(schema).map_or(Types::ALL, of_all);
        if self.guesses || allows_digits(schema) { types } else { Types(types.0 & !Types::STRING.0) }
    }

    fn of_property(&mut self, schema: &Value, key: &str, rest: &[Step]) -> Types {
        let mut found = schema["properties"].get(key).map(|property| self.types(property, rest));
        for (pattern, property) in schema["patternProperties"].as_object().into_iter().flatten() {
            self.steps_left = self.steps_left.saturating_sub(PATTERN_STEPS);
            let Some(pattern) = Regex::new(pattern).ok().filter(|_| self.steps_left > 0) else { return Types::ALL };
            if pattern.is_match(key) {
                found = Some(found.unwrap_or(Types::ALL) & self.types(property, rest));
            }
        }
        found.unwrap_or_else(|| self.types(&schema["additionalProperties"], rest))
    }

    fn of_any<'s>(&mut self, choices: impl IntoIterator<Item = &'s Value>, path: &[Step]) -> Types {
        let document = self.document;
        let is_open = |choice: &&Value| match path.first() {
            Some(Step::Key(object, _)) => {
                !document.target(choice).into_iter().chain([*choice]).any(|schema| rules_out(schema, object))
            }
            _ => true,
        };
        choices.into_iter().filter(is_open).fold(Types::NONE, |types, choice| types | self.types(choice, path))
    }
}

/// False if a string of digits can never fit, as with Qdrant's ids, which are an integer or a UUID.
fn allows_digits(schema: &Value) -> bool {
    let formats = ["uuid", "date", "date-time", "time", "duration", "email", "uri", "ipv4", "ipv6"];
    !formats.iter().any(|format| schema["format"] == *format)
        && constants(schema).is_none_or(|values| values.iter().any(|value| integer_in(value).is_some()))
}

fn constants(schema: &Value) -> Option<&[Value]> {
    schema.get("const").map(std::slice::from_ref).or_else(|| Some(schema["enum"].as_array()?))
}

/// Whether `object` lacks a key that `schema` requires, or has a word where `schema` wants another.
fn rules_out(schema: &Value, object: &Map<String, Value>) -> bool {
    let differs = |(name, property): (&String, &Value)| {
        let Some(wanted) = constants(property) else { return false };
        object
            .get(name)
            .is_some_and(|given| given.is_string() && integer_in(given).is_none() && !wanted.contains(given))
    };
    required_names(schema).any(|name| !object.contains_key(name))
        || schema["properties"].as_object().into_iter().flatten().any(differs)
}

/// The integer that a string of plain digits spells. A leading zero would be lost, so it spells none.
pub(super) fn integer_in(value: &Value) -> Option<u64> {
    let text = value.as_str()?;
    (text == "0" || text.starts_with(|first| matches!(first, '1'..='9'))).then(|| text.parse().ok())?
}
