//! Shared schemas at the gate: what a tool lists and checks, and what its previews are bound to.

use serde_json::json;

use crate::harness::{Fixture, Topology, on_every_topology};

on_every_topology!(a_tool_lists_checks_and_is_bound_to_just_the_schemas_that_it_reaches);

const TOOLS: &str = "
schemas:
  Ids: { type: array, items: { $ref: '#/$defs/Id' } }
  Id: { type: integer, maximum: 100 }
  Other: { type: string }
tools:
  purge:
    description: Purge pages.
    effect: bulk
    confirm: local
    imported: { operation: DELETE /pages, digest: first }
    input: { properties: { ids: { $ref: '#/$defs/Ids' } } }
    request: { method: DELETE, path: /pages, form: { ids: $ids }, styles: { ids: comma } }
";

async fn a_tool_lists_checks_and_is_bound_to_just_the_schemas_that_it_reaches(topology: Topology) {
    let Fixture { stack, app, mcp, workspace, .. } = &Fixture::start(topology, TOOLS).await;
    let listing = mcp.send("tools/list", json!({})).await.json;
    let listed = listing["result"]["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == "purge").unwrap();
    assert_eq!(listed["inputSchema"]["$defs"].as_object().unwrap().keys().collect::<Vec<_>>(), ["Ids", "Id"]);
    mcp.call("purge", json!({ "ids": [101] })).await.expect("invalid_arguments");

    let elsewhere = TOOLS.replace("string", "boolean").replace("first", "second");
    for (tools, outcome) in [(&elsewhere, "ok"), (&elsewhere.replace("100", "99"), "not_previewed")] {
        mcp.call("purge", json!({ "ids": [1, 2] })).await.expect("ok");
        let applied = stack.apply(&Fixture::manifest(workspace, &app.url, tools)).await;
        assert!(applied.stdout.contains("schemas"), "{}", applied.stdout);
        mcp.call("purge", json!({ "ids": [1, 2], "confirm": true })).await.expect(outcome);
    }
    let sent: Vec<_> = app.requests().into_iter().map(|seen| [seen.method, seen.body]).collect();
    assert_eq!(sent, [["DELETE", "ids=1,2"]]);
}
