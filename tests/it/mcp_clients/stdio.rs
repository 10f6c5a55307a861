//! The recipe in docs/mcp.md for a client that speaks only stdio, run as the page shows it.

use serde_json::{Value, json};
use tokio::process::Command;

use crate::{
    console::Visitor,
    harness::{Fixture, Topology, run_answering},
};

const PAGE: &str = include_str!("../../../docs/mcp.md");
const PUBLISH: &str =
    "  publish: { description: Publish., effect: publish, confirm: human, request: { method: POST, path: /live } }\n";

/// The server's entry, with this installation's address and token.
fn recipe(url: &str, token: &str) -> Value {
    let mut blocks = PAGE.split("```").filter_map(|block| block.strip_prefix("json\n"));
    let block = blocks.find(|block| block.contains("mcp-remote")).unwrap();
    let filled = block.replace("http://127.0.0.1:7400", url).replace("tg_…", token);
    serde_json::from_str::<Value>(&filled).unwrap()["mcpServers"]["toolgate"].take()
}

#[tokio::test]
#[ignore = "needs the MCP clients: run scripts/test"]
async fn a_client_lists_calls_and_parks_through_mcp_remote() {
    let Fixture { stack, app, token, mcp, .. } =
        &Fixture::start(Topology::Embedded, &format!("{}{PUBLISH}", Fixture::PAGES)).await;
    let (mut server, folder) = (recipe(&stack.url(), &token.secret), tempfile::tempdir().unwrap());
    // npx must find the page's version among those installed, and mcp-remote must leave the home folder alone.
    server["env"]["npm_config_offline"] = "true".into();
    server["env"]["MCP_REMOTE_CONFIG_DIR"] = json!(folder.path());

    let (publish, mut step) = (json!({ "name": "publish", "arguments": {} }), 0);
    let next_call = async |said: Value| {
        let (seen, text) = (&said["seen"], said["seen"]["content"][0]["text"].as_str().unwrap_or_default());
        step += 1;
        match step {
            1 => {
                assert_eq!(seen["tools"], mcp.send("tools/list", json!({})).await.json["result"]["tools"]);
                json!({ "name": "create_page", "arguments": { "title": "Grüße" } })
            }
            2 => {
                assert_eq!(text, r#"{"ok":true}"#);
                assert_eq!(app.last().body, r#"{"title":"Grüße","status":"draft"}"#);
                publish.clone()
            }
            3 => {
                let parked: Value = serde_json::from_str(text).unwrap();
                assert_eq!((&parked["status"], app.requests().len()), (&json!("awaiting_user_approval"), 1));
                let link = parked["approvalUrl"].as_str().unwrap().trim_start_matches(&stack.url());
                Visitor::sign_in(stack, "editor").await.decide(link, "approve").await;
                publish.clone()
            }
            _ => {
                assert_eq!(text, r#"{"ok":true}"#);
                Value::Null
            }
        }
    };
    run_answering(Command::new("node").args(["stdio.js", &server.to_string()]), next_call).await;
    assert_eq!(step, 4);
    assert_eq!(Vec::from_iter(app.requests().into_iter().map(|seen| seen.target)), ["/pages", "/live"]);
}
