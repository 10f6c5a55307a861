//! Hides what one answer must not show: the credential that was sent, other secrets, and masked personal data.

use std::cell::LazyCell;

use crate::{HIDDEN, Mask, assignments, forms, replace::replace, sent::Sent};

/// No card, IBAN or phone number has fewer.
const FEWEST_DIGITS: usize = 7;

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
    sent: Vec<Sent>,
    masks: &'a [Mask],
}

impl<'a> Redactor<'a> {
    /// `sent` are the credentials as the request carried them.
    pub fn new(sent: impl IntoIterator<Item = &'a str>, masks: &'a [Mask]) -> Self {
        Self { sent: sent.into_iter().filter(|it| !it.is_empty()).flat_map(Sent::spellings).collect(), masks }
    }

    pub fn masks(&self) -> &[Mask] {
        self.masks
    }

    /// Whether a credential that was sent stands in `bytes`, which need not be text.
    pub fn has_sent(&self, bytes: &[u8]) -> bool {
        let mut found = Vec::new();
        self.sent.iter().for_each(|credential| credential.find(bytes, &mut found));
        !found.is_empty()
    }

    /// The text with `HIDDEN` for each thing that it must not show. `None` if there is none.
    pub fn hide(&self, text: &str, context: Context) -> Option<String> {
        let mut found = Vec::new();
        self.sent.iter().for_each(|credential| credential.find(text.as_bytes(), &mut found));
        if context != Context::Revealed {
            forms::find(text, context != Context::Cursor, &mut found);
            assignments::find(text, &mut found);
        }
        let is_opaque = matches!(context, Context::Cursor | Context::Id);
        let may_hold_a_number =
            LazyCell::new(|| !is_opaque && text.bytes().filter(u8::is_ascii_digit).count() >= FEWEST_DIGITS);
        for mask in self.masks.iter().filter(|mask| **mask == Mask::Email || *may_hold_a_number) {
            mask.find(text, &mut found);
        }
        replace(text, found, HIDDEN)
    }
}
