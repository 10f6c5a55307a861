//! Finds the values that an answer vouches for. It reads the filtered answer, so what is hidden never becomes known.

use std::borrow::Cow;

use toolgate_destinations::MAX_DESTINATION_BYTES;
use toolgate_manifest::Arguments;
use toolgate_policy::texts_in;
use toolgate_secrets::HIDDEN;

use super::{
    json,
    output::{Content, Output},
    paths::Paths,
    walk::MAX_DEPTH,
};

/// A shorter value is an echo only if an argument is equal to it.
const LEAST_CONTAINED_BYTES: usize = 6;
/// With more text than this in the arguments, nothing is searched and every value counts as an echo.
const MOST_SEARCHED_BYTES: usize = 4 << 10;

/// Each string or number at one of `paths`, or in a list there.
pub(crate) fn vouched<'a>(output: &'a Output, paths: &[String]) -> Vec<Cow<'a, str>> {
    let mut values = Vec::new();
    if let Some(Content::Json(json)) = output.content.first() {
        let is_bare_list = paths.iter().any(|path| path == "*");
        values.extend(json::items(json).filter(|_| is_bare_list).filter_map(scalar));
        collect(json, Some(&Paths::exact(paths)), 0, &mut values);
    }
    values
}

/// `paths` is `None` once one has ended.
fn collect<'a>(json: &'a str, paths: Option<&Paths<'_>>, depth: usize, values: &mut Vec<Cow<'a, str>>) {
    match (json.as_bytes().first(), paths) {
        _ if depth > MAX_DEPTH || paths.is_some_and(Paths::is_empty) => {}
        (Some(b'['), _) => {
            let inner = paths.map(Paths::inside_items);
            json::items(json).for_each(|item| collect(item, inner.as_ref(), depth + 1, values));
        }
        (Some(b'{'), Some(paths)) => {
            json::members(json)
                .for_each(|(key, member)| collect(member, paths.inside(&key).as_ref(), depth + 1, values));
        }
        (_, None) => values.extend(scalar(json)),
        (_, Some(_)) => {}
    }
}

fn scalar(json: &str) -> Option<Cow<'_, str>> {
    let is_number = json.starts_with(|first: char| first.is_ascii_digit() || first == '-');
    let value = if is_number { json.into() } else { json::string(json)? };
    Some(value).filter(|value| (1..=MAX_DESTINATION_BYTES).contains(&value.len()) && !value.contains(HIDDEN))
}

/// Leaves out what the call's own arguments hold, since an app may repeat those and a model chose them.
///
/// Only letters and digits are compared, with any others between them, since the app may have joined the arguments or
/// taken parts out.
pub(crate) fn remove_echoes(values: &mut Vec<Cow<'_, str>>, arguments: &Arguments) {
    let plain = |text: &str| -> String {
        let decoded = percent_encoding::percent_decode_str(text).decode_utf8_lossy();
        decoded.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
    };
    let given = arguments.names().filter_map(|name| arguments.get(name)).flat_map(texts_in);
    let given: Vec<_> = given.map(|text| plain(&text)).collect();
    let joined = given.concat();
    values.retain(|value| match plain(value) {
        _ if joined.len() + given.len() > MOST_SEARCHED_BYTES => false,
        short if short.len() < LEAST_CONTAINED_BYTES => !given.contains(&short),
        long => {
            let mut given = joined.chars();
            !long.chars().all(|wanted| given.any(|it| it == wanted))
        }
    });
}
