//! The form in which a schema is listed.

use serde_json::{Value, json};
use toolgate_manifest::{Arguments, InputSchema, ListedNames, SharedSchemas};

/// Also checks that the result compiles, and that listing it again changes nothing.
fn listed(input: &Value) -> Value {
    let shared = json!({
        "Page": { "properties": { "tags": { "type": "array" } } },
        "Ids": { "type": "array", "items": { "$ref": "#/$defs/Id" } },
        "Id": { "type": ["integer"] },
    });
    let shared: SharedSchemas = serde_json::from_value(shared).unwrap();
    let listed = shared.listed().complete(&shared.list_input(input));
    InputSchema::compile(&listed).unwrap_or_else(|error| panic!("{error}: {listed}"));
    assert_eq!(SharedSchemas::default().list_input(&listed), listed);
    listed
}

#[test]
fn every_argument_states_its_type_and_every_array_its_items() {
    let (page, any_array) = (json!({ "$ref": "#/$defs/Page" }), json!({ "type": "array", "items": {} }));
    let typed_page = json!({ "$ref": "#/$defs/Page", "type": "object" });
    for (written, expected) in [
        (json!({ "type": "array" }), any_array.clone()),
        (json!({ "type": "array", "items": true }), any_array.clone()),
        (json!({ "items": { "type": "array" } }), json!({ "type": "array", "items": any_array })),
        (json!({ "type": ["array", "null"] }), json!({ "type": ["array", "null"], "items": {} })),
        (page.clone(), typed_page.clone()),
        (json!({ "allOf": [page] }), json!({ "allOf": [typed_page], "type": "object" })),
        (json!({ "anyOf": [page, { "type": "null" }] }), json!({ "anyOf": [typed_page, { "type": "null" }] })),
        (
            json!({ "$ref": "#/$defs/Ids" }),
            json!({ "$ref": "#/$defs/Ids", "type": "array", "items": { "type": "integer" } }),
        ),
        (json!({ "enum": [1, 2.5] }), json!({ "enum": [1, 2.5], "type": "number" })),
        (json!({ "not": { "properties": {} } }), json!({ "not": { "properties": {} } })),
        (json!({ "type": "string", "x-mcp-header": "Region" }), json!({ "type": "string" })),
        (json!({ "default": { "type": "array" } }), json!({ "default": { "type": "array" } })),
        (json!(true), json!({})),
        (json!({ "properties": { "no": false } }), json!({ "type": "object", "properties": { "no": { "not": {} } } })),
    ] {
        assert_eq!(listed(&json!({ "properties": { "a": written } }))["properties"]["a"], expected);
    }
    assert_eq!(listed(&json!({ "properties": { "a": page } }))["$defs"]["Page"]["properties"]["tags"], any_array);
}

#[test]
fn the_root_is_one_object_with_the_arguments_that_the_gate_takes() {
    let by = |key: &str| {
        let properties = json!({ "by": { "const": key }, key: { "type": "string", "maxLength": 9 }, "undeclared": {} });
        json!({ "properties": properties, "required": ["by", key] })
    };
    let schema = listed(&json!({
        "properties": { "site": {}, "by": {}, "id": { "type": "string" }, "a[b]": {}, "never": false },
        "allOf": [{ "properties": { "site": { "type": "integer" } }, "required": ["site"] }],
        "oneOf": [by("id"), by("a[b]")],
        "not": { "required": ["id", "a[b]"] },
    }));
    let choices = ["id", "a[b]"].map(|key| json!({ "const": key, "type": "string" }));
    let properties = json!({
        "site": { "type": "integer" },
        "by": { "anyOf": choices, "type": "string" },
        "id": { "type": "string" },
        "a_b_": { "type": "string", "maxLength": 9 },
    });
    let (required, description) = (["site", "by"], "Give `id`, or `a_b_`.");
    assert_eq!(
        schema,
        json!({ "type": "object", "properties": properties, "required": required, "description": description })
    );
    let endless = json!({ "properties": {}, "anyOf": [{ "$ref": "#" }, { "$ref": "#" }] });
    assert_eq!(listed(&endless), json!({ "type": "object", "properties": {} }));
}

#[test]
fn a_reference_still_leads_to_what_was_renamed_or_merged() {
    let to = |reference: &str| json!({ "$ref": reference });
    let schema = listed(&json!({
        "properties": {
            "a b": { "type": "integer" }, "same": to("#/properties/a%20b"), "flag": to("#/allOf/0/properties/x"),
            "anchored": to("#mark"), "nested": to("#"),
        },
        "allOf": [{ "properties": { "x": { "$anchor": "mark", "type": "boolean" } } }],
    }));
    for (name, kind) in [("same", "integer"), ("flag", "boolean"), ("anchored", "boolean"), ("nested", "object")] {
        let property = &schema["properties"][name];
        let target = schema.pointer(&property["$ref"].as_str().unwrap()[1..]).unwrap();
        assert_eq!([&property["type"], &target["type"]], [kind; 2]);
    }
}

#[test]
fn any_names_are_listed_as_distinct_portable_ones_and_restored() {
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..300 {
        let mut name = || {
            let start = "x".repeat(random.choice([0, 0, 63]).unwrap());
            start + &(0..random.usize(..4)).filter_map(|_| random.choice(['_', '[', '$', 'é', '1'])).collect::<String>()
        };
        let given: Value = (0..12).map(|number| (name(), json!({ "minimum": number }))).collect();
        let (input, original) = (json!({ "properties": given }), Arguments::parse(&given.to_string()).unwrap());
        let (names, mut arguments) = (ListedNames::of_arguments(&input), original.clone());
        names.list(&mut arguments);
        assert_eq!(SharedSchemas::default().list_input(&input)["properties"], *arguments.as_value());
        let is_portable =
            |name: &str| (1..=64).contains(&name.len()) && name.chars().all(|c| "x_1234567890".contains(c));
        assert!(arguments.names().all(is_portable), "{arguments:?}");
        for _ in 0..2 {
            names.restore(&mut arguments).unwrap();
            assert_eq!(arguments, original);
        }
    }
}
