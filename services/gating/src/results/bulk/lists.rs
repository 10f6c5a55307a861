//! Finds the lists that hold a change's outcomes, and tells them from lists of records.
//!
//! A record may describe a failure that is not this call's, as a failed job does. So the less the answer around a list
//! says that it holds outcomes, the more plainly its items must.

use super::item::{self, Signs, is_one_of};
use crate::results::json;

/// As many objects as stand around the list in `{"data": {"mutation": {"results": […]}}}`.
const MOST_WRAPPINGS: usize = 3;

const OUTCOME_KEYS: &str = "results result responses outcomes statuses compositeresponse multistatus";
const DONE_KEYS: &str = "succeeded successful successes success created updated deleted imported";
const FAILED_KEYS: &str = "failed failures unsuccessful";
const FAILED_COUNT_KEYS: &str = "failed failures errors failedcount failurecount errorcount";
/// Such a list leaves out the items that succeeded.
const PROBLEM_KEYS: &str = "errors failed failures unsuccessful rejected invalid skipped warnings";
/// An object with one of these is a stored record. A Kubernetes resource has no `id`, and a `spec`.
const RECORD_KEYS: &str = "id uid uuid spec";
const PAGING_KEYS: &str = "next previous hasmore nextcursor nextpage nextpagetoken page";

#[derive(Default)]
pub(super) struct Lists {
    /// The keys that lead to the object which holds them, or to the only list.
    path: Vec<String>,
    /// Whether there are lists of what succeeded and of what failed, in place of one list.
    is_split: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Count {
    pub listed: usize,
    pub failed: usize,
    /// The items that succeeded, where the answer lists only those that failed.
    pub unlisted: usize,
}

/// What the answer says of a list, apart from its items.
#[derive(Clone, Copy, PartialEq)]
enum Setting {
    /// HTTP 207, or `"hasErrors": true` or the like beside it.
    Declared,
    /// It has a name such as `results`.
    Named,
    /// It is the whole answer.
    Alone,
    Other,
}

impl Lists {
    pub(super) fn find(json: &str, is_multi_status: bool) -> Option<(Self, Count)> {
        if json.starts_with('[') {
            let setting = if is_multi_status { Setting::Declared } else { Setting::Alone };
            return Some((Self::default(), count_outcomes(json, setting, None)?));
        }
        in_object(json, is_multi_status, MOST_WRAPPINGS)
    }

