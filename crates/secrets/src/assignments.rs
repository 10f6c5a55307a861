//! Fields named like secrets in text: queries, `.env` and YAML files, headers, XML, and pieces of JSON.
//!
//! Prose and source code use the same words, and a text with a hidden value cannot be written back. So a value without
//! quotes counts only if it is placed or spelt like data.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use crate::{
    Name,
    forms::{has_digit, is_placeholder},
    is_secret_name, pattern,
};

const LONGEST_NAME: usize = 64;
/// A longer value is always hidden, so that no text is read again and again as a value that does not count.
const LONGEST_DOUBTFUL: usize = 200;
const NO_SECRET: [&str; 19] = [
    "true",
    "false",
    "yes",
    "no",
    "on",
    "off",
    "null",
    "nil",
    "none",
    "undefined",
    "string",
    "str",
    "required",
    "optional",
    "read",
    "write",
    "include",
    "omit",
    "same-origin",
];
const SCHEMES: [&str; 4] = ["bearer ", "basic ", "token ", "digest "];

/// The name of a pair, up to its `value`: in YAML, in XML's attributes or elements, or in a piece of JSON.
static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?i-u:name|key)["']? ?[:=>] ?["']?([A-Za-z0-9_.-]+)(?:["']|</[A-Za-z]+>)?[ ,\t\r\n]*["'<]?$"#)
});

/// Whether a value is a word such as `true` or `none`, which a field that is named like a secret may hold too.
pub fn is_no_secret(value: &str) -> bool {
    NO_SECRET.iter().any(|word| value.eq_ignore_ascii_case(word))
}

pub(crate) fn find(text: &str, found: &mut Vec<Range<usize>>) {
    let mut done = 0;
    for at in memchr::memchr3_iter(b'=', b':', b'>', text.as_bytes()) {
        if at >= done
            && let Some(value) = assigned(text, at)
        {
            done = value.end;
            found.push(value);
        }
    }
}

/// The secret that follows the separator at `at`.
fn assigned(text: &str, at: usize) -> Option<Range<usize>> {
    let (before, after) = text.split_at(at);
    let (lead, name, gap) = name_at_end(before, after.starts_with('>'));
    let kind = kind_of(lead, name);
    if !matches!(kind, Name::Secret | Name::Secrets) {
        return None;
    }
    let rest = after.strip_prefix("=>").or(after.strip_prefix(":=")).unwrap_or(after.split_at(1).1);
    let value = if after.starts_with('>') {
        element_text(rest)
    } else {
        let start = rest.strip_prefix("** ").unwrap_or(rest).trim_start_matches([' ', '\t']);
        // In `ask('Password: ', 1)` the quote ends the name's own string.
        if gap.is_empty() && ['"', '\''].iter().any(|quote| lead.ends_with(*quote) && start.starts_with(*quote)) {
            return None;
        }
        let place = Place {
            is_tight: after.starts_with('=') && gap.is_empty() && start.len() == rest.len(),
            opens_line: opens_line(lead),
            is_in_query: lead.ends_with(['?', '&']) || lead.ends_with("&amp;"),
            has_quoted_name: gap.contains(['"', '\'']),
        };
        quoted(start).or_else(|| block(start, lead)).or_else(|| unquoted(start, name, place))?
    };
    let is_count = kind == Name::Secrets || value.len() < 4;
    let is_harmless = is_placeholder(value)
        || is_no_secret(value.trim_end_matches([',', ';', ')', ':']))
        || (name == "PWD" && value.starts_with('/'))
        || (is_count && value.bytes().all(|byte| byte.is_ascii_digit()));
    let start = value.as_ptr().addr() - text.as_ptr().addr();
    (!is_harmless || value.len() > LONGEST_DOUBTFUL).then_some(start..start + value.len())
}

