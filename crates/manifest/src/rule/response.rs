//! Parses as much of an app's answer as a condition looks at, so that a large answer takes little memory.

use std::{collections::BTreeSet, fmt};

use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::{Value, value::RawValue};
use toolgate_limits::parsed_size;

use super::Undecided;

/// The most that the parsed part of an answer may take.
pub const MAX_PARSED_ANSWER_BYTES: usize = 32 << 20;

/// `members` are the only ones of an object that are wanted, if that is known.
pub(super) fn parse(json: &[u8], members: Option<&BTreeSet<String>>) -> Result<Value, Undecided> {
    let Some(wanted) = members.filter(|_| json.trim_ascii_start().starts_with(b"{")) else {
        return within_limit([json]).and_then(|()| serde_json::from_slice(json).or(Err(Undecided::NotJson)));
    };
    let mut reader = serde_json::Deserializer::from_slice(json);
    let found = reader.deserialize_map(Members(wanted)).and_then(|found| reader.end().map(|()| found));
    let found = found.or(Err(Undecided::NotJson))?;
    within_limit(found.iter().map(|(_, value)| value.get().as_bytes()))?;
    let parsed = found.into_iter().map(|(key, value)| Some((key, serde_json::from_str::<Value>(value.get()).ok()?)));
    parsed.collect::<Option<_>>().ok_or(Undecided::NotJson)
}

fn within_limit<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Result<(), Undecided> {
    let size: usize = parts.into_iter().map(parsed_size).sum();
    if size <= MAX_PARSED_ANSWER_BYTES { Ok(()) } else { Err(Undecided::TooLarge) }
}

struct Members<'a>(&'a BTreeSet<String>);

impl<'de> Visitor<'de> for Members<'_> {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    /// Of a key that is given twice the last counts, as when the whole is parsed.
    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut found = Self::Value::new();
        while let Some(key) = entries.next_key::<String>()? {
            if self.0.contains(&key) {
                found.retain(|(earlier, _)| *earlier != key);
                found.push((key, entries.next_value()?));
            } else {
                entries.next_value::<IgnoredAny>()?;
            }
        }
        Ok(found)
    }
}