    /// Each item, and whether it failed.
    pub(super) fn items<'a>(&self, json: &'a str) -> Box<dyn Iterator<Item = (&'a str, bool)> + 'a> {
        let inside = |json, wanted: &String| json::members(json).find(|(key, _)| key == wanted).map(|(_, inner)| inner);
        let json = self.path.iter().try_fold(json, inside).unwrap_or_default();
        if !self.is_split {
            return Box::new(json::items(json).map(|item| (item, Signs::of(item).failed() == Some(true))));
        }
        let under = |keys, failed| lists_under(keys, json).flat_map(json::items).map(move |item| (item, failed));
        Box::new(under(DONE_KEYS, false).chain(under(FAILED_KEYS, true)))
    }
}

fn lists_under<'a>(keys: &'static str, object: &'a str) -> impl Iterator<Item = &'a str> {
    json::members(object).filter(move |(key, list)| list.starts_with('[') && is_one_of(keys, key)).map(|(_, list)| list)
}

fn in_object(object: &str, is_multi_status: bool, wrappings: usize) -> Option<(Lists, Count)> {
    let wrappings = wrappings.checked_sub(1)?;
    let (mut is_declared, mut is_record, mut stated_failed, mut done) = (is_multi_status, false, None, 0);
    for (key, value) in json::members(object) {
        is_declared |= is_one_of("errors haserrors", &key) && value == "true";
        is_record |= is_one_of(RECORD_KEYS, &key) || is_one_of(PAGING_KEYS, &key);
        if is_one_of(FAILED_COUNT_KEYS, &key) {
            stated_failed = stated_failed.or(value.parse::<usize>().ok());
        } else if is_one_of(DONE_KEYS, &key) && !is_record_time(&key, value) {
            done = value.parse::<u32>().map_or_else(|_| json::items(value).count(), |count| count as usize).max(done);
        }
    }
    let inside = json::members(object).filter_map(|(key, value)| {
        let (mut lists, count) = if value.starts_with('[') && !is_one_of(PROBLEM_KEYS, &key) {
            let setting = match (is_one_of(OUTCOME_KEYS, &key), is_record) {
                _ if is_declared => Setting::Declared,
                (true, false) => Setting::Named,
                (true, true) | (false, false) => Setting::Other,
                (false, true) => return None,
            };
            let count = count_outcomes(value, setting, stated_failed)?;
            (Lists::default(), Count { unlisted: if count.failed == count.listed { done } else { 0 }, ..count })
        } else if value.starts_with('{') && !is_record {
            in_object(value, is_multi_status, wrappings)?
        } else {
            return None;
        };
        lists.path.insert(0, key.into_owned());
        Some((lists, count))
    });
    // Of several lists, none may be taken for the whole call: the others may hold what succeeded.
    let found = inside.reduce(|(first, a), (second, b)| {
        let (lists, most, other) = if b.failed > a.failed { (second, b, a) } else { (first, a, b) };
        (lists, Count { unlisted: most.unlisted.max(other.listed + other.unlisted - other.failed), ..most })
    });
    split(object).filter(|_| is_declared || !is_record).or(found)
}

/// Some apps write a time as `"created": 1700000000`, and no call has so many items.
fn is_record_time(key: &str, value: &str) -> bool {
    is_one_of("created updated deleted", key) && value.len() >= 10 && !value.starts_with('[')
}

fn split(object: &str) -> Option<(Lists, Count)> {
    lists_under(DONE_KEYS, object).next().and(lists_under(FAILED_KEYS, object).next())?;
    let (lists, mut count) = (Lists { path: Vec::new(), is_split: true }, Count::default());
    for (item, failed) in lists.items(object) {
        if failed && Signs::of(item).has_times {
            return None;
        }
        (count.listed, count.failed) = (count.listed + 1, count.failed + usize::from(failed));
    }
    Some((lists, count))
}

/// `None` unless the items of `list` are outcomes. `stated_failed` is the answer's own count of failures.
fn count_outcomes(list: &str, setting: Setting, stated_failed: Option<usize>) -> Option<Count> {
    let mut count = Count::default();
    let (mut any_says, mut all_flagged, mut any_other_status) = (false, true, false);
    // These are about the items that failed.
    let (mut all_explained, mut any_by_word, mut any_has_times) = (true, false, false);
    for item in json::items(list) {
        item.starts_with('{').then_some(())?;
        let signs = Signs::of(item);
        count.listed += 1;
        any_says |= signs.failed().is_some();
        all_flagged &= signs.flag.is_some();
        any_other_status |= signs.has_other_status;
        if signs.failed() == Some(true) {
            count.failed += 1;
            all_explained = all_explained && item::message(item).is_some();
            any_by_word |= signs.flag.or(signs.code).is_none() && (signs.word.is_some() || signs.has_other_status);
            any_has_times |= signs.has_times;
        }
    }
    let are_outcomes = match setting {
        Setting::Declared => true,
        _ if any_has_times || (any_by_word && any_other_status) => false,
        _ if count.failed > 0 && stated_failed == Some(count.failed) => true,
        // A call that sets the status of records to `failed` is answered with that word too.
        Setting::Named => !any_by_word || all_explained || count.failed < count.listed,
        Setting::Alone => !any_by_word,
        Setting::Other => all_flagged && all_explained,
    };
    (any_says && are_outcomes).then_some(count)
}
