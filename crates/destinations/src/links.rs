//! Finds whatever some program could make a link of. It has no list of top-level domains, so it errs towards finding.

use crate::{
    address::{Mail, Scheme, strip_prefix_in_any_case},
    disguise::{is_ideographic, stands_for_sign, undisguised},
};

/// Schemes that lead somewhere without `//`.
const SCHEMES: &str = "http https ftp ws wss file mailto tel sms xmpp sip data blob javascript vbscript callto \
    facetime skype whatsapp tg webcal intent bitcoin magnet";
/// Common endings of file names that are no top-level domain.
const FILE_ENDINGS: &str = "txt pdf doc docx xls xlsx ppt pptx odt ods rtf csv tsv json yaml yml toml xml html htm \
    css js jsx ts tsx go rb php cpp sql log ini cfg conf lock png jpg jpeg gif svg webp wav tar gz ics eml exe";

/// As in `//a`.
const LEAST_BYTES: usize = 3;
/// How many bytes of plain text are passed over at a time.
const STRIDE: usize = 32;

/// Each link as it is written, or a longer piece of `text` where it is not clear where the link ends.
pub fn links(text: &str) -> impl Iterator<Item = &str> {
    let mut follows_link = false;
    let in_words = words_with_signs(text).filter(|word| may_hold_link(word)).flat_map(move |word| {
        let found = links_in_word(word, follows_link);
        follows_link |= !found.is_empty();
        found
    });
    in_words.chain(broken_attributes(text))
}

/// What stands around a link in Markdown, HTML or prose.
pub(crate) fn is_bracket(character: char) -> bool {
    matches!(character, '<' | '>' | '(' | ')' | '[' | ']' | '{' | '}' | '"' | '`' | '|' | '“' | '”' | '«' | '»')
}

/// What may touch a word without being part of it.
pub(crate) fn is_punctuation(character: char) -> bool {
    matches!(character, '.' | ',' | ';' | ':' | '!' | '?' | '\'' | '*' | '_' | '~' | '‘' | '’')
}

/// Every link has one of these bytes, and not at its end. The last four begin the characters that can stand for a dot,
/// a colon or a slash. It has no branch, so that it is compiled to vector instructions.
fn is_sign([byte, next]: [u8; 2]) -> bool {
    let is_ascii_sign = (byte | 1 == b'/') | (byte == b':') | (byte == b'\\') | (byte == b'%') | (byte == b'&');
    let is_ascii_sign = is_ascii_sign | (byte == b'@');
    (is_ascii_sign | (byte | 1 == 0xe3) | (byte == 0xef) | (byte == 0xf0)) & (next != b' ') & (next != b'\n')
}

fn words_with_signs(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (bytes, sign) = (text.as_bytes(), first_sign(text.as_bytes())?);
        let (before, after) = bytes.split_at(sign);
        let start = before.iter().rposition(u8::is_ascii_whitespace).map_or(0, |space| space + 1);
        let end = after.iter().position(u8::is_ascii_whitespace).map_or(bytes.len(), |space| sign + space);
        let word = text.get(start..end)?;
        text = text.get(end..)?;
        Some(word)
    })
}

fn first_sign(bytes: &[u8]) -> Option<usize> {
    let (strides, next) = (bytes.as_chunks::<STRIDE>().0, bytes.get(1..)?.as_chunks::<STRIDE>().0);
    let is_plain = |(these, next): &(&[u8; STRIDE], &[u8; STRIDE])| {
        !these.iter().zip(*next).fold(false, |found, (byte, next)| found | is_sign([*byte, *next]))
    };
    let plain = STRIDE * strides.iter().zip(next).take_while(is_plain).count();
    Some(plain + bytes.get(plain..)?.array_windows().position(|pair| is_sign(*pair))?)
}

/// Spares the words of other languages the work of undoing disguises.
fn may_hold_link(word: &str) -> bool {
    let mut characters = word.chars().peekable();
    while let Some((character, next)) = characters.next().zip(characters.peek().copied()) {
        let may_go_on = || !is_ideographic(next) && !is_bracket(next);
        if matches!(character, '.' | ':' | '/' | '\\' | '%' | '&' | '@') || (stands_for_sign(character) && may_go_on())
        {
            return true;
        }
    }
    false
}

fn links_in_word(word: &str, follows_link: bool) -> Vec<&str> {
    let pieces = word.split(is_bracket).map(|piece| piece.trim_matches(is_punctuation));
    let found: Vec<_> = pieces.filter(|piece| is_link(&undisguised(piece))).map(plain_address).collect();
    // A renderer may read on past a bracket, a dot or a space, to another host or out of a known path.
    let (whole, is_split) = (undisguised(word), || word.contains(is_bracket));
    let names_user = || whole.rsplit_once('@').is_some_and(|(before, _)| before.contains("//"));
    let is_unclear = match found.is_empty() {
        _ if has_css_escape(word) => true,
        true if follows_link && climbs(&whole) => true,
        true => word.contains(is_markup) && (is_link(&whole) || is_link(&without_markup(&whole))),
        false => climbs(&whole) || (names_user() && is_split()),
    };
    if is_unclear { vec![word] } else { found }
}

