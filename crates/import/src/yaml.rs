//! Writes block YAML one entry at a time, so that comments can stand between entries. Any text reads back the same.

use serde_json::Value;

use crate::names::among;
use crate::unseen::is_hidden;

pub fn entry(out: &mut String, indent: usize, key: &str, value: &Value) {
    out.extend(std::iter::repeat_n(' ', indent));
    member(out, indent, key, value);
}

/// `key: value` on one line, for a mapping that is written in braces.
pub fn in_braces(key: &str, value: &Value) -> String {
    format!("{}: {}", text(key, true), flow(value))
}

fn flow(value: &Value) -> String {
    match value {
        Value::Object(entries) => {
            format!("{{ {} }}", Vec::from_iter(entries.iter().map(|(key, value)| in_braces(key, value))).join(", "))
        }
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(flow)).join(", ")),
        Value::String(it) => text(it, true),
        _ => value.to_string(),
    }
}

fn member(out: &mut String, indent: usize, key: &str, value: &Value) {
    out.push_str(&text(key, false));
    out.push(':');
    match one_line(value) {
        Some(line) => out.extend([" ", &line, "\n"]),
        None => {
            out.push('\n');
            out.extend(std::iter::repeat_n(' ', indent + 2));
            block(out, indent + 2, value);
        }
    }
}

/// The first line is already indented.
fn block(out: &mut String, indent: usize, value: &Value) {
    let start_line =
        |out: &mut String, index| out.extend(std::iter::repeat_n(' ', if index == 0 { 0 } else { indent }));
    for (index, (key, value)) in value.as_object().into_iter().flatten().enumerate() {
        start_line(out, index);
        member(out, indent, key, value);
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        start_line(out, index);
        out.push_str("- ");
        match one_line(item) {
            Some(line) => out.extend([&line, "\n"]),
            None => block(out, indent + 2, item),
        }
    }
}

fn one_line(value: &Value) -> Option<String> {
    match value {
        Value::Object(entries) => entries.is_empty().then(|| "{}".to_owned()),
        Value::Array(items) if items.iter().any(|item| item.is_object() || item.is_array()) => None,
        Value::Array(_) => Some(flow(value)).filter(|line| line.len() <= 80),
        _ => Some(scalar(value)),
    }
}

pub fn scalar(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |it| text(it, false))
}

fn text(text: &str, in_brackets: bool) -> String {
    let marks = if in_brackets { "_-./$" } else { "_-./$ ,(){}'`;+=" };
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || "_/$".contains(c))
        && !text.ends_with(' ')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
        && !(text.len() < 9 && among("true false null yes no on off y n nan inf infinity", &text.to_ascii_lowercase()));
    if is_plain {
        return text.to_owned();
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            // What a reviewer could not see is spelled out.
            _ if c != '\'' && (c.escape_debug().len() > 1 || is_hidden(c)) => quoted.push_str(&match u32::from(c) {
                code @ ..0x1_0000 => format!("\\u{code:04x}"),
                code => format!("\\U{code:08x}"),
            }),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}
