//! Finds the name of a value that is not named by its key: in a pair, a table's heading, or a command line.

use std::borrow::Cow;

use toolgate_secrets::Name;

use super::json;

/// The texts that may name the `value` among these fields, as in `{"name": "DB_PASSWORD", "value": "…"}`.
pub(super) fn of_pair<'a>(fields: impl Iterator<Item = (Cow<'a, str>, &'a str)>) -> impl Iterator<Item = Cow<'a, str>> {
    let labels = fields.filter(|(key, _)| matches!(Name::of(key), Name::Label | Name::Id));
    // A validation error gives the path to its field as a list.
    labels.filter_map(|(_, label)| json::string(json::items(label).last().unwrap_or(label)))
}

pub(super) fn has_rows(list: &str) -> bool {
    list.strip_prefix('[').is_some_and(|items| items.trim_ascii_start().starts_with('['))
}

/// Whether a field of this name lists a table's columns.
pub(super) fn is_heading(key: &str) -> bool {
    matches!(key, "columns" | "cols" | "fields" | "headers" | "header")
}

/// The names in an object's `columns`, which are strings or have a `name`.
pub(super) fn of_columns(object: &str) -> Vec<Cow<'_, str>> {
    let list = json::members(object).find(|(key, _)| is_heading(key)).map_or("", |(_, list)| list);
    let name = |column| json::members(column).find(|(key, _)| key == "name").map_or(column, |(_, name)| name);
    json::items(list).map(|column| json::string(name(column)).unwrap_or_default()).collect()
}

/// The cells of the row that `json` starts with, if all of them are strings.
pub(super) fn of_text_row(json: &str) -> Vec<Cow<'_, str>> {
    let starts_with_text = json.strip_prefix('[').is_some_and(|cells| cells.trim_ascii_start().starts_with('"'));
    starts_with_text.then(|| json::items(json).map(json::string).collect()).flatten().unwrap_or_default()
}

/// The option that `json` starts with, such as `"--password"`, whose value is the next item of its list.
pub(super) fn of_option(json: &str) -> Option<&str> {
    let name = json.strip_prefix("\"--")?;
    let length = name.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte)).count();
    Some(name.split_at(length)).filter(|(_, rest)| rest.starts_with('"')).map(|(name, _)| name)
}
