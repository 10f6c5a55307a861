//! The manifest's JSON Schema for editors: shipped manifests fit it, and it knows the keys that `check` knows.

use std::{collections::BTreeSet, fs};

use serde_json::{Value, json};
use toolgate_manifest::Manifest;

use crate::harness::toolgate;

pub const SCHEMA: &str = include_str!("../../manifest.schema.json");

/// Has each kind of mapping that a manifest can have.
const EVERY_MAPPING: &str = "
workspace: acme
limits: { assistant_messages: { count: 1 }, budgets: [{ effects: [delete], count: 1, per: 1h }] }
audit: { keep: 10 }
trust: { always: true }
notify: [{ slack: { env: SLACK_URL } }]
upstreams:
  cms: { url: 'https://cms.example.com', identity: { type: credential }, privileges: { path: /me } }
  signed: { url: 'https://cms.example.com', identity: { type: assertion, audience: cms } }
  server: { url: 'https://cms.example.com/mcp', protocol: mcp, identity: { type: none } }
  public: { url: 'https://cms.example.com', identity: { type: none } }
  connected:
    url: https://cms.example.com
    identity: { type: oauth, authorize_url: 'https://id.test/a', token_url: 'https://id.test/t', client_id: c }
  named:
    url: https://cms.example.com
    identity: { type: impersonate, header: Sudo, credential: { env: KEY }, never: [admin] }
  common:
    url: https://cms.example.com
    groups: [support]
    identity: { type: shared, credential: { env: KEY }, because: It has no users. }
groups: { support: { scope: read } }
sign_up: { name_is_managed: true }
databases: { main: { url: { env: MAIN_URL }, tables: [pages] } }
tools:
  purge:
    description: Empty the cache.
    effect: bulk
    confirm: { exempt: It refills itself. }
    preview: { summary: Empty the cache }
    require: [{ that: 'true', else: Never. }]
    target: { get: /cache }
    ask: [{ approvers: support }]
    upstream: cms
    request: { method: POST, path: /purge, credential: { query: token } }
    result: { keep: [id] }
    imported: { operation: POST /purge, digest: abc }
  ping:
    description: Ping.
    effect: read
    upstream: server
    call: { name: ping, pin: 'sha256:0000000000000000000000000000000000000000000000000000000000000000' }
    require: [{ call: { name: ping }, that: 'true', else: Never. }]
  db_query: { description: Query., effect: read, database: { query: main } }
assistant:
  model: { api: anthropic, url: 'https://model.example.com', name: some-model }
  views: [{ url: '/pages/{id}', type: page }]
";

pub fn misfits(schema: &Value, manifest: &Value) -> Vec<String> {
    let validator = jsonschema::draft7::new(schema).unwrap();
    validator.iter_errors(manifest).map(|error| format!("{}: {error:.200}", error.instance_path())).collect()
}

#[tokio::test]
async fn the_command_prints_the_file() {
    assert_eq!(toolgate(&["schema"]).ok().await.stdout, SCHEMA);
}

#[test]
fn every_shipped_manifest_fits_and_a_misspelt_one_does_not() {
    let schema = serde_json::from_str(SCHEMA).unwrap();
    let demo = toolgate_demo_cms::manifest("https://cms.example.com");
    let data_tools = include_str!("../../examples/demo-cms/data-tools.yaml").replace(": LOG_FILE", ": /cms.log");
    let data_tools = format!("workspace: demo\ntools:\n{}", data_tools.replace(": REPORTS_FILE", ": /reports.db"));
    let mut manifests = vec![EVERY_MAPPING.to_owned(), demo, data_tools];
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/examples")).unwrap();
    let names = files.map(|file| file.unwrap().path().to_str().unwrap().to_owned());
    let names = names.filter(|name| name.ends_with(".yaml") && !name.ends_with(".test.yaml"));
    manifests.extend(names.map(|name| fs::read_to_string(name).unwrap()));
    assert!(manifests.len() >= 5);
    for text in manifests {
        assert_eq!(misfits(&schema, &serde_saphyr::from_str(&text).unwrap()), [""; 0]);
        assert!(!misfits(&schema, &serde_saphyr::from_str(&text.replace("effect:", "efect:")).unwrap()).is_empty());
    }
}

#[test]
fn it_and_check_know_the_same_keys() {
    let schema: Value = serde_json::from_str(SCHEMA).unwrap();
    let manifest: Value = serde_saphyr::from_str(EVERY_MAPPING).unwrap();
    Manifest::parse(EVERY_MAPPING).unwrap();
    let mut mappings = Vec::new();
    closed_mappings(&schema, &schema, &manifest, "", &mut mappings);
    let distinct: BTreeSet<_> = mappings.iter().map(|(_, part)| std::ptr::from_ref(*part)).collect();
    assert_eq!(distinct.len(), SCHEMA.matches(r#""additionalProperties": false"#).count(), "extend EVERY_MAPPING");

    for (pointer, part) in mappings {
        let keys: BTreeSet<_> = part["properties"].as_object().unwrap().keys().map(String::as_str).collect();
        // For an unknown key that resembles no known one, `check` lists the keys that it knows at that position.
        let mut probe = manifest.clone();
        probe.pointer_mut(&pointer).unwrap()["zzzzzzzzzzzz"] = json!(1);
        let problem = Manifest::parse(&probe.to_string()).unwrap_err().to_string();
        let known: BTreeSet<_> = match problem.split_once("use one of: ") {
            Some((_, list)) => list.split(", ").collect(),
            None => problem.split("`{ ").skip(1).map(|form| form.split(':').next().unwrap()).collect(),
        };
        assert_eq!(keys, known, "at `{pointer}`: {problem}");
    }
}

/// Finds each mapping of `value` whose keys the schema fixes, with the part of the schema that does so.
fn closed_mappings<'a>(
    root: &'a Value,
    part: &'a Value,
    value: &Value,
    at: &str,
    found: &mut Vec<(String, &'a Value)>,
) {
    if part.is_null() {
        return;
    }
    if part["additionalProperties"] == false {
        found.push((at.to_owned(), part));
    }
    let target = part["$ref"].as_str().and_then(|to| root.pointer(&to[1..]));
    let chosen =
        part["oneOf"].as_array().into_iter().flatten().filter(|branch| {
            misfits(&json!({ "allOf": [branch], "definitions": root["definitions"] }), value).is_empty()
        });
    for same in target.into_iter().chain(part["allOf"].get(0)).chain(chosen) {
        closed_mappings(root, same, value, at, found);
    }
    for (key, inner) in value.as_object().into_iter().flatten() {
        let part = part["properties"].get(key).unwrap_or(&part["additionalProperties"]);
        closed_mappings(root, part, inner, &format!("{at}/{key}"), found);
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        closed_mappings(root, &part["items"], item, &format!("{at}/{index}"), found);
    }
}
