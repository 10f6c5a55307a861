//! Clients are listed schemas that they take, while the gate checks the ones that the manifest has.

use serde_json::json;

use crate::harness::{Fixture, Topology, on_every_topology};

on_every_topology!(a_client_gets_a_plain_schema_and_the_gate_checks_the_original, digits_are_taken_for_an_integer);

const TOOLS: &str = "
schemas: { Page: { properties: { title: { type: string } } } }
tools:
  find:
    description: A.
    effect: write
    input:
      properties:
        tags: { type: array }
        page: { $ref: '#/$defs/Page' }
        'filter[name]': { type: string }
        id: { type: integer, minimum: 1 }
      anyOf: [{ required: [id] }, { required: ['filter[name]'] }]
    request: { method: POST, path: /find, query: { 'filter[name]': '$filter[name]' }, body: [$id, $tags, $page] }
  publish:
    description: A.
    effect: publish
    confirm: local
    input: { properties: { id: { type: integer } }, required: [id] }
    request: { method: POST, path: '/pages/{id}' }
";

async fn a_client_gets_a_plain_schema_and_the_gate_checks_the_original(topology: Topology) {
    let Fixture { app, mcp, .. } = &Fixture::start(topology, TOOLS).await;
    let tools = mcp.send("tools/list", json!({})).await.json["result"]["tools"].take();
    let schema = &tools.as_array().unwrap().iter().find(|tool| tool["name"] == "find").unwrap()["inputSchema"];
    let properties = &schema["properties"];
    assert_eq!((&properties["tags"]["items"], &properties["page"]["type"]), (&json!({}), &json!("object")));
    assert_eq!((schema.get("anyOf"), &schema["description"]), (None, &json!("Give `id`, or `filter_name_`.")));

    for name in ["filter_name_", "filter[name]"] {
        mcp.call("find", json!({ name: "a" })).await.expect("ok");
        assert_eq!(app.last().target, "/find?filter%5Bname%5D=a");
    }
    for arguments in [json!({ "tags": [] }), json!({ "filter_name_": "a", "filter[name]": "b" })] {
        mcp.call("find", arguments).await.expect("invalid_arguments");
    }
    let refused = mcp.call("find", json!({ "filter_name_": 1 })).await.expect("invalid_arguments");
    assert!(refused.text().contains("`filter_name_`"), "{}", refused.text());
}

async fn digits_are_taken_for_an_integer(topology: Topology) {
    let Fixture { app, mcp, .. } = &Fixture::start(topology, TOOLS).await;
    mcp.call("find", json!({ "id": "725653563933458433", "tags": ["7"] })).await.expect("ok");
    assert_eq!(app.last().body, r#"[725653563933458433,["7"]]"#);
    for id in ["0", "07", "7.0", "1e3", " 7", "+7", ""] {
        mcp.call("find", json!({ "id": id })).await.expect("invalid_arguments");
    }
    mcp.call("publish", json!({ "id": "7" })).await.expect("ok");
    mcp.call("publish", json!({ "id": 7, "confirm": true })).await.expect("ok");
    assert_eq!(app.last().target, "/pages/7");
}
