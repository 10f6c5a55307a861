//! Importing again, into a manifest that a person has edited.

use serde_json::json;
use toolgate_import::{Filter, Selection};

use crate::{Checked, try_import};

const DOCUMENT: &str = "
openapi: 3.0.3
paths:
  /notes:
    get: { operationId: list, summary: List notes, parameters: [{ name: q, in: query }] }
    post:
      operationId: add
      summary: Add a note
      requestBody: { content: { application/json: { schema: { properties: { note: { $ref: '#/definitions/Note' } } } } } }
    delete: { operationId: wipe }
  /old: { get: { operationId: old } }
definitions:
  Note: { properties: { text: { type: string } } }
";

fn update(document: &str, manifest: &str) -> Checked {
    toolgate_import::update(document, manifest, &Default::default(), &Selection::default()).unwrap().into()
}

/// `add` is lowered, `list` renamed, `wipe` deleted, and `mine` written by hand.
fn edited() -> String {
    let text = Checked::of(DOCUMENT).text;
    let wipe = text.find("  wipe:").unwrap();
    let mine = "  mine: { description: Mine., effect: read, request: { method: GET, path: /mine } } # By hand.";
    text.replace(text[wipe..].split("\n\n").next().unwrap(), mine)
        .replace("    effect: publish\n    confirm: human\n", "    effect: write\n")
        .replace(
            "  list:\n    description: List notes",
            "  # Reviewed.\n  find:\n    description: Find notes # Clearer.",
        )
}

#[test]
fn an_unchanged_document_changes_no_line() {
    let updated = update(DOCUMENT, &format!("\u{feff}{}", edited().replace('\n', "\r\n")));
    assert_eq!(updated.text, edited());
    assert!(updated.summary.to_string().contains("0 added, 0 removed, 0 changed"));
}

#[test]
fn edits_comments_and_deletions_outlive_the_documents_changes() {
    let document = DOCUMENT
        .replace("/old: { get: { operationId: old", "/new: { get: { operationId: mine")
        .replace("name: q", "name: text");
    let updated = update(&document, &edited());
    assert_eq!(updated.names(), ["find", "add", "mine", "mine_2"]);
    assert_eq!(updated.sends("find", json!({ "text": "a" })), "GET /notes?text=a");
    assert!(["# Reviewed.\n  find:", "Find notes # Clearer.", "# By hand."].iter().all(|it| updated.text.contains(it)));
    assert_eq!(updated.value["tools"]["add"]["effect"], "write");
    let summary = updated.summary.to_string();
    assert!(
        ["added mine_2: GET /new", "removed old: ", "changed find: "].iter().all(|it| summary.contains(it)),
        "{summary}"
    );
    assert_eq!(update(&document, &updated.text).text, updated.text);
}

#[test]
fn a_changed_operation_loses_its_lowered_risk() {
    for (before, after, effect) in [
        ("{ note: {", "{ public: {}, note: {", "publish"),
        ("{ text: {", "{ public: {}, text: {", "publish"),
        ("Add a note", "Add and show a note", "write"),
    ] {
        let updated = update(&DOCUMENT.replace(before, after), &edited());
        let tool = &updated.value["tools"]["add"];
        assert_eq!((tool["effect"].as_str().unwrap(), tool["confirm"] == "human"), (effect, effect == "publish"));
        assert!(updated.summary.changed[0].1.contains("risk"), "{}", updated.summary);
    }
}

#[test]
fn where_both_changed_the_persons_version_stays_and_is_reported() {
    let manifest = edited().replace("q: $q", "q: $q\n        mine: true").replace("type: string", "enum: [hello]");
    let updated =
        update(&DOCUMENT.replace("name: q", "name: text").replace("type: string", "type: integer"), &manifest);
    assert_eq!(updated.sends("find", json!({ "q": "a" })), "GET /notes?q=a&mine=true");
    assert!(updated.call("add", json!({ "note": { "text": "hello" } })).is_ok());
    let summary = updated.summary.to_string();
    assert!(summary.contains("your edit is kept") && summary.contains("your edited one is kept"), "{summary}");
}

