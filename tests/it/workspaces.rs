//! Several workspaces in one installation, with the same names for their tools and users. Nothing crosses.

use serde_json::json;

use crate::harness::{Fixture, Mcp, Token, Topology, on_every_topology};

on_every_topology!(
    identities_tools_and_logs_stay_apart,
    stops_and_limits_stay_apart,
    commands_must_name_a_workspace,
    a_removed_workspace_leaves_only_its_log,
);

const REPORT: &str =
    "  report: { description: A., effect: read, calls_per_minute: 1, request: { method: GET, path: /r } }";

/// Adds a workspace in front of the same app, with an `editor` of its own who has no credential yet.
async fn add_neighbour(fixture: &Fixture, rest: &str) -> (String, Token, Mcp) {
    let name = format!("{}-neighbour", fixture.workspace);
    fixture.stack.apply(&Fixture::manifest(&name, &fixture.app.url, rest)).await;
    fixture.stack.operate(&format!("user add editor --workspace {name}")).await;
    let token = fixture.stack.token(&format!("--user editor --scope full --workspace {name}")).await;
    let client = fixture.stack.mcp(&token);
    (name, token, client)
}

async fn identities_tools_and_logs_stay_apart(topology: Topology) {
    let fixture = Fixture::start(topology, Fixture::PAGES).await;
    let (name, token, neighbour) = add_neighbour(&fixture, &format!("{}{REPORT}", Fixture::PAGES)).await;
    let read = || neighbour.call("get_page", json!({ "id": "1" }));
    fixture.read().await.expect("ok");
    read().await.expect("no_identity");
    fixture.stack.store_credential(&format!("editor --upstream app --workspace {name}"), "the-neighbours-key").await;
    read().await.expect("ok");
    assert_eq!(fixture.app.last().header("authorization"), Some("Bearer the-neighbours-key"));
    fixture.mcp.call("report", json!({})).await.expect("unknown_tool");
    neighbour.call("create_page", json!({ "title": "Hello" })).await.expect("disabled");

    assert_eq!(fixture.trail().await, ["get_page auto_run", "report refused unknown_tool"]);
    let ours = fixture.stack.audit(&format!("--user editor --workspace {}", fixture.workspace)).await;
    let theirs = fixture.stack.audit(&format!("--user editor --workspace {name}")).await;
    assert_eq!(theirs.iter().map(|action| &action["tokenId"]).collect::<Vec<_>>(), [&token.id; 3]);
    assert_ne!(ours[0]["argumentsDigest"], theirs[0]["argumentsDigest"], "equal arguments must not be linkable");
    let shown = fixture.stack.command(&["audit", "show", ours[0]["id"].as_str().unwrap(), "--workspace", &name]);
    assert_eq!(shown.run().await.code, 1);
}

async fn stops_and_limits_stay_apart(topology: Topology) {
    let rest = format!("{}{REPORT}", Fixture::PAGES);
    let fixture = Fixture::start(topology, &rest).await;
    let (name, _, neighbour) = add_neighbour(&fixture, &rest).await;
    fixture.stack.store_credential(&format!("editor --upstream app --workspace {name}"), "the-neighbours-key").await;
    neighbour.call("report", json!({})).await.expect("ok");
    neighbour.call("report", json!({})).await.expect("rate_limited");
    for stop in ["read-only on", "tool disable get_page", "user disable editor"] {
        fixture.stack.operate(&format!("{stop} --workspace {name}")).await;
    }
    let revoking = fixture.stack.command(&["token", "revoke", &fixture.token.id, "--workspace", &name]);
    assert_eq!(revoking.run().await.code, 1);

    neighbour.call("report", json!({})).await.expect("http 401");
    fixture.mcp.call("report", json!({})).await.expect("ok");
    fixture.read().await.expect("ok");
    fixture.write().await.expect("ok");
}

async fn commands_must_name_a_workspace(topology: Topology) {
    let fixture = Fixture::start(topology, Fixture::PAGES).await;
    let (name, ..) = add_neighbour(&fixture, Fixture::PAGES).await;
    for command in [["read-only", "on"], ["user", "list"], ["audit", "list"]] {
        let refused = fixture.stack.command(&command).run().await;
        assert!(refused.code == 1 && refused.stderr.contains(&name), "{refused:?}");
    }
    fixture.write().await.expect("ok");
}

async fn a_removed_workspace_leaves_only_its_log(topology: Topology) {
    let fixture = Fixture::start(topology, Fixture::PAGES).await;
    let Fixture { stack, workspace, app, .. } = &fixture;
    fixture.read().await.expect("ok");
    stack.command(&["workspace", "remove", ""]).fails_with(&["name the workspace"]).await;
    stack.command(&["workspace", "remove", "misspelt"]).fails_with(&["no workspace"]).await;
    stack.operate(&format!("workspace remove {workspace}")).await;
    fixture.read().await.expect("http 401");
    assert_eq!(stack.operate("workspace list --json").await.stdout, "");
    assert_eq!(fixture.trail().await, ["get_page auto_run"]);
    assert_eq!(stack.audit(&format!("--workspace {workspace} --tool workspace.remove")).await.len(), 1);

    stack.apply(&Fixture::manifest(workspace, &app.url, Fixture::PAGES)).await;
    assert_eq!(stack.operate("user add editor --json").await.json()["name"], "editor");
    assert_eq!(stack.operate("user list --json").await.json()["credentials"], json!([]));
    fixture.read().await.expect("http 401");
    let client = stack.mcp(&stack.token("--user editor --scope full").await);
    client.call("create_page", json!({ "title": "Hello" })).await.expect("disabled");
}

#[tokio::test]
async fn apply_refuses_a_file_for_another_workspace_than_the_one_asked_for() {
    let Fixture { stack, app, workspace, .. } = &Fixture::start(Topology::Embedded, Fixture::PAGES).await;
    let apply =
        stack.command(&["apply", &stack.file("typo.yaml", Fixture::manifest("acmee", &app.url, Fixture::PAGES))]);
    apply.clone().args(&["--workspace", workspace]).fails_with(&["acmee", workspace]).await;
    assert_eq!(stack.operate("workspace list --json").await.json_lines().len(), 1);
    apply.args(&["--workspace", "acmee"]).ok().await;
}
