//! How tools are shown to a model.

use serde_json::json;
use toolgate_models::{Api, MAX_TOOLS, ModelError};
use toolgate_scripted_model::Reply;

use crate::{Chat, tool};

#[tokio::test]
async fn a_schema_is_flattened_to_one_object() {
    let mut chat = Chat::on(Api::Anthropic).await;
    let properties = json!({ "id": { "type": "integer" }, "slug": { "type": "string" } });
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "properties": properties,
        "oneOf": [{ "required": ["id"] }, { "required": ["slug"] }],
    });
    chat.tools = vec![tool("find", schema)];
    chat.server.always(Reply::text("Yes."));
    chat.turn().await.unwrap();
    assert_eq!(
        chat.server.requests()[0]["tools"][0]["input_schema"],
        json!({ "type": "object", "properties": properties, "description": "Give `id`, or `slug`." })
    );
}

#[tokio::test]
async fn names_that_the_api_refuses_are_changed_and_a_tools_is_changed_back() {
    let mut chat = Chat::on(Api::Anthropic).await;
    let schema = json!({ "properties": { "$top": {}, "_top": {}, "page[size]": {} }, "required": ["$top"] });
    chat.tools = vec![tool("pages.list", schema), tool("pages_list", json!({}))];
    chat.server.always(Reply::call("pages_list_1", json!({ "_top_1": 1, "_top": 2, "page_size_": 3 })));
    let call = chat.turn().await.unwrap().calls.remove(0);
    assert_eq!(
        (call.name.as_str(), call.arguments.as_str()),
        ("pages.list", r#"{"_top_1":1,"_top":2,"page_size_":3}"#)
    );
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