#[test]
fn a_reformatted_manifest_keeps_its_content() {
    let as_json = update(DOCUMENT, &edited()).value;
    let updated = update(DOCUMENT, &serde_json::to_string_pretty(&as_json).unwrap());
    assert_eq!(updated.value, as_json);
}

#[test]
fn the_first_imports_filters_hold_until_others_are_given() {
    let under = |path: &str| Selection { include: vec![Filter::Path(path.into())], ..Selection::default() };
    let first = try_import(DOCUMENT, "http://app", &under("/old")).unwrap().manifest;
    assert_eq!(update(DOCUMENT, &first).names(), ["old"]);
    let moved =
        Checked::from(toolgate_import::update(DOCUMENT, &first, &Default::default(), &under("/notes")).unwrap());
    assert_eq!(moved.names(), ["list", "add", "wipe"]);
}

#[test]
fn a_tool_that_the_filters_no_longer_take_is_removed_and_reported() {
    let narrowed = |manifest: &str, include, exclude| {
        let selection = Selection { include, exclude, ..Selection::default() };
        Checked::from(toolgate_import::update(DOCUMENT, manifest, &Default::default(), &selection).unwrap())
    };
    let (path, named) = (|it: &str| vec![Filter::Path(it.into())], |it: &str| vec![Filter::Operation(it.into())]);
    let notes = narrowed(&edited(), path("/notes"), vec![]);
    assert_eq!(notes.summary.removed, [("old".into(), "GET /old is filtered out".into())]);
    let fewer = narrowed(&notes.text, vec![], named("add"));
    assert_eq!(fewer.names(), ["find", "mine"]);
    assert!(fewer.summary.to_string().contains("removed add: POST /notes is filtered out; you had edited it"));
    assert_eq!(update(DOCUMENT, &fewer.text).text, fewer.text);
    assert_eq!(narrowed(&fewer.text, path("/"), vec![]).names(), ["find", "mine", "old"]);
}

#[test]
fn a_document_that_has_outgrown_a_workspace_is_refused() {
    let paths: serde_json::Value = (0..=10_000).map(|n| (format!("/{n}"), json!({ "put": {} }))).collect();
    let grown = json!({ "openapi": "3.1.0", "paths": paths }).to_string();
    let which = toolgate_import::Which { upstream: Some("app".into()), url: None };
    let error = toolgate_import::update(&grown, &edited(), &which, &Selection::default()).err().unwrap();
    assert!(error.to_string().ends_with("at most 10,000 tools; choose some with --tag or --path"), "{error}");
}

#[test]
fn a_tool_that_was_made_a_read_stays_one_until_its_request_changes() {
    let as_read = Selection { reads: vec!["add".into()], ..Selection::default() };
    let lowered =
        toolgate_import::update(DOCUMENT, &Checked::of(DOCUMENT).text, &Default::default(), &as_read).unwrap().manifest;
    assert_eq!(lowered, try_import(DOCUMENT, "http://app", &as_read).unwrap().manifest);
    assert_eq!(update(DOCUMENT, &lowered).value["tools"]["add"]["effect"], "read");
    let updated = update(&DOCUMENT.replace("{ note: {", "{ public: {}, note: {"), &lowered);
    assert_eq!(updated.value["tools"]["add"]["confirm"], "human");
}

#[test]
fn a_paged_read_that_turns_out_to_change_something_asks_a_person() {
    let paged = DOCUMENT.replace("name: q", "name: page");
    let edited = Checked::of(&paged).text.replace("next: Link", "next: Link\n      drop: [salary]");
    let updated = update(&paged.replace("List notes", "Share the notes"), &edited);
    assert_eq!(updated.value["tools"]["list"]["confirm"], "human");
}
