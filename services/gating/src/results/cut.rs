//! Shortens an answer. What is kept is the app's own text, byte for byte.

use super::{items::Items, json::place_of, output::Content};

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
    // The items are found in the whole answer, so that every part of it counts them alike.
    let lists = Items::of(block);
    if lists.is_empty() {
        let (skipped, whole_bytes) = ((skip > 0).then_some(Skipped::NoList), whole.len());
        return Fitted { skipped, cut: cut_as_text(block, most, whole_bytes), ..Fitted::default() };
    }
    let around = whole.len() - lists.iter().map(|list| list.inside().len()).sum::<usize>();
    let (mut passed, mut kept, mut left, mut whole_bytes) = (0, 0, 0, around);
    // Of each list: where it is, what is left of it after the skip, and how much of that fits.
    let mut stretches = Vec::new();
    for list in &lists {
        let inside = place_of(list.inside(), whole);
        let (mut start, mut end, mut kept_end) = (None, inside.start, inside.start);
        for (index, item) in list.each().map(|item| place_of(item, whole)).enumerate() {
            if passed < skip {
                passed += 1;
                continue;
            }
            if start.is_none() {
                end = if index == 0 { inside.start } else { item.start };
                (start, kept_end) = (Some(end), end);
            }
            (left, whole_bytes, end) = (left + 1, whole_bytes + item.end - end, item.end);
            if whole_bytes <= most {
                (kept, kept_end) = (left, end);
            }
        }
        let start = start.unwrap_or(end);
        stretches.push((inside, start..end, start..kept_end));
    }
    let (Content::Json(text) | Content::Text(text)) = block else { return Fitted::default() };
    for (inside, all, fitting) in stretches.into_iter().rev() {
        let stays = if kept == 0 { all } else { fitting };
        text.drain(stays.end..inside.end);
        text.drain(inside.start..stays.start);
    }
    text.shrink_to_fit();

    let skipped = (skip > 0).then_some(Skipped::Items(passed + left));
    // An empty list would mislead, so an item that is too long by itself is cut as text.
    if kept == 0 && whole_bytes > most {
        let given = (around < most).then_some(1);
        return Fitted { skipped, cut: cut_as_text(block, most, whole_bytes), given, has_more_items: left > 1 };
    }
    let cut = (kept < left).then_some(Cut { whole_bytes: whole_bytes as u64, kept_items: kept, whole_items: left });
    Fitted { skipped, cut, given: Some(kept), has_more_items: kept < left }
}

fn cut_as_text(block: &mut Content, most: usize, whole_bytes: usize) -> Option<Cut> {
    let text = Some(block.as_str()).filter(|text| text.len() > most)?;
    *block = Content::Text(text.split_at(text.floor_char_boundary(most)).0.into());
    Some(Cut { whole_bytes: whole_bytes as u64, kept_items: 0, whole_items: 0 })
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
    fn lists_side_by_side_and_lines_are_given_once_too() {
        let parts = |whole: Content, most| {
            let (mut parts, mut skip) = (Vec::new(), Some(0));
            while let Some(given) = skip {
                let mut block = whole.clone();
                let fitted = fit(&mut block, given, most);
                skip = fitted.has_more_items.then(|| given + fitted.given.unwrap());
                parts.push(block.as_str().replace('"', ""));
            }
            parts
        };
        let answer = r#"{"data":[{"a":1}],"fields":[{}],"included":[{"b":1},{"b":2},{"b":3}]}"#;
        let expected = ["{data:[{a:1}],fields:[{}],included:[{b:1}]}", "{data:[],fields:[{}],included:[{b:2},{b:3}]}"];
        assert_eq!(parts(Content::Json(answer.into()), 55), expected);
        assert_eq!(parts(Content::Text("a\nb\nlong line\nc".into()), 4), ["a\nb\n", "long", "c"]);
    }

    #[test]
    fn a_list_loses_whole_items_and_anything_else_its_end() {
        for (answer, most, text, items) in [
            ("[1,2,3]", 7, "[1,2,3]", None),
            ("[1,2,3]", 6, "[1,2]", Some((2, 3))),
            ("[ 9007199254740993, 1.10, 3 ]", 26, "[ 9007199254740993, 1.10]", Some((2, 3))),
            (r#"{"items":["a]","b]"],"n":2}"#, 26, r#"{"items":["a]"],"n":2}"#, Some((1, 2))),
            (r#"{"a":[0],"b":{"c":[1,2,3]}}"#, 23, r#"{"a":[0],"b":{"c":[1]}}"#, Some((1, 3))),
            (r#"[{"series":[1,2,3]}]"#, 18, r#"[{"series":[1,2]}]"#, Some((2, 3))),
            (r#"{"1":{},"2":{},"3":{}}"#, 16, r#"{"1":{},"2":{}}"#, Some((2, 3))),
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
