//! A query or a form: `key=value` pairs, in each style. No value, and no key of an object, reaches another parameter.

use std::borrow::Cow;

use indexmap::IndexMap;
use percent_encoding::utf8_percent_encode;
use serde_json::Value;

use super::value::{Leaf, Parameter, scalar_text};
use super::{Findings, RESERVED, URL_TOO_LONG};
use crate::error::{listed, quoted};
use crate::{ArgumentError, Arguments, Request, Style};

#[derive(Debug)]
pub(super) struct Pairs(Vec<Pair>);

#[derive(Debug)]
struct Pair {
    key: String,
    values: Parameter,
    spelling: Spelling,
}

#[derive(Debug)]
enum Spelling {
    Repeated,
    Joined(Separator),
    /// With the request's other keys that begin with `key[`, in lower case.
    Deep {
        taken: Vec<String>,
    },
    Spread {
        members: Vec<String>,
    },
}

/// The character, and how a URL spells it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Separator(char, &'static str);

pub(super) const COMMA: Separator = Separator(',', ",");

/// Where pairs are written, and what to say when they do not fit.
pub(super) struct Sink {
    text: String,
    location: &'static str,
    limit: usize,
    too_long: &'static str,
}

impl Pairs {
    pub fn compile(pairs: &IndexMap<String, Value>, request: &Request, findings: &mut Findings) -> Self {
        let compile = |(key, value): (&String, &Value)| {
            findings.under(key, |findings| {
                findings.refuse_method_override(key);
                let values = Parameter::compile(value, findings);
                Pair { key: key.clone(), spelling: Spelling::of(key, &values, request, findings), values }
            })
        };
        Self(pairs.iter().map(compile).collect())
    }

    pub fn write(&self, arguments: &Arguments, mut sink: Sink) -> Result<String, ArgumentError> {
        for Pair { key, values, spelling } in &self.0 {
            let given = || values.given(arguments);
            match spelling {
                Spelling::Repeated => given()
                    .try_for_each(|(leaf, value)| leaf.each_text(value, sink.location, |text| sink.push(key, text)))?,
                Spelling::Joined(separator) => {
                    let mut items = Vec::new();
                    for (leaf, value) in given() {
                        items.extend(separator.items(value).map_err(|why| leaf.refusal(&why))?);
                    }
                    if !items.is_empty() {
                        sink.push_encoded(key, &separator.join(&items))?;
                    }
                }
                Spelling::Deep { taken } => given().try_for_each(|(leaf, value)| {
                    // In many apps `key=x` would replace the other parameters under `key[`.
                    if !taken.is_empty() && !value.is_object() {
                        return Err(leaf.refusal("must be an object"));
                    }
                    sink.deep(key, value, leaf, taken)
                })?,
                Spelling::Spread { members } => {
                    given().try_for_each(|(leaf, value)| sink.spread(value, leaf, members))?;
                }
            }
        }
        Ok(sink.text)
    }
}

impl Spelling {
    fn of(key: &str, values: &Parameter, request: &Request, findings: &mut Findings) -> Self {
        match (request.styles.by_key.get(key), &values.0[..]) {
            (None, _) => Self::Repeated,
            (Some(Style::Comma), _) => Self::Joined(COMMA),
            (Some(Style::Space), _) => Self::Joined(Separator(' ', "%20")),
            (Some(Style::Pipe), _) => Self::Joined(Separator('|', "%7C")),
            (Some(Style::Tab), _) => Self::Joined(Separator('\t', "%09")),
            (Some(Style::Deep), [Leaf::Argument(_)]) => {
                // Some apps read `[sudo]` as `sudo`.
                if !key.contains(char::is_alphanumeric) {
                    findings.fault("a `deep` parameter needs a name with a letter or a digit");
                }
                let start = format!("{}[", key.to_lowercase());
                let spread = request.styles.members.values().flatten();
                let others = request.parameters().map(|(key, _)| key).chain(spread).map(|key| key.to_lowercase());
                Self::Deep { taken: others.filter(|other| other.starts_with(&start)).collect() }
            }
            (Some(Style::Spread), [Leaf::Argument(name)]) => {
                Self::Spread { members: request.styles.members.get(name).cloned().unwrap_or_default() }
            }
            (Some(Style::Deep | Style::Spread), _) => {
                findings.fault("a `deep` or `spread` parameter takes one argument; give it `$name`");
                Self::Repeated
            }
        }
    }
}

