//! A call's arguments, read so that they have one meaning: what is checked is what is recorded and sent.

use std::{fmt, sync::Arc};

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, map::Entry};
use toolgate_limits::{parsed_size, parsed_size_limit};

use crate::ArgumentError;
use crate::error::{kind_of, quoted};

pub const MAX_ARGUMENT_BYTES: usize = 4 << 20;
/// The gate's own argument of every read: how many items of a cut list to pass over.
pub const SKIP_ARGUMENT: &str = "toolgate_skip";
pub(crate) const MAX_DEPTH: usize = 64;

/// A JSON object with no key twice, in which every whole number is an exact 64-bit integer.
#[derive(Clone, PartialEq)]
pub struct Arguments(Arc<Value>);

impl Arguments {
    /// Empty text stands for `{}`.
    pub fn parse(json: &str) -> Result<Self, ArgumentError> {
        if json.len() > MAX_ARGUMENT_BYTES {
            return Err(ArgumentError(format!("the arguments are over the limit of {} MiB", MAX_ARGUMENT_BYTES >> 20)));
        }
        if json.trim_ascii().is_empty() {
            return Ok(Self::default());
        }
        if parsed_size(json.as_bytes()) > parsed_size_limit(json.len()) {
            return Err(ArgumentError(format!(
                "the arguments hold so many small values that they would take over the limit of {} MiB in memory; \
                 send them in several calls",
                parsed_size_limit(json.len()) >> 20
            )));
        }
        let mut reader = serde_json::Deserializer::from_str(json);
        match (Strict { depth: 0 }).deserialize(&mut reader).and_then(|value| reader.end().map(|()| value)) {
            Ok(value) if value.is_object() => Ok(Self(value.into())),
            Ok(value) => Err(ArgumentError(format!("the arguments must be a JSON object, not {}", kind_of(&value)))),
            Err(error) if error.is_data() => Err(ArgumentError(error.to_string())),
            Err(error) => Err(ArgumentError(format!("the arguments are not valid JSON: {error}"))),
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries().map(|(name, _)| name.as_str())
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.0.as_object().into_iter().flatten()
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    pub fn insert(&mut self, name: &str, value: Value) {
        self.value_mut().as_object_mut().map(|arguments| arguments.insert(name.into(), value));
    }

    pub fn remove(&mut self, name: &str) -> Option<Value> {
        self.value_mut().as_object_mut()?.shift_remove(name)
    }

    pub fn as_value(&self) -> &Value {
        &self.0
    }

    pub(crate) fn value_mut(&mut self) -> &mut Value {
        Arc::make_mut(&mut self.0)
    }

    /// Compact JSON with sorted keys: the same text exactly when the arguments are equal.
    pub fn canonical(&self) -> String {
        canonical(&self.0)
    }
}

pub(crate) fn canonical(value: &Value) -> String {
    // Writing to a string fails only for a key that is no text.
    serde_json::to_string(&Sorted(value)).unwrap_or_default()
}

/// Writes a value with its keys in order, without copying it.
struct Sorted<'a>(&'a Value);

impl Serialize for Sorted<'_> {
    fn serialize<S: Serializer>(&self, json: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Array(items) => json.collect_seq(items.iter().map(Sorted)),
            Value::Object(members) => {
                let mut members: Vec<_> = members.iter().map(|(key, member)| (key, Sorted(member))).collect();
                members.sort_unstable_by_key(|(key, _)| *key);
                json.collect_map(members)
            }
            scalar => scalar.serialize(json),
        }
    }
}

impl Default for Arguments {
    fn default() -> Self {
        Self(Value::Object(Map::new()).into())
    }
}

/// Shows only the names, so that no value reaches a log by accident.
impl fmt::Debug for Arguments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.names()).finish()
    }
}

/// Makes `7.0` into `7`. Gives `None` from 2^53 up, where a float may differ from the number that was written.
pub(crate) fn exact_number(float: f64) -> Option<Value> {
    const FIRST_INEXACT: f64 = (1_u64 << 53) as f64;
    (float.abs() < FIRST_INEXACT).then(|| if float.fract() == 0.0 { (float as i64).into() } else { float.into() })
}

pub(crate) const INEXACT_NUMBER: &str =
    "is too large to keep exact; write it as plain digits that fit in 64 bits, or as a string";

#[derive(Clone, Copy)]
struct Strict {
    depth: usize,
}

impl Strict {
    fn deeper<E: de::Error>(self) -> Result<Self, E> {
        if self.depth == MAX_DEPTH {
            return Err(E::custom(format_args!("the arguments are nested deeper than the limit of {MAX_DEPTH}")));
        }
        Ok(Self { depth: self.depth + 1 })
    }
}

impl<'de> DeserializeSeed<'de> for Strict {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, reader: D) -> Result<Value, D::Error> {
        reader.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Strict {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    // An integer beyond 64 bits arrives here too.
    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Value, E> {
        exact_number(value).ok_or_else(|| E::custom(format_args!("a number in the arguments {INEXACT_NUMBER},")))
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let inner = self.deeper()?;
        std::iter::from_fn(|| items.next_element_seed(inner).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let inner = self.deeper()?;
        let mut object = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            match object.entry(key) {
                Entry::Vacant(slot) => slot.insert(entries.next_value_seed(inner)?),
                Entry::Occupied(slot) => {
                    return Err(de::Error::custom(format_args!("the key {} is given twice", quoted(slot.key()))));
                }
            };
        }
        Ok(object.into())
    }
}
