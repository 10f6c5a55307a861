//! Finds the items at which an answer can be cut: those of its main lists, a map's members, or a text's lines.

use super::{json, labels::is_heading, output::Content};

/// How many objects and lists may stand around the items, as in `{"data": {"items": […]}}`.
const MOST_WRAPPINGS: usize = 6;

/// A stretch of the answer that holds nothing but items.
#[derive(Clone, Copy)]
pub(super) enum Items<'a> {
    /// With its brackets.
    List(&'a str),
    /// With its braces.
    Map(&'a str),
    Lines(&'a str),
}

impl<'a> Items<'a> {
    /// In the order in which they stand. Empty if the answer has no items.
    pub(super) fn of(block: &'a Content) -> Vec<Self> {
        match block {
            Content::Json(json) => in_json(json, MOST_WRAPPINGS),
            Content::Text(text) if text.trim_end().contains('\n') => vec![Self::Lines(text)],
            Content::Text(_) | Content::File(_) | Content::Note(_) => Vec::new(),
        }
    }

    pub(super) fn inside(self) -> &'a str {
        match self {
            Self::List(json) | Self::Map(json) => json.get(1..json.len() - 1).unwrap_or(json),
            Self::Lines(text) => text,
        }
    }

    pub(super) fn each(self) -> Box<dyn Iterator<Item = &'a str> + 'a> {
        match self {
            Self::List(list) => Box::new(json::items(list)),
            Self::Map(object) => Box::new(json::whole_members(object)),
            Self::Lines(text) => Box::new(text.split_inclusive('\n')),
        }
    }
}

/// Follows the longest member of each object, and the only item of a list.
fn in_json(json: &str, wrappings: usize) -> Vec<Items<'_>> {
    let deeper = |inner| wrappings.checked_sub(1).map(|wrappings| in_json(inner, wrappings)).unwrap_or_default();
    if json.starts_with('[') {
        let mut items = json::items(json);
        let inner = items.next().filter(|_| items.next().is_none()).map(deeper);
        return inner.filter(|inner| !inner.is_empty()).unwrap_or(vec![Items::List(json)]);
    }
    let Some(longest) = json::members(json).map(|(_, member)| member).max_by_key(|member| member.len()) else {
        return Vec::new();
    };
    if !longest.starts_with('[') {
        return if 3 * longest.len() < json.len() { vec![Items::Map(json)] } else { deeper(longest) };
    }
    // Records in a list beside the longest, as JSON:API has `data` beside `included`, must not be given twice either.
    let has_records = |list: &str| list.strip_prefix('[').is_some_and(|rest| rest.trim_ascii_start().starts_with('{'));
    let is_main =
        |key: &str, list: &str| std::ptr::eq(list, longest) || (has_records(list) && !describes_the_items(key));
    let lists = json::members(json).filter(|(key, list)| is_main(key, list)).map(|(_, list)| Items::List(list));
    match lists.collect::<Vec<_>>() {
        lists if lists.len() == 1 => Some(deeper(longest)).filter(|inner| !inner.is_empty()).unwrap_or(lists),
        lists => lists,
    }
}

/// Such a list belongs in every part of the answer.
fn describes_the_items(key: &str) -> bool {
    is_heading(key) || key == "errors"
}
