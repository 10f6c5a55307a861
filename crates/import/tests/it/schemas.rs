//! What an imported schema accepts.

use serde_json::{Value, json};

use crate::{Checked, v3};

fn with_body(schema: &str, components: &str) -> Checked {
    let body = format!("requestBody: {{ content: {{ application/json: {{ schema: {schema} }} }} }}");
    let paths = format!("paths: {{ /a: {{ get: {{ operationId: read }}, post: {{ operationId: add, {body} }} }} }}");
    v3(&format!("{paths}\ncomponents: {{ schemas: {{ {components} }} }}").replace('@', "$ref: '#/components/schemas/"))
}

#[test]
fn a_recursive_schema_is_written_once_and_holds_at_any_depth() {
    let comment = "Comment: { properties: { text: { type: string }, replies: { type: array, items: { @Comment' } } } }";
    let imported = with_body("{ @Comment' }", comment);
    assert_eq!(imported.value["schemas"]["Comment"]["properties"]["replies"]["items"]["$ref"], "#/$defs/Comment");
    let nested = |text: Value| json!({ "replies": [{ "replies": [{ "replies": [{ "text": text }] }] }] });
    assert!(imported.call("add", nested(json!("deep"))).is_ok());
    assert!(imported.call("add", nested(json!(3))).is_err());
}

#[test]
fn the_keywords_of_version_3_0_keep_their_meaning() {
    let imported = with_body(
        "{ required: [owner, state], properties: { owner: { nullable: true, allOf: [{ @Name' }] }, \
         state: { type: string, enum: [open, 1], nullable: true }, age: { type: int, minimum: 0, exclusiveMinimum: true } } }",
        "Name: { type: string }",
    );
    let accepts = |owner: Value, state: Value, age| {
        imported.call("add", json!({ "owner": owner, "state": state, "age": age })).is_ok()
    };
    assert!(accepts(json!(null), json!(null), 1) && accepts(json!("a"), json!("1"), 1));
    assert!(!accepts(json!(7), json!("open"), 1) && !accepts(json!("a"), json!("shut"), 1));
    assert!(!accepts(json!("a"), json!("open"), 0));
}

#[test]
fn read_only_properties_are_neither_offered_nor_required() {
    let imported = with_body(
        "{ allOf: [{ @Base' }, { required: [id, name], properties: { name: { type: string }, twin: { @Base' } } }] }",
        "Base: { required: [id], properties: { id: { type: integer, readOnly: true }, tag: { type: string } } }",
    );
    assert_eq!(imported.arguments("add"), ["tag", "name", "twin"]);
    assert_eq!(imported.sends("add", json!({ "name": "n", "twin": {} })), r#"POST /a {"name":"n","twin":{}}"#);
    assert!(imported.call("add", json!({ "tag": "t" })).is_err());
}

#[test]
fn what_a_manifest_cannot_check_is_dropped_and_the_rest_holds() {
    let imported = with_body(
        "{ properties: { a: { type: string, pattern: '^(?!x)', maxLength: '2', required: true, colour: red }, \
         b: { type: whatever, minimum: low, enum: [] }, c: { type: integer, maximum: 18446744073709552000 }, d: null } }",
        "",
    );
    assert!(imported.call("add", json!({ "a": "x", "b": [1], "c": 1, "d": 1 })).is_ok());
    assert!(imported.call("add", json!({ "a": "xxx" })).is_err());
    assert!(imported.summary.to_string().contains("`^(?!x)` cannot be matched in linear time"));
}

#[test]
fn choices_and_maps_are_sent_whole_without_the_withheld_keys() {
    let pets = "Pet: { required: [kind], oneOf: [{ @Cat' }, { @Dog' }] }, Cat: { allOf: [{ @Pet' }] }, Dog: { allOf: [{ @Pet' }] }";
    for schema in ["{ @Pet' }", "{ type: object, additionalProperties: { type: string } }"] {
        let imported = with_body(schema, pets);
        let body = json!({ "kind": "cat", "method": "m" });
        assert_eq!(imported.sends("add", json!({ "body": body })), format!("POST /a {body}"));
        for key in ["sudo", "SUDO", "_method", "accessToken", "X-Api-Key", "sudo[]"] {
            assert!(imported.call("add", json!({ "body": { "kind": "cat", key: "x" } })).is_err(), "{key}");
        }
    }
}

#[test]
fn a_cycle_or_a_remote_reference_costs_only_its_operation() {
    for (components, reason) in [
        ("A: { @B' }, B: { @A' }", "cyclic"),
        ("A: { allOf: [{ @B' }] }, B: { allOf: [{ @A' }, { type: string }] }", "cyclic"),
        ("A: { items: { @B' } }, B: { items: { $ref: 'other.yaml#/C' } }", "never fetched"),
        ("A: { items: { @Missing' } }", "leads nowhere"),
    ] {
        let imported = with_body("{ properties: { a: { @A' } } }", components);
        assert_eq!(imported.names(), ["read"]);
        assert!(imported.reason("POST /a").contains(reason), "{}", imported.summary);
    }
}
