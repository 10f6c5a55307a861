//! Shortens an answer. What is kept is the app's own text, byte for byte.

use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::output::Content;

/// How many objects may stand around a list, as in `{"data": {"items": […]}}`.
const MOST_WRAPPINGS: usize = 4;

/// How much of the block that was cut is left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Cut {
    /// The length of all blocks before the cut.
    pub whole_bytes: u64,
    /// Both counts are 0 if the block was cut as text, and not at an item of its list.
    pub kept_items: u64,
    pub whole_items: u64,
}

/// Shortens the first block that passes `most` bytes in all, and removes those after it. `None` if nothing is lost.
pub(super) fn cut(content: &mut Vec<Content>, most: usize) -> Option<Cut> {
    let mut room = most;
    let mut fits = |block: &Content| room.checked_sub(block.as_str().len()).map(|left| room = left).is_some();
    let index = content.iter().position(|block| !fits(block))?;
    let (whole_bytes, is_last) =
        (content.iter().map(|block| block.as_str().len() as u64).sum(), index + 1 == content.len());
    content.truncate(index + 1);
    let block = content.last_mut()?;
    let by_items = if let Content::Json(json) = block { without_last_items(json, room) } else { None };
    let Some((json, kept_items, whole_items)) = by_items else {
        let text = block.as_str();
        *block = Content::Text(text.split_at(text.floor_char_boundary(room)).0.into());
        return Some(Cut { whole_bytes, kept_items: 0, whole_items: 0 });
    };
    *block = Content::Json(json);
    // Dropping the white space after the last item may have been enough.
    let cut = Cut { whole_bytes, kept_items: kept_items as u64, whole_items: whole_items as u64 };
    (kept_items < whole_items || !is_last).then_some(cut)
}

/// The shortened JSON, with the numbers of items kept and of all items. `None` if no item fits, because an empty list
/// would mislead.
fn without_last_items(json: &str, most: usize) -> Option<(String, usize, usize)> {
    let list = main_list(json)?;
    let items: Vec<&RawValue> = serde_json::from_str(list).ok()?;
    let end_of = |part: &str| part.as_ptr().addr() - json.as_ptr().addr() + part.len();
    let closing = json.get(end_of(list) - 1..)?;
    let kept = items.partition_point(|item| end_of(item.get()) + closing.len() <= most);
    let opening = json.get(..end_of(items.get(kept.checked_sub(1)?)?.get()))?;
    Some(([opening, closing].concat(), kept, items.len()))
}

/// The answer if it is a list, or else the list found by following each object's longest member.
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

    fn cut_json(text: &str, most: usize) -> (Content, Option<Cut>) {
        let mut content = vec![Content::Json(text.into())];
        let cut = cut(&mut content, most);
        (content.remove(0), cut)
    }

    #[test]
    fn blocks_share_one_limit() {
        let text = |text: &str| Content::Text(text.into());
        let mut content = vec![text("abc"), text("defg"), text("hi")];
        assert_eq!(cut(&mut content, 9), None);
        assert_eq!(cut(&mut content, 5), Some(Cut { whole_bytes: 9, kept_items: 0, whole_items: 0 }));
        assert_eq!(content, [text("abc"), text("de")]);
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
            let (block, cut) = cut_json(answer, most);
            assert_eq!((block.as_str(), cut.map(|cut| (cut.kept_items, cut.whole_items))), (text, items));
            assert_eq!(matches!(block, Content::Json(_)), items != Some((0, 0)), "{answer}");
        }
    }

    #[test]
    fn a_list_that_loses_only_white_space_is_not_called_cut() {
        assert_eq!(cut_json("[1,2\n]", 5), (Content::Json("[1,2]".into()), None));
    }

    #[test]
    fn what_is_kept_fits_and_is_the_start_of_the_list() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..300 {
            let mut word =
                || (0..8).filter_map(|_| random.choice(['"', ']', ',', '\\', 'é', '🙂'])).collect::<String>();
            let items: Vec<_> = (0..20).map(|id| json!({ "id": id, "word": word() })).collect();
            let (answer, most) = (format!("{:#}", json!({ "items": items, "total": 20 })), random.usize(150..1000));
            let (block, cut) = cut_json(&answer, most);
            let kept = &items[..usize::try_from(cut.unwrap().kept_items).unwrap()];
            assert!(block.as_str().len() <= most);
            assert_eq!(serde_json::from_str::<Value>(block.as_str()).unwrap(), json!({ "items": kept, "total": 20 }));
        }
    }
}
