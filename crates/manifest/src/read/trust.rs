//! Reads `trust`, and a tool's `sends_to`. A path that could never match is reported, since it would check nothing.

use std::time::Duration;

use serde_json::Value;
use toolgate_destinations::check_pattern;

use super::field::{Field, Keys};
use super::input::Declared;
use super::result;
use crate::error::{quoted, suggest};
use crate::{SendsTo, SharedSchemas, Trust, property_names};

const MOST_KNOWN: usize = 1_000;
const MOST_PATHS: usize = 32;
const LONGEST_EXPOSURE: Duration = Duration::from_hours(365 * 24);

pub(super) fn read(keys: &mut Keys<'_>) -> Option<Trust> {
    let known = keys.optional("known").and_then(|field| match field.items().nth(MOST_KNOWN) {
        Some(_) => field.must_be("a list of at most 1,000; use patterns, or a tool that `vouches`"),
        None => field.list(known),
    });
    let forget_after = keys.optional("forget_after").and_then(|field| field.duration(LONGEST_EXPOSURE));
    Some(Trust {
        known: known.unwrap_or_default(),
        forget_after: forget_after.unwrap_or(Trust::default().forget_after),
        always: keys.optional("always").and_then(Field::flag).unwrap_or(false),
    })
}

fn known(field: Field<'_>) -> Option<String> {
    let written = field.text()?;
    if let Err(fix) = check_pattern(&written) {
        field.problem(format!("{} cannot be a known destination; {fix}", quoted(&written)));
    }
    Some(written)
}

pub(super) fn sends_to(
    field: Field<'_>,
    input: Option<(&Value, &Declared)>,
    shared: &SharedSchemas,
) -> Option<SendsTo> {
    match field.node.scalar() {
        Some(word) if word == "anyone" => Some(SendsTo::Anyone),
        Some(_) => field.must_be("`anyone`, or a list of arguments in brackets, as `[to, cc]`"),
        None if field.items().nth(MOST_PATHS).is_some() => field.must_be(&format!("a list of at most {MOST_PATHS}")),
        None => field.list(|item| argument_path(item, input?, shared)).map(SendsTo::Arguments),
    }
}

fn argument_path(field: Field<'_>, (input, declared): (&Value, &Declared), shared: &SharedSchemas) -> Option<String> {
    let written = field.text()?;
    if declared.get(&written).is_some() {
        return Some(written);
    }
    let before = field.mistakes();
    let path = result::path(field).filter(|_| field.mistakes() == before)?;
    let Some(inner) = declared.names().find_map(|name| path.strip_prefix(name)?.strip_prefix('.')) else {
        declared.expect(path.split('.').next()?, field);
        return None;
    };
    let whole = shared.complete(input);
    let names = property_names(&whole);
    if let Some(name) = inner.split('.').find(|name| !names.contains(name) && !names.contains(inner)) {
        let fix = suggest(name, names.iter().copied());
        field.problem(format!("`input` declares no field {}, so name the whole argument; or {fix}", quoted(name)));
    }
    Some(path)
}
