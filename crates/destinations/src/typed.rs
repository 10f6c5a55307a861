//! Finds a destination in what a person wrote. It must stand there whole: a part of a word or an address is not typed.

use std::cell::OnceCell;

use crate::{
    MAX_DESTINATION_BYTES,
    address::{Mail, Web},
    disguise::is_ideographic,
    links::{is_bracket, is_punctuation, links},
};

/// How many punctuation marks may stand between a value and the space around it.
const MOST_MARKS: usize = 4;

pub struct Typed<'a> {
    messages: &'a [String],
    in_lower_case: OnceCell<Vec<String>>,
    addresses: OnceCell<Vec<Web<'a>>>,
}

impl<'a> Typed<'a> {
    pub fn new(messages: &'a [String]) -> Self {
        Self { messages, in_lower_case: OnceCell::new(), addresses: OnceCell::new() }
    }

    pub fn contains(&self, value: &str) -> bool {
        if self.messages.is_empty() || value.len() > MAX_DESTINATION_BYTES || !value.contains(char::is_alphanumeric) {
            return false;
        }
        if Mail::parse(value).is_some() {
            let fold = || self.messages.iter().map(|message| message.to_ascii_lowercase()).collect();
            return stands_in(self.in_lower_case.get_or_init(fold), &value.to_ascii_lowercase());
        }
        let read = || self.messages.iter().flat_map(|message| links(message)).filter_map(Web::parse).collect();
        stands_in(self.messages, value)
            || Web::parse(value).is_some_and(|web| self.addresses.get_or_init(read).iter().any(|it| it.covers(&web)))
    }
}

fn stands_in(messages: &[String], value: &str) -> bool {
    messages.iter().any(|message| {
        message.match_indices(value).any(|(at, _)| {
            let (before, rest) = message.split_at(at);
            let after = rest.get(value.len()..).unwrap_or_default();
            let after = after.strip_prefix("'s").or(after.strip_prefix("’s")).unwrap_or(after);
            is_edge(before.strip_suffix(['#', '@']).unwrap_or(before).chars().rev()) && is_edge(after.chars())
        })
    })
}

/// Whether a word ends where these characters begin.
fn is_edge(mut beyond: impl Iterator<Item = char>) -> bool {
    for _ in 0..=MOST_MARKS {
        match beyond.next() {
            None | Some(',' | ';' | '，') => return true,
            Some(next) if next.is_whitespace() || is_bracket(next) || is_ideographic(next) => return true,
            Some(next) if is_punctuation(next) => {}
            Some(_) => return false,
        }
    }
    false
}
