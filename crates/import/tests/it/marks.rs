//! The marks for untrusted text: those of a first import, and what an update does with them.

use serde_json::{Value, json};
use toolgate_import::{Filter, Selection};

use crate::{Checked, try_import};

const DOCUMENT: &str = "
openapi: 3.0.3
paths:
  /notes:
    get: { operationId: list, summary: List notes, parameters: [{ name: q, in: query }] }
    post:
      operationId: add
      requestBody: { content: { application/json: { schema: { properties: { to: { type: string } } } } } }
  /logout: { get: { operationId: logout } }
  /preview:
    get:
      operationId: preview
      parameters:
        - { name: page, in: query, schema: { anyOf: [{ $ref: '#/definitions/Address' }, { type: 'null' }] } }
        - { name: imageUrls, in: query, schema: { type: array, items: { type: string } } }
        - { name: with_url, in: query, schema: { type: boolean } }
        - { name: base_url, in: query, schema: { type: string, enum: [one, two] } }
        - { name: curl, in: query, schema: { type: string } }
  /notes/search:
    post:
      operationId: search
      requestBody:
        content: { application/json: { schema: { properties: { like: { $ref: '#/definitions/Like' } } } } }
definitions:
  Address: { type: string, format: uri }
  Like: { properties: { text: { type: string }, image: { $ref: '#/definitions/Address' } } }
";

fn update(document: &str, manifest: &str) -> Checked {
    toolgate_import::update(document, manifest, &Default::default(), &Selection::default()).unwrap().into()
}

fn marks(checked: &Checked) -> Value {
    let tools = checked.value["tools"].as_object().unwrap().iter();
    tools.filter_map(|(name, tool)| Some((name.clone(), tool.get("sends_to")?.clone()))).collect()
}

/// The manifest with `from` replaced in one tool.
fn edit(manifest: &str, tool: &str, from: &str, to: &str) -> String {
    let (before, rest) = manifest.split_at(manifest.find(&format!("\n  {tool}:\n")).unwrap());
    assert!(rest.trim_start().split("\n\n").next().unwrap().contains(from), "{rest}");
    format!("{before}{}", rest.replacen(from, to, 1))
}

fn without(manifest: &str, keys: &[&str]) -> String {
    let kept = manifest.lines().filter(|line| !keys.iter().any(|key| line.trim().starts_with(&format!("{key}:"))));
    kept.flat_map(|line| [line, "\n"]).collect()
}

#[test]
fn answers_are_untrusted_changes_send_to_anyone_and_reads_to_their_addresses() {
    let imported = Checked::of(DOCUMENT);
    let expected = json!({ "add": "anyone", "search": "anyone", "logout": "anyone", "preview": ["page", "imageUrls"] });
    assert_eq!(marks(&imported), expected);
    assert!(imported.manifest.tools.values().all(|tool| imported.manifest.is_untrusted(tool)));
    assert!(!imported.text.contains("vouches") && imported.manifest.warnings().is_empty());
    assert!(imported.summary.to_string().contains("To narrow that"));
    assert!(!update(DOCUMENT, &imported.text).summary.to_string().contains("To narrow that"));
}

#[test]
fn a_tool_that_is_made_a_read_sends_to_anyone_unless_it_seems_only_to_read() {
    let selection = Selection { reads: vec!["add".into(), "search".into()], ..Selection::default() };
    let lowered = Checked::from(try_import(DOCUMENT, "http://app", &selection).unwrap());
    assert_eq!([&marks(&lowered)["add"], &marks(&lowered)["search"]], [&json!("anyone"), &json!(["like.image"])]);
    assert_eq!(lowered.summary.sending_reads, ["add"]);
    assert_eq!(update(DOCUMENT, &lowered.text).text, lowered.text);

    let raised = update(&DOCUMENT.replace("{ like: {", "{ notify: {}, like: {"), &lowered.text);
    assert_eq!(marks(&raised)["search"], "anyone");
}

