//! The path of a template: constant text, `{name}`, which stays inside its segment, and `{name*}`, which has several.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::pairs::COMMA;
use super::value::scalar_text;
use super::{Findings, Mention, RESERVED};
use crate::error::quoted;
use crate::{ArgumentError, Arguments};

/// What the operator may write in a path, but a URI may not hold.
const UNFIT: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'[').add(b']').add(b'^').add(b'`').add(b'|');

#[derive(Debug)]
pub(super) struct PathTemplate {
    /// Encoded constant text, and the argument that follows it, with its `*`.
    parts: Vec<(String, Option<String>)>,
}

/// Splits text into constants, each with the name in the `{name}` that ends it.
pub(crate) fn placeholders(text: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    written_placeholders(text).map(|(constant, name)| (constant, name.map(bare)))
}

fn bare(name: &str) -> &str {
    name.strip_suffix('*').unwrap_or(name)
}

/// The value of a `{name*}` in a URL. `None` if a segment is empty, `.` or `..`, also where a backslash ends it.
pub(crate) fn encoded_segments(text: &str) -> Option<String> {
    let is_sound = text.split(['/', '\\']).all(|segment| !matches!(segment, "" | "." | ".."));
    let encoded = text.split('/').map(|segment| utf8_percent_encode(segment, RESERVED).to_string());
    is_sound.then(|| encoded.collect::<Vec<_>>().join("/"))
}

/// The same as [`placeholders`], with the `*` of each `{name*}`.
pub(crate) fn written_placeholders(text: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    text.split_inclusive('}').map(|part| match part.strip_suffix('}').and_then(|part| part.rsplit_once('{')) {
        Some((constant, name)) => (constant, Some(name)),
        None => (part, None),
    })
}

impl PathTemplate {
    pub fn compile(path: &str, findings: &mut Findings) -> Self {
        let constants = || placeholders(path).map(|(constant, _)| constant);
        let holds = |chars: &[char]| constants().any(|constant| constant.contains(chars));
        let is_dots = |segment| matches!(&*percent_decode_str(segment).decode_utf8_lossy(), "." | "..");
        let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
        let has_stray_percent = constants().any(|constant| !constant.split('%').skip(1).all(is_escape));
        let has_dollar = path.split('/').any(|segment| segment.starts_with("${"));
        for (broken, message) in [
            (!path.starts_with('/'), "`path` must start with `/`; it is appended to the upstream's URL"),
            (holds(&['?']), "`path` cannot hold `?`; put parameters under `query`"),
            (holds(&['#']), "`path` cannot hold `#`; remove it, or write `%23`"),
            (holds(&['\\']), "`path` cannot hold a backslash; write `/`"),
            (holds(&['{', '}']), "`path` has a brace without its partner; write an argument as `{name}`"),
            (has_dollar, "`path` takes an argument as `{name}`; remove the `$`, or write `%24`"),
            (path.chars().any(char::is_control), "`path` cannot hold a line break or a control character; remove it"),
            (path.split('/').any(is_dots), "`path` cannot have a `.` or `..` segment; write the path in full"),
            (path.starts_with('/') && path.contains("//"), "`path` has an empty segment; remove the second `/`"),
            (has_stray_percent, "`path` has a `%` that starts no escape; write `%25`"),
        ] {
            if broken {
                findings.fault(message);
            }
        }
        let compile = |(constant, name): (&str, Option<&str>)| {
            if let Some(name) = name {
                findings.mention(Mention::InPath(bare(name).to_owned()));
            }
            (utf8_percent_encode(constant, UNFIT).to_string(), name.map(str::to_owned))
        };
        Self { parts: written_placeholders(path).map(compile).collect() }
    }

    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().filter_map(|(_, name)| name.as_deref().map(bare))
    }

    pub fn fill(&self, arguments: &Arguments, lists: &[String], uri: &mut String) -> Result<(), ArgumentError> {
        for (constant, name) in &self.parts {
            uri.push_str(constant);
            let Some(written) = name else { continue };
            let name = bare(written);
            let refuse =
                |why: &str| ArgumentError(format!("argument {} is part of the path, so it {why}", quoted(name)));
            if name != written {
                let text = arguments.get(name).and_then(scalar_text).ok_or_else(|| refuse("must be a string"))?;
                let unsound = || refuse("cannot start or end with `/`, or have a segment that is empty, `.` or `..`");
                uri.push_str(&encoded_segments(&text).ok_or_else(unsound)?);
                continue;
            }
            let items = match arguments.get(name) {
                Some(list) if list.is_array() && lists.iter().any(|list| list == name) => {
                    COMMA.items(list).map_err(|why| ArgumentError(format!("argument {} {why}", quoted(name))))?
                }
                other => {
                    vec![other.and_then(scalar_text).ok_or_else(|| refuse("must be a string, a number or a boolean"))?]
                }
            };
            // Checking each value is enough: a segment can only be empty or all dots if one of its values is.
            if items.is_empty() || items.iter().any(|text| matches!(&**text, "" | "." | "..")) {
                return Err(refuse("cannot be empty, `.` or `..`"));
            }
            uri.push_str(&COMMA.join(&items));
        }
        Ok(())
    }
}
