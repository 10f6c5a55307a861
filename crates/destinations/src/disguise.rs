//! Undoes what a browser, a mail program or a Markdown renderer would undo before it follows a link.

use std::borrow::Cow;

use icu_properties::{CodePointSetData, props::DefaultIgnorableCodePoint};
use percent_encoding::percent_decode_str;
use unicode_normalization::{UnicodeNormalization, char::decompose_compatible};

/// How many layers of encoding are taken off.
const LAYERS: usize = 3;
/// The escapes of JSON and JavaScript, and the ways in which people make a link unclickable.
const SPELLINGS: [(&str, &str); 8] = [
    ("\\u002e", "."),
    ("\\x2e", "."),
    ("\\u002f", "/"),
    ("\\x2f", "/"),
    ("[.]", "."),
    ("(.)", "."),
    ("[dot]", "."),
    ("(dot)", "."),
];

/// `text` without its encodings and invisible characters. Its letters may have changed case.
pub(crate) fn undisguised(text: &str) -> Cow<'_, str> {
    let is_plain = |byte: u8| (byte > b' ') & (byte < 0x7f) & (byte != b'%') & (byte != b'&') & (byte != b'\\');
    let opens_spelling = |pair: &[u8; 2]| matches!(pair, [b'[' | b'(', b'.' | b'd' | b'D']);
    if text.bytes().fold(true, |all, byte| all & is_plain(byte)) && !text.as_bytes().array_windows().any(opens_spelling)
    {
        return text.into();
    }
    let mut plain = text.to_owned();
    for _ in 0..LAYERS {
        let decoded = percent_decode_str(&htmlize::unescape(&plain)).decode_utf8_lossy().into_owned();
        let next = with_ascii_dots(&decoded);
        if std::mem::replace(&mut plain, next) == plain {
            break;
        }
    }
    plain.make_ascii_lowercase();
    SPELLINGS
        .iter()
        .fold(plain, |text, (from, to)| if text.contains(from) { text.replace(from, to) } else { text })
        .into()
}

/// Browsers take the full stops of Chinese and Japanese for dots, but between words of those languages they end a
/// sentence.
fn with_ascii_dots(text: &str) -> String {
    let ignorable = CodePointSetData::new::<DefaultIgnorableCodePoint>();
    let seen = text.chars().filter(|c| !c.is_control() && (c.is_ascii() || !ignorable.contains(*c)));
    let mut characters = seen.map(|c| if c == '．' { '。' } else { c }).nfkc().peekable();
    let mut plain = String::with_capacity(text.len());
    while let Some(character) = characters.next() {
        let is_in_name = || plain.chars().next_back().is_some_and(|before| !is_ideographic(before));
        let is_dot = character == '。' && is_in_name() && characters.peek().is_some_and(|next| !is_ideographic(*next));
        plain.push(if is_dot { '.' } else { character });
    }
    plain
}

/// Whether it is another form of a character by which a link is recognised.
pub(crate) fn stands_for_sign(character: char) -> bool {
    let mut is_sign = false;
    if character >= '\u{2000}' && !matches!(character, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}') {
        decompose_compatible(character, |part| is_sign |= matches!(part, '.' | '。' | ':' | '/' | '\\' | '%' | '&'));
    }
    is_sign
}

/// Of the scripts that put no space between words.
pub(crate) fn is_ideographic(character: char) -> bool {
    matches!(character, '\u{2e80}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
}
