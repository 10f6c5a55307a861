//! docs/gitea.md, followed: Gitea imported from its own document, and used by an account with no special rights.

use serde_json::{Value, json};

use super::{Gitea, at, own};
use crate::console::Visitor;
use crate::harness::{Answer, Mcp, Stack, Topology, http, toolgate};

async fn through(mcp: &Mcp, kind: &str, name: &str, arguments: Value) -> Answer {
    mcp.call(&format!("call_{kind}_tool"), json!({ "name": name, "arguments": arguments })).await
}

#[tokio::test]
#[ignore = "needs Gitea: run scripts/test"]
async fn bob_works_in_an_imported_gitea_and_going_public_waits_for_him() {
    let (gitea, stack) = (Gitea::start(), Stack::start(Topology::Embedded).await);
    let document = Answer::to(http().get(gitea.host["spec_url"].as_str().unwrap())).await.body;
    let (document, url) = (stack.file("gitea.json", document), gitea.host["base_url"].as_str().unwrap());
    let import = toolgate(&["import", "openapi", &document, "--url", url]).ok().await;
    assert!(import.stderr.contains("left out POST /admin/users (adminCreateUser)"), "{}", import.stderr);
    stack.apply(&import.stdout).await;
    stack.operate("user add bob").await;
    stack.store_credential("bob --upstream gitea", gitea.token("bob")).await;
    let mcp = stack.mcp(&stack.token("--user bob --scope full").await);

    assert_eq!(through(&mcp, "read", "userGetCurrent", json!({})).await.value()["login"], "bob");
    let issues = through(&mcp, "read", "issueListIssues", own(json!({}))).await.expect("ok");
    assert!(issues.body.contains("Private issue of bob") && issues.body.contains("1 in all"), "{}", issues.body);
    through(&mcp, "read", "repoGet", at("alice", "notes", json!({}))).await.expect("upstream_refused");
    through(&mcp, "read", "repoGet", own(json!({ "sudo": "alice" }))).await.expect("invalid_arguments");

    let go_public = || through(&mcp, "change", "repoEdit", own(json!({ "private": false })));
    go_public().await.expect("disabled");
    stack.operate("tool enable repoEdit").await;
    let list = mcp.send("tools/list", json!({})).await.body;
    assert!(list.len() < 8000 && list.contains("call_change_tool"), "{} bytes: {list}", list.len());
    let parked = go_public().await.value();
    assert_eq!(parked["status"], "awaiting_user_approval");
    through(&mcp, "change", "repoEdit", own(json!({ "private": false, "confirm": true }))).await;
    assert_eq!(gitea.get("bob", "/repos/bob/notes").await["private"], true);
    Visitor::sign_in(&stack, "bob")
        .await
        .decide(parked["approvalUrl"].as_str().unwrap().trim_start_matches(&stack.url()), "approve")
        .await;
    assert_eq!(gitea.get("bob", "/repos/bob/notes").await["private"], false);

    let edited =
        import.stdout.replace("description: Get a repository\n", "description: Look at a repository # Ours.\n");
    let file = stack.file("gitea.yaml", &edited);
    let update = toolgate(&["import", "openapi", &document, "--update", &file]).ok().await;
    assert!(edited != import.stdout && update.stdout == edited, "{}", update.stderr);
}
