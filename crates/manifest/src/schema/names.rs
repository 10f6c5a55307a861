//! Names that model APIs take, in place of those that they refuse, such as `filter[name]`.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::{Map, Value};

use crate::{ArgumentError, Arguments, error::quoted};

const ARGUMENT_PUNCTUATION: &str = "_-.";
const MAX_LENGTH: usize = 64;

/// `name` in at most 64 letters, digits and characters of `punctuation`.
pub fn portable_name(name: &str, punctuation: &str) -> String {
    let portable = |c: char| if c.is_ascii_alphanumeric() || punctuation.contains(c) { c } else { '_' };
    if name.is_empty() { "_".to_owned() } else { name.chars().take(MAX_LENGTH).map(portable).collect() }
}

/// The name of every field that `schema` declares, at any depth.
pub fn property_names(schema: &Value) -> BTreeSet<&str> {
    let (mut names, mut unread) = (BTreeSet::new(), vec![schema]);
    while let Some(part) = unread.pop() {
        names.extend(
            part.get("properties").and_then(Value::as_object).into_iter().flat_map(Map::keys).map(String::as_str),
        );
        unread.extend(part.as_array().into_iter().flatten().chain(part.as_object().into_iter().flat_map(Map::values)));
    }
    names
}

/// A distinct portable name for each of some names. One that is portable already stays as it is.
#[derive(Clone, Debug, Default)]
pub struct ListedNames {
    /// Both hold only the names that differ.
    listed: HashMap<String, String>,
    original: HashMap<String, String>,
}

impl ListedNames {
    pub fn new<'a>(names: impl Iterator<Item = &'a str> + Clone, punctuation: &str) -> Self {
        let (taken, mut all): (HashSet<_>, _) = (names.clone().collect(), Self::default());
        for (name, portable) in names.map(|name| (name, portable_name(name, punctuation))).filter(|(a, b)| a != b) {
            let (mut listed, mut number) = (portable.clone(), all.listed.len());
            while taken.contains(listed.as_str()) || all.original.contains_key(&listed) {
                number += 1;
                listed = format!("{portable:.50}_{number}");
            }
            all.listed.insert(name.to_owned(), listed.clone());
            all.original.insert(listed, name.to_owned());
        }
        all
    }

    /// For the arguments of a tool with this `input`.
    pub fn of_arguments(input: &Value) -> Self {
        let names: Vec<_> = input["properties"].as_object().into_iter().flat_map(Map::keys).collect();
        Self::new(names.iter().map(|name| name.as_str()), ARGUMENT_PUNCTUATION)
    }

    pub fn listed<'a>(&'a self, original: &'a str) -> &'a str {
        self.listed.get(original).map_or(original, String::as_str)
    }

    pub fn original<'a>(&'a self, listed: &'a str) -> &'a str {
        self.original.get(listed).map_or(listed, String::as_str)
    }

    /// Gives each argument its original name, under whichever of the two it came.
    pub fn restore(&self, arguments: &mut Arguments) -> Result<(), ArgumentError> {
        if self.original.is_empty() {
            return Ok(());
        }
        let is_twice = |name: &&str| self.original.get(*name).is_some_and(|other| arguments.get(other).is_some());
        if let Some(name) = arguments.names().find(is_twice) {
            let (listed, original) = (quoted(name), quoted(self.original(name)));
            return Err(ArgumentError(format!("{listed} and {original} are the same argument; give only {listed}")));
        }
        rename(arguments, &self.original);
        Ok(())
    }

    /// Gives each argument its listed name.
    pub fn list(&self, arguments: &mut Arguments) {
        rename(arguments, &self.listed);
    }

    /// An [`ArgumentError`]'s sentence, with each argument that it is about under its listed name.
    pub fn reword(&self, sentence: String) -> String {
        self.listed.iter().fold(sentence, |sentence, (original, listed)| {
            let inside = |name| format!("argument `{name}.");
            let whole = |name| format!("argument {}", quoted(name));
            sentence.replace(&whole(original), &whole(listed)).replace(&inside(original), &inside(listed))
        })
    }
}

fn rename(arguments: &mut Arguments, names: &HashMap<String, String>) {
    if let Value::Object(entries) = arguments.value_mut() {
        let renamed = |(name, value): (String, Value)| (names.get(&name).cloned().unwrap_or(name), value);
        *entries = std::mem::take(entries).into_iter().map(renamed).collect();
    }
}
