//! Finds and compares values in JSON text without parsing its numbers, so that no digit is lost.

use std::{cell::OnceCell, collections::BTreeMap};

use indexmap::IndexMap;
use serde_json::value::RawValue;
use toolgate_ids::sha256;

/// Deeper values are compared as text, and not looked into.
pub(crate) const MAX_DEPTH: usize = 32;

/// The members of an object, each as its text.
pub struct Object<'a>(IndexMap<String, (&'a str, OnceCell<Option<Object<'a>>>)>);

impl<'a> Object<'a> {
    /// `None` unless `json` is an object.
    pub fn parse(json: &'a str) -> Option<Self> {
        let members: IndexMap<String, &RawValue> = serde_json::from_str(json).ok()?;
        Some(Self(members.into_iter().map(|(key, value)| (key, (value.get(), OnceCell::new()))).collect()))
    }

    pub(crate) fn members(&self) -> impl Iterator<Item = (&str, &'a str)> {
        self.0.iter().map(|(key, (value, _))| (key.as_str(), *value))
    }

    /// The member `key`, if it is an object. It is parsed once, however many paths lead through it.
    pub(crate) fn object(&self, key: &str) -> Option<&Self> {
        let (json, parsed) = self.0.get(key)?;
        parsed.get_or_init(|| json.starts_with('{').then(|| Self::parse(json))?).as_ref()
    }

    /// The value at a path with dots. A key may hold dots itself.
    pub fn field(&self, path: &str) -> Option<&'a str> {
        let whole = self.0.get(path).map(|(value, _)| *value);
        whole.or_else(|| splits(path).find_map(|(key, rest)| self.object(key)?.field(rest)))
    }

    /// Like `field`, but a list on the way stands for its items.
    pub fn pick(&self, path: &str) -> Option<String> {
        let inside = |(key, rest)| match self.object(key) {
            Some(inner) => inner.pick(rest),
            None => in_items(self.0.get(key)?.0, rest),
        };
        self.0.get(path).map(|(value, _)| (*value).into()).or_else(|| splits(path).find_map(inside))
    }
}

/// Each way to cut a path into a key and the rest. A path with too many parts has none.
fn splits(path: &str) -> impl Iterator<Item = (&str, &str)> {
    let is_short = path.matches('.').nth(MAX_DEPTH).is_none();
    let dots = path.match_indices('.').take_while(move |_| is_short);
    dots.filter_map(|(at, _)| Some((path.get(..at)?, path.get(at + 1..)?)))
}

fn in_items(json: &str, path: &str) -> Option<String> {
    let picked = |item: &&RawValue| Object::parse(item.get())?.pick(path);
    let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
    let items: Vec<_> = items.iter().map(|item| picked(item).unwrap_or_else(|| "null".into())).collect();
    Some(format!("[{}]", items.join(",")))
}

/// Equal for equal values, whatever their white space, escapes and order of keys.
pub fn digest(json: Option<&str>) -> [u8; 32] {
    let mut canonical = String::new();
    json.inspect(|json| write_canonical(json, 0, &mut canonical));
    sha256(canonical.as_bytes())
}

fn write_canonical(json: &str, depth: usize, out: &mut String) {
    let is_open = depth < MAX_DEPTH;
    if is_open
        && json.starts_with('{')
        && let Ok(members) = serde_json::from_str::<BTreeMap<String, &RawValue>>(json)
    {
        out.push('{');
        for (key, value) in members {
            write_text(&key, out);
            write_canonical(value.get(), depth + 1, out);
        }
        out.push('}');
    } else if is_open
        && json.starts_with('[')
        && let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json)
    {
        out.push('[');
        items.iter().for_each(|item| write_canonical(item.get(), depth + 1, out));
        out.push(']');
    } else if let Some(text) = text_of(json) {
        write_text(&text, out);
    } else {
        out.extend([json, ","]);
    }
}

fn write_text(text: &str, out: &mut String) {
    out.extend(["\"", &text.len().to_string(), ":", text]);
}

/// `None` unless `json` is a string.
pub fn text_of(json: &str) -> Option<String> {
    json.starts_with('"').then(|| serde_json::from_str(json).ok())?
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn any_value(random: &mut fastrand::Rng, depth: u8) -> Value {
        let text: String = (0..random.u8(..3)).filter_map(|_| random.choice(['"', ',', '1', ':', 'é'])).collect();
        match random.u8(..if depth == 0 { 3 } else { 5 }) {
            0 => json!(random.u8(..3)),
            1 => json!(text),
            2 => Value::Null,
            3 => (0..random.u8(..3)).map(|_| any_value(random, depth - 1)).collect(),
            _ => (0..random.u8(..3)).map(|_| (random.u8(..3).to_string(), any_value(random, depth - 1))).collect(),
        }
    }

    #[test]
    fn two_digests_are_equal_exactly_when_the_values_are() {
        let mut random = fastrand::Rng::with_seed(16);
        let values: Vec<_> = (0..400).map(|_| any_value(&mut random, 3)).collect();
        let compact: Vec<_> = values.iter().map(|value| digest(Some(&value.to_string()))).collect();
        for a in &values {
            let spaced = digest(Some(&format!("{a:#}").replace('é', r"\u00e9")));
            for (b, other) in values.iter().zip(&compact) {
                assert_eq!(spaced == *other, a == b, "{a} {b}");
            }
        }
        assert_ne!(digest(None), digest(Some("null")));
        assert_ne!(digest(Some("123456789012345678901234567890")), digest(Some("123456789012345678901234567891")));
        let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
        assert_ne!(digest(Some(&deep)), digest(Some("[]")));
    }

    #[test]
    fn a_path_leads_through_objects_lists_and_keys_with_dots() {
        let object =
            Object::parse(r#"{"a": {"b": 1.10, "c.d": 2}, "l": [{"n": "x"}, {}, 3], "e.f": {"g": 4}}"#).unwrap();
        let picked = ["a.b", "a.c.d", "l.n", "e.f.g", "a.x", "a.b.c"].map(|path| object.pick(path).unwrap_or_default());
        assert_eq!(picked, ["1.10", "2", r#"["x",null,null]"#, "4", "", ""]);
    }
}
