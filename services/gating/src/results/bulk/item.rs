//! Reads one item of a list: what it says of its own success, its name, and the app's words on a failure.

use toolgate_policy::text::cut_short;

use crate::results::{failure::is_filled, json};

const NAME_CHARACTERS: usize = 100;
const MESSAGE_CHARACTERS: usize = 200;
/// As deep as `{"body": {"errors": [{"message": …}]}}`.
const MESSAGE_LEVELS: usize = 4;

const FLAGS: &str = "ok success succeeded successful issuccess";
const STATUSES: &str = "status statuscode httpstatus httpstatuscode code result outcome state";
const ERRORS: &str = "error errors errormessage errorcode";
const DONE_WORDS: &str = "ok success succeeded successful done created updated deleted unchanged skipped";
const FAILED_WORDS: &str = "error errored fail failed failure notfound";
/// A stored record has these, and a failed attempt to change one does not.
const TIMES: &str = "createdat updatedat startedat finishedat completedat endedat deliveredat";
/// Both in the order of preference.
const NAMES: &str = "title name subject label email key id referenceid ref uuid path href url";
const MESSAGES: &str = "errormessage error errors message msg reason detail description body result errorcode";

/// Each is `Some(true)` if it says that the item failed.
#[derive(Clone, Copy, Default)]
pub(super) struct Signs {
    /// As in `"ok": false`.
    pub flag: Option<bool>,
    /// As in `"status": 404`.
    pub code: Option<bool>,
    /// As in `"status": "failed"`.
    pub word: Option<bool>,
    pub has_error: bool,
    /// It has a status such as `running`, which is no outcome.
    pub has_other_status: bool,
    pub has_times: bool,
}

impl Signs {
    pub(super) fn of(item: &str) -> Self {
        let mut signs = Self::default();
        for (key, value) in json::members(unwrapped(item)) {
            if is_one_of(FLAGS, &key) {
                signs.flag = signs.flag.or(value.trim_matches('"').parse::<bool>().ok().map(|is_ok| !is_ok));
            } else if is_one_of(STATUSES, &key) {
                signs.add_status(&key, value);
            }
            signs.has_error |= is_one_of(ERRORS, &key) && is_filled(value);
            signs.has_times |= is_one_of(TIMES, &key);
        }
        signs
    }

    fn add_status(&mut self, key: &str, value: &str) {
        let text = value.trim_matches('"');
        // WebDAV gives a whole status line.
        let code = text.strip_prefix("HTTP/1.1 ").and_then(|line| line.get(..3)).unwrap_or(text);
        match code.parse::<u16>() {
            // A `code` or a `result` may be any number of the app's own.
            Ok(_) if !is_one_of("status statuscode httpstatus httpstatuscode", key) => {}
            Ok(code @ (200..300 | 400..600)) => self.code = Some(code >= 400),
            _ if is_one_of(FAILED_WORDS, text) => self.word = Some(true),
            _ if is_one_of(DONE_WORDS, text) => self.word = self.word.or(Some(false)),
            _ => self.has_other_status |= is_one_of("status state", key),
        }
    }

    /// `None` if it says nothing either way.
    pub(super) fn failed(self) -> Option<bool> {
        self.flag.or(self.code).or(self.has_error.then_some(true)).or(self.word)
    }
}

/// Whether `key` is among `words`, whatever its case, underscores and hyphens.
pub(super) fn is_one_of(words: &str, key: &str) -> bool {
    let letters = || key.bytes().filter(|byte| !b"_- ".contains(byte)).map(|byte| byte.to_ascii_lowercase());
    words.split(' ').any(|word| word.bytes().eq(letters()))
}

/// Elasticsearch puts each outcome under the name of its operation, as in `{"index": {…}}`.
fn unwrapped(item: &str) -> &str {
    let mut members = json::members(item);
    match (members.next(), members.next()) {
        (Some((key, inner)), None) if inner.starts_with('{') && is_one_of("index create update delete", &key) => inner,
        _ => item,
    }
}

pub(super) fn name(item: &str) -> Option<String> {
    let name = scalar(item).or_else(|| preferred(NAMES, unwrapped(item), scalar))?;
    Some(cut_short(&name, NAME_CHARACTERS))
}

/// The app's words on why it failed.
pub(super) fn message(item: &str) -> Option<String> {
    let words = preferred(MESSAGES, unwrapped(item), |value| words_in(value, MESSAGE_LEVELS))?;
    Some(cut_short(&words, MESSAGE_CHARACTERS))
}

fn words_in(json: &str, levels: usize) -> Option<String> {
    let levels = levels.checked_sub(1)?;
    match json.as_bytes().first()? {
        b'[' => words_in(json::items(json).next()?, levels),
        b'{' => preferred(MESSAGES, json, |value| words_in(value, levels)),
        b'"' => scalar(json),
        _ => None,
    }
}

/// What `read` makes of the first of `keys` that it can read.
fn preferred(keys: &str, object: &str, read: impl Fn(&str) -> Option<String>) -> Option<String> {
    let ranked = json::members(object)
        .filter_map(|(key, value)| Some((keys.split(' ').position(|word| is_one_of(word, &key))?, read(value)?)));
    ranked.min_by_key(|(rank, _)| *rank).map(|(_, text)| text)
}

/// A number, or a string that is not blank.
fn scalar(json: &str) -> Option<String> {
    let is_number = json.starts_with(|c: char| c.is_ascii_digit() || c == '-');
    let text = if is_number { json.into() } else { json::string(json)? };
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}
