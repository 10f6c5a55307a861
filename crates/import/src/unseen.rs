//! Characters that a model reads and a person does not see.

use serde_json::Value;
use toolgate_domain::is_unprintable;

/// The variation selectors outside the basic plane are counted too, since a run of them can spell any text.
pub fn is_hidden(character: char) -> bool {
    (is_unprintable(character) && !matches!(character, '\n' | '\r' | '\t'))
        || ('\u{e0100}'..='\u{e01ef}').contains(&character)
}

/// Whether any text or key in the value has one.
pub fn is_in(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(is_hidden),
        Value::Array(items) => items.iter().any(is_in),
        Value::Object(entries) => entries.iter().any(|(key, value)| key.contains(is_hidden) || is_in(value)),
        _ => false,
    }
}

/// Some scripts and emoji need a joiner or a selector, or two. After an ASCII character, or in a longer run, they
/// could only spell a hidden text.
fn remove(text: &mut String) {
    let mut room = 0_u8;
    text.retain(|c| match c {
        _ if is_hidden(c) => false,
        '\u{200c}' | '\u{200d}' | '\u{fe00}'..='\u{fe0f}' => room.checked_sub(1).inspect(|left| room = *left).is_some(),
        _ => {
            room = if c.is_ascii() { 0 } else { 2 };
            true
        }
    });
}

/// Takes them out of every title and description.
pub fn remove_from_prose(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(remove_from_prose),
        Value::Object(entries) => {
            for (key, member) in entries {
                match (key.as_str(), member) {
                    ("title" | "description", Value::String(text)) => remove(text),
                    (_, member) => remove_from_prose(member),
                }
            }
        }
        _ => {}
    }
}

/// The text for one line of a terminal, so that it can neither hide words nor pass for another line.
pub fn spelt(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || is_hidden(c) { line.extend(c.escape_default()) } else { line.push(c) }
    }
    line
}
