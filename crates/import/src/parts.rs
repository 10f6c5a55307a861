//! Values with references of their own, such as another file or one tool's schema, kept inside one document.
//!
//! A reference to one is `#/x-toolgate-parts/INDEX/NAME`, and then a pointer into it.

use serde_json::Value;

use crate::names;

pub const KEY: &str = "x-toolgate-parts";
const START: &str = "#/x-toolgate-parts/";
/// No part has this name, since names have no `$`.
const LABEL: &str = "$label";

pub struct Part {
    index: usize,
    name: String,
}

impl Part {
    /// `name` starts the names of the part's shared schemas.
    pub fn new(index: usize, name: &str) -> Self {
        let name = names::suffixed(&names::safe(name), "");
        Self { index, name: if name.is_empty() { "Schema".to_owned() } else { name } }
    }

    pub fn reference(&self, pointer: &str) -> String {
        let slash = if pointer.is_empty() || pointer.starts_with('/') { "" } else { "/#" };
        format!("{START}{}/{}{slash}{pointer}", self.index, self.name)
    }

    /// Its item of the list under [`KEY`]. `label` stands for it in a message.
    pub fn entry(&self, label: &str, value: Value) -> Value {
        Value::from_iter([(LABEL, label.into()), (&self.name, value)])
    }
}

/// The index, the name and the pointer.
fn split(reference: &str) -> Option<(usize, &str, &str)> {
    let (index, rest) = reference.strip_prefix(START)?.split_once('/')?;
    let (name, pointer) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    Some((index.parse().ok()?, name, pointer))
}

pub fn is_reference(reference: &str) -> bool {
    reference.starts_with(START)
}

/// The reference as a person would find it.
pub fn shown(root: &Value, reference: &str) -> String {
    let Some((index, _, pointer)) = split(reference) else { return reference.to_owned() };
    let label = root.pointer(&format!("/{KEY}/{index}/{LABEL}")).and_then(Value::as_str).unwrap_or_default();
    if pointer.is_empty() && !label.is_empty() { label.to_owned() } else { format!("{label}#{pointer}") }
}

/// What to call the schema at a reference.
pub fn schema_name(reference: &str) -> String {
    let (name, pointer) = split(reference).map_or(("", reference.trim_start_matches('#')), |it| (it.1, it.2));
    let own = ["/definitions/", "/components/schemas/"].iter().find_map(|section| pointer.strip_prefix(section));
    let own = own.or(pointer.strip_prefix("/$defs/").filter(|_| !name.is_empty())).unwrap_or(pointer);
    names::safe(&format!("{name} {own}"))
}

/// Hands over each `$ref` to be changed, and counts the values. A `const` or an `enum` is data, and stays as it is.
pub fn each_reference<E>(root: &mut Value, mut change: impl FnMut(&mut String) -> Result<(), E>) -> Result<usize, E> {
    let (mut count, mut open) = (0, vec![(root, false)]);
    while let Some((value, holds_names)) = open.pop() {
        count += 1;
        match value {
            Value::Array(items) => open.extend(items.iter_mut().map(|item| (item, false))),
            Value::Object(entries) => {
                for (key, member) in entries {
                    match (key.as_str(), member) {
                        ("$ref", Value::String(reference)) => change(reference)?,
                        ("const" | "enum", data) if !holds_names => count += size(data),
                        (key, member) => {
                            let has_names = names::among("properties schemas definitions $defs", key);
                            open.push((member, has_names && !holds_names));
                        }
                    }
                }
            }
            _ => {}
        }
    }
    Ok(count)
}

fn size(value: &Value) -> usize {
    let members = value.as_object().into_iter().flat_map(|entries| entries.values());
    1 + value.as_array().into_iter().flatten().chain(members).map(size).sum::<usize>()
}
