//! A first import.

use serde_json::{Value, json};

use crate::document::{Document, Lenient};
use crate::draft::{Draft, operation_of};
use crate::schema::Naming;
use crate::{ImportError, Imported, Selection, Summary, Target, digest, listing, lower, names, operation, yaml};

const LONGEST_NAME: usize = 40;
/// The words of the stock titles that generators give every API.
const STOCK_WORDS: &str = "the my your api apis rest restful web http swagger openapi fastapi ninjaapi definition \
    documentation docs reference spec specification title untitled project application version";
const STOCK_SERVER_WORDS: &str = "mcp server servers fastmcp";

fn opening(document: &Document) -> String {
    let (source, command) =
        if document.is_mcp() { ("an MCP server", "mcp URL") } else { ("an OpenAPI document", "openapi FILE") };
    format!(
        "# Imported from {source}. Review it before you apply it.\n\
         # A read is on at once. A tool that changes state is off, and asks a person, until you decide otherwise.\n\
         # Edit or delete any tool: `toolgate import {command} --update THIS_FILE` keeps what you did.\n\n"
    )
}

pub fn run(document: &Document, target: &Target, selection: &Selection) -> Result<Imported, ImportError> {
    let mut summary = Summary { has_new_marks: true, ..Summary::default() };
    let mut operations = listing::operations(document, &mut summary);
    operation::name(&mut operations, &selection.name_start()?);
    selection.check(&operations)?;
    let (upstream, url) = (upstream_name(document, target)?, document.api_root(&target.url));
    let mut draft = Draft::of(document, &operations, selection, Naming::default(), summary)?;
    draft.set_missing_domains(&upstream);

    let workspace = target.workspace.clone().unwrap_or_else(|| workspace_name(document, &url));
    let mut head = opening(document);
    yaml::entry(&mut head, 0, "workspace", &json!(workspace));
    head.push('\n');
    yaml::entry(
        &mut head,
        0,
        "upstreams",
        &json!({ &upstream: upstream_settings(&mut draft, document, &upstream, &url, false) }),
    );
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

/// `has_chosen_names` if the manifest lets people sign up under a name of their choice.
pub fn upstream_settings(
    draft: &mut Draft,
    document: &Document,
    upstream: &str,
    url: &str,
    has_chosen_names: bool,
) -> Value {
    let mut settings = vec![("url", json!(url))];
    if let Some(access) = &document.access {
        let (identity, remark) = access.identity(upstream, url, has_chosen_names);
        settings.extend([("protocol", json!("mcp")), ("identity", identity)]);
        draft.summary.warnings.insert(remark);
    } else {
        settings.push(("identity", draft.identity.clone()));
    }
    settings.push(("untrusted", json!(true)));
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
    let is_stock =
        |word: &str| names::among(STOCK_WORDS, word) || (document.is_mcp() && names::among(STOCK_SERVER_WORDS, word));
    let words = title.split(|c: char| !c.is_ascii_alphanumeric());
    words.filter(|word| word.len() > 1 && !is_version(word) && !is_stock(word)).map(String::from).collect()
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
