//! Which shared schemas a tool reaches. Each question costs one pass over the schemas, however many tools share them.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use crate::document::Lenient;

pub const PREFIX: &str = "#/$defs/";

pub fn target(schema: &Value) -> Option<&str> {
    schema.text("$ref").strip_prefix(PREFIX)?.split('/').next()
}

pub fn named_in(value: &Value) -> Vec<&str> {
    let (mut names, mut open) = (Vec::new(), vec![value]);
    while let Some(value) = open.pop() {
        names.extend(target(value));
        open.extend(value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(Map::values)));
    }
    names
}

pub fn reached<'a>(schemas: &'a Map<String, Value>, from: impl Iterator<Item = &'a Value>) -> HashSet<String> {
    let (mut reached, mut open) = (HashSet::new(), from.flat_map(named_in).collect::<Vec<_>>());
    while let Some(name) = open.pop() {
        if reached.insert(name.to_owned()) {
            open.extend(schemas.get(name).into_iter().flat_map(named_in));
        }
    }
    reached
}

/// Hands each mark on to every schema that reaches the marked one.
pub fn spread(schemas: &Map<String, Value>, marked: Vec<(String, String)>) -> HashMap<String, String> {
    let mut users: HashMap<&str, Vec<&String>> = HashMap::new();
    for (user, schema) in schemas {
        named_in(schema).into_iter().for_each(|name| users.entry(name).or_default().push(user));
    }
    let (mut marks, mut open) = (HashMap::new(), marked);
    while let Some((name, mark)) = open.pop() {
        open.extend(users.remove(&*name).into_iter().flatten().map(|user| (user.clone(), mark.clone())));
        marks.entry(name).or_insert(mark);
    }
    marks
}

/// The schemas that lead back to themselves without going into a member or an item, so that validation would not end.
pub fn cyclic(schemas: &Map<String, Value>) -> Vec<&str> {
    let mut users: HashMap<&str, Vec<&str>> = HashMap::new();
    let mut waiting: HashMap<&str, usize> = HashMap::new();
    for (name, schema) in schemas {
        let (mut open, mut count) = (vec![schema], 0);
        while let Some(part) = open.pop() {
            open.extend(part.list("allOf").iter().chain(part.list("anyOf")).chain(part.get("not")));
            if let Some(used) = target(part) {
                users.entry(used).or_default().push(name);
                count += 1;
            }
        }
        waiting.insert(name, count);
    }
    let mut ended: Vec<_> = waiting.iter().filter(|(_, count)| **count == 0).map(|(name, _)| *name).collect();
    while let Some(name) = ended.pop() {
        for user in users.remove(name).unwrap_or_default() {
            let count = waiting.entry(user).and_modify(|count| *count -= 1).or_default();
            ended.extend((*count == 0).then_some(user));
        }
    }
    schemas.keys().map(String::as_str).filter(|name| waiting.get(name) != Some(&0)).collect()
}
