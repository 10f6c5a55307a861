//! The official TypeScript client, Chromium and a real OpenID Connect provider, together.

use serde_json::{Value, json};
use tokio::process::Command;

use super::consent::in_two_workspaces;
use crate::harness::{Provider, Topology, output_of};

#[tokio::test]
#[ignore = "needs Chromium and the MCP clients: run scripts/test"]
async fn from_a_401_to_a_call_a_refresh_and_a_revocation() {
    let provider = Provider::start().await;
    let fixture = in_two_workspaces(Topology::Embedded, &provider).await;
    let mut script = Command::new("node");
    script.args(["browser/oauth.js", &fixture.stack.url(), "the-editor", &fixture.workspace]);
    let seen: Value = serde_json::from_str(&output_of(&mut script).await).unwrap();

    let tools = ["describe_capabilities", "get_page", "list_media", "save_draft", "search_tools"];
    let expected = json!({
        "atFirst": "unauthorized", "named": tools, "listed": tools, "called": { "ok": true },
        "afterRefresh": { "ok": true }, "rotated": true, "afterRevoking": "unauthorized",
    });
    assert_eq!(seen, expected);
    assert_eq!(fixture.app.requests().len(), 2);
}
