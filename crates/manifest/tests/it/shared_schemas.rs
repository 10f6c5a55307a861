//! Schemas that are written once under `schemas`.

use serde_json::Value;
use toolgate_manifest::{Arguments, InputSchema};

use crate::{HEAD, parsed, problems};

/// The tool's one argument, `v`, is the shared schema `A`.
fn source(schemas: &str) -> String {
    let input = "{ properties: { v: { $ref: '#/$defs/A' } } }";
    let request = "{ method: POST, path: /, body: $v }";
    format!("{HEAD}  t: {{ description: d, effect: write, input: {input}, request: {request} }}\nschemas:\n{schemas}")
}

fn whole_input(schemas: &str) -> Value {
    let manifest = parsed(&source(schemas));
    manifest.schemas.complete(&manifest.tools["t"].input)
}

fn check(schema: &Value, arguments: &str) -> Result<(), String> {
    InputSchema::compile(schema).unwrap().check(&Arguments::parse(arguments).unwrap()).map_err(|e| e.to_string())
}

#[test]
fn a_tool_carries_just_the_schemas_that_it_reaches_and_they_hold() {
    let schema = whole_input(
        "  A: { properties: { replies: { items: { $ref: '#/$defs/A' } }, text: { $ref: '#/$defs/a~1b%20c' } } }
  Unused: { type: integer }
  a/b c: { maxLength: 2 }",
    );
    assert_eq!(schema["$defs"].as_object().unwrap().keys().collect::<Vec<_>>(), ["A", "a/b c"]);
    assert_eq!(check(&schema, r#"{"v":{"replies":[{"replies":[{"text":"ok"}]}]}}"#), Ok(()));
    let refusal = check(&schema, r#"{"v":{"replies":[{"replies":[{"text":"long"}]}]}}"#).unwrap_err();
    assert_eq!(refusal, "argument `v.replies.0.replies.0.text` must have a length of at most 2");
}

#[test]
fn a_mistake_in_a_shared_schema_is_reported_once_at_its_own_line() {
    for (schema, cause) in [
        ("{ maxLenght: 2 }", "did you mean `maxLength`?"),
        ("{ type: text }", "the schema's `type`"),
        ("{ pattern: '(?=a)' }", "regular expression"),
        ("{ $ref: '#/$defs/Missing' }", "names no shared schema"),
        ("{ $ref: '#/properties/v' }", "names no shared schema"),
        ("{ $ref: 'other.json' }", "never fetched"),
        ("{ $id: 'urn:a' }", "remove `$id`"),
        ("[]", "must be a schema"),
    ] {
        let found = problems(&source(&format!("  A: {schema}")));
        assert!(found.starts_with("m:6:") && found.contains("schema `A`: ") && found.contains(cause), "{found}");
        assert_eq!(found.lines().count(), 1, "{found}");
    }
    assert!(problems(&source("  B: {}")).contains("leads nowhere"));
    assert!(problems(&source("  A: {}").replace("input: {", "input: { $defs: { A: {} },")).contains("rename one"));
}

#[test]
fn a_loop_or_a_long_chain_of_references_does_not_overflow_the_stack() {
    let looped = whole_input("  A: { $ref: '#/$defs/B' }\n  B: { type: integer, allOf: [{ $ref: '#/$defs/A' }] }");
    assert!(check(&looped, r#"{"v":1}"#).is_ok() && check(&looped, r#"{"v":"x"}"#).is_err());

    let link = |n| format!("  S{n}: {{ properties: {{ next: {{ $ref: '#/$defs/S{}' }} }} }}\n", n + 1);
    let chain: String = (0..2_000).map(link).collect();
    let schema = whole_input(&format!("  A: {{ $ref: '#/$defs/S0' }}\n{chain}  S2000: {{}}"));
    assert_eq!(check(&schema, r#"{"v":{"next":{}}}"#), Ok(()));
}
