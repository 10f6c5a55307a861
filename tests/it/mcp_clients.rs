//! The official TypeScript and Python MCP clients list and call tools, in the new protocol and in the old.

mod stdio;

use serde_json::{Value, json};
use tokio::process::Command;

use crate::harness::{Fixture, Reply, Topology, VERSIONS, output_of};

async fn official_clients_list_and_call_tools(topology: Topology) {
    let Fixture { stack, app, token, mcp, .. } = &Fixture::start(topology, Fixture::PAGES).await;
    app.on("/pages/list", Reply::json(200, json!(["ünï"])));
    app.on("/pages/half", Reply::new(200, &[], r#"{"emoji":"\ud83d"}"#));
    let calls = json!([
        { "name": "create_page", "arguments": { "title": "Grüße" } },
        { "name": "get_page", "arguments": { "id": "list" } },
        { "name": "get_page", "arguments": { "id": 7 } },
        { "name": "nöthing", "arguments": {} },
        { "name": "get_page", "arguments": { "id": "half" } },
    ]);
    for (program, script, mode, version) in [
        ("node", "client.js", "auto", VERSIONS[0]),
        ("node", "client.js", "legacy", VERSIONS[1]),
        ("node", "client.js", "sdk-1", VERSIONS[1]),
        ("python3", "client.py", "auto", VERSIONS[0]),
        ("python3", "client.py", "legacy", VERSIONS[1]),
    ] {
        let (url, requests_before) = (format!("{}/mcp", stack.url()), app.requests().len());
        let mut client = Command::new(program);
        client.args([script, &url, mode, &calls.to_string()]).env("TOOLGATE_TOKEN", &token.secret);
        let seen: Value = serde_json::from_str(&output_of(&mut client).await).unwrap();
        println!("{script} {mode}: {seen}");

        assert_eq!(seen["version"], version);
        assert_eq!(seen["tools"], mcp.send("tools/list", json!({})).await.json["result"]["tools"]);
        let [created, list, refused, unknown, half] = seen["answers"].as_array().unwrap().as_slice() else { panic!() };
        assert_eq!(created["structuredContent"], json!({ "ok": true }));
        assert_eq!(list["content"][0]["text"], r#"["ünï"]"#);
        assert_eq!(list.get("structuredContent"), (version == VERSIONS[0]).then_some(&json!(["ünï"])));
        assert_eq!(refused["isError"], true);
        assert_eq!(refused["_meta"]["toolgate/reason"], "invalid_arguments");
        assert_eq!(unknown["code"], -32602);
        assert!(unknown["message"].as_str().unwrap().ends_with("unknown tool: nöthing"));
        assert_eq!(half["content"][0]["text"], r#"{"emoji":"\ufffd"}"#);
        let [write, _, _] = &app.requests()[requests_before..] else { panic!("{:?}", app.requests()) };
        assert_eq!(write.body, r#"{"title":"Grüße","status":"draft"}"#);
    }
}

#[tokio::test]
#[ignore = "needs the MCP clients: run scripts/test"]
async fn embedded() {
    official_clients_list_and_call_tools(Topology::Embedded).await
}

#[tokio::test]
#[ignore = "needs the MCP clients, PostgreSQL and Redis: run scripts/test"]
async fn separate() {
    official_clients_list_and_call_tools(Topology::Separate).await
}

#[tokio::test]
#[ignore = "needs the MCP clients: run scripts/test"]
async fn progress_keeps_a_client_waiting_past_its_time_out() {
    let waits = ["auto", "legacy", "sdk-1"].map(async |mode| {
        let Fixture { stack, app, token, .. } = &Fixture::start(Topology::Embedded, Fixture::PAGES).await;
        app.on("/pages", Reply::Held);
        let mut client = Command::new("node");
        client.args(["slow.js", &format!("{}/mcp", stack.url()), mode]).env("TOOLGATE_TOKEN", &token.secret);
        let answer_after_the_signal = async {
            app.until_seen(2).await;
            app.release();
        };
        tokio::join!(output_of(&mut client), answer_after_the_signal).0.trim().to_owned()
    });
    assert_eq!(futures::future::join_all(waits).await, [r#"{"ok":true}"#; 3]);
}
