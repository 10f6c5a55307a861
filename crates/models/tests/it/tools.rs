//! How tools are shown to a model.

use serde_json::json;
use toolgate_models::{Api, MAX_TOOLS, ModelError};
use toolgate_scripted_model::Reply;

use crate::{Chat, tool};

#[tokio::test]
async fn a_schema_is_flattened_to_one_object() {
    let mut chat = Chat::on(Api::Anthropic).await;
    let defs = json!({ "site": { "properties": { "site": { "type": "string" } }, "required": ["site"] } });
    let by = |key: &str| json!({ "properties": { "by": { "const": key }, key: {} }, "required": ["by", key] });
    let schema = json!({
        "allOf": [{ "$ref": "#/$defs/site" }],
        "oneOf": [by("id"), by("slug"), by("url")],
        "not": { "required": ["id", "slug"] },
        "$defs": defs,
    });
    chat.tools = vec![tool("find", schema), tool("endless", json!({ "anyOf": [{ "$ref": "#" }, { "$ref": "#" }] }))];
    chat.server.always(Reply::text("Yes."));
    chat.turn().await.unwrap();
    let by = json!({ "anyOf": [{ "const": "id" }, { "const": "slug" }, { "const": "url" }] });
    let properties = json!({ "site": { "type": "string" }, "by": by, "id": {}, "slug": {}, "url": {} });
    assert_eq!(
        chat.server.requests()[0]["tools"][0]["input_schema"],
        json!({ "type": "object", "properties": properties, "required": ["site", "by"], "$defs": defs })
    );
}

#[tokio::test]
async fn names_that_the_api_refuses_are_changed_and_changed_back() {
    let mut chat = Chat::on(Api::Anthropic).await;
    let schema = json!({ "properties": { "$top": {}, "_top": {}, "page[size]": {} }, "required": ["$top"] });
    chat.tools = vec![tool("pages.list", schema), tool("pages_list", json!({}))];
    chat.server.always(Reply::call("pages_list_1", json!({ "_top_1": 1, "_top": 2, "page_size_": 3 })));
    let call = chat.turn().await.unwrap().calls.remove(0);
    assert_eq!((call.name.as_str(), call.arguments.as_str()), ("pages.list", r#"{"$top":1,"_top":2,"page[size]":3}"#));
    assert_eq!(chat.server.requests()[0]["tools"][0]["input_schema"]["required"], json!(["_top_1"]));
}

#[tokio::test]
async fn no_tools_and_the_most_tools_are_sent_but_no_more() {
    for api in Api::ALL {
        for (count, expected) in [(0, None), (MAX_TOOLS, None), (129, Some(ModelError::TooManyTools(129)))] {
            let mut chat = Chat::on(api).await;
            chat.server.always(Reply::text("Yes."));
            chat.tools = (0..count).map(|number| tool(&format!("tool_{number}"), json!({}))).collect();
            assert_eq!(chat.turn().await.err(), expected);
        }
    }
}