#[test]
fn recursive_schemas_and_more_addresses_than_a_list_holds_still_import() {
    let selection = Selection { reads: vec!["search".into()], ..Selection::default() };
    let fields: String = (0..40).map(|n| format!("or{n}: {{ $ref: '#/definitions/Like' }}, ")).collect();
    let document = DOCUMENT.replace("{ text: {", &format!("{{ {fields}text: {{"));
    let lowered = Checked::from(try_import(&document, "http://app", &selection).unwrap());
    assert_ne!(marks(&lowered)["search"], Value::Null);

    let many: String = (0..33).map(|n| format!("{{ name: a{n}_url, in: query }}, ")).collect();
    assert_eq!(marks(&Checked::of(&DOCUMENT.replace("[{ name: q", &format!("[{many}{{ name: q"))))["list"], "anyone");
}

#[test]
fn unedited_marks_follow_the_document_and_new_tools_get_theirs() {
    let document = DOCUMENT
        .replace("name: q", "name: url")
        .replace("name: imageUrls", "name: sizes")
        .replace("  /logout:", "  /tags: { put: { operationId: tag } }\n  /logout:");
    let updated = marks(&update(&document, &Checked::of(DOCUMENT).text));
    assert_eq!(json!([updated["list"], updated["preview"], updated["tag"]]), json!([["url"], ["page"], "anyone"]));
    let sharing = update(&DOCUMENT.replace("List notes", "Share the notes"), &Checked::of(DOCUMENT).text);
    assert_eq!(marks(&sharing)["list"], "anyone");
}

#[test]
fn edited_and_removed_marks_are_kept() {
    let manifest = edit(&Checked::of(DOCUMENT).text, "add", "sends_to: anyone", "sends_to: [to] # Ours.");
    let manifest = edit(&manifest, "logout", "    sends_to: anyone\n", "");
    let manifest = edit(&manifest, "list", "    imported:", "    result: { untrusted: false }\n    imported:");
    for manifest in [without(&manifest, &["untrusted"]), manifest.clone()] {
        let updated = update(DOCUMENT, &manifest);
        assert_eq!((updated.text, updated.summary.changed), (manifest, vec![]));
    }

    let updated = update(&DOCUMENT.replace("{ to: {", "{ cc: {}, to: {"), &manifest);
    assert_eq!(marks(&updated)["add"], json!(["to"]));
    assert!(updated.summary.changed[0].1.contains("misses no destination"), "{}", updated.summary);
}

#[test]
fn a_manifest_from_before_marks_gets_them_once_and_keeps_its_edits() {
    let lower = |manifest: &str| edit(manifest, "add", "effect: publish\n    confirm: human", "effect: write # Ours.");
    let marked = lower(&Checked::of(DOCUMENT).text);
    let old = without(&marked, &["sends_to", "untrusted", "marked"]);
    let updated = update(DOCUMENT, &old);
    assert_eq!(updated.text, marked);
    let summary = updated.summary.to_string();
    assert!(summary.contains("is now marked `untrusted`") && summary.contains("0 removed, 0 changed"), "{summary}");

    let own = edit(&old, "add", "effect: write", "sends_to: []\n    effect: write")
        .replace("    url: ", "    untrusted: false\n    url: ")
        .replace(
            "tools:\n",
            "tools:\n  mine: { description: Mine., effect: write, request: { method: PUT, path: /m } }\n",
        );
    let updated = update(DOCUMENT, &own);
    assert_eq!(json!([marks(&updated)["add"], marks(&updated)["mine"]]), json!([[], null]));
    assert!(!updated.manifest.upstreams["app"].untrusted);

    let fewer = Selection { exclude: vec![Filter::Operation("logout".into())], ..Selection::default() };
    let removed = toolgate_import::update(DOCUMENT, &old, &Default::default(), &fewer).unwrap().summary.removed;
    assert_eq!(removed, [("logout".into(), "GET /logout is filtered out".into())], "it was not edited");
}

#[test]
fn only_the_imported_upstream_is_marked() {
    let old = without(&Checked::of(DOCUMENT).text, &["sends_to", "untrusted", "marked"])
        .replace("upstreams:\n", "upstreams:\n  own: { url: 'http://own', identity: { type: credential } }\n")
        .replace("    domain:", "    upstream: app\n    domain:");
    let upstreams = update(DOCUMENT, &old).manifest.upstreams;
    assert_eq!([upstreams["app"].untrusted, upstreams["own"].untrusted], [true, false]);
}
