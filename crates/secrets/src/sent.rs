//! Finds the credential that was sent, however an app has escaped it. Escapes leave letters and digits alone, so those
//! are sought in order, with any escapes where the credential has other characters.

use std::ops::Range;

use base64::{Engine, prelude::BASE64_STANDARD};
use memchr::memmem::Finder;

use crate::forms::has_digit;

/// A shorter credential is hidden only as a whole word, because it could be a part of any other.
const DISTINCT_LENGTH: usize = 8;
/// With fewer letters and digits, a credential is sought only as it is.
const DISTINCT_LETTERS: usize = 7;
/// As in `&CloseCurlyQuote;`.
const LONGEST_ENTITY: usize = 20;

pub(crate) struct Sent {
    whole: String,
    /// Finds its first run of letters and digits, or all of it if it is short.
    start: Finder<'static>,
    /// How many bytes stand before that run.
    lead: usize,
    letters: usize,
}

impl Sent {
    /// The credential, and its parts if it was sent as `Basic`.
    pub(crate) fn spellings(credential: &str) -> Vec<Self> {
        let mut all = vec![Self::new(credential)];
        let decoded = BASE64_STANDARD.decode(credential).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        if let Some((name, password)) = decoded.as_deref().and_then(|pair| pair.split_once(':')) {
            // Some apps take an API key as the name, with an empty or a fixed password.
            let is_key = name.len() >= 20 && !name.contains('@') && has_digit(name);
            all.extend(is_key.then(|| Self::new(name)));
            all.extend((password.len() >= DISTINCT_LENGTH).then(|| Self::new(password)));
            all.extend(decoded.as_deref().filter(|_| !password.is_empty()).map(Self::new));
        }
        all
    }

    fn new(whole: &str) -> Self {
        let letters = whole.bytes().filter(u8::is_ascii_alphanumeric).count();
        let start = runs(whole).find(|run| letters >= DISTINCT_LETTERS && !run.is_empty()).unwrap_or(whole);
        let lead = start.as_ptr().addr() - whole.as_ptr().addr();
        Self { whole: whole.into(), start: Finder::new(start).into_owned(), lead, letters }
    }

    pub(crate) fn find(&self, text: &[u8], found: &mut Vec<Range<usize>>) {
        let mut from = 0;
        while text.len() - from >= self.letters
            && let Some(distance) = self.start.find(text.split_at(from).1)
        {
            let place = self.place_at(text, from + distance);
            from = place.as_ref().map_or(from + distance + 1, |place| place.end);
            found.extend(place);
        }
    }

    fn place_at(&self, text: &[u8], at: usize) -> Option<Range<usize>> {
        let start = at.saturating_sub(self.lead);
        let exact = start..start + self.whole.len();
        if text.get(exact.clone()) == Some(self.whole.as_bytes()) {
            return (self.whole.len() >= DISTINCT_LENGTH || is_whole_word(text, &exact)).then_some(exact);
        }
        let mut rest = text.get(at..).filter(|_| self.letters >= DISTINCT_LETTERS)?;
        let mut gap = 0;
        for run in runs(self.whole.split_at(self.lead).1) {
            if !run.is_empty() {
                // A character has up to four bytes, and each may have an escape of its own.
                rest = after_run(rest, run.as_bytes(), 4 * gap)?;
                gap = 0;
            }
            gap += 1;
        }
        Some(at..text.len() - rest.len())
    }
}

fn runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric())
}

/// What follows `run`, if `text` starts with it after at most so many escapes.
fn after_run<'a>(mut text: &'a [u8], run: &[u8], escapes: usize) -> Option<&'a [u8]> {
    for _ in 0..escapes {
        if text.starts_with(run) {
            break;
        }
        text = match text {
            [b'%', b'2', b'5', rest @ ..] | [b'%' | b'&', rest @ ..] if rest.starts_with(run) => rest,
            [b'%', b'2', b'5', _, _, rest @ ..] | [b'%', _, _, rest @ ..] => rest,
            [b'\\', b'u', _, _, _, _, rest @ ..] | [b'\\', b'x', _, _, rest @ ..] => rest,
            [b'&', rest @ ..] => {
                rest.split_at(rest.iter().take(LONGEST_ENTITY).position(|byte| *byte == b';').unwrap_or(0)).1
            }
            [other, rest @ ..] if !other.is_ascii_alphanumeric() => rest,
            _ => return None,
        };
    }
    text.strip_prefix(run)
}

fn is_whole_word(text: &[u8], place: &Range<usize>) -> bool {
    // A character has up to four bytes.
    let sides = [place.start.saturating_sub(4)..place.start, place.end..text.len().min(place.end + 4)];
    let [before, after] = sides.map(|side| String::from_utf8_lossy(text.get(side).unwrap_or_default()));
    !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric)
}