/// Whether `path` has a `..` in it that leads up.
pub(crate) fn climbs(path: &str) -> bool {
    path.as_bytes().array_windows().any(|three| three == b"/..")
}

fn plain_address(link: &str) -> &str {
    let address = strip_prefix_in_any_case(link, "mailto:").or(link.strip_suffix("'s")).or(link.strip_suffix("’s"));
    address.filter(|address| Mail::parse(address).is_some()).unwrap_or(link)
}

/// For a dot, a slash or a colon. A space may end it, so the rest of its link can be in the next word.
fn has_css_escape(word: &str) -> bool {
    let mut escapes = word.split('\\').skip(1).map(|escape| escape.trim_start_matches('0'));
    escapes.any(|escape| escape.get(..2).is_some_and(|code| is_among("2e 2f 3a 5c", code)))
}

fn is_markup(character: char) -> bool {
    is_bracket(character) || matches!(character, '*' | '~')
}

/// As it reads once it is rendered. A mail program may make a link of that.
fn without_markup(word: &str) -> String {
    let mut parts = word.split('<');
    let outside_tags =
        parts.next().into_iter().chain(parts.map(|tag| tag.split_once('>').map_or("", |(_, rest)| rest)));
    outside_tags.flat_map(str::chars).filter(|character| !matches!(character, '*' | '~' | '`' | '>')).collect()
}

/// The links in quoted HTML attributes that have tabs or line breaks in them, which a browser removes.
fn broken_attributes(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices('=').filter_map(|(at, _)| {
        let after = text.get(at + 1..)?.trim_ascii_start();
        let quote = after.chars().next().filter(|quote| matches!(quote, '"' | '\''))?;
        let value = after.get(1..)?.split(quote).next()?.trim_ascii();
        value.split(' ').find(|word| word.contains(['\t', '\r', '\n']) && is_link(&undisguised(word)))
    })
}

/// `text` has no disguise left.
pub(crate) fn is_link(text: &str) -> bool {
    if text.len() < LEAST_BYTES {
        return false;
    }
    Scheme::split(text).0.is_some()
        || has_host(text)
        || has_scheme(text)
        || has_authority(text)
        || has_odd_host_after_user(text)
        || (text.contains('\\') && (has_authority(&text.replace('\\', "/")) || has_host(&text.replace('\\', ""))))
}

fn has_scheme(text: &str) -> bool {
    let mut parts = text.split(':').peekable();
    while let Some((before, after)) = parts.next().zip(parts.peek()) {
        let name =
            before.trim_end_matches('\\').rsplit(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
        if after.starts_with("//") || (!after.trim_matches(is_punctuation).is_empty() && is_among(SCHEMES, name)) {
            return true;
        }
    }
    false
}

/// `//host`, which is a link on whatever scheme the page has.
fn has_authority(text: &str) -> bool {
    text.match_indices("//").any(|(at, _)| {
        let (before, after) = text.split_at(at);
        let after = after.get(2..).unwrap_or_default();
        let follows_path = before.ends_with(char::is_alphanumeric);
        !follows_path && after.strip_prefix('/').unwrap_or(after).starts_with(|c| c != '/' && c != '!')
    })
}

/// `@` and an address as one number or in brackets, or a name with `。`. Before it can stand a known site and a space.
fn has_odd_host_after_user(text: &str) -> bool {
    text.split('@').skip(1).any(|host| {
        let digits = host.bytes().take_while(u8::is_ascii_digit).count();
        let is_number =
            digits >= 8 || (digits > 0 && host.get(digits..).is_some_and(|rest| rest.starts_with(['x', 'X', '.'])));
        is_number
            || host.starts_with('[')
            || host.split('。').skip(1).any(|label| label.starts_with(char::is_alphabetic))
    })
}

fn has_host(text: &str) -> bool {
    let (mut labels, mut numbers) = (text.split('.').peekable(), 0);
    while let Some((before, after)) = labels.next().zip(labels.peek()) {
        let ending = after.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').next().unwrap_or_default();
        let follows_name = before.ends_with(|c: char| c.is_alphanumeric() || !c.is_ascii() || "-_".contains(c));
        let is_domain = after.chars().take(2).filter(|c| c.is_alphabetic()).count() == 2;
        if follows_name && is_domain && !is_among(FILE_ENDINGS, ending) {
            return true;
        }
        // An IPv4 address has three dots between numbers.
        let is_digit = |c: char| c.is_ascii_digit();
        let so_far = if before.chars().all(is_digit) { numbers } else { 0 };
        numbers = if before.ends_with(is_digit) && after.starts_with(is_digit) { so_far + 1 } else { 0 };
        if numbers == 3 {
            return true;
        }
    }
    false
}

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}