/// A name may go on before a space, as in `API key`, or be that of the pair whose value this is.
fn kind_of(lead: &str, name: &str) -> Name {
    let near = || lead.split_at(lead.floor_char_boundary(lead.len().saturating_sub(2 * LONGEST_NAME))).1;
    match Name::of(name) {
        Name::Label if name.eq_ignore_ascii_case("key") && lead.ends_with(' ') => {
            let word = near().trim_end().rsplit(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
            Name::of(&format!("{word} key"))
        }
        Name::Value => {
            LABEL.captures(near()).and_then(|found| found.get(1)).map_or(Name::Other, |it| Name::of(it.as_str()))
        }
        kind => kind,
    }
}

/// Splits off the name before a separator, and the quotes and spaces after it. Before `>` only a start tag has one.
fn name_at_end(before: &str, is_tag: bool) -> (&str, &str, &str) {
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.');
    let near = before.split_at(before.floor_char_boundary(before.len().saturating_sub(4 * LONGEST_NAME))).1;
    if is_tag {
        let tag = near.rsplit_once('<').map_or("", |(_, tag)| tag);
        let is_start = !tag.starts_with('/') && !tag.ends_with('/') && !tag.contains('>');
        let lead = before.split_at(before.len() - tag.len()).0;
        return (lead, if is_start { tag.split(' ').next().unwrap_or_default() } else { "" }, "");
    }
    let gap = near.bytes().rev().take_while(|byte| b"\"'\\]* \t".contains(byte)).count();
    let (named, gap) = before.split_at(before.len() - gap);
    let length = named.bytes().rev().take(LONGEST_NAME).take_while(is_in_name).count();
    let (lead, name) = named.split_at(named.len() - length);
    // In `\napiKey`, the `n` belongs to the escape. In `\token`, it may not.
    let name =
        name.strip_prefix(['n', 'r', 't']).filter(|rest| lead.ends_with('\\') && is_secret_name(rest)).unwrap_or(name);
    (lead, name, gap)
}

fn opens_line(lead: &str) -> bool {
    let lead = lead.strip_suffix("export ").unwrap_or(lead);
    lead.bytes().rev().find(|byte| !b" \t-".contains(byte)).is_none_or(|byte| byte == b'\n')
}

fn element_text(content: &str) -> &str {
    match content.trim_start().strip_prefix("<![CDATA[") {
        Some(data) => data.split("]]>").next().unwrap_or_default(),
        None => match content.split_once('<') {
            Some((text, after)) if after.starts_with('/') => text.trim(),
            _ => content.split_at(0).0,
        },
    }
}

/// What is inside the quotes, which are escaped in JSON that is quoted itself. An open quote ends with its line.
fn quoted(start: &str) -> Option<&str> {
    let opening = ["\"", "'", "\\\""].into_iter().find(|quote| start.starts_with(quote))?;
    let inside = start.split_at(opening.len()).1;
    let mut is_escaped = false;
    let end = inside.char_indices().find(|&(at, c)| {
        let ends = c == '\n' || (!is_escaped && inside.split_at(at).1.starts_with(opening));
        is_escaped = c == '\\' && !is_escaped;
        ends
    });
    Some(inside.split_at(end.map_or(inside.len(), |(at, _)| at)).0)
}

/// The lines of a YAML block, which are indented more than its name.
fn block<'a>(start: &'a str, lead: &str) -> Option<&'a str> {
    let lines = start.strip_prefix(['|', '>'])?.trim_start_matches(['-', '+', '\r']).strip_prefix('\n')?;
    let indent = lead.bytes().rev().take_while(|byte| b" -".contains(byte)).count();
    let is_inside = |line: &&str| line.bytes().take_while(|byte| *byte == b' ').count() > indent;
    Some(lines.split_at(lines.split_inclusive('\n').take_while(is_inside).map(str::len).sum()).0.trim())
}

#[derive(Clone, Copy)]
struct Place {
    /// `name=value`, with no space.
    is_tight: bool,
    opens_line: bool,
    is_in_query: bool,
    has_quoted_name: bool,
}

fn unquoted<'a>(start: &'a str, name: &str, place: Place) -> Option<&'a str> {
    let begins = |scheme: &&str| start.get(..scheme.len()).is_some_and(|word| word.eq_ignore_ascii_case(scheme));
    let scheme = SCHEMES.into_iter().find(begins);
    let start = start.split_at(scheme.map_or(0, str::len)).1;
    if place.opens_line && name.to_ascii_lowercase().ends_with("cookie") {
        return start.lines().next();
    }
    // A line of its own may hold any character, unless it goes on with more pairs.
    let is_separator = |at: usize, c: char| match c {
        '&' | ';' | ',' => place.is_in_query || !place.opens_line || begins_a_pair(start.split_at(at + 1).1),
        '"' | '\'' | '<' | '>' | '`' | '\\' | ')' | '}' => place.is_in_query || !place.opens_line,
        _ => c.is_whitespace(),
    };
    let end = start.char_indices().find(|&(at, c)| is_separator(at, c)).map_or(start.len(), |(at, _)| at);
    let (value, after) = start.split_at(end);
    let ends_line = after.trim_start_matches([' ', '\t']).chars().next().is_none_or(|c| "\r\n#".contains(c));
    let is_data = match value.trim_end_matches([',', ';']) {
        _ if value.len() > LONGEST_DOUBTFUL || place.is_in_query => true,
        bare if is_code(bare, name) => false,
        _ if place.is_tight => true,
        bare if bare.ends_with([')', ']']) || name.starts_with("self.") || name.starts_with("this.") => false,
        bare if place.has_quoted_name => has_digit(bare),
        bare if place.opens_line && ends_line && bare.len() == value.len() => true,
        bare => has_digit(bare) && bare.len() >= 6 || scheme.is_some() && bare.len() >= 12,
    };
    is_data.then_some(value)
}

fn begins_a_pair(text: &str) -> bool {
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_- ".contains(byte);
    text.bytes().take(LONGEST_NAME).find(|byte| !is_in_name(byte)) == Some(b'=')
}

/// A call, an index, a field, a comparison, a nested value, or a variable named like the field.
fn is_code(value: &str, name: &str) -> bool {
    let after_name = value.trim_start_matches(|c: char| c.is_ascii_alphabetic() || matches!(c, '_' | '.' | '$'));
    let is_name = after_name.is_empty();
    value.starts_with(['=', ':', '{', '['])
        || (after_name.starts_with(['(', '[', '<']) && !has_digit(value))
        || (is_name && (value.contains('.') || value.trim_start_matches('$') == name))
}
