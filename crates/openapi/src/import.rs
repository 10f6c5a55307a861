//! A first import.

use std::collections::HashSet;

use serde_json::json;

use crate::document::{Document, Lenient};
use crate::draft::Draft;
use crate::{ImportError, Imported, Selection, Summary, Target, names, operation, yaml};

/// The words of the stock titles that generators give every API.
const STOCK_WORDS: &str = "the my your api apis rest restful web http swagger openapi fastapi ninjaapi definition \
    documentation docs reference spec specification title untitled project application version";

const OPENING: &str = "\
# Imported from an OpenAPI document. Review it before you apply it.
# A read is on at once. A tool that changes state is off, and asks a person, until you decide otherwise.
# Edit or delete any tool: `toolgate import openapi FILE --update THIS_FILE` keeps what you did.

";

pub fn run(document: &Document, target: &Target, selection: &Selection) -> Result<Imported, ImportError> {
    let mut summary = Summary::default();
    let operations = operation::all(document, &mut summary);
    selection.check(&operations)?;
    let mut draft = Draft::of(document, &operations, selection, HashSet::new(), summary)?;

    let name = short_name(document);
    let url = document.api_root(&target.url);
    let upstream = target.upstream.as_ref().unwrap_or(&name);
    let mut head = OPENING.to_owned();
    yaml::entry(&mut head, 0, "workspace", &json!(target.workspace.as_ref().unwrap_or(&name)));
    head.push('\n');
    yaml::entry(&mut head, 0, "upstreams", &json!({ upstream: { "url": url, "identity": draft.identity } }));
    let mut manifest = draft.checked(&head)?;
    manifest.push_str("\n# What was imported, for --update. It changes no behaviour; leave it as it is.\n");
    yaml::entry(&mut manifest, 0, "imported", &draft.record(selection).into());

    let Draft { tools, mut summary, .. } = draft;
    summary.reads = tools.values().filter(|tool| tool.text("effect") == "read").count();
    summary.changes = tools.len() - summary.reads;
    summary.notes.insert(format!("the upstream `{upstream}` is at {url}"));
    Ok(Imported { manifest, summary })
}

/// The first word of the title that tells one API from another.
fn short_name(document: &Document) -> String {
    let title = document.root.at("info").text("title").to_ascii_lowercase();
    let mut words = title.split(|c: char| !c.is_ascii_alphanumeric());
    let is_version = |word: &str| word.trim_start_matches('v').chars().all(|c| c.is_ascii_digit());
    let word = words.find(|word| word.len() > 1 && !is_version(word) && !names::among(STOCK_WORDS, word));
    names::suffixed(word.unwrap_or("app"), "")
}
