//! Arguments and their choices are searched too.

use serde_json::{Map, Value, json};
use toolgate_search::{Effect, Index, Tool};

use crate::tool;

fn is_found(input: &Value, shared: &Value, query: &str) -> bool {
    let index = Index::new([Tool { input, ..tool(&("edit", Effect::Change, "")) }], shared);
    index.search(query, &[true].into_iter().collect()).total == 1
}

#[test]
fn by_name_choice_and_description_also_through_references() {
    let shared = json!({
        "Order Form": { "properties": { "carrier": { "$ref": "#/$defs/Carrier" } } },
        "Carrier": { "anyOf": [{ "enum": ["pigeon", 7] }, { "const": "camel" }, { "$ref": "#/$defs/Carrier" }] },
        "Unused": { "enum": ["zebra"] },
    });
    let input = json!({
        "properties": {
            "giftWrap": { "description": "Whether to use ribbons" },
            "sizes": { "items": { "$ref": "#/$defs/Size" } },
            "form": { "$ref": "#/$defs/Order%20Form" },
        },
        "$defs": { "Size": { "enum": ["extra_large"] } },
    });
    for query in ["gift", "ribbon", "large", "carriers", "pigeon", "camel"] {
        assert!(is_found(&input, &shared, query), "{query}");
    }
    for query in ["zebra", "properties", "enum"] {
        assert!(!is_found(&input, &shared, query), "{query}");
    }
}

#[test]
fn only_the_start_of_a_huge_schema_is_read() {
    let fields: Map<_, _> = (0..10_000).map(|number| (format!("f{number}"), json!({}))).collect();
    let choices: Vec<_> = (0..10_000).map(|number| format!("c{number}")).collect();
    let shared = json!({ "Huge": { "properties": fields, "enum": choices } });
    let input = json!({ "properties": { "body": { "$ref": "#/$defs/Huge" }, "dry": {} } });
    let found = ["dry", "f1", "c1", "f9999", "c9999"].map(|query| is_found(&input, &shared, query));
    assert_eq!(found, [true, true, true, false, false]);
}
