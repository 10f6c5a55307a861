//! Offers tools under names that the API takes, and gives the model's calls their real names back.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use crate::{Api, ModelError, ToolCall, ToolSpec, schema};

pub const MAX_TOOLS: usize = 128;
pub(crate) const NAME_PUNCTUATION: &str = "_-";
const ARGUMENT_PUNCTUATION: &str = "_-.";
const MAX_NAME_LENGTH: usize = 64;

/// From the name that the model sees to the real one, for those that differ.
type Renamed = HashMap<String, String>;

#[derive(Clone, Default)]
pub(crate) struct Aliases {
    tools: Renamed,
    /// By the tool's real name.
    arguments: HashMap<String, Renamed>,
}

pub(crate) fn offer(api: Api, tools: &[ToolSpec]) -> Result<(Vec<ToolSpec>, Aliases), ModelError> {
    if tools.len() > MAX_TOOLS {
        return Err(ModelError::TooManyTools(tools.len()));
    }
    let (names, renamed) = rename(tools.iter().map(|tool| tool.name.as_str()).collect(), NAME_PUNCTUATION);
    let mut aliases = Aliases { tools: renamed, ..Aliases::default() };
    let offered = tools.iter().zip(names).map(|(tool, name)| {
        let mut flat = schema::flatten(&tool.input_schema);
        if api == Api::Anthropic {
            let (names, renamed) = rename(flat.properties.keys().map(String::as_str).collect(), ARGUMENT_PUNCTUATION);
            if !renamed.is_empty() {
                flat.rename_properties(names);
                aliases.arguments.insert(tool.name.clone(), renamed);
            }
        }
        ToolSpec { name, description: tool.description.clone(), input_schema: flat.into_schema() }
    });
    Ok((offered.collect(), aliases))
}

impl Aliases {
    pub(crate) fn restore(&self, call: &mut ToolCall) {
        if let Some(real) = self.tools.get(&call.name) {
            call.name.clone_from(real);
        }
        if let Some(renamed) = self.arguments.get(&call.name)
            && let Ok(arguments) = serde_json::from_str::<Map<String, Value>>(&call.arguments)
        {
            let real = arguments.into_iter().map(|(name, value)| (renamed.get(&name).cloned().unwrap_or(name), value));
            call.arguments = real.collect::<Value>().to_string();
        }
    }
}

pub(crate) fn plain_name(name: &str, punctuation: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() || punctuation.contains(c) { c } else { '_' };
    if name.is_empty() { "_".to_owned() } else { name.chars().take(MAX_NAME_LENGTH).map(plain).collect() }
}

/// A plain and distinct name for each of `names`, in order. One that is plain already stays as it is.
fn rename(names: Vec<&str>, punctuation: &str) -> (Vec<String>, Renamed) {
    let real: HashSet<&str> = names.iter().copied().collect();
    let mut renamed = Renamed::new();
    let plain = names.iter().map(|&name| {
        let mut alias = plain_name(name, punctuation);
        if alias != name {
            let mut number = renamed.len();
            while real.contains(alias.as_str()) || renamed.contains_key(&alias) {
                number += 1;
                alias = format!("{:.50}_{number}", plain_name(name, punctuation));
            }
            renamed.insert(alias.clone(), name.to_owned());
        }
        alias
    });
    (plain.collect(), renamed)
}
