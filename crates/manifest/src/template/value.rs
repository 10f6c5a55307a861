//! Templates of values: `$name` and constants, as JSON for a body or as text for a query or a header.

use std::borrow::Cow;

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::{Findings, Mention};
use crate::arguments::{INEXACT_NUMBER, exact_number};
use crate::error::quoted;
use crate::{ArgumentError, Arguments};

#[derive(Debug)]
pub(super) enum ValueTemplate {
    Leaf(Leaf),
    Array(Vec<ValueTemplate>),
    Object(Vec<(String, ValueTemplate)>),
}

#[derive(Debug)]
pub(super) enum Leaf {
    Argument(String),
    Constant(Value),
}

/// The values of one query key or header.
#[derive(Debug)]
pub(super) struct Parameter(pub Vec<Leaf>);

impl Leaf {
    pub fn compile(value: &Value, findings: &mut Findings) -> Self {
        let Value::String(text) = value else {
            if value.is_f64() && value.as_f64().and_then(exact_number).is_none() {
                findings.fault(format!("this number {INEXACT_NUMBER}"));
            }
            return Self::Constant(value.clone());
        };
        if let Some(braced) = text.strip_prefix('$').unwrap_or(text).strip_prefix('{').filter(|_| text.ends_with('}')) {
            findings.mention(Mention::InBraces(braced.trim_matches(['{', '}']).to_owned()));
        }
        if let Some(name) = text.strip_prefix('$').filter(|name| !name.starts_with('$')) {
            if name.starts_with(|c: char| c.is_alphabetic() || c == '_') && !name.contains(char::is_whitespace) {
                findings.mention(Mention::AsValue(name.to_owned()));
                return Self::Argument(name.to_owned());
            }
            findings.mention(Mention::InConstant(name.to_owned()));
        }
        Self::Constant(text.replace("$$", "$").into())
    }

    fn value<'a>(&'a self, arguments: &'a Arguments) -> Option<&'a Value> {
        match self {
            Self::Argument(name) => arguments.get(name),
            Self::Constant(value) => Some(value),
        }
    }

    /// `None` for `null` or an absent argument.
    pub fn given<'a>(&'a self, arguments: &'a Arguments) -> Option<&'a Value> {
        self.value(arguments).filter(|value| !value.is_null())
    }

    /// Visits `value`, or each item of an array, unless it is `null`.
    pub fn each_text(
        &self,
        value: &Value,
        location: &str,
        mut visit: impl FnMut(&str) -> Result<(), ArgumentError>,
    ) -> Result<(), ArgumentError> {
        let unfit = || {
            self.refusal(&format!("is sent in {location}, so it must be a string, number, boolean or an array of them"))
        };
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        items.iter().filter(|item| !item.is_null()).try_for_each(|item| visit(&scalar_text(item).ok_or_else(unfit)?))
    }

    pub fn refusal(&self, why: &str) -> ArgumentError {
        match self {
            Self::Argument(name) => ArgumentError(format!("argument {} {why}", quoted(name))),
            Self::Constant(_) => ArgumentError(format!("a constant of this tool {why}")),
        }
    }
}

impl ValueTemplate {
    pub fn compile(value: &Value, findings: &mut Findings) -> Self {
        let mut inner = |key: &str, value| findings.under(key, |findings| Self::compile(value, findings));
        match value {
            Value::Array(items) => {
                Self::Array(items.iter().enumerate().map(|(index, item)| inner(&index.to_string(), item)).collect())
            }
            Value::Object(entries) => {
                Self::Object(entries.iter().map(|(key, value)| (key.clone(), inner(key, value))).collect())
            }
            _ => Self::Leaf(Leaf::compile(value, findings)),
        }
    }

    /// `None` if the whole template is an argument that is absent.
    pub fn to_json(&self, arguments: &Arguments) -> Option<Result<String, ArgumentError>> {
        let json = serde_json::to_string(&self.filled(arguments)?);
        Some(json.map_err(|error| ArgumentError(format!("the arguments cannot be written as JSON: {error}"))))
    }

    fn filled<'a>(&'a self, arguments: &'a Arguments) -> Option<Filled<'a>> {
        let absent = matches!(self, Self::Leaf(leaf) if leaf.value(arguments).is_none());
        (!absent).then_some(Filled(self, arguments))
    }
}

/// Writes a body without first copying the arguments into it.
struct Filled<'a>(&'a ValueTemplate, &'a Arguments);

impl Serialize for Filled<'_> {
    fn serialize<S: Serializer>(&self, json: S) -> Result<S::Ok, S::Error> {
        let Self(template, arguments) = self;
        match template {
            ValueTemplate::Leaf(leaf) => leaf.value(arguments).serialize(json),
            ValueTemplate::Array(items) => json.collect_seq(items.iter().filter_map(|item| item.filled(arguments))),
            ValueTemplate::Object(entries) => {
                json.collect_map(entries.iter().filter_map(|(key, value)| Some((key, value.filled(arguments)?))))
            }
        }
    }
}

impl Parameter {
    pub fn compile(value: &Value, findings: &mut Findings) -> Self {
        let leaf = |value: &Value, findings: &mut Findings| {
            if value.is_object() || value.is_array() {
                findings.fault(
                    "a query, form or header value must be `$name`, a constant, or a flat list of them; for a nested \
                     parameter, write a key such as `filter[name]`",
                );
            }
            Leaf::compile(value, findings)
        };
        Self(match value {
            Value::Array(items) => {
                items.iter().enumerate().map(|(i, item)| findings.under(i, |findings| leaf(item, findings))).collect()
            }
            _ => vec![leaf(value, findings)],
        })
    }

    /// The values to be sent: none for `null` or an absent argument.
    pub fn given<'a>(&'a self, arguments: &'a Arguments) -> impl Iterator<Item = (&'a Leaf, &'a Value)> {
        self.0.iter().filter_map(|leaf| Some((leaf, leaf.given(arguments)?)))
    }
}

pub(crate) fn scalar_text(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::String(text) => Some(text.into()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string().into()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}