impl Separator {
    /// The items of an array, or an object's keys and values in turn. The error is what is wrong with `value`.
    pub fn items(self, value: &Value) -> Result<Vec<Cow<'_, str>>, String> {
        let items: Option<Vec<_>> = match value {
            Value::Array(items) => items.iter().filter(|item| !item.is_null()).map(scalar_text).collect(),
            Value::Object(members) => {
                let given = members.iter().filter(|(_, value)| !value.is_null());
                given.flat_map(|(key, value)| [Some(key.into()), scalar_text(value)]).collect()
            }
            _ => scalar_text(value).map(|text| vec![text]),
        };
        let items = items.ok_or("is sent as a flat list, so it can hold only strings, numbers and booleans")?;
        // Most apps decode before they split, so encoding would not keep such an item whole.
        if items.iter().any(|item| item.contains(self.0)) {
            return Err(format!("is sent as a list with {:?} between its items, so no item can hold one", self.0));
        }
        Ok(items)
    }

    pub fn join(self, items: &[Cow<'_, str>]) -> String {
        items.iter().map(|item| utf8_percent_encode(item, RESERVED).to_string()).collect::<Vec<_>>().join(self.1)
    }
}

impl Sink {
    pub fn query() -> Self {
        Self { text: String::new(), location: "a query", limit: 64 << 10, too_long: URL_TOO_LONG }
    }

    pub fn form() -> Self {
        let too_long = "the arguments make the form longer than the limit of 16 MiB";
        Self { text: String::new(), location: "a form", limit: 16 << 20, too_long }
    }

    fn push(&mut self, key: &str, text: &str) -> Result<(), ArgumentError> {
        self.push_encoded(key, &Cow::from(utf8_percent_encode(text, RESERVED)))
    }

    fn push_encoded(&mut self, key: &str, encoded: &str) -> Result<(), ArgumentError> {
        if !self.text.is_empty() {
            self.text.push('&');
        }
        self.text.extend(utf8_percent_encode(key, RESERVED).chain(["=", encoded]));
        if self.text.len() > self.limit { Err(ArgumentError(self.too_long.to_owned())) } else { Ok(()) }
    }

    fn deep(&mut self, key: &str, value: &Value, leaf: &Leaf, taken: &[String]) -> Result<(), ArgumentError> {
        const MAX_KEY_LENGTH: usize = 512;
        if let Some(text) = scalar_text(value) {
            return self.push(key, &text);
        }
        let mut descend = |member: &str, inner: &Value| {
            let key = format!("{key}[{member}]");
            if key.len() > MAX_KEY_LENGTH {
                return Err(leaf.refusal("makes a parameter's name longer than the limit of 512 bytes"));
            }
            let lower = key.to_lowercase();
            let overlaps = |other: &String| *other == lower || (!inner.is_object() && other.starts_with(&lower));
            if taken.iter().any(overlaps) {
                return Err(leaf.refusal(&format!("cannot set {}, which is another parameter", quoted(&key))));
            }
            self.deep(&key, inner, leaf, taken)
        };
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            descend(&if item.is_object() || item.is_array() { index.to_string() } else { String::new() }, item)?;
        }
        for (member, inner) in value.as_object().into_iter().flatten() {
            let breaks_out = |c: char| c.is_control() || matches!(c, '[' | ']');
            if member.is_empty() || member.trim() != member || member.contains(breaks_out) {
                return Err(leaf.refusal(
                    "cannot have a key that is empty, holds a bracket or a control character, or has a space at an end",
                ));
            }
            descend(member, inner)?;
        }
        Ok(())
    }

    fn spread(&mut self, value: &Value, leaf: &Leaf, members: &[String]) -> Result<(), ArgumentError> {
        for (member, inner) in value.as_object().ok_or_else(|| leaf.refusal("must be an object"))? {
            if !members.contains(member) {
                return Err(leaf.refusal(&format!(
                    "cannot have {}; its keys are: {}",
                    quoted(member),
                    listed(members)
                )));
            }
            leaf.each_text(inner, self.location, |text| self.push(member, text))?;
        }
        Ok(())
    }
}
