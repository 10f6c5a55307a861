//! Personal data, which is hidden only where a manifest asks for it.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::{names::Words, pattern};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mask {
    Email,
    Card,
    Iban,
    Phone,
}

static EMAIL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[\pL\pN_][\pL\pN._%+'-]*(?:@|%40)[\pL\pN][\pL\pN.-]*\.\pL{2,}"));
static CARD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\b(?:[2-6][0-9]{3}(?:[ -][0-9]{4}){3}|3[0-9]{3}[ -][0-9]{6}[ -][0-9]{4,5}|[2-6][0-9]{12,18})\b")
});
static IBAN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b[A-Za-z]{2}[0-9]{2}(?: ?[A-Za-z0-9]{4}){2,7}(?: ?[A-Za-z0-9]{1,3})?\b"));
static PHONE: LazyLock<Regex> = LazyLock::new(|| {
    let international = r"\+[1-9](?:[ .()/-]{0,2}[0-9]){6,14}\b";
    let north_american = r"(?:\b1[ .-])?(?:\([0-9]{3}\) ?|\b[0-9]{3}[ .-])[0-9]{3}[ .-][0-9]{4}\b";
    let national = r"\b0[1-9][0-9]{0,3}[ /](?: ?[0-9]){6,9}\b";
    pattern(&[international, north_american, national].join("|"))
});

impl Mask {
    pub const ALL: [Self; 4] = [Self::Email, Self::Card, Self::Iban, Self::Phone];

    pub fn name(self) -> &'static str {
        match self {
            Self::Email => "email",
            Self::Card => "card",
            Self::Iban => "iban",
            Self::Phone => "phone",
        }
    }

    /// Whether a field of this name holds such data. Bare digits could otherwise not be told from an id.
    pub fn is_named_by(self, name: &str) -> bool {
        let mut words = Words(name.as_bytes());
        let last = words.next().unwrap_or_default();
        let is_number = matches!(last.as_bytes(), b"number" | b"numbers" | b"no" | b"num");
        let subject = if is_number { words.next().unwrap_or_default() } else { last };
        match self {
            Self::Phone => {
                matches!(subject.as_bytes(), b"phone" | b"phones" | b"telephone" | b"tel" | b"mobile" | b"fax")
            }
            Self::Card => matches!(subject.as_bytes(), b"card" | b"cc" if is_number),
            Self::Email | Self::Iban => false,
        }
    }

    pub(crate) fn find(self, text: &str, found: &mut Vec<Range<usize>>) {
        let regex = match self {
            Self::Email if memchr::memchr2(b'@', b'%', text.as_bytes()).is_none() => return,
            Self::Email => &EMAIL,
            Self::Card => &CARD,
            Self::Iban => &IBAN,
            Self::Phone => &PHONE,
        };
        found.extend(regex.find_iter(text).filter_map(|candidate| {
            let Range { start, end } = candidate.range();
            let length = match self {
                Self::Email if is_file_name(candidate.as_str()) => return None,
                Self::Email => candidate.len(),
                _ if is_part_of_more(text.split_at(start).0, text.split_at(end).1) => return None,
                Self::Card => passes_luhn(candidate.as_str()).then_some(candidate.len())?,
                Self::Iban => iban_length(candidate.as_str())?,
                Self::Phone => candidate.len(),
            };
            Some(start..start + length)
        }));
    }
}

/// As in `logo@2x.png`. None of these endings is a top-level domain.
fn is_file_name(address: &str) -> bool {
    [".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp"].iter().any(|ending| address.ends_with(ending))
}

/// Whether digits go on into a UUID, a decimal or a version.
fn is_part_of_more(before: &str, after: &str) -> bool {
    matches!(before.as_bytes(), [.., b'0'..=b'9', b'-' | b'.'])
        || matches!(after.as_bytes(), [b'-' | b'.', b'0'..=b'9', ..])
        || before.ends_with(|c: char| c.is_ascii_alphanumeric())
}

fn passes_luhn(number: &str) -> bool {
    let digits = number.chars().rev().filter_map(|c| c.to_digit(10));
    let weighted = digits.zip([1, 2].into_iter().cycle()).map(|(digit, weight)| digit * weight);
    weighted.map(|product| product / 10 + product % 10).sum::<u32>() % 10 == 0
}

/// The pattern may have taken in the words after an IBAN, so each shorter reading is tried too.
fn iban_length(candidate: &str) -> Option<usize> {
    let mut lengths = [candidate.len()].into_iter().chain(candidate.rmatch_indices(' ').map(|(at, _)| at));
    lengths.find(|&length| {
        let Some((country, account)) = candidate.split_at(length).0.split_at_checked(4) else { return false };
        let values = account.chars().chain(country.chars()).filter_map(|c| c.to_digit(36));
        account.len() >= 11 && values.fold(0, |rest, value| (rest * if value > 9 { 100 } else { 10 } + value) % 97) == 1
    })
}
