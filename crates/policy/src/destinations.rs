//! Finds the destinations in a call's arguments: every value under a `sends_to` path, and every link elsewhere.

use std::{borrow::Cow, collections::HashSet};

use serde_json::Value;
use toolgate_destinations::{links, recipients};
use toolgate_manifest::File;

pub(crate) struct Found<'a> {
    pub argument: &'a str,
    pub value: Cow<'a, str>,
    pub is_link: bool,
}

pub(crate) struct Search<'a, F> {
    /// The keys that are not the caller's own text.
    pub declared: &'a HashSet<String>,
    /// Returns `None` to end the search.
    pub visit: F,
}

/// What is left of the `sends_to` paths inside one value. `None` if all of the value is destinations.
type Paths<'p> = Option<Vec<&'p str>>;

impl<'a, F: FnMut(Found<'a>) -> Option<()>> Search<'_, F> {
    /// `None` if it was ended early.
    pub(crate) fn arguments(&mut self, arguments: &'a Value, paths: &[String]) -> Option<()> {
        let paths = Some(paths.iter().map(String::as_str).collect());
        let mut arguments = arguments.as_object().into_iter().flatten();
        arguments.try_for_each(|(name, value)| self.value(name, value, &inside(&paths, name)))
    }

    /// A value that stands where a path expects an object counts whole, since the app may take it for a shorthand.
    fn value(&mut self, argument: &'a str, value: &'a Value, paths: &Paths<'_>) -> Option<()> {
        let is_destination = paths.as_ref().is_none_or(|paths| !paths.is_empty());
        // Base64 is full of `//`, and is no link.
        if let Some(file) = File::in_base64(value).filter(|_| !is_destination) {
            return [file.name, file.media_type].into_iter().try_for_each(|text| self.text(argument, text, false));
        }
        match value {
            Value::String(text) => self.text(argument, text, is_destination),
            Value::Array(items) => items.iter().try_for_each(|item| self.value(argument, item, paths)),
            Value::Object(members) => members.iter().try_for_each(|(key, member)| {
                if self.declared.contains(key) {
                    return self.value(argument, member, &inside(paths, key));
                }
                // Beside a field that names a recipient, one that the schema does not declare may name another.
                self.text(argument, key, paths.is_none())?;
                self.value(argument, member, if is_destination { &None } else { paths })
            }),
            Value::Number(_) | Value::Bool(_) if is_destination => {
                (self.visit)(Found { argument, value: value.to_string().into(), is_link: false })
            }
            Value::Number(_) | Value::Bool(_) | Value::Null => Some(()),
        }
    }

    fn text(&mut self, argument: &'a str, text: &'a str, is_destination: bool) -> Option<()> {
        let mut visit = |whole: &'a str| {
            let found = |value: &'a str| Found { argument, value: value.into(), is_link: !is_destination };
            recipients(whole).into_iter().map(found).try_for_each(&mut self.visit)
        };
        match is_destination {
            true if text.is_empty() => Some(()),
            true => visit(text),
            false => links(text).try_for_each(visit),
        }
    }
}

/// Some apps read a key in any case of letters, or one such as `to[0]` as a part of `to`, so this does too.
fn inside<'p>(paths: &Paths<'p>, key: &str) -> Paths<'p> {
    let (is_key, stem) =
        (|name: &str| name.eq_ignore_ascii_case(key), key.split(['.', '[']).next().unwrap_or_default());
    let mut inner = Vec::new();
    for path in paths.as_ref()? {
        if is_key(path) || path.eq_ignore_ascii_case(stem) {
            return None;
        }
        let parts = path.match_indices('.').filter_map(|(at, _)| Some((path.get(..at)?, path.get(at + 1..)?)));
        inner.extend(parts.filter(|(name, _)| is_key(name)).map(|(_, rest)| rest));
    }
    Some(inner)
}

/// Every key, string and number in `value`.
pub fn texts_in(value: &Value) -> Vec<Cow<'_, str>> {
    let (mut texts, mut unread) = (Vec::new(), vec![value]);
    while let Some(value) = unread.pop() {
        match value {
            Value::String(text) => texts.push(text.into()),
            Value::Number(number) => texts.push(number.to_string().into()),
            Value::Array(items) => unread.extend(items),
            Value::Object(members) => {
                texts.extend(members.keys().map(Into::into));
                unread.extend(members.values());
            }
            Value::Bool(_) | Value::Null => {}
        }
    }
    texts
}
