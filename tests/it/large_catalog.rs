//! Finding, describing and calling tools when there are too many to list.

mod answers;

use serde_json::{Value, json};
use toolgate_proto::{self as pb, call_tool_response::Outcome, gating_service_server::GatingService};

use crate::harness::{Fixture, Mcp, Service, Topology, as_holder_of, on_every_topology};

on_every_topology!(
    a_few_tools_stand_for_many,
    every_step_applies_once_to_the_tool_inside,
    a_preview_made_one_way_is_confirmed_the_other,
    a_hidden_tool_looks_like_an_unknown_one,
);

const RISKY: &str = "
  publishPage:
    description: Put a page on the live site.
    effect: publish
    confirm: local
    input: { properties: { id: { type: integer } }, required: [id] }
    request: { method: POST, path: '/pages/{id}/publish' }
  deletePage: { description: Delete a page., effect: delete, request: { method: DELETE, path: /pages } }
";

/// This many further entries of `tools`, all reads.
pub fn reports(count: usize) -> String {
    let rest = "description: Read a report., domain: Reports, effect: read, request: { method: GET, path: /report }";
    (0..count)
        .map(|number| format!("  report{number}: {{ title: Reading report {number}, {rest} }}\n"))
        .collect::<Vec<_>>()
        .concat()
}

fn catalog(limits: &str, more: usize) -> String {
    format!("limits: {{ {limits} }}{}{RISKY}{}", Fixture::PAGES, reports(more))
}

/// Each listed wrapper, with its `readOnlyHint` and `destructiveHint`.
async fn wrappers(mcp: &Mcp) -> Value {
    let list = mcp.send("tools/list", json!({})).await;
    assert!(list.body.len() < 4096, "{}", list.body);
    let tools = list.json["result"]["tools"].as_array().unwrap().iter();
    let hints = |tool: &Value| json!([tool["annotations"]["readOnlyHint"], tool["annotations"]["destructiveHint"]]);
    tools.filter_map(|tool| Some((tool["name"].as_str()?.strip_prefix("call_")?, hints(tool)))).collect()
}

async fn a_few_tools_stand_for_many(topology: Topology) {
    let Fixture { stack, mcp, token, .. } = &Fixture::start(topology, &catalog("", 40)).await;
    let few = ["call_change_tool", "call_read_tool", "describe_capabilities", "describe_tool", "search_tools"];
    assert_eq!(mcp.tool_names().await, few);
    let reader = stack.mcp(&stack.token("--user editor --scope read").await);
    let writer = stack.mcp(&stack.token("--user editor --scope content").await);
    assert_eq!(wrappers(&reader).await, json!({ "read_tool": [true, false] }));
    assert_eq!(wrappers(&writer).await, json!({ "read_tool": [true, false], "change_tool": [false, false] }));
    assert_eq!(wrappers(mcp).await["change_tool"], json!([false, true]));

    let overview = mcp.call("describe_capabilities", json!({})).await.value();
    assert_eq!((&overview["toolsByDomain"], overview.get("tools")), (&json!({ "Reports": 40, "(other)": 3 }), None));
    let found = mcp.call("search_tools", json!({ "query": "publish pages" })).await.value();
    assert_eq!([&found["tools"][0]["name"], &found["tools"][0]["callWith"]], ["publishPage", "call_change_tool"]);
    let described = mcp.call("describe_tool", json!({ "name": "publishPage" })).await.value();
    assert_eq!(described["inputSchema"]["properties"]["confirm"]["type"], "boolean");

    let all = as_holder_of(&token.secret, pb::ListToolsRequest { all: true, ..Default::default() });
    assert_eq!(stack.grpc(Service::Gating).await.list_tools(all).await.unwrap().into_inner().tools.len(), 45);
    stack.operate("tool disable report0").await;
    assert_eq!(reader.tool_names().await.len(), 42, "40 tools are listed");
    reader.call_through("read", "report1", json!({})).await.expect("ok");
    reader.call("describe_tool", json!({ "name": "report1" })).await.expect("ok");
}

