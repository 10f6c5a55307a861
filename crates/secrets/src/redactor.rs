//! Hides what one answer must not show: the credential that was sent, other secrets, and masked personal data.

use std::ops::Range;

use base64::{Engine, prelude::BASE64_STANDARD};
use memchr::memmem::Finder;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{HIDDEN, Mask, assignments, forms, replace::replace};

/// A shorter credential is hidden only as a whole word, because it could be a part of any other.
const DISTINCT_LENGTH: usize = 8;
const RESERVED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// What is known of the field that a text stands in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    Any,
    /// Some apps sign their cursors as JWTs.
    Cursor,
    /// Its digits are not a card's or a phone's.
    Id,
    /// The manifest lets it show secrets. The credential that was sent is hidden even so.
    Revealed,
}

pub struct Redactor<'a> {
    sent: Vec<Finder<'a>>,
    masks: &'a [Mask],
}

impl<'a> Redactor<'a> {
    /// `sent` are the credentials as the request carried them.
    pub fn new(sent: impl IntoIterator<Item = &'a str>, masks: &'a [Mask]) -> Self {
        let mut finders = Vec::new();
        for credential in sent.into_iter().filter(|credential| !credential.is_empty()) {
            finders.push(Finder::new(credential));
            finders.extend(other_spellings(credential).iter().map(|spelling| Finder::new(spelling).into_owned()));
        }
        Self { sent: finders, masks }
    }

    pub fn masks(&self) -> &[Mask] {
        self.masks
    }

    /// The text with `HIDDEN` for each thing that it must not show. `None` if there is none.
    pub fn hide(&self, text: &str, context: Context) -> Option<String> {
        let mut found = Vec::new();
        for finder in self.sent.iter().filter(|finder| finder.needle().len() <= text.len()) {
            let length = finder.needle().len();
            let places = finder.find_iter(text.as_bytes()).map(|start| start..start + length);
            found.extend(places.filter(|place| length >= DISTINCT_LENGTH || is_whole_word(text, place)));
        }
        if context != Context::Revealed {
            forms::find(text, context != Context::Cursor, &mut found);
            assignments::find(text, &mut found);
        }
        let is_opaque = matches!(context, Context::Cursor | Context::Id);
        for mask in self.masks.iter().filter(|mask| !is_opaque || **mask == Mask::Email) {
            mask.find(text, &mut found);
        }
        replace(text, found, HIDDEN)
    }
}

/// How an app may quote a credential: percent-encoded, or decoded if it was sent as `Basic`.
fn other_spellings(credential: &str) -> Vec<String> {
    let mut spellings = Vec::new();
    if let std::borrow::Cow::Owned(encoded) = utf8_percent_encode(credential, RESERVED_IN_URLS).into() {
        spellings.push(encoded);
    }
    let decoded = BASE64_STANDARD.decode(credential).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    if let Some((name, password)) = decoded.as_deref().and_then(|pair| pair.split_once(':')) {
        // Some apps take an API key as the name, with an empty or a fixed password.
        let is_key = name.len() >= 20 && !name.contains('@') && forms::has_digit(name);
        spellings.extend(is_key.then(|| name.to_owned()));
        spellings.extend((password.len() >= DISTINCT_LENGTH).then(|| password.to_owned()));
        spellings.extend(decoded);
    }
    spellings
}

fn is_whole_word(text: &str, place: &Range<usize>) -> bool {
    let (before, after) = (text.split_at(place.start).0, text.split_at(place.end).1);
    !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric)
}
