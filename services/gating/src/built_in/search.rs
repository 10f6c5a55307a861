//! `search_tools`: finds, among the tools that the caller may call, those that match some words.

use std::cmp::Reverse;

use serde_json::{Value, json};
use toolgate_manifest::{Arguments, Surface};

use super::{Definition, brief};
use crate::{directory::Standing, outcome::Output, policy, tool::Tool};

const DEFAULT_LIMIT: u64 = 10;
const MOST_WORDS: usize = 12;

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
    let query = arguments.get("query").and_then(Value::as_str).unwrap_or_default().to_lowercase();
    let limit = arguments.get("limit").and_then(Value::as_u64).unwrap_or(DEFAULT_LIMIT);
    let words = query.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    // Without its plural ending, "pages" also finds `get_page`.
    let words = words.map(|word| word.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(word));
    let words: Vec<_> = words.take(MOST_WORDS).collect();

    let scored = policy::callable(&standing.catalog, &standing.caller).map(|tool| (score(&tool, &words), tool));
    let mut matches: Vec<_> = scored.filter(|(score, _)| *score > 0 || words.is_empty()).collect();
    matches.sort_by_key(|(score, tool)| (Reverse(*score), tool.name.len()));
    let tools = matches.iter().zip(0..limit).map(|((_, tool), _)| {
        let mut entry = brief(tool, standing.caller.surface);
        entry.as_object_mut().map(|entry| entry.insert("description".into(), tool.description.as_str().into()));
        entry
    });
    let tools: Vec<_> = tools.collect();
    let count = tools.len() as u64;
    Output::json(json!({ "total": matches.len(), "tools": tools }).to_string(), Some(count))
}

/// Each word counts once, by the best place in which it stands.
fn score(tool: &Tool, words: &[&str]) -> u32 {
    let places = [(4, &tool.name), (3, &tool.title), (2, &tool.domain), (2, &tool.description)];
    let places = places.map(|(weight, text)| (weight, text.to_lowercase()));
    words.iter().filter_map(|word| places.iter().find(|(_, text)| text.contains(word))).map(|(weight, _)| weight).sum()
}