async fn every_step_applies_once_to_the_tool_inside(topology: Topology) {
    let fixture = Fixture::start(topology, &catalog("listed_tools: 1, calls_per_minute: 8", 0)).await;
    let (mcp, title) = (&fixture.mcp, json!({ "title": "Hello" }));
    fixture.read().await.expect("ok");
    mcp.call_through("read", "get_page", json!({ "id": "1" })).await.expect("ok");
    mcp.call_through("change", "create_page", title.clone()).await.expect("ok");
    let refused = mcp.call_through("read", "create_page", title.clone()).await.expect("invalid_arguments");
    assert_eq!(refused.text(), "create_page changes things, so call it with call_change_tool");
    mcp.call_through("change", "create_page", title.to_string().into()).await.expect("invalid_arguments");
    mcp.call_through("read", "call_change_tool", json!({ "name": "create_page" })).await.expect("invalid_arguments");
    fixture.stack.operate("tool disable create_page").await;
    mcp.call_through("change", "create_page", title).await.expect("disabled");
    mcp.call_through("read", "get_page", json!({ "id": "1", "more": 1 })).await.expect("invalid_arguments");

    assert_eq!(fixture.app.requests().len(), 3);
    let trail = [
        "get_page auto_run",
        "get_page auto_run",
        "create_page auto_run",
        "create_page refused invalid_arguments",
        "create_page refused invalid_arguments",
        "call_read_tool refused invalid_arguments",
        "create_page refused disabled",
        "get_page refused invalid_arguments",
    ];
    assert_eq!(fixture.trail().await, trail);
    mcp.call_through("read", "get_page", json!({ "id": "1" })).await.expect("rate_limited");
}

async fn a_preview_made_one_way_is_confirmed_the_other(topology: Topology) {
    let Fixture { stack, mcp, app, token, .. } = &Fixture::start(topology, &catalog("listed_tools: 1", 0)).await;
    let (preview, confirm) = (json!({ "id": u64::MAX }), json!({ "id": u64::MAX, "confirm": true }));
    mcp.call_through("change", "publishPage", confirm.clone()).await.expect("not_previewed");
    assert_eq!(mcp.call_through("change", "publishPage", preview.clone()).await.value()["action"], "publishPage");
    mcp.call_through("read", "publishPage", confirm.clone()).await.expect("invalid_arguments");
    let beside = json!({ "name": "publishPage", "arguments": preview, "confirm": true });
    assert!(mcp.call("call_change_tool", beside).await.expect("invalid_arguments").text().contains("`confirm`"));
    assert!(app.requests().is_empty());
    mcp.call("publishPage", confirm.clone()).await.expect("ok");
    assert_eq!(app.last().target, "/pages/18446744073709551615/publish");

    mcp.call("publishPage", preview).await.expect("ok");
    let arguments_json = json!({ "name": "publishPage", "arguments": confirm }).to_string();
    let call = pb::CallToolRequest { name: "call_change_tool".into(), arguments_json, ..Default::default() };
    let answer = stack.grpc(Service::Gating).await.call_tool(as_holder_of(&token.secret, call)).await.unwrap();
    assert!(matches!(answer.into_inner().outcome, Some(Outcome::Result(_))));
    mcp.call_through("change", "publishPage", confirm).await.expect("not_previewed");
    assert_eq!(app.requests().len(), 2);
}

async fn a_hidden_tool_looks_like_an_unknown_one(topology: Topology) {
    let Fixture { stack, .. } = &Fixture::start(topology, &catalog("listed_tools: 1", 2)).await;
    let reader = stack.mcp(&stack.token("--user editor --scope read").await);
    stack.operate("tool disable report0").await;
    let described = async |name: &str| {
        reader.call("describe_tool", json!({ "name": name })).await.expect("invalid_arguments").text().replace(name, "")
    };
    for hidden in ["create_page", "deletePage", "report0"] {
        assert_eq!(described(hidden).await, described("missing").await);
    }
    for kind in ["read", "change"] {
        let called =
            async |name| reader.call_through(kind, name, json!({})).await.expect("unknown_tool").body.replace(name, "");
        for hidden in ["create_page", "deletePage"] {
            assert_eq!(called(hidden).await, called("missing").await);
        }
    }
    assert_eq!(reader.call("search_tools", json!({ "query": "publish delete report0" })).await.value()["total"], 1);
}

#[tokio::test]
async fn a_long_schema_is_described_nearest_part_first() {
    let manifest = format!(
        "limits: {{ answer_bytes: 2000 }}
schemas:
  Pod: {{ properties: {{ spec: {{ $ref: '#/$defs/Spec' }} }} }}
  Spec: {{ type: string, description: {} }}
tools:
  create:
    description: Create a pod.
    effect: write
    input: {{ properties: {{ pod: {{ $ref: '#/$defs/Pod' }} }} }}
    request: {{ method: POST, path: /pods, body: {{ pod: $pod }} }}",
        "x".repeat(1600)
    );
    let Fixture { mcp, .. } = &Fixture::start(Topology::Embedded, &manifest).await;
    let start = mcp.call("describe_tool", json!({ "name": "create" })).await.value();
    assert_eq!(start["inputSchema"]["$defs"].as_object().unwrap().keys().collect::<Vec<_>>(), ["Pod"]);
    assert!(start["note"].as_str().unwrap().contains("`definition`"));
    let rest = mcp.call("describe_tool", json!({ "name": "create", "definition": "Spec" })).await.value();
    assert_eq!((&rest["definition"]["type"], rest.get("note")), (&json!("string"), None));
}
