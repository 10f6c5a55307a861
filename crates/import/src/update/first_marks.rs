//! Marks a manifest whose import wrote no marks. This happens once, so a mark that is then removed stays away.

use std::collections::HashSet;

use serde_json::Value;

use crate::document::Lenient;
use crate::draft::operation_of;
use crate::{Summary, marks};

/// The manifest with the marks of a new import, wherever a person has written none.
pub fn added_to(manifest: Value, summary: &mut Summary) -> Value {
    if manifest.at("imported").flag("marked") {
        return manifest;
    }
    let mut marked = manifest.clone();
    let schemas = manifest.at("schemas").as_object().cloned().unwrap_or_default();
    let mut upstreams = HashSet::new();
    let tools = marked.get_mut("tools").and_then(Value::as_object_mut).into_iter().flatten();
    for (_, tool) in tools.filter(|(_, tool)| !operation_of(tool).is_empty()) {
        upstreams.insert(tool.text("upstream").to_owned());
        if tool.get("sends_to").is_none() {
            marks::set(tool, &schemas);
        }
    }
    for (name, upstream) in marked.get_mut("upstreams").and_then(Value::as_object_mut).into_iter().flatten() {
        // A tool may leave out the name of the only upstream.
        if let (true, Value::Object(keys)) = (upstreams.contains(name) || upstreams.contains(""), upstream) {
            keys.entry("untrusted").or_insert(true.into());
        }
    }
    summary.has_new_marks = marked != manifest;
    marked
}
