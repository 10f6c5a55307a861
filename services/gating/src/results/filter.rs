//! Keeps or drops the fields of an app's answer. Values are copied as the app wrote them, so that no number is rounded.

use std::fmt;

use indexmap::IndexMap;
use serde::{
    Deserialize, Deserializer,
    de::{Error, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;
use toolgate_manifest::FieldFilter;

use super::output::Output;

const MAX_DEPTH: usize = 64;

type Fields<'a> = IndexMap<String, &'a RawValue>;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("The app's answer is not the JSON that this tool filters, and is left out.")]
pub(crate) struct Withheld;

/// An answer that cannot be filtered is withheld, as it may hold the very fields that the filter removes.
pub(crate) fn filter(text: String, fields: Option<&FieldFilter>) -> Result<Output, Withheld> {
    let bare = text.trim_start_matches('\u{feff}').trim_ascii();
    let Some(fields) = fields else {
        return Ok(match serde_json::from_str::<Records>(bare) {
            Ok(Records(count)) if bare.len() == text.len() => Output::json(text, count),
            Ok(Records(count)) => Output::json(bare.into(), count),
            Err(_) => Output::text(text),
        });
    };
    let (keep, paths) = match fields {
        FieldFilter::Keep(paths) => (true, paths),
        FieldFilter::Drop(paths) => (false, paths),
    };
    let paths: Vec<&str> = paths.iter().map(String::as_str).collect();
    let mut filtered = String::new();
    let answer = serde_json::from_str(bare).or(Err(Withheld))?;
    write_filtered(answer, keep, &paths, 0, &mut filtered).or(Err(Withheld))?;
    filter(filtered, None)
}

/// `a.b` names the field `b` inside `a`. A list stands for each of its items, and so may a wrapper around one.
fn write_filtered(
    value: &RawValue,
    keep: bool,
    paths: &[&str],
    depth: usize,
    out: &mut String,
) -> serde_json::Result<()> {
    if depth >= MAX_DEPTH {
        return Err(Error::custom("nested too deep"));
    }
    let separate = |out: &mut String| out.extend((!out.ends_with(['[', '{'])).then_some(','));
    match value.get().as_bytes().first() {
        Some(b'[') => {
            out.push('[');
            for item in serde_json::from_str::<Vec<&RawValue>>(value.get())? {
                separate(out);
                write_filtered(item, keep, paths, depth + 1, out)?;
            }
            out.push(']');
        }
        Some(b'{') => {
            out.push('{');
            let fields: Fields = serde_json::from_str(value.get())?;
            let has_id = fields.contains_key("id");
            for (name, field) in fields {
                let named = paths.contains(&name.as_str());
                let mut inner: Vec<&str> = paths_inside(&name, paths).collect();
                let is_outer_list = depth == 0 && !named && field.get().starts_with('[');
                if is_outer_list && (!keep || (!has_id && inner.is_empty() && lists_records(field, paths))) {
                    inner.extend(paths);
                }
                let whole = named || inner.is_empty();
                if whole && named != keep {
                    continue;
                }
                separate(out);
                out.push_str(&serde_json::to_string(&name)?);
                out.push(':');
                if whole { out.push_str(field.get()) } else { write_filtered(field, keep, &inner, depth + 1, out)? }
            }
            out.push('}');
        }
        _ => out.push_str(value.get()),
    }
    Ok(())
}

fn paths_inside<'a>(name: &str, paths: &[&'a str]) -> impl Iterator<Item = &'a str> {
    paths.iter().filter_map(move |path| path.strip_prefix(name)?.strip_prefix('.'))
}

/// Whether `keep` names fields of this list's items. Never for a list with a plain value, which would pass unfiltered.
fn lists_records(list: &RawValue, paths: &[&str]) -> bool {
    let is_named = |name: &String| paths.contains(&name.as_str()) || paths_inside(name, paths).next().is_some();
    let items = serde_json::from_str::<Vec<Fields>>(list.get());
    items.is_ok_and(|items| items.is_empty() || items.iter().flat_map(Fields::keys).any(is_named))
}

/// Deserializing this checks that a text is JSON, and counts its records: the items of a list, or of the one list in an
/// object that is a wrapper and, having no `id`, not a record itself.
struct Records(Option<u64>);

impl<'de> Deserialize<'de> for Records {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_any(Counter).map(Self)
    }
}

struct Counter;

macro_rules! no_records_in {
    ($($visit:ident($($kind:ty)?)),+) => {$(
        fn $visit<E>(self $(, _: $kind)?) -> Result<Option<u64>, E> {
            Ok(None)
        }
    )+};
}

impl<'de> Visitor<'de> for Counter {
    type Value = Option<u64>;

