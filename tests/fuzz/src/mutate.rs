//! Changes an input by bytes, by words, by lines, or as a tree where it or one of its lines is JSON.

use std::ops::Range;

use fastrand::Rng;
use serde_json::{Value, json};

/// Pieces of text that are awkward in any format.
const TEXTS: &str = "|.|..|/|\\|\"|'|`|?|#|&|=|%|%2e|+| |,|;|:|[|]|{|}|(|)|\n|\r|\r\n|\t|\0|\u{c}|\u{85}|\u{2028}|\u{feff}|é|İ|😀|\\ud800|\\u0000";
const VALUES: &str = "null true false 0 -0 -1 1 1.5 1e999 4294967296 9007199254740993 18446744073709551615 \
                      18446744073709551616 [] {} [[]] [null] \"\"";

pub(crate) struct Mutator<'a> {
    rng: Rng,
    seeds: &'a [&'a [u8]],
    /// The format's own words, and the general ones.
    words: [Vec<&'a str>; 2],
}

impl<'a> Mutator<'a> {
    pub fn new(rng: Rng, seeds: &'a [&'a [u8]], dictionary: &'a str) -> Self {
        let general = TEXTS.split('|').chain(VALUES.split_whitespace()).collect();
        Self { rng, seeds, words: [dictionary.split_whitespace().collect(), general] }
    }

    pub fn change(&mut self, input: &mut Vec<u8>) {
        if self.rng.bool() && self.change_json(input).is_some() {
            return;
        }
        let separators: &[u8] = match self.rng.u8(..4) {
            0 => b"",
            1 => b"\n",
            _ => b" \n,:()[]{}\"'",
        };
        let (mut range, seed) =
            (self.span(input, separators), self.rng.choice(self.seeds).copied().unwrap_or_default());
        let new = match self.rng.u8(..12) {
            0 => vec![self.rng.u8(..)],
            1 | 2 => Vec::new(),
            3 => input.get(self.span(input, separators)).unwrap_or_default().repeat(self.rng.usize(1..70)),
            4..=6 => seed.get(self.span(seed, separators)).unwrap_or_default().to_vec(),
            7 | 8 => format!(" {} ", self.word()).into(),
            _ => self.word().into(),
        };
        match self.rng.u8(..32) {
            0 => range.end = input.len(),
            1..12 => range.end = range.start,
            12..22 if !range.is_empty() => range.end -= 1,
            _ => {}
        }
        input.splice(range, new);
    }

    /// One to three pieces in a row, each with the separator that ends it. Without separators, a piece is a byte.
    fn span(&mut self, input: &[u8], separators: &[u8]) -> Range<usize> {
        let is_end = |byte: &u8| separators.is_empty() || separators.contains(byte);
        let (before, _) = input.split_at(self.rng.usize(..=input.len()));
        let start = before.iter().rposition(is_end).map_or(0, |end| end + 1);
        let pieces = input.split_at(start).1.split_inclusive(is_end).take(self.rng.choice([1, 1, 2, 3]).unwrap_or(1));
        start..start + pieces.map(<[u8]>::len).sum::<usize>()
    }

    fn word(&mut self) -> &'a str {
        self.rng.choice(&self.words).and_then(|words| self.rng.choice(words)).copied().unwrap_or_default()
    }

    fn change_json(&mut self, input: &mut Vec<u8>) -> Option<()> {
        let line = self.span(input, b"\n");
        let (range, mut tree) = [0..input.len(), line].into_iter().find_map(|within| {
            let start = within.start + input.get(within.clone())?.iter().position(|byte| b"{[".contains(byte))?;
            let mut values = serde_json::Deserializer::from_slice(input.get(start..within.end)?).into_iter();
            let tree: Value = values.next()?.ok()?;
            let is_last = input.get(start + values.byte_offset()..within.end)?.trim_ascii().is_empty();
            is_last.then_some((start..start + values.byte_offset(), tree))
        })?;
        let other = match (self.rng.u8(..4), self.word()) {
            (0, _) => self.node(&mut tree)?.clone(),
            (_, word) => word.parse().unwrap_or_else(|_| word.into()),
        };
        match (self.rng.u8(..8), self.node(&mut tree)?) {
            (0..5, Value::String(text)) => {
                text.insert_str(text.floor_char_boundary(self.rng.usize(..=text.len())), self.word());
            }
            (0..4, Value::Array(items)) => items.insert(self.rng.usize(..=items.len()), other),
            (4, Value::Array(items)) => self.rng.shuffle(items),
            (0..4, Value::Object(members)) => drop(members.insert(self.word().into(), other)),
            (4, Value::Object(members)) => members.retain(|_, _| self.rng.u8(..4) > 0),
            (5, node) => *node = if self.rng.bool() { json!([node]) } else { json!({ self.word(): node }) },
            (_, node) => *node = other,
        }
        input.splice(range, tree.to_string().into_bytes());
        Some(())
    }

    fn node<'v>(&mut self, value: &'v mut Value) -> Option<&'v mut Value> {
        let children = value.as_array().map(Vec::len).or(value.as_object().map(|members| members.len())).unwrap_or(0);
        if children == 0 || self.rng.u8(..6) == 0 {
            return Some(value);
        }
        let index = self.rng.usize(..children);
        let child = match value {
            Value::Object(members) => members.values_mut().nth(index),
            list => list.get_mut(index),
        };
        self.node(child?)
    }
}
