//! `search_tools` through the gate: whom it shows what, and how well it finds imported tools.

mod quality;

use serde_json::{Value, json};

use crate::harness::{Fixture, Mcp, Topology, on_every_topology};

on_every_topology!(each_caller_searches_what_they_may_call_now);

const ORDERS: &str = "
groups: { staff: { scope: full }, finance: { scope: full } }
schemas:
  Status: { type: string, enum: [packed, dispatched] }
tools:
  delete_order:
    description: Delete an order.
    effect: delete
    surfaces: [mcp]
    confirm: human
    request: { method: DELETE, path: / }
  edit_order:
    description: Edit an order.
    effect: write
    input: { properties: { status: { $ref: '#/$defs/Status' } } }
    request: { method: PATCH, path: /, body: { status: $status } }
  get_order: { description: Read an order., effect: read, request: { method: GET, path: / } }
  order_margin: { description: What we earn on it., effect: read, groups: [finance], request: { method: GET, path: / } }
";

async fn search(mcp: &Mcp, query: &str, limit: usize) -> Vec<String> {
    let found = mcp.call("search_tools", json!({ "query": query, "limit": limit })).await.value();
    let name = |tool: &Value| tool["name"].as_str().unwrap().to_owned();
    found["tools"].as_array().unwrap().iter().map(name).collect()
}

async fn each_caller_searches_what_they_may_call_now(topology: Topology) {
    let Fixture { stack, .. } = &Fixture::start(topology, ORDERS).await;
    stack.operate("user add clerk --group staff").await;
    stack.operate("user add accountant --group finance").await;
    let client = async |flags| stack.mcp(&stack.token(flags).await);
    let (clerk, reader) = (client("--user clerk --scope full").await, client("--user clerk --scope read").await);
    let accountant = client("--user accountant --scope read").await;

    for _ in 0..2 {
        assert_eq!(search(&accountant, "order", 10).await, ["get_order", "order_margin"]);
        assert_eq!(search(&reader, "order", 10).await, ["get_order"]);
        assert_eq!(search(&clerk, "order", 10).await, ["get_order", "edit_order", "delete_order"]);
    }
    assert_eq!(search(&clerk, "dispatch", 10).await, ["edit_order"]);
    stack.operate("tool disable edit_order").await;
    assert_eq!(search(&clerk, "dispatch", 10).await, [""; 0]);
}

#[tokio::test]
async fn groups_count_also_where_the_manifest_lists_none() {
    let tools = ORDERS.split_once("schemas:").map(|(_, rest)| format!("schemas:{rest}")).unwrap();
    let Fixture { stack, mcp, .. } = &Fixture::start(Topology::Embedded, &tools).await;
    stack.operate("user add accountant --group finance").await;
    let accountant = stack.mcp(&stack.token("--user accountant --scope full").await);
    assert_eq!(search(mcp, "margin", 10).await, [""; 0]);
    assert_eq!(search(&accountant, "margin", 10).await, ["order_margin"]);
}

#[tokio::test]
async fn a_paragraph_is_searched_and_a_longer_text_is_refused() {
    let Fixture { stack, mcp, .. } = &Fixture::start(Topology::Embedded, Fixture::PAGES).await;
    let paragraph = "The spring fair is next week, and nobody knows yet. ".repeat(37) + "Please write a page about it.";
    assert_eq!(search(mcp, &paragraph, 1).await, ["create_page"]);
    let refused = mcp.call("search_tools", json!({ "query": paragraph.repeat(2) })).await.expect("invalid_arguments");
    assert!(refused.text().contains("2000"), "{}", refused.text());
    assert_eq!(stack.audit("--tool search_tools").await.len(), 2);
}
