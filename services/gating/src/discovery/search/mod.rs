//! `search_tools`: finds, among the tools that the caller may call, those that match some words.

use serde_json::{Value, json};
use toolgate_manifest::Arguments;
use toolgate_policy::{BuiltIn, Caller, Catalog, Definitions, Wrapper, callable, text::cut_short};

use self::index::{Index, Texts};
use super::{brief, listing};
use crate::results::Output;

mod index;

const DESCRIPTION_CHARACTERS: usize = 240;

/// Indexes a workspace's tools in the order of its definitions.
pub(crate) struct SearchIndex(Index);

impl SearchIndex {
    pub(crate) fn of(definitions: &Definitions) -> Self {
        Self(Index::new(definitions.tools.values().map(|tool| Texts {
            name: &tool.name,
            title: &tool.title,
            domain: &tool.domain,
            description: &tool.description,
        })))
    }
}

pub(crate) fn search(caller: &Caller, catalog: &Catalog, index: &SearchIndex, arguments: &Arguments) -> Output {
    let query = arguments.get("query").and_then(Value::as_str).unwrap_or_default();
    let limit = arguments.get("limit").and_then(Value::as_u64).unwrap_or(BuiltIn::DEFAULT_SEARCH_LIMIT);
    // `callable` keeps the order of the definitions, so one pass pairs them up.
    let mut callable = callable(catalog, caller).peekable();
    let names = catalog.definitions.tools.keys();
    let admitted: Vec<_> = names.map(|name| callable.next_if(|tool| tool.name == *name)).collect();
    let ranked = index.0.rank(query, &admitted.iter().map(Option::is_some).collect::<Vec<_>>());

    let is_large = listing::is_large(caller, catalog);
    let best = ranked.iter().zip(0..limit).filter_map(|(index, _)| *admitted.get(*index)?);
    let tools = best.map(|tool| {
        let mut entry = brief(tool);
        entry.extend(is_large.then(|| ("callWith".into(), Wrapper::of(tool.effect).name().into())));
        entry.insert("description".into(), cut_short(tool.description.trim(), DESCRIPTION_CHARACTERS).into());
        entry
    });
    let tools: Vec<_> = tools.collect();
    let count = tools.len() as u64;
    Output::json(json!({ "total": ranked.len(), "tools": tools }).to_string(), Some(count))
}
