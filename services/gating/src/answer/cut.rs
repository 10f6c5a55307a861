//! Shortens an answer. What is kept is the app's own text, byte for byte.

use indexmap::IndexMap;
use serde_json::value::RawValue;
use toolgate_proto as pb;

/// How many objects may stand around a list, as in `{"data": {"items": […]}}`.
const MOST_WRAPPINGS: usize = 4;

/// Leaves a result of at most `most` bytes as it is.
pub(super) fn cut(result: &mut pb::ToolResult, most: usize) {
    let whole_bytes = result.text.len() as u64;
    if result.text.len() <= most {
        return;
    }
    let by_items = if result.is_json { without_last_items(&result.text, most) } else { None };
    result.is_json = by_items.is_some();
    let as_text = || (result.text.split_at(result.text.floor_char_boundary(most)).0.into(), 0, 0);
    let (text, kept_items, whole_items) = by_items.unwrap_or_else(as_text);
    result.text = text;
    // It may have been enough to drop the white space after the last item.
    if !result.is_json || kept_items < whole_items {
        result.cut = Some(pb::Cut { whole_bytes, kept_items: kept_items as u64, whole_items: whole_items as u64 });
    }
}

/// With the numbers of items kept and of all items. `None` if not one fits: an empty list would mislead.
fn without_last_items(json: &str, most: usize) -> Option<(String, usize, usize)> {
    let list = main_list(json)?;
    let items: Vec<&RawValue> = serde_json::from_str(list).ok()?;
    let end_of = |part: &str| part.as_ptr().addr() - json.as_ptr().addr() + part.len();
    let closing = json.get(end_of(list) - 1..)?;
    let kept = items.partition_point(|item| end_of(item.get()) + closing.len() <= most);
    let opening = json.get(..end_of(items.get(kept.checked_sub(1)?)?.get()))?;
    Some(([opening, closing].concat(), kept, items.len()))
}

/// The answer itself, or its longest member, or that one's.
fn main_list(mut json: &str) -> Option<&str> {
    for _ in 0..=MOST_WRAPPINGS {
        if json.starts_with('[') {
            return Some(json);
        }
        let members: IndexMap<String, &RawValue> = serde_json::from_str(json).ok()?;
        json = members.into_values().map(RawValue::get).max_by_key(|member| member.len())?;
    }
    None
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn cut_json(text: &str, most: usize) -> pb::ToolResult {
        let mut result = pb::ToolResult { text: text.into(), is_json: true, ..Default::default() };
        cut(&mut result, most);
        result
    }

    #[test]
    fn a_list_loses_whole_items_and_anything_else_its_end() {
        for (answer, most, text, items) in [
            ("[1,2,3]", 7, "[1,2,3]", None),
            ("[1,2,3]", 6, "[1,2]", Some((2, 3))),
            ("[ 9007199254740993, 1.10, 3 ]", 26, "[ 9007199254740993, 1.10]", Some((2, 3))),
            (r#"{"items":["a]","b]"],"n":2}"#, 26, r#"{"items":["a]"],"n":2}"#, Some((1, 2))),
            (r#"{"a":[0],"b":{"c":[1,2,3]}}"#, 23, r#"{"a":[0],"b":{"c":[1]}}"#, Some((1, 3))),
            (r#"["long item",2]"#, 6, r#"["long"#, Some((0, 0))),
            (r#"{"body":"ééé"}"#, 12, r#"{"body":"é"#, Some((0, 0))),
        ] {
            let result = cut_json(answer, most);
            assert_eq!((&*result.text, result.cut.map(|cut| (cut.kept_items, cut.whole_items))), (text, items));
            assert_eq!(result.is_json, items != Some((0, 0)), "{answer}");
        }
    }

    #[test]
    fn a_list_that_loses_only_white_space_is_not_called_cut() {
        let result = cut_json("[1,2\n]", 5);
        assert_eq!((&*result.text, result.is_json, result.cut), ("[1,2]", true, None));
    }

    #[test]
    fn what_is_kept_fits_and_is_the_start_of_the_list() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..300 {
            let mut word =
                || (0..8).filter_map(|_| random.choice(['"', ']', ',', '\\', 'é', '🙂'])).collect::<String>();
            let items: Vec<_> = (0..20).map(|id| json!({ "id": id, "word": word() })).collect();
            let (answer, most) = (format!("{:#}", json!({ "items": items, "total": 20 })), random.usize(150..1000));
            let result = cut_json(&answer, most);
            let kept = &items[..usize::try_from(result.cut.unwrap().kept_items).unwrap()];
            assert!(result.text.len() <= most);
            assert_eq!(serde_json::from_str::<Value>(&result.text).unwrap(), json!({ "items": kept, "total": 20 }));
        }
    }
}
