//! Short digests, by which a later import tells a person's edits from the document's changes.

use aws_lc_rs::digest::{Context, SHA256};
use serde_json::Value;

/// The order of keys does not count.
pub fn exact(values: &[&Value]) -> String {
    of(values, true)
}

/// Ignores descriptions, as well as the order of keys.
pub fn meaning(values: &[&Value]) -> String {
    of(values, false)
}

fn of(values: &[&Value], with_wording: bool) -> String {
    let mut hash = Context::new(&SHA256);
    values.iter().for_each(|value| feed(&mut hash, value, with_wording));
    hex::encode(hash.finish().as_ref().first_chunk::<4>().unwrap_or(&[0; 4]))
}

fn feed(hash: &mut Context, value: &Value, with_wording: bool) {
    match value {
        Value::Object(entries) => {
            let counts = |(key, value): &(&String, &Value)| with_wording || *key != "description" || !value.is_string();
            let mut entries: Vec<_> = entries.iter().filter(counts).collect();
            entries.sort_unstable_by_key(|(key, _)| *key);
            hash.update(b"{");
            for (key, value) in entries {
                hash.update(key.as_bytes());
                hash.update(b"\0");
                feed(hash, value, with_wording);
            }
        }
        Value::Array(items) => {
            hash.update(b"[");
            items.iter().for_each(|item| feed(hash, item, with_wording));
        }
        scalar => hash.update(scalar.to_string().trim_end_matches(".0").as_bytes()),
    }
    hash.update(b"\0");
}
