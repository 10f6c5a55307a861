//! `describe_tool`: what a listing would say of one tool, for a catalog that is too large to list.

use std::collections::VecDeque;

use serde_json::{Map, Value, json};
use toolgate_manifest::Arguments;
use toolgate_policy::{Caller, Catalog, Refusal, Wrapper, admit, text::short_name};

use super::{
    brief,
    listing::{ListedTool, input_schema},
};
use crate::results::{Output, answer_limit};

const LEFT_OUT: &str = "Some of the definitions that this schema refers to are left out for their length. If you need \
    one, call describe_tool again with its name as `definition`.";

pub(crate) fn describe(caller: &Caller, catalog: &Catalog, arguments: &Arguments) -> Result<Output, Refusal> {
    let text = |name| arguments.get(name).and_then(Value::as_str);
    let name = text("name").unwrap_or_default();
    let tool = admit(catalog, caller, name).map_err(|_| {
        Refusal::invalid(format!("unknown tool: {}; search_tools finds those that you may call", short_name(name)))
    })?;
    let ListedTool { description, .. } = ListedTool::new(tool, caller.surface);
    let mut schema = input_schema(tool);
    let mut definitions = match schema.as_object_mut().and_then(|root| root.shift_remove("$defs")) {
        Some(Value::Object(definitions)) => definitions,
        _ => Map::new(),
    };
    let mut entry = brief(tool);
    let (key, mut schema) = match text("definition") {
        None => ("inputSchema", schema),
        Some(wanted) => {
            let missing = || Refusal::invalid(format!("{name} has no definition {}", short_name(wanted)));
            ("definition", definitions.get(wanted).cloned().ok_or_else(missing)?)
        }
    };
    entry.insert("callWith".into(), Wrapper::of(tool.effect).name().into());
    entry.extend(tool.calls_per_minute.map(|limit| ("callsPerMinute".into(), limit.into())));
    entry.insert("description".into(), description.into());

    let taken = json!([entry, schema, LEFT_OUT]).to_string().len() + 64;
    let (nearest, complete) = nearest(&schema, &mut definitions, answer_limit(caller, catalog).saturating_sub(taken));
    if let Some(schema) = schema.as_object_mut().filter(|_| !nearest.is_empty()) {
        schema.insert("$defs".into(), nearest.into());
    }
    entry.insert(key.into(), schema);
    entry.extend((!complete).then(|| ("note".into(), LEFT_OUT.into())));
    Ok(Output::json(Value::Object(entry).to_string(), None))
}

/// The definitions that `schema` reaches and that fit in `room`, nearest first, and whether those are all.
fn nearest(schema: &Value, definitions: &mut Map<String, Value>, mut room: usize) -> (Map<String, Value>, bool) {
    let (mut kept, mut complete, mut wanted) = (Map::new(), true, VecDeque::new());
    references(schema, &mut wanted);
    while let Some(name) = wanted.pop_front() {
        let Some(definition) = definitions.swap_remove(&name) else { continue };
        match room.checked_sub(json!({ &name: definition }).to_string().len()) {
            Some(left) => {
                room = left;
                references(&definition, &mut wanted);
                kept.insert(name, definition);
            }
            None => complete = false,
        }
    }
    (kept, complete)
}

fn references(schema: &Value, found: &mut VecDeque<String>) {
    match schema {
        Value::String(text) => {
            let name = text.strip_prefix("#/$defs/").and_then(|path| path.split('/').next());
            found.extend(name.map(|name| name.replace("~1", "/").replace("~0", "~")));
        }
        Value::Array(items) => items.iter().for_each(|item| references(item, found)),
        Value::Object(members) => members.values().for_each(|member| references(member, found)),
        _ => {}
    }
}
