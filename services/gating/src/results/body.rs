//! Turns the bytes of a reply into text, and tells JSON from other text, and text from a file.

use std::{borrow::Cow, sync::LazyLock};

use encoding_rs::{Encoding, UTF_8};
use http::{
    HeaderMap,
    header::{CONTENT_LENGTH, CONTENT_TYPE, TRANSFER_ENCODING},
};
use mime::Mime;
use regex::Regex;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;
use toolgate_policy::{BodyFault, Reply};
use toolgate_secrets::pattern;

pub(super) const DAMAGED: &str = "Some bytes of the app's answer are not the text that they claim to be, and U+FFFD \
    stands for them. Never write it back as if it were exact.";

/// A pair of surrogates, an escaped backslash, or a surrogate alone, which is the only match of six bytes.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\\(?:u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}|\\|u[dD][89a-fA-F][[:xdigit:]]{2})")
});
static XML_ENCODING: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^<\?xml[^>]*?encoding *= *["']([A-Za-z0-9._-]+)"#));

pub(super) enum Body {
    Empty,
    /// One well-formed value, with no white space around it and no surrogate alone.
    Json(String),
    Text(String),
    Binary(Vec<u8>),
}

/// The body, and whether any of it was not the text that it claimed to be and has become U+FFFD.
pub(super) fn read(headers: &HeaderMap, bytes: Vec<u8>) -> Result<(Body, bool), BodyFault> {
    let media_type = header_text(headers, CONTENT_TYPE);
    let encoding = Encoding::for_bom(&bytes).map(|(encoding, _)| encoding);
    let encoding = encoding.or_else(|| declared_encoding(media_type, &bytes)).unwrap_or(UTF_8);
    // A PDF may be all ASCII.
    if bytes.starts_with(b"%PDF-") || (encoding.is_ascii_compatible() && memchr::memchr(0, &bytes).is_some()) {
        return Ok((Body::Binary(bytes), false));
    }
    let (text, is_damaged, bytes) = to_text(encoding, bytes);
    let bare = text.trim_ascii();
    let is_textual = ["text/", "json", "xml", "charset"].iter().any(|kind| media_type.contains(kind));
    let body = match serde_json::from_str::<IgnoredAny>(bare) {
        _ if bare.is_empty() => Body::Empty,
        Ok(_) => {
            let json = if bare.len() == text.len() { text } else { bare.into() };
            let repaired = without_lone_surrogates(&json);
            let is_damaged = is_damaged || repaired.is_some();
            return Ok((Body::Json(repaired.unwrap_or(json)), is_damaged));
        }
        Err(error) if error.is_eof() && bare.starts_with(['{', '[']) && should_be_whole(headers) => {
            return Err(BodyFault::CutOff);
        }
        Err(_) if text.contains('\0') || (is_damaged && !is_textual) => return Ok((Body::Binary(bytes), false)),
        Err(_) => Body::Text(text),
    };
    Ok((body, is_damaged))
}

/// A rule's read is decoded like any answer. It is not filtered, because nothing of it is shown.
pub(crate) fn as_utf8(Reply { status, headers, body }: Reply) -> Reply {
    let body = body.and_then(|bytes| match read(&headers, bytes)?.0 {
        Body::Json(text) | Body::Text(text) => Ok(text.into_bytes()),
        Body::Empty | Body::Binary(_) => Ok(Vec::new()),
    });
    Reply { status, headers, body }
}

/// The JSON that a string holds, if it is a list, an object or a string again.
pub(super) fn quoted_json(text: &str) -> Option<Cow<'_, str>> {
    let bare = Some(text.trim_ascii()).filter(|bare| bare.starts_with(['{', '[', '"']))?;
    serde_json::from_str::<IgnoredAny>(bare).ok()?;
    Some(without_lone_surrogates(bare).map_or(bare.into(), Cow::Owned))
}

/// The JSON objects that stand in a text, such as a log or a message.
pub(super) fn objects_in(text: &str) -> impl Iterator<Item = &str> {
    // A start that leads to no object may have had all the rest read, so what such starts cost is bounded.
    let (mut from, mut budget) = (0, 4 * text.len());
    std::iter::from_fn(move || {
        loop {
            from += memchr::memchr(b'{', text.as_bytes().get(from..)?)? + 1;
            if !text.split_at(from).1.trim_ascii_start().starts_with('"') {
                continue;
            }
            let rest = text.split_at(from - 1).1;
            match <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(rest)) {
                Ok(object) if !ESCAPE.find_iter(object.get()).any(|escape| escape.len() == 6) => {
                    from += object.get().len() - 1;
                    return Some(object.get());
                }
                Ok(object) => budget = budget.checked_sub(object.get().len())?,
                Err(error) => {
                    let read =
                        rest.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum::<usize>();
                    budget = budget.checked_sub(read + error.column())?;
                }
            }
        }
    })
}

/// Whether each line of a text is a JSON object.
pub(super) fn is_json_lines(text: &str) -> bool {
    let is_object = |line: &str| objects_in(line).next().is_some_and(|object| object.len() == line.len());
    text.lines().map(str::trim_ascii).all(|line| line.is_empty() || is_object(line))
}

pub(super) fn header_text(headers: &HeaderMap, name: http::HeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// A body with no stated length ends when the connection does, so only its syntax shows that it was cut off.
fn should_be_whole(headers: &HeaderMap) -> bool {
    header_text(headers, CONTENT_TYPE).contains("json")
        || !(headers.contains_key(CONTENT_LENGTH) || headers.contains_key(TRANSFER_ENCODING))
}

/// The text, whether it is damaged, and the bytes again unless they are that text.
fn to_text(encoding: &'static Encoding, bytes: Vec<u8>) -> (String, bool, Vec<u8>) {
    let bytes = match encoding == UTF_8 && Encoding::for_bom(&bytes).is_none() {
        true => match String::from_utf8(bytes) {
            Ok(text) => return (text, false, Vec::new()),
            Err(invalid) => invalid.into_bytes(),
        },
        false => bytes,
    };
    let (text, _, is_damaged) = encoding.decode(&bytes);
    (text.into_owned(), is_damaged, bytes)
}

fn declared_encoding(media_type: &str, bytes: &[u8]) -> Option<&'static Encoding> {
    let media_type = media_type.contains(';').then(|| media_type.parse::<Mime>().ok()).flatten();
    if let Some(charset) = media_type.as_ref().and_then(|media_type| media_type.get_param(mime::CHARSET)) {
        return Encoding::for_label_no_replacement(charset.as_str().as_bytes());
    }
    let prolog = String::from_utf8_lossy(bytes.starts_with(b"<?xml").then(|| bytes.get(..100).unwrap_or(bytes))?);
    // A prolog that could be read as ASCII is not in UTF-16, whatever it says.
    Encoding::for_label_no_replacement(XML_ENCODING.captures(&prolog)?.get(1)?.as_str().as_bytes())
        .map(Encoding::output_encoding)
}

/// JSON allows half a surrogate pair, but it is no character, and some clients cannot read a reply that holds one.
pub(crate) fn without_lone_surrogates(json: &str) -> Option<String> {
    // The pattern stops at every escape, and JSON inside a string has many.
    memchr::memmem::find(json.as_bytes(), br"\u")?;
    let mut lone = ESCAPE.find_iter(json).filter(|escape| escape.len() == 6).peekable();
    lone.peek()?;
    let mut repaired = json.to_owned();
    lone.for_each(|escape| repaired.replace_range(escape.range(), r"\ufffd"));
    Some(repaired)
}
