//! Shortens an answer. What is kept is the app's own text, byte for byte.

use super::{json, output::Content};

/// How many objects may stand around a list, as in `{"data": {"items": […]}}`.
const MOST_WRAPPINGS: usize = 4;

/// How much of the block that was cut is left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Cut {
    /// The length before the cut.
    pub whole_bytes: u64,
    /// Both counts are 0 if the block was cut as text, and not at an item of its list.
    pub kept_items: u64,
    pub whole_items: u64,
}

/// What is left of a list after some of its first items are passed over.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Skipped {
    /// Holds how many items the list had.
    Items(u64),
    NoList,
}

/// An answer that was made to fit.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Fitted {
    pub skipped: Option<Skipped>,
    pub cut: Option<Cut>,
    /// How many items, after those that were passed over, have been given whole or in part. `None` if the rest of the
    /// answer cannot be had by passing over items.
    pub given: Option<u64>,
    pub has_more_items: bool,
}

/// Passes over `skip` items of the answer's list, and then shortens it to `most` bytes.
pub(super) fn fit(block: &mut Content, skip: u64, most: usize) -> Fitted {
    let whole = block.as_str();
    if skip == 0 && whole.len() <= most {
        return Fitted::default();
    }
    // The list is chosen in the whole answer, so that every part of it is a part of the same list.
    let list = if let Content::Json(json) = &*block { main_list(json) } else { None };
    let Some(list) = list else {
        let (skipped, whole_bytes) = ((skip > 0).then_some(Skipped::NoList), whole.len());
        return Fitted { skipped, cut: cut_as_text(block, most, whole_bytes), ..Fitted::default() };
    };
    let start_of = |part: &str| part.as_ptr().addr() - whole.as_ptr().addr();
    let (opening, closing) = (whole.split_at(start_of(list) + 1).0, whole.split_at(start_of(list) + list.len() - 1).1);
    let around = opening.len() + closing.len();

    let (mut passed, mut kept, mut left) = (0, 0, 0);
    let (mut start, mut kept_end, mut end) = (0, 0, 0);
    for item in json::items(list) {
        if passed < skip {
            passed += 1;
            continue;
        }
        if left == 0 {
            start = if skip == 0 { opening.len() } else { start_of(item) };
        }
        (left, end) = (left + 1, start_of(item) + item.len());
        if around + end - start <= most {
            (kept, kept_end) = (left, end);
        }
    }
    let (skipped, whole_bytes) = ((skip > 0).then_some(Skipped::Items(passed + left)), around + end - start);
    let up_to = |end: usize| [opening, whole.get(start..end).unwrap_or_default(), closing].concat();
    // An empty list would mislead, so an item that is too long by itself is cut as text.
    if kept == 0 && whole_bytes > most {
        *block = Content::Text(up_to(end));
        let given = (around < most).then_some(1);
        return Fitted { skipped, cut: cut_as_text(block, most, whole_bytes), given, has_more_items: left > 1 };
    }
    *block = Content::Json(up_to(kept_end));
    let cut = (kept < left).then_some(Cut { whole_bytes: whole_bytes as u64, kept_items: kept, whole_items: left });
    Fitted { skipped, cut, given: Some(kept), has_more_items: kept < left }
}

fn cut_as_text(block: &mut Content, most: usize, whole_bytes: usize) -> Option<Cut> {
    let text = Some(block.as_str()).filter(|text| text.len() > most)?;
    *block = Content::Text(text.split_at(text.floor_char_boundary(most)).0.into());
    Some(Cut { whole_bytes: whole_bytes as u64, kept_items: 0, whole_items: 0 })
}

/// The answer if it is a list, or else the list found by following each object's longest member.
fn main_list(mut json: &str) -> Option<&str> {
    for _ in 0..=MOST_WRAPPINGS {
        if json.starts_with('[') {
            return Some(json);
        }
        json = json::members(json).map(|(_, member)| member).max_by_key(|member| member.len())?;
    }
    None
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn cut_json(text: &str, most: usize) -> (Content, Option<Cut>) {
        let mut block = Content::Json(text.into());
        let cut = fit(&mut block, 0, most).cut;
        (block, cut)
    }

    #[test]
    fn passing_over_what_was_given_gives_every_item_once() {
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..200 {
            let items: Vec<_> =
                (0..random.usize(1..40)).map(|id| json!([id, "x".repeat(random.usize(..60))])).collect();
            let answer = format!("{:#}", json!({ "tags": [1], "page": { "items": items }, "next": "c" }));
            let (most, mut seen) = (random.usize(200..600), Vec::new());
            loop {
                let mut block = Content::Json(answer.clone());
                let fitted = fit(&mut block, seen.len() as u64, most);
                let part: Value = block.as_str().parse().unwrap();
                assert!(block.as_str().len() <= most && part["next"] == "c");
                seen.extend(part["page"]["items"].as_array().unwrap().clone());
                if !fitted.has_more_items {
                    break;
                }
            }
            assert_eq!(seen, items);
        }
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
