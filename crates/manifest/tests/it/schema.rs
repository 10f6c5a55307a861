//! What an input schema lets through, and what it says otherwise.

use serde_json::{Value, json};
use toolgate_manifest::{Arguments, InputSchema, Manifest};

fn check(arguments: &Value) -> Result<(), String> {
    let schema = json!({
        "type": "object",
        "additionalProperties": true,
        "required": ["title"],
        "properties": {
            "title": { "type": "string", "maxLength": 5 },
            "limit": { "type": "integer", "minimum": 0, "maximum": 9_007_199_254_740_992_u64 },
            "meta": { "$ref": "#/$defs/meta" },
            "maybe": { "anyOf": [{ "type": "object" }, { "type": "null" }] },
            "state": { "enum": ["open", "closed"] },
            "day": { "type": "string", "format": "date" },
            "slug": { "type": "string", "pattern": "^(a+)+$" },
            "never": false,
        },
        "$defs": { "meta": {
            "type": "object",
            "additionalProperties": false,
            "properties": { "replies": { "type": "array", "items": { "$ref": "#/$defs/meta" } } },
        } },
    });
    let arguments = Arguments::parse(&arguments.to_string()).unwrap();
    InputSchema::compile(&schema).unwrap().check(&arguments).map_err(|error| error.to_string())
}

#[test]
fn fitting_arguments_pass_and_so_does_null_for_an_optional_one() {
    for arguments in [
        json!({ "title": "", "limit": 0, "day": "2026-02-28" }),
        json!({ "title": "a", "limit": 7.0, "meta": { "replies": [{ "replies": [{}] }] } }),
        json!({ "title": "a", "limit": null, "meta": null, "state": null, "maybe": null }),
    ] {
        assert_eq!(check(&arguments), Ok(()), "{arguments}");
    }
}

#[test]
fn a_refusal_names_the_argument_and_what_is_wanted() {
    let long = "a".repeat(100_000) + "!";
    for (name, value, message) in [
        ("status", json!("publish"), "unknown argument `status`; this tool takes: title, limit,"),
        ("Title", json!(null), "unknown argument `Title`"),
        (&long, json!(1), "unknown argument `aaaa"),
        ("title", json!(null), "argument `title` must be of type string, not null"),
        ("title", json!(long), "argument `title` must have a length of at most 5"),
        ("limit", json!("7"), "argument `limit` must be of type integer, not a string"),
        ("limit", json!(9_007_199_254_740_993_u64), "argument `limit` must be at most 9007199254740992"),
        ("meta", json!("{}"), "argument `meta` must be of type object, not a string"),
        (
            "meta",
            json!({ "replies": [{ "replies": null }] }),
            "argument `meta.replies.0.replies` must be of type array",
        ),
        ("meta", json!({ &long: 1 }), "argument `meta` must not have the key `aaaa"),
        ("maybe", json!("{}"), "argument `maybe` must be of type object, not a string; or must be of type null"),
        ("state", json!(long), r#"argument `state` must be one of: "open", "closed""#),
        ("day", json!("2026-02-30"), "argument `day` must be in the format date"),
        ("slug", json!(long), "argument `slug` must match the pattern ^(a+)+$"),
        ("never", json!(null), "argument `never` must be left out"),
    ] {
        let mut arguments = json!({ "title": "a", "day": null });
        arguments[name] = value;
        let error = check(&arguments).unwrap_err();
        assert!(error.starts_with(message) && error.len() < 200, "{error:.400}");
    }
    assert_eq!(check(&json!({})).unwrap_err(), "argument `title` is required");
}

#[test]
fn a_schema_that_reaches_outside_itself_or_backtracks_does_not_compile() {
    for (property, cause) in [
        (json!({ "$ref": "https://schemas.invalid/a.json" }), "`$ref` cannot be followed"),
        (json!({ "$ref": "file:///no/such/schema.json" }), "`$ref` cannot be followed"),
        (json!({ "pattern": "(a)\\1" }), "not a usable regular expression"),
    ] {
        let error = InputSchema::compile(&json!({ "properties": { "a": property } })).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_reference_to_itself_does_not_loop() {
    let schema = json!({ "properties": { "a": { "allOf": [{ "$ref": "#/properties/a" }], "type": "string" } } });
    let error = InputSchema::compile(&schema).unwrap().check(&Arguments::parse(r#"{"a":1}"#).unwrap()).unwrap_err();
    assert!(error.to_string().contains("must be of type string"), "{error}");
}

#[test]
fn a_refusal_deep_in_a_recursive_choice_is_still_found() {
    let branch = |key: &str| json!({ "required": [key], "properties": { "of": { "$ref": "#/properties/filter" } } });
    let schema = json!({ "properties": { "filter": { "type": "object", "anyOf": [branch("all"), branch("any")] } } });
    let filter = (0..60).fold(json!(1), |inner, _| json!({ "all": true, "any": true, "of": inner }));
    let arguments = Arguments::parse(&json!({ "filter": filter }).to_string()).unwrap();
    let error = InputSchema::compile(&schema).unwrap().check(&arguments).unwrap_err().to_string();
    assert!(error.starts_with("argument `filter"), "{error}");
}

#[test]
fn the_deepest_schema_that_a_manifest_may_hold_is_usable() {
    let (open, close) = ("{ items: ".repeat(58), " }".repeat(58));
    let input = format!("{{ properties: {{ a: {open}{{ type: string }}{close} }} }}");
    let request = "{ method: POST, path: /, body: $a }";
    let tool = format!("{{ description: d, effect: read, input: {input}, request: {request} }}");
    let stored = crate::parsed(&format!("{}  t: {tool}", crate::HEAD)).to_stored();
    let schema = InputSchema::compile(&Manifest::from_stored(&stored).unwrap().tools["t"].input).unwrap();
    let arguments = Arguments::parse(&format!(r#"{{"a":{}1{}}}"#, "[".repeat(58), "]".repeat(58))).unwrap();
    assert!(schema.check(&arguments).unwrap_err().to_string().ends_with("must be of type string, not a number"));
}

#[test]
fn a_missed_pattern_or_format_quotes_the_description_or_example() {
    let schema = InputSchema::compile(&json!({
        "properties": {
            "a": { "pattern": "^[0-9]+$", "description": "Digits.", "examples": ["12"] },
            "b": { "$ref": "#/$defs/day" },
            "c": { "anyOf": [{ "pattern": "^z$" }, { "type": "null" }], "description": "A zed" },
            "d": { "$ref": "#/$defs/zed", "example": "z" },
        },
        "$defs": { "day": { "format": "date", "example": "2030-01-31" }, "zed": { "pattern": "^z$" } },
    }));
    let schema = schema.unwrap();
    for (name, words) in [
        ("a", r#"`a` has the wrong form (Digits; for example "12"): it must match the pattern ^[0-9]+$"#),
        ("b", r#"(for example "2030-01-31"): it must be in the format date"#),
        ("c", "(A zed)"),
        ("d", r#"(for example "z")"#),
    ] {
        let refusal = schema.check(&Arguments::parse(&json!({ name: "x" }).to_string()).unwrap()).unwrap_err();
        assert!(refusal.to_string().contains(words), "{refusal}");
    }
}

#[test]
fn safe_keys_cannot_be_half_written() {
    let refusal = InputSchema::compile(&json!({ "x-safe-keys": "sig" })).unwrap_err().to_string();
    assert!(refusal.contains("must be `true` or a list of names"), "{refusal}");
}
