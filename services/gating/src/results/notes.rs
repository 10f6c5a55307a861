//! Tells a model what an answer lacks, and how to get the rest.

use serde_json::Value;
use toolgate_manifest::SKIP_ARGUMENT;
use toolgate_policy::Tool;

use super::{
    cut::{Cut, Skipped},
    output::Content,
};

const MOST_NAMED_ARGUMENTS: usize = 12;
const PAGING_WORDS: [&str; 9] = ["page", "limit", "offset", "cursor", "size", "max", "top", "skip", "continue"];

pub(super) fn about_cut(Cut { whole_bytes, kept_items, whole_items }: Cut, left: &Content, tool: &Tool) -> String {
    let kept = match (kept_items, left) {
        (0, _) => format!("{} of {whole_bytes} bytes", left.as_str().len()),
        (_, Content::Text(_)) => format!("{kept_items} of its {whole_items} lines"),
        _ => format!("{kept_items} of the {whole_items} items of its list"),
    };
    let cut = format!("is cut short, to the first {kept}. Never write it back as if it were whole.");
    match tool.effect.changes_state() {
        true => format!("Done: the change was made, so do not repeat the call. The app's answer {cut}"),
        false => format!("This answer {cut} {}", how_to_narrow(tool)),
    }
}

pub(super) fn about_skip(skipped: &Skipped, skip: u64) -> String {
    match skipped {
        Skipped::Items(all) if *all <= skip => {
            format!("The list has only {all} items, so none follows the first {skip}.")
        }
        Skipped::Items(all) => format!("The first {skip} of its {all} items are passed over."),
        Skipped::NoList => format!("This answer has no list, so `{SKIP_ARGUMENT}` has passed over nothing."),
    }
}

/// Names the tool's optional arguments, or else its required ones.
pub(super) fn how_to_narrow(tool: &Tool) -> String {
    let required = tool.input.get("required").and_then(Value::as_array);
    let is_required = |name: &&String| required.is_some_and(|required| required.iter().any(|other| other == *name));
    let names = tool.input.get("properties").and_then(Value::as_object).into_iter().flat_map(|all| all.keys());
    let (needed, optional): (Vec<_>, Vec<_>) = names.partition(is_required);
    let pages = |name: &&String| PAGING_WORDS.iter().any(|word| name.to_lowercase().contains(word));
    let (paging, filters): (Vec<_>, Vec<_>) = optional.into_iter().partition(pages);
    let listed = |names: &[&String]| {
        let names = names.iter().take(MOST_NAMED_ARGUMENTS).map(|name| tool.argument_names().listed(name));
        names.map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
    };
    match (paging.is_empty(), filters.is_empty()) {
        (false, false) => format!("Page with {}, or narrow it with {}.", listed(&paging), listed(&filters)),
        (false, true) => format!("Page with {}.", listed(&paging)),
        (true, false) => format!("Narrow it with {}.", listed(&filters)),
        (true, true) if needed.is_empty() => "This tool has no argument that narrows it.".into(),
        (true, true) => format!("Only {} can change what this tool gives.", listed(&needed)),
    }
}
