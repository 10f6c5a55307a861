//! A first import.

use serde_json::{Value, json};

use crate::document::{Document, Lenient};
use crate::draft::{Draft, operation_of};
use crate::schema::Naming;
use crate::{ImportError, Imported, Selection, Summary, Target, digest, lower, names, operation, yaml};

const LONGEST_NAME: usize = 40;
/// The words of the stock titles that generators give every API.
const STOCK_WORDS: &str = "the my your api apis rest restful web http swagger openapi fastapi ninjaapi definition \
    documentation docs reference spec specification title untitled project application version";

const OPENING: &str = "\
# Imported from an OpenAPI document. Review it before you apply it.
# A read is on at once. A tool that changes state is off, and asks a person, until you decide otherwise.
# Edit or delete any tool: `toolgate import openapi FILE --update THIS_FILE` keeps what you did.

";

pub fn run(document: &Document, target: &Target, selection: &Selection) -> Result<Imported, ImportError> {
    let mut summary = Summary { has_new_marks: true, ..Summary::default() };
    let mut operations = operation::all(document, &mut summary);
    operation::name(&mut operations, selection)?;
    selection.check(&operations)?;
    let (upstream, url) = (upstream_name(document, target)?, document.api_root(&target.url));
    let mut draft = Draft::of(document, &operations, selection, Naming::default(), summary)?;

    let workspace = target.workspace.clone().unwrap_or_else(|| workspace_name(document, &url));
    let mut head = OPENING.to_owned();
    yaml::entry(&mut head, 0, "workspace", &json!(workspace));
    head.push('\n');
    yaml::entry(&mut head, 0, "upstreams", &json!({ &upstream: upstream_settings(&draft, &url) }));
    lower::to_reads(&mut draft.tools, &selection.reads, &draft.schemas, &draft.judgements)?;
    let mut manifest = draft.checked(&head)?;
    manifest.push_str("\n# What was imported, for --update. It changes no behaviour; leave it as it is.\n");
    yaml::entry(&mut manifest, 0, "imported", &draft.record(document, selection).into());
    Ok(Imported { manifest, summary: self::summary(draft, &upstream, &url, &workspace) })
}

pub fn upstream_name(document: &Document, target: &Target) -> Result<String, ImportError> {
    match &target.upstream {
        None => Ok(names::suffixed(telling_words(document).first().map_or("app", String::as_str), "")),
        Some(name) if names::is_name(name, names::MAX_NAME_LENGTH) => Ok(name.clone()),
        Some(_) => Err(ImportError("--upstream takes 1 to 64 of a-z, A-Z, 0-9, `_` and `-`".to_owned())),
    }
}

pub fn upstream_settings(draft: &Draft, url: &str) -> Value {
    let settings = [("url", json!(url)), ("identity", draft.identity.clone()), ("untrusted", json!(true))];
    settings.into_iter().chain(draft.privileges.clone().map(|it| ("privileges", it))).collect()
}

/// What there is to say of an app that is new to a manifest.
pub fn summary(draft: Draft, upstream: &str, url: &str, workspace: &str) -> Summary {
    let Draft { tools, judgements, privileges, mut summary, .. } = draft;
    for (name, tool) in &tools {
        judgements.get(operation_of(tool)).inspect(|it| it.report(name, tool, &mut summary));
    }
    if let Some(privileges) = privileges {
        summary.notes.insert(format!(
            "`privileges` asks GET {} who each user is, and a credential that it refuses counts as dead",
            privileges.text("path")
        ));
    }
    summary.reads = tools.values().filter(|tool| tool.text("effect") == "read").count();
    summary.changes = tools.len() - summary.reads;
    let shown = tools.values().filter(|tool| tool.get("target").is_some()).count();
    summary.notes.extend((shown > 0).then(|| {
        format!(
            "{shown} of the {} changes have a `target`, so that a card shows the object and is bound to it",
            summary.changes
        )
    }));
    summary.notes.insert(format!("the upstream `{upstream}` is at {url}, in the workspace `{workspace}`"));
    summary
}

/// The words of the title that tell one API from another.
fn telling_words(document: &Document) -> Vec<String> {
    let title = document.title().to_ascii_lowercase();
    let is_version = |word: &str| word.trim_start_matches('v').chars().all(|c| c.is_ascii_digit());
    let words = title.split(|c: char| !c.is_ascii_alphanumeric());
    words
        .filter(|word| word.len() > 1 && !is_version(word) && !names::among(STOCK_WORDS, word))
        .map(String::from)
        .collect()
}

/// Applying a manifest replaces the one of its name. So where the title's words say nothing, or leave out letters that
/// may tell two apps apart, the name ends in a digest.
fn workspace_name(document: &Document, url: &str) -> String {
    let (title, name) = (document.root.at("info").text("title"), telling_words(document).join("-"));
    if (1..=LONGEST_NAME).contains(&name.len()) && !title.contains(|c: char| c.is_alphabetic() && !c.is_ascii()) {
        return name;
    }
    let start = if name.is_empty() { "app" } else { name.get(..LONGEST_NAME).unwrap_or(&name) };
    format!("{start}-{}", digest::exact(&[&title.into(), &url.into()]))
}
