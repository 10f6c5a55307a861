//! What differs between a server's tool as the manifest has it and as it is now, since an update takes its new pin.

use serde_json::Value;

use crate::document::Lenient;
use crate::names::clip;
use crate::tool::digest_of;

/// Gives no line if the pin is the same. `hints` are the old and the new.
pub fn of(theirs: &Value, fresh: &Value, [old_hints, hints]: [&str; 2]) -> Vec<String> {
    if theirs.at("call").at("pin") == fresh.at("call").at("pin") {
        return Vec::new();
    }
    let digest = |tool: &Value, index| tool.at("imported").text("digest").split('-').nth(index).map(str::to_owned);
    // What a person has edited is no longer the server's old text.
    let was = |index, keys| if digest(theirs, index) == digest_of(theirs, keys) { "was" } else { "is in your edit" };
    let mut lines = Vec::new();
    if digest(theirs, 2) != digest(fresh, 2) {
        lines.push(format!("the description {}: {}", was(2, &["description"]), theirs.text("description")));
        lines.push(format!("the description is now: {}", fresh.text("description")));
    }
    if digest(theirs, 1) != digest(fresh, 1) {
        let was = was(1, &["input", "request"]);
        let [old, new] = [theirs, fresh].map(|tool| tool.at("input"));
        let names = old.entries("properties").chain(new.entries("properties")).map(|(name, _)| name);
        let [old_required, required] = [old, new].map(|it| it.texts("required").collect::<indexmap::IndexSet<_>>());
        for name in names.collect::<indexmap::IndexSet<_>>() {
            let [before, after] = [(old, &old_required), (new, &required)].map(|(input, required)| {
                input.at("properties").get(name).map(|schema| (required.contains(&**name), schema))
            });
            if before != after {
                lines.push(format!("the argument `{name}` {was} {}, and is now {}", shown(before), shown(after)));
            }
        }
    }
    if old_hints != hints {
        let [before, after] = [old_hints, hints].map(|it| if it.is_empty() { "none" } else { it });
        lines.push(format!("the hints were: {before}"));
        lines.push(format!("the hints are now: {after}"));
    }
    if lines.is_empty() {
        lines.push("another part differs, such as its title, a nested schema or the schema of its answer".to_owned());
    }
    lines
}

fn shown(argument: Option<(bool, &Value)>) -> String {
    let Some((is_required, schema)) = argument else { return "absent".to_owned() };
    format!("{} {}", if is_required { "required" } else { "optional" }, clip(&schema.to_string(), 400))
}
