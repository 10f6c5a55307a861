//! `search_tools`: finds, among the tools that the caller may call, those that match a request.

use serde_json::{Value, json};
use toolgate_manifest::Arguments;
use toolgate_policy::{BuiltIn, Caller, Catalog, Refusal, Wrapper, admit, text::cut_short};

use super::{View, brief};
use crate::results::Output;

mod index;

pub(crate) use index::SearchIndex;

const DESCRIPTION_CHARACTERS: usize = 240;
const _: () = assert!(BuiltIn::MOST_QUERY_CHARACTERS <= toolgate_search::MOST_QUERY_CHARACTERS);

pub(crate) async fn search(
    caller: &Caller,
    catalog: &Catalog,
    (index, view): (&SearchIndex, &View),
    arguments: &Arguments,
) -> Result<Output, Refusal> {
    let query = arguments.get("query").and_then(Value::as_str).unwrap_or_default();
    let limit = arguments.get("limit").and_then(Value::as_u64).unwrap_or(BuiltIn::DEFAULT_SEARCH_LIMIT);
    let found = index.of(&catalog.definitions).await?.search(query, &view.visible);

    let admitted = |place: usize| admit(catalog, caller, catalog.definitions.tools.get_index(place)?.0).ok();
    let tools = found.best.into_iter().filter_map(admitted).zip(0..limit).map(|(tool, _)| {
        let mut entry = brief(tool);
        entry.extend(view.summary.is_some().then(|| ("callWith".into(), Wrapper::of(tool.effect).name().into())));
        entry.insert("description".into(), cut_short(tool.description.trim(), DESCRIPTION_CHARACTERS).into());
        entry
    });
    let tools: Vec<_> = tools.collect();
    let count = tools.len() as u64;
    Ok(Output::json(json!({ "total": found.total, "tools": tools }).to_string(), Some(count)))
}
