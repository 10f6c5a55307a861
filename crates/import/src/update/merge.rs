//! Weighs a person's version of a tool or a schema against the document's. Where both changed, the person's stays.

use std::collections::HashMap;

use serde_json::{Map, Value};

use crate::document::Lenient;
use crate::draft::schema_digest;
use crate::tool::{KEY_GROUPS, digest_of};
use crate::{Summary, marks, references};

/// Where a tool's digests have that of its `result`.
const RESULT: usize = 3;

/// The merged schemas, and for each whose meaning changed in the document, the schema in which it did.
pub fn schemas(
    old: &Value,
    fresh: Map<String, Value>,
    summary: &mut Summary,
) -> (Map<String, Value>, HashMap<String, String>) {
    let mut merged = old.at("schemas").as_object().cloned().unwrap_or_default();
    let mut changed = Vec::new();
    for (name, schema) in fresh {
        let (recorded, digest) = (old.at("imported").at("schemas").text(&name), schema_digest(&schema));
        match merged.get(&name) {
            Some(_) if recorded == digest => continue,
            Some(_) if recorded.split('-').next() != digest.split('-').next() => {
                changed.push((name.clone(), name.clone()))
            }
            _ => {}
        }
        if merged.get(&name).is_some_and(|theirs| schema_digest(theirs) != recorded) {
            summary.notes.insert(format!("the schema `{name}` changed in the document, but your edited one is kept"));
        } else {
            merged.insert(name, schema);
        }
    }
    let changed = references::spread(&merged, changed);
    (merged, changed)
}

/// The merged tool, and what there is to say about it. `has_new_claims` if what a server says of its risk has changed.
pub fn tool(
    theirs: &Value,
    fresh: &Value,
    changed_schema: Option<&String>,
    has_new_claims: bool,
) -> (Value, Vec<String>) {
    let digests = |tool: &Value| tool.at("imported").text("digest").split('-').map(str::to_owned).collect::<Vec<_>>();
    let (recorded, current) = (digests(theirs), digests(fresh));
    let mut merged = theirs.as_object().cloned().unwrap_or_default();
    let (is_call, pin) = (fresh.get("call").is_some(), fresh.at("call").at("pin"));
    let source = if is_call { "server" } else { "document" };
    let own_key = |key: &'static str| if is_call && key == "request" { "call" } else { key };
    let mut take = |key: &'static str| match fresh.get(own_key(key)) {
        Some(value) => merged.insert(own_key(key).to_owned(), value.clone()),
        None => merged.shift_remove(own_key(key)),
    };
    let mut remarks: Vec<_> = changed_schema.map(|name| format!("its schema `{name}` changed")).into_iter().collect();
    let is_request_edited = recorded.get(1) != digest_of(theirs, &["input", "request"]).as_ref();
    for (index, keys) in (1..).zip(KEY_GROUPS).filter(|(index, _)| recorded.get(*index) != current.get(*index)) {
        let part = Vec::from_iter(keys.iter().copied().map(own_key)).join(" and ");
        // The document's target may name arguments that an edited tool does not have.
        let is_bound_to_edit = keys == ["target"] && is_request_edited;
        if recorded.get(index) == digest_of(theirs, keys).as_ref() && !is_bound_to_edit {
            keys.iter().for_each(|key| drop(take(key)));
            remarks.push(format!("new {part}"));
        } else if is_bound_to_edit {
            remarks.push("the document gives it another target, which is not taken as you edited its request".into());
        } else {
            remarks.push(format!("the {source} changed its {part}, but your edit is kept, so compare them"));
        }
    }
    // A person may have pointed the tool at another of the server's, whose pin this is not.
    let takes_pin = theirs.at("call").at("name") == fresh.at("call").at("name") && theirs.at("call").at("pin") != pin;
    remarks.extend(takes_pin.then(|| "new pin".to_owned()));
    if takes_pin && has_new_claims && !is_high_risk(fresh) && is_high_risk(theirs) {
        remarks.push("it claims to be read-only, but keeps its risk until you lower it with --as-read".to_owned());
    }
    let asks_a_person = theirs.text("confirm") == "human" || is_high_risk(theirs) && theirs.get("confirm").is_none();
    if is_high_risk(fresh) && !asks_a_person {
        if has_new_claims || changed_schema.is_some() || recorded.first() != current.first() {
            let again = if is_call { "" } else { " again" };
            take("effect");
            take("confirm");
            // By default a `delete` is not on MCP, where the tool was until now.
            if theirs.get("surfaces").is_none() && !is_high_risk(theirs) {
                take("surfaces");
            }
            remarks.push(format!(
                "its risk is raised{again} from `{}`: it asks a person until you lower it",
                theirs.text("effect")
            ));
        } else if !remarks.is_empty() {
            remarks.push("it sends the same request, so it keeps the lower risk that you gave it".to_owned());
        }
    }
    take("imported");
    if let Some(Value::Object(call)) = merged.get_mut("call").filter(|_| takes_pin) {
        call.insert("pin".into(), pin.clone());
    }
    if recorded.get(RESULT) != current.get(RESULT) {
        remarks.extend(hide_too(&mut merged, fresh));
    }
    // An app's refusal of a change must not pass for an empty list, nor may a model be told to repeat a change.
    if merged.get("effect") != theirs.get("effect")
        && let Some(Value::Object(result)) = merged.get_mut("result")
    {
        result.retain(|key, _| key != "forbidden" && key != "next");
    }
    (merged.into(), remarks)
}

/// Brings the merged tool's mark up to date, unless a person has edited it. Gives what there is to say about it.
pub fn sends_to(
    theirs: &Value,
    merged: &mut Value,
    [old_schemas, schemas]: [&Map<String, Value>; 2],
    has_changed_schema: bool,
) -> Option<String> {
    if !marks::is_edited(theirs, old_schemas) {
        marks::set(merged, schemas);
        return (merged.get("sends_to") != theirs.get("sends_to")).then(|| "new sends_to".into());
    }
    let has_changed = has_changed_schema || ["effect", "input"].iter().any(|key| merged.get(key) != theirs.get(key));
    (has_changed && theirs.text("sends_to") != marks::ANYONE)
        .then(|| "your edit of its `sends_to` is kept, so check that it misses no destination".into())
}

/// Adds the document's secrets to a `result` that a person has edited, but for those that they reveal.
fn hide_too(merged: &mut Map<String, Value>, fresh: &Value) -> Option<String> {
    let theirs = merged.get("result").unwrap_or(&Value::Null);
    let is_known = |path: &&str| theirs.texts("hide").chain(theirs.texts("reveal")).any(|it| it == *path);
    let missing: Vec<_> = fresh.at("result").texts("hide").filter(|path| !is_known(path)).collect();
    if missing.is_empty() {
        return None;
    }
    let hide: Value = theirs.texts("hide").chain(missing.iter().copied()).collect();
    merged.entry("result").or_insert(Map::new().into()).as_object_mut()?.insert("hide".into(), hide);
    Some(format!("it now hides {}", missing.join(", ")))
}

fn is_high_risk(tool: &Value) -> bool {
    !matches!(tool.text("effect"), "read" | "write")
}
