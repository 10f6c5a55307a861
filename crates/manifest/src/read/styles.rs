//! Reads a request's `styles`, and settles the spellings that depend on an argument's schema.

use std::collections::HashSet;

use indexmap::IndexSet;
use serde_json::Value;

use super::field::Field;
use super::input::own_types;
use crate::error::{quoted, suggest};
use crate::template::{Findings, Mention};
use crate::{Request, Reserved, SharedSchemas, Style};

pub(super) fn read(field: Field<'_>, request: &mut Request) {
    let keys: IndexSet<String> = request.parameters().map(|(key, _)| key.clone()).collect();
    for entry in field.entries().into_iter().flatten() {
        if !keys.contains(entry.key) {
            let fix = || suggest(entry.key, keys.iter().map(String::as_str));
            entry.report(|| entry.key_at, || format!("{} is not in `query` or `form`; {}", quoted(entry.key), fix()));
        }
        request.styles.by_key.extend(entry.one_of(&Style::BY_NAME).map(|style| (entry.key.to_owned(), style)));
    }
}

/// `field` is the tool's `request`.
pub(super) fn settle(field: Field<'_>, request: &mut Request, input: &Value, shared: &SharedSchemas) {
    let facets = |name: &str| Some(shared.facets(input, input.get("properties")?.get(name)?));
    let is_spread = |key: &String| request.styles.by_key.get(key) == Some(&Style::Spread);
    let keys = request.parameters().map(|(key, _)| key).filter(|key| !is_spread(key));
    // In many apps `filter=x` would replace `filter[status]=draft`.
    let mut taken = keys.flat_map(|key| key.split('[').take(1).chain([key.as_str()])).map(as_apps_read).collect();
    let (mut lists, mut spread) = (IndexSet::new(), Vec::new());
    for (at, mention) in Findings::of(request, None).mentions {
        let (Mention::InPath(name) | Mention::AsValue(name)) = mention else { continue };
        match &at[..] {
            [part, ..] if part == "path" || part == "headers" => {
                let is_list = facets(&name).into_iter().flatten().any(|facet| own_types(facet).contains(&"array"));
                lists.extend(is_list.then_some(name));
            }
            [part, key, ..] if (part == "query" || part == "form") && is_spread(key) => {
                let Some(facets) = facets(&name) else { continue };
                let declared = facets.iter().filter_map(|facet| facet.get("properties")?.as_object()).flatten();
                let members: IndexSet<_> = declared.map(|(member, _)| member.clone()).collect();
                if let Some(objection) = objection_to_spreading(&members, &mut taken) {
                    field.report(|| field.node.locate(&at), || format!("{} {objection}", quoted(&name)));
                }
                spread.push((name, Vec::from_iter(members)));
            }
            _ => {}
        }
    }
    request.styles.lists.extend(lists);
    request.styles.members.extend(spread);
}

fn objection_to_spreading(members: &IndexSet<String>, taken: &mut HashSet<String>) -> Option<String> {
    if members.is_empty() {
        return Some("is spread, so its schema must declare each member under `properties`".to_owned());
    }
    members.iter().find_map(|member| {
        let name = as_apps_read(member);
        let why = if name.split(['[', ']']).find(|part| !part.is_empty()).and_then(Reserved::of).is_some() {
            "chooses the method or the user in many apps"
        } else if !taken.insert(name) {
            "is another parameter of this request too"
        } else {
            return None;
        };
        Some(format!("is spread, and its member {} {why}; remove the member", quoted(member)))
    })
}

/// Many apps ignore case, and PHP reads a dot or a space in a name as `_`.
fn as_apps_read(name: &str) -> String {
    name.trim().to_lowercase().replace(['.', ' '], "_")
}
