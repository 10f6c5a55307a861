//! YAML as a JSON value, with whole numbers past 64 bits as floats. Generators write such numbers as bounds.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

pub struct LenientValue(pub Value);

impl<'de> Deserialize<'de> for LenientValue {
    fn deserialize<D: Deserializer<'de>>(yaml: D) -> Result<Self, D::Error> {
        yaml.deserialize_any(AnyValue).map(Self)
    }
}

struct AnyValue;

macro_rules! scalars {
    ($($visit:ident($from:ty as $to:ty)),*) => {$(
        fn $visit<E>(self, value: $from) -> Result<Value, E> {
            Ok((value as $to).into())
        }
    )*};
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    scalars!(visit_bool(bool as bool), visit_str(&str as &str), visit_i64(i64 as i64), visit_u64(u64 as u64));
    scalars!(visit_f64(f64 as f64), visit_i128(i128 as f64), visit_u128(u128 as f64));

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose())
            .map(|item| item.map(|LenientValue(value)| value))
            .collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut mapping: A) -> Result<Value, A::Error> {
        let mut entries = Map::new();
        while let Some((key, LenientValue(value))) = mapping.next_entry()? {
            entries.insert(key, value);
        }
        Ok(entries.into())
    }
}