    no_records_in!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Option<u64>, A::Error> {
        let mut count = 0;
        while items.next_element::<IgnoredAny>()?.is_some() {
            count += 1;
        }
        Ok(Some(count))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Option<u64>, A::Error> {
        let (mut list, mut lists, mut has_id) = (None, 0, false);
        while let Some((name, value)) = fields.next_entry::<&RawValue, &RawValue>()? {
            has_id |= name.get() == "\"id\"";
            if value.get().starts_with('[') {
                (list, lists) = (Some(value), lists + 1);
            }
        }
        let list = list.filter(|_| lists == 1 && !has_id);
        Ok(list.and_then(|list| serde_json::from_str::<Records>(list.get()).ok()?.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fields(kind: fn(Vec<String>) -> FieldFilter, paths: &str) -> Option<FieldFilter> {
        Some(kind(paths.split(' ').map(String::from).collect()))
    }

    #[test]
    fn json_is_recognised_and_its_records_counted() {
        for (answer, text, count) in [
            ("\u{feff}[1, {}, []]\r\n", "[1, {}, []]", Some(3)),
            (r#"{"total":9,"items":[1,2]}"#, r#"{"total":9,"items":[1,2]}"#, Some(2)),
            (r#"{"id":1,"tags":[]}"#, r#"{"id":1,"tags":[]}"#, None),
            (r#"{"a":[],"b":[]}"#, r#"{"a":[],"b":[]}"#, None),
            ("18446744073709551617", "18446744073709551617", None),
        ] {
            assert_eq!(filter(answer.into(), None), Ok(Output::json(text.into(), count)));
        }
        for text in ["plain words\n", "{\"a\":1} and more", "[1,"] {
            assert_eq!(filter(text.into(), None), Ok(Output::text(text.into())));
        }
    }

    #[test]
    fn fields_are_kept_or_dropped_at_their_paths() {
        let answer =
            r#"[{"id":9007199254740993,"user":{"login":"a[","mail":"m"},"tags":[{"n":1,"x":2}],"a.b":1.10}, 5]"#;
        for (fields, expected) in [
            (fields(FieldFilter::Keep, "id a.b"), r#"[{"id":9007199254740993,"a.b":1.10},5]"#),
            (fields(FieldFilter::Keep, "user.login tags.n"), r#"[{"user":{"login":"a["},"tags":[{"n":1}]},5]"#),
            (fields(FieldFilter::Drop, "id user.mail tags"), r#"[{"user":{"login":"a["},"a.b":1.10},5]"#),
        ] {
            assert_eq!(filter(answer.into(), fields.as_ref()).unwrap().body(), expected);
        }
    }

    #[test]
    fn a_filter_reaches_into_a_wrapped_list() {
        let (keep, drop) = (|paths| fields(FieldFilter::Keep, paths), |paths| fields(FieldFilter::Drop, paths));
        let page = r#"{"items":[{"id":1,"secret":"s"}],"total":1}"#;
        for (answer, fields, expected) in [
            (page, drop("secret"), r#"{"items":[{"id":1}],"total":1}"#),
            (page, drop("items.id secret"), r#"{"items":[{}],"total":1}"#),
            (page, drop("items"), r#"{"total":1}"#),
            (r#"{"id":1,"a":[{"secret":1}],"b":[2,{"secret":1}]}"#, drop("secret"), r#"{"id":1,"a":[{}],"b":[2,{}]}"#),
            (page, keep("id"), r#"{"items":[{"id":1}]}"#),
            (page, keep("id total"), r#"{"items":[{"id":1}],"total":1}"#),
            (page, keep("items.id secret"), r#"{"items":[{"id":1}]}"#),
            (r#"{"items":[],"total":0}"#, keep("id"), r#"{"items":[]}"#),
            (r#"{"id":1,"keys":[{"id":2}]}"#, keep("id"), r#"{"id":1}"#),
            (r#"{"name":"n","mails":["m",{"name":1}],"keys":[{"key":1}]}"#, keep("name"), r#"{"name":"n"}"#),
        ] {
            assert_eq!(filter(answer.into(), fields.as_ref()).unwrap().body(), expected, "{fields:?}");
        }
    }

    #[test]
    fn a_filter_fails_closed() {
        let fields = fields(FieldFilter::Drop, "secret");
        assert_eq!(filter(r#"{"\u0073ecret":1,"secret":2}"#.into(), fields.as_ref()).unwrap().body(), "{}");
        assert_eq!(filter(r#"Warning: deprecated {"secret":1}"#.into(), fields.as_ref()), Err(Withheld));
        let deep = format!(r#"{}{{"secret":1}}{}"#, "[".repeat(100), "]".repeat(100));
        assert_eq!(filter(deep, fields.as_ref()), Err(Withheld));
    }
}
