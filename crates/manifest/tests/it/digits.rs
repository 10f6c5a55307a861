//! Where a string of digits is taken for an integer, and where it stays a string.

use serde_json::{Value, json};
use toolgate_manifest::{Arguments, SharedSchemas};

const LARGE: u64 = 725_653_563_933_458_433;

/// `value`, as read for an argument with this schema.
fn read(schema: &Value, value: &Value) -> Value {
    let tree =
        json!({ "properties": { "id": { "$ref": "#/$defs/Id" }, "kids": { "items": { "$ref": "#/$defs/Tree" } } } });
    let endless = json!({ "anyOf": [{ "$ref": "#/$defs/Endless" }, { "$ref": "#/$defs/Endless" }] });
    let shared = json!({ "Id": { "type": "integer" }, "Tree": tree, "Endless": endless });
    let shared: SharedSchemas = serde_json::from_value(shared).unwrap();
    let mut arguments = Arguments::parse(&json!({ "a": value }).to_string()).unwrap();
    shared.read_integers(&json!({ "properties": { "a": schema } }), &mut arguments);
    arguments.remove("a").unwrap()
}

#[test]
fn digits_are_an_integer_at_any_depth_unless_a_string_would_do() {
    let (integer, string) = (json!({ "type": "integer" }), json!({ "type": "string" }));
    let kind = |name: &str, id: &Value| json!({ "properties": { "kind": { "const": name }, "id": id } });
    let kinds = json!({ "oneOf": [kind("user", &integer), kind("tag", &string)] });
    let by = |name: &str| json!({ "properties": { name: integer }, "required": [name] });
    // `#` stands for digits that become an integer, and `$` for digits that stay a string.
    for (schema, value) in [
        (json!({ "type": ["integer", "null"] }), "#"),
        (json!({ "enum": [1, LARGE] }), "#"),
        (json!({ "anyOf": [{ "$ref": "#/$defs/Id" }, { "type": "null" }] }), "#"),
        (json!({ "type": ["integer", "string"], "allOf": [integer] }), "#"),
        (json!({ "anyOf": [{ "type": "array", "items": integer }, string] }), "[#,1,#]"),
        (json!({ "prefixItems": [string, integer], "items": string }), "[$,#,$]"),
        (json!({ "properties": { "zip": string }, "additionalProperties": integer }), r#"{"zip":$,"x":#}"#),
        (json!({ "patternProperties": { "_id$": integer } }), r#"{"user_id":#,"name":$}"#),
        (json!({ "$ref": "#/$defs/Tree" }), r#"{"kids":[{"x":$,"kids":[{"id":#}]}],"id":#}"#),
        (json!({ "items": kinds }), r#"[{"kind":"user","id":#},{"kind":"tag","id":$},{"id":$}]"#),
        (json!({ "items": { "anyOf": [by("x"), by("y")] } }), r#"[{"x":#},{"x":$,"y":1}]"#),
        (json!({ "type": ["integer", "string"] }), "$"),
        (json!({ "oneOf": [integer, { "type": "string", "format": "uuid" }] }), "#"),
        (json!({ "anyOf": [integer, { "enum": ["all"] }] }), "#"),
        (json!({ "anyOf": [integer, { "enum": ["all", LARGE.to_string()] }] }), "$"),
        (json!({ "anyOf": [integer, { "minLength": 1 }] }), "$"),
        (json!({ "type": "number" }), "$"),
        (json!({ "type": "boolean" }), "$"),
        (json!({ "$ref": "#/$defs/Endless" }), "$"),
        (json!({}), r#"[$,{"id":$}]"#),
    ] {
        let digits = format!("\"{LARGE}\"");
        let with = |form: &str| value.replace('$', &digits).replace('#', form).parse::<Value>().unwrap();
        assert_eq!(read(&schema, &with(&digits)), with(&LARGE.to_string()), "{schema}");
    }
}

#[test]
fn only_plain_digits_that_fit_are_taken() {
    let integer = json!({ "type": "integer" });
    let mut random = fastrand::Rng::with_seed(7);
    for number in [0, u64::MAX].into_iter().chain((0..64).map(|shift| random.u64(..) >> shift)) {
        assert_eq!(read(&integer, &json!(number.to_string())), number);
    }
    for text in ["", " 7", "7 ", "7\n", "+7", "-7", "007", "7.0", "1e3", "0x10", "1_000", "٧", "18446744073709551616"]
    {
        assert_eq!(read(&integer, &json!(text)), text);
    }
}
