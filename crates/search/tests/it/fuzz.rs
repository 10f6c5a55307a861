//! Any text may be a query or a description, and any JSON a schema.

use serde_json::Value;
use toolgate_fuzz::Fuzzer;
use toolgate_search::{Effect, Found, Index, Tool};

use crate::tool;

#[test]
fn any_query_gives_visible_tools_once_each() {
    let seeds = [
        "Could you please take the label off, but don't delete the page?",
        "listHTTPPages get_page PRs",
        "Seite löschen. 記事を公開する страницу ΟΔΟΣ İstanbul ﬁle",
    ];
    let dictionary = "stop following who am i . , ' _ 。 é \u{301} ß ǅ 𠀀 ำ page delete Deprecated.";
    Fuzzer { seeds: &seeds, dictionary, rounds: 1500 }.text(|text, _| {
        let descriptions = seeds.iter().copied().chain([text, text]);
        let tools = descriptions.map(|description| tool(&(description, Effect::Delete, description)));
        let index = Index::new(tools, &Value::Null);
        let Found { mut best, total } = index.search(text, &[true, true, true, false, false].into_iter().collect());
        assert_eq!(best.len(), total);
        best.sort();
        assert!(best.is_sorted_by(|one, next| one < next) && best.iter().all(|place| *place < 3), "{best:?}");
        total > 0
    });
}

#[test]
fn any_schema_leaves_its_tool_to_be_found() {
    let seeds = [
        r##"{"properties":{"a":{"$ref":"#/$defs/A"},"b":{"items":{"enum":["x",1]}}},"$defs":{"A":{"$ref":"#"}}}"##,
        r##"{"allOf":[{"$ref":"#/properties"},{"const":"y"}],"properties":{"c":{"description":"z"}}}"##,
    ];
    let dictionary = r##""$ref" "#" "#/$defs/A" "#/%ff" "#/allOf/0" "oneOf" "items" "enum" [] {} null"##;
    Fuzzer { seeds: &seeds, dictionary, rounds: 2000 }.text(|text, _| {
        let Ok(input) = &serde_json::from_str::<Value>(text) else { return false };
        let index = Index::new([Tool { input, ..tool(&("get_page", Effect::Read, "")) }], input);
        assert_eq!(index.search("page", &[true].into_iter().collect()).best, [0]);
        true
    });
}
