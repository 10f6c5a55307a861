//! `search_tools`: finds, among the tools that the caller may call, those that match some words.

use std::collections::HashSet;

use serde_json::{Value, json};
use toolgate_manifest::{Arguments, Surface};

pub(crate) use self::index::Index;
use self::index::Texts;
use super::{Definition, brief};
use crate::{directory::Standing, listing, outcome::Output, policy, text::cut_short, tool::Tool, wrapper::Wrapper};

mod index;

const DEFAULT_LIMIT: u64 = 10;
const DESCRIPTION_CHARACTERS: usize = 240;

pub(super) fn definition() -> Definition {
    Definition {
        name: "search_tools",
        title: "Searching tools",
        description: "Find tools that you may call, by words in their name or description. Best matches come first.",
        surfaces: &Surface::ALL,
        input: json!({
            "type": "object",
            "properties": {
                "query": { "type": "string", "maxLength": 200, "description": "A few words, such as: create page" },
                "limit": { "type": "integer", "minimum": 1, "maximum": 50, "default": DEFAULT_LIMIT },
            },
            "required": ["query"],
        }),
    }
}

pub(super) fn search(standing: &Standing, arguments: &Arguments) -> Output {
    let Standing { caller, catalog, .. } = standing;
    let query = arguments.get("query").and_then(Value::as_str).unwrap_or_default();
    let limit = arguments.get("limit").and_then(Value::as_u64).unwrap_or(DEFAULT_LIMIT);
    let all = &catalog.definitions.tools;
    let index = catalog.definitions.search_index.get_or_init(|| Index::new(all.values().map(|tool| texts(tool))));
    let callable: HashSet<_> = policy::callable(catalog, caller).map(|tool| &tool.get().name).collect();
    let ranked = index.rank(query, &all.keys().map(|name| callable.contains(name)).collect::<Vec<_>>());

    let is_large = listing::is_large(standing);
    let best = ranked.iter().zip(0..limit).filter_map(|(place, _)| all.get_index(*place));
    let tools = best.map(|(_, tool)| {
        let mut entry = brief(tool, caller.surface);
        entry.extend(is_large.then(|| ("callWith".into(), Wrapper::of(tool).name().into())));
        entry.insert("description".into(), cut_short(tool.description.trim(), DESCRIPTION_CHARACTERS).into());
        entry
    });
    let tools: Vec<_> = tools.collect();
    let count = tools.len() as u64;
    Output::json(json!({ "total": ranked.len(), "tools": tools }).to_string(), Some(count))
}

fn texts(tool: &Tool) -> Texts<'_> {
    Texts { name: &tool.name, title: &tool.title, domain: &tool.domain, description: &tool.description }
}
