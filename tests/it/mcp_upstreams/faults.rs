//! A server that hangs, never ends, pages in a loop, forgets its sessions or lists too much.

use serde_json::{Value, json};

use super::{Notes, PROTOCOLS, add_user, approve, card, definitions, fails, manifest};
use crate::harness::{App, McpServer, Protocol, Scripted, Stack, Topology, eventually, toolgate};

fn page(tools: usize, cursor: Value) -> Value {
    let tools: Value = (0..tools).map(|id| json!({ "name": format!("t{id}") })).collect();
    json!({ "tools": tools, "nextCursor": cursor })
}

#[tokio::test]
async fn a_listing_that_goes_wrong_refuses_the_call_and_says_how() {
    let next = |params: &Value| page(0, format!("{}x", params["cursor"].as_str().unwrap_or_default()).into());
    let notes = Notes::start(Topology::Embedded, Protocol::Old).await;
    for (reply, words) in [
        (Scripted::Result(page(1, "again".into())), "go in a loop"),
        (Scripted::Computed(next), "1,000 pages"),
        (Scripted::Result(page(100_000, Value::Null)), "10,000 tools"),
        (Scripted::Flood, "over the limit of 8 MiB"),
        (Scripted::CutOff, "was cut off"),
        (Scripted::Result(json!({ "tools": "none" })), "is not MCP"),
        (Scripted::Error(-32603), "error -32603"),
        (Scripted::Http(404, &[], ""), "forgets each session"),
        (Scripted::Http(308, &[("location", "/mcp/")], ""), "does not follow"),
    ] {
        notes.server.on("tools/list", reply);
        fails(notes.call("write").await, "upstream_failed", words);
        assert_eq!(notes.last_logged().await["status"], "refused");
        toolgate(&["import", "mcp", &notes.server.url]).fails_with(&[words]).await;
    }
    notes.server.on("tools/list", Scripted::Result(page(0, Value::Null)));
    toolgate(&["import", "mcp", &notes.server.url]).fails_with(&["lists no tools"]).await;
    notes.server.on(
        "tools/list",
        Scripted::Computed(|params| match params["cursor"].as_str() {
            None => page(9_000, "\"é".into()),
            Some(cursor) => json!({ "tools": if cursor == "\"é" { definitions() } else { Vec::new() } }),
        }),
    );
    notes.call("write").await.expect("ok");
    assert_eq!(notes.saves(), 1);
}

#[tokio::test]
async fn a_call_that_never_ends_fails_and_a_change_is_not_sent_again() {
    for protocol in PROTOCOLS {
        let notes = Notes::start_with(Topology::Embedded, protocol, "timeout: 3s").await;
        for (reply, of_read, words) in [
            (Scripted::Hang, "upstream_failed", "did not answer within 3 s"),
            (Scripted::Flood, "result_too_large", "8 MiB"),
            (Scripted::CutOff, "upstream_failed", "was cut off"),
        ] {
            notes.server.on("get-note", reply.clone());
            notes.server.on("save-note", reply);
            let (read, write) = tokio::join!(notes.call("read"), notes.call("write"));
            fails(read, of_read, words);
            fails(write, "outcome_unknown", words);
        }
        assert_eq!(notes.saves(), 3);
    }
}

#[tokio::test]
async fn after_a_forgotten_session_a_read_goes_on_and_a_change_waits_for_its_caller() {
    let notes = Notes::start(Topology::Embedded, Protocol::Old).await;
    notes.call("read").await.expect("ok");
    notes.server.forget_sessions();
    notes.call("read").await.expect("ok");
    notes.server.forget_sessions();
    fails(notes.call("write").await, "upstream_failed", "call again");
    assert_eq!(notes.saves(), 0);
    notes.call("write").await.expect("ok");

    // A server that has restarted may have other tools.
    notes.server.edit_tools(|tools| tools[0]["description"] = "Another.".into());
    notes.server.forget_sessions();
    notes.call("read").await.expect("changed");
}

#[tokio::test]
async fn an_approval_outlasts_a_server_that_is_down() {
    let notes = Notes::start(Topology::Embedded, Protocol::New).await;
    let parked = card(&notes.stack, "editor", notes.call("publish").await).await;
    notes.server.on("tools/list", Scripted::Http(503, &[], ""));
    assert!(approve(&notes.stack, "editor", &parked).await.unwrap_err().message().contains("HTTP 503"));
    notes.server.mend("tools/list");
    approve(&notes.stack, "editor", &parked).await.unwrap();
    assert_eq!(notes.saves(), 1);
}

#[tokio::test]
async fn a_hung_server_is_asked_once_and_holds_up_no_other_upstream() {
    let (stack, app) = (Stack::start(Topology::Embedded).await, App::start().await);
    let server = McpServer::start(Protocol::New, definitions()).await;
    let other = format!("upstreams:\n  other: {{ url: '{}', identity: {{ type: none }} }}", app.url);
    let manifest = manifest(&server, "timeout: 4s").replace("upstreams:", &other);
    let status = "  status: { description: d, effect: read, upstream: other, request: { method: GET, path: / } }";
    stack.operator().await.apply_and_enable(manifest + status).await;
    let editor = &add_user(&stack, "editor").await;
    server.on("server/discover", Scripted::Hang);
    let stuck = futures::future::join_all((0..20).map(|_| editor.call("read", json!({}))));
    let meanwhile = async {
        eventually("the server is asked", async || server.taken("server/discover").pop()).await;
        editor.call("status", json!({})).await.expect("ok");
        assert_eq!(server.taken("server/discover").len(), 1);
    };
    for answer in tokio::join!(stuck, meanwhile).0 {
        fails(answer, "upstream_failed", "did not answer within 4 s");
    }
}
