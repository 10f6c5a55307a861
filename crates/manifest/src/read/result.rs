//! Reads a tool's `result`, and reports a path that could never match, since it would filter nothing.

use super::field::{Field, Keys};
use crate::error::quoted;
use crate::rule::{RESPONSE, Vetted};
use crate::{Effect, FieldFilter, Mask, ResultShape};

pub(super) fn of_route(field: Field<'_>, effect: Option<Effect>) -> Option<ResultShape> {
    field.mapping(|keys| {
        let shown = shown_fields(keys);
        let forbidden = keys.optional("forbidden").filter(|field| field.one_of(&[("empty", ())]).is_some());
        if let Some(field) = forbidden.filter(|_| effect.is_some_and(Effect::changes_state)) {
            field
                .key_problem("`forbidden: empty` would pass a refused change off as done; use it on `read` tools only");
        }
        let (total, next) = (keys.optional("total").and_then(header_name), keys.optional("next"));
        if let Some(field) = next.filter(|_| effect.is_some_and(Effect::changes_state)) {
            field.key_problem("`next` would tell a model to repeat a change; use it on `read` tools only");
        }
        let (next, failed_when) = (next.and_then(header_name), keys.optional("failed_when").and_then(failed_when));
        let vouches = paths(keys.optional("vouches")).unwrap_or_default();
        Some(ResultShape { forbidden_is_empty: forbidden.is_some(), total, next, failed_when, vouches, ..shown })
    })
}

/// The keys that a database or log tool has too.
pub(super) fn secrecy(keys: &mut Keys<'_>) -> ResultShape {
    let [hide, reveal] = ["hide", "reveal"].map(|key| paths(keys.optional(key)).unwrap_or_default());
    let untrusted = keys.optional("untrusted").and_then(Field::flag);
    ResultShape { hide, reveal, untrusted, mask: masks(keys.optional("mask")), ..ResultShape::default() }
}

/// The keys that `privileges` has too.
pub(super) fn shown_fields(keys: &mut Keys<'_>) -> ResultShape {
    let (keep, drop) = (keys.optional("keep"), keys.optional("drop"));
    if let (Some(_), Some(drop)) = (keep, drop) {
        drop.key_problem("`keep` and `drop` cannot be used together; remove one");
    }
    let fields = paths(keep).map(FieldFilter::Keep).or(paths(drop).map(FieldFilter::Drop));
    ResultShape { fields, ..secrecy(keys) }
}

pub(super) fn masks(field: Option<Field<'_>>) -> Vec<Mask> {
    let choices = Mask::ALL.map(|mask| (mask.name(), mask));
    field.and_then(|field| field.list(|item| item.one_of(&choices))).unwrap_or_default()
}

fn paths(field: Option<Field<'_>>) -> Option<Vec<String>> {
    field?.list(path)
}

pub(super) fn path(field: Field<'_>) -> Option<String> {
    let path = field.text()?;
    if let Some(fix) = never_matches(&path) {
        field.problem(format!("the path {} in `{}` can never match; {fix}", quoted(&path), field.key));
    }
    Some(path)
}

/// Other tools' ways of writing a path, and how to write it here.
fn never_matches(path: &str) -> Option<&'static str> {
    let is_index = |after: &str| {
        after.split_once(']').is_some_and(|(index, _)| index.chars().all(|c| c == '*' || c.is_ascii_digit()))
    };
    if path.split('[').skip(1).any(is_index) {
        Some("a list stands for each of its items, so leave out the brackets, as in `items.id`")
    } else if path.starts_with("$.") || path.starts_with('/') || path.split('.').any(str::is_empty) {
        Some("write field names with one dot between them, as in `owner.email`")
    } else if path.split('.').any(|name| name != "*" && name.contains('*')) {
        Some("`*` stands for one whole key, as in `data.*.email`, so name each field in full")
    } else if path.contains(',') || path.trim() != path {
        Some("give each path as an item of its own, as in `[id, title]`")
    } else {
        None
    }
}

fn header_name(field: Field<'_>) -> Option<String> {
    let name = field.node.scalar().and_then(|name| http::HeaderName::try_from(name.as_str()?).ok());
    // A name with a dot is meant as a path into the body, which the caller sees anyway.
    name.map(|name| name.to_string())
        .filter(|name| !name.contains('.'))
        .or_else(|| field.must_be("a header's name, such as `X-Total-Count` or `Link`"))
}

fn failed_when(field: Field<'_>) -> Option<String> {
    let source = super::rules::condition_text(field)?;
    let vetted = Vetted::of(&source, RESPONSE);
    vetted.faults.iter().for_each(|fault| field.problem(fault.replace("`that`", "`failed_when`")));
    if vetted.uses_the_call {
        field.problem("`failed_when` sees only `response`, the app's answer; put other conditions under `require`");
    }
    Some(source)
}
