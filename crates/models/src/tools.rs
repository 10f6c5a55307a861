//! Offers tools under names that the API takes, and gives the model's calls their real names back.

use std::collections::HashSet;

use serde_json::{Map, Value};
use toolgate_manifest::{ListedNames, SKIP_ARGUMENT, SharedSchemas, portable_name};

use crate::{ModelError, ToolCall, ToolSpec};

pub const MAX_TOOLS: usize = 128;
const NAME_PUNCTUATION: &str = "_-";

#[derive(Clone, Default)]
pub(crate) struct Aliases(ListedNames);

pub(crate) fn offer(tools: &[ToolSpec]) -> Result<(Vec<ToolSpec>, Aliases), ModelError> {
    if tools.len() > MAX_TOOLS {
        return Err(ModelError::TooManyTools(tools.len()));
    }
    let names = ListedNames::new(tools.iter().map(|tool| tool.name.as_str()), NAME_PUNCTUATION);
    let offered = tools.iter().map(|tool| {
        // A stored chat may hold a schema as the manifest has it. The gate takes an argument under its listed name.
        let mut input_schema = SharedSchemas::default().list_input(&tool.input_schema);
        // Some model servers refuse this keyword.
        input_schema.as_object_mut().and_then(|root| root.shift_remove("$schema"));
        ToolSpec { name: names.listed(&tool.name).into(), description: tool.description.clone(), input_schema }
    });
    Ok((offered.collect(), Aliases(names)))
}

pub(crate) fn without_arguments(offered: &[ToolSpec]) -> HashSet<String> {
    let is_only_skip = |properties: &Map<String, Value>| properties.keys().all(|name| name == SKIP_ARGUMENT);
    let takes_none =
        |tool: &&ToolSpec| tool.input_schema.get("properties").and_then(Value::as_object).is_none_or(is_only_skip);
    offered.iter().filter(takes_none).map(|tool| tool.name.clone()).collect()
}

impl Aliases {
    pub(crate) fn restore(&self, call: &mut ToolCall) {
        call.name = self.0.original(&call.name).to_owned();
    }
}

pub(crate) fn plain_name(name: &str) -> String {
    portable_name(name, NAME_PUNCTUATION)
}
