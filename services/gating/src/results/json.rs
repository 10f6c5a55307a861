//! Reads and edits JSON that is known to be well formed, in one pass and without building it in memory.
//!
//! What is not edited stays the app's own text, so no number is rounded and an unchanged answer is never copied.

use std::{borrow::Cow, ops::Range};

#[derive(Clone)]
pub(super) struct Reader<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    fn rest(&self) -> &'a [u8] {
        self.text.as_bytes().get(self.at..).unwrap_or_default()
    }

    fn skip_while(&mut self, skips: impl Fn(u8) -> bool) {
        self.at += self.rest().iter().take_while(|byte| skips(**byte)).count();
    }

    fn skip_string(&mut self) {
        self.at += 1;
        while let Some(distance) = memchr::memchr2(b'"', b'\\', self.rest()) {
            let is_end = self.rest().get(distance) == Some(&b'"');
            self.at += distance + if is_end { 1 } else { 2 };
            if is_end {
                return;
            }
        }
    }

    fn value(&mut self) -> &'a str {
        let (start, mut depth) = (self.at, 0_usize);
        while let Some(byte) = self.rest().first() {
            match byte {
                b'"' => self.skip_string(),
                b'[' | b'{' => (self.at, depth) = (self.at + 1, depth + 1),
                b']' | b'}' => (self.at, depth) = (self.at + 1, depth.saturating_sub(1)),
                _ if depth == 0 => self.skip_while(|byte| !b",]} \t\r\n".contains(&byte)),
                _ => self.skip_while(|byte| !matches!(byte, b'"' | b'[' | b']' | b'{' | b'}')),
            }
            if depth == 0 {
                break;
            }
        }
        self.text.get(start..self.at).unwrap_or_default()
    }
}

/// The items of the list that `json` starts with, or an object's keys and values in turn.
fn entries(json: &str, opening: char) -> impl Iterator<Item = &str> {
    let mut reader = Reader::new(json.strip_prefix(opening).unwrap_or_default());
    std::iter::from_fn(move || {
        reader.skip_while(|byte| matches!(byte, b',' | b':') || byte.is_ascii_whitespace());
        reader.rest().first().filter(|byte| !matches!(byte, b']' | b'}'))?;
        Some(reader.value())
    })
}

/// Nothing, unless `json` starts with a list.
pub(crate) fn items(json: &str) -> impl Iterator<Item = &str> {
    entries(json, '[')
}

/// Nothing, unless `json` starts with an object.
pub(crate) fn members(json: &str) -> impl Iterator<Item = (Cow<'_, str>, &str)> {
    let mut entries = entries(json, '{');
    std::iter::from_fn(move || Some((string(entries.next()?)?, entries.next()?)))
}

/// Each member of the object that `json` starts with, from its key to the end of its value.
pub(super) fn whole_members(json: &str) -> impl Iterator<Item = &str> {
    let mut entries = entries(json, '{');
    std::iter::from_fn(move || json.get(place_of(entries.next()?, json).start..place_of(entries.next()?, json).end))
}

/// Where `part`, which must be a slice of `whole`, stands in it.
pub(super) fn place_of(part: &str, whole: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}

/// The text of a JSON string. `None` for another kind of value.
pub(super) fn string(json: &str) -> Option<Cow<'_, str>> {
    match json.strip_prefix('"')?.strip_suffix('"')? {
        plain if !plain.contains('\\') => Some(plain.into()),
        _ => serde_json::from_str::<String>(json).ok().map(Cow::Owned),
    }
}

pub(super) struct Editor<'a> {
    reader: Reader<'a>,
    /// The edited form of the text before `copied`.
    edited: String,
    copied: usize,
    removes_space: bool,
}

/// Where an entry of a list or an object began, with the comma before it.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    at: usize,
    edited: usize,
    copied: usize,
}

impl<'a> Editor<'a> {
    pub(super) fn new(json: &'a str, removes_space: bool) -> Self {
        Self { reader: Reader::new(json), edited: String::new(), copied: 0, removes_space }
    }

    /// The text from the next value on.
    pub(super) fn ahead(&self) -> &'a str {
        self.reader.text.get(self.reader.at..).unwrap_or_default()
    }

    /// Passes a bracket or a colon, and the space around it.
    pub(super) fn punctuation(&mut self) {
        self.space();
        self.reader.at += 1;
        self.space();
    }

    /// Moves to the next entry, or past the closing bracket. The first entry that stays must have no comma.
    pub(super) fn next_entry(&mut self, follows_another: bool) -> Option<Entry> {
        self.space();
        let entry = Entry { at: self.reader.at, edited: self.edited.len(), copied: self.copied };
        match self.reader.rest().first()? {
            b']' | b'}' => {
                self.reader.at += 1;
                return None;
            }
            b',' => {
                self.reader.at += 1;
                if !follows_another {
                    self.replace(entry.at..self.reader.at, "");
                }
                self.space();
            }
            _ => {}
        }
        Some(entry)
    }

    /// Passes a whole value.
    pub(super) fn value(&mut self) -> &'a str {
        self.reader.value()
    }

    /// Puts a string in place of `passed`, which is the value that was passed last.
    pub(super) fn replace_value(&mut self, passed: &str, text: &str) {
        self.replace(self.reader.at - passed.len()..self.reader.at, "");
        match text.bytes().all(|byte| byte >= b' ' && !matches!(byte, b'"' | b'\\')) {
            true => self.edited.extend(["\"", text, "\""]),
            false => self.edited.push_str(&serde_json::to_string(text).unwrap_or_default()),
        }
    }

    /// Removes all that has been passed since `entry` began.
    pub(super) fn remove(&mut self, entry: Entry) {
        self.edited.truncate(entry.edited);
        self.copied = entry.copied;
        self.replace(entry.at..self.reader.at, "");
    }

    /// `None` if nothing was edited.
    pub(super) fn finish(mut self) -> Option<String> {
        (self.copied > 0).then(|| {
            self.replace(self.reader.text.len()..self.reader.text.len(), "");
            self.edited
        })
    }

    fn space(&mut self) {
        let start = self.reader.at;
        self.reader.skip_while(|byte| byte.is_ascii_whitespace());
        if self.removes_space && self.reader.at > start {
            self.replace(start..self.reader.at, "");
        }
    }

    fn replace(&mut self, place: Range<usize>, text: &str) {
        if self.edited.capacity() == 0 {
            // Hiding may lengthen the text. Room that stays unused takes no memory, whereas growing would copy.
            self.edited.reserve(2 * self.reader.text.len());
        }
        self.edited.push_str(self.reader.text.get(self.copied..place.start).unwrap_or_default());
        self.edited.push_str(text);
        self.copied = place.end;
    }
}
