//! The guide in docs/guide/2-add-an-app.md, followed: Gitea imported from its own document, and used by a plain
//! account.

use reqwest::Method;
use serde_json::{Value, json};

use super::{Gitea, at, own};
use crate::{
    approvals::words_on,
    console::Visitor,
    harness::{Answer, Stack, Topology, http, toolgate},
};

#[tokio::test]
#[ignore = "needs Gitea: run scripts/test"]
async fn an_editor_works_in_an_imported_gitea_and_going_public_waits_for_approval() {
    let (gitea, stack) = (Gitea::start(), Stack::start(Topology::Embedded).await);
    let document = Answer::to(http().get(gitea.0.facts["spec_url"].as_str().unwrap())).await.body;
    let (document, url) = (stack.file("gitea.json", document), gitea.0.facts["base_url"].as_str().unwrap());
    let import = toolgate(&["import", "openapi", &document, "--url", url]).ok().await;
    let mut left_out = import.stderr.lines().filter(|line| line.starts_with("left out"));
    assert!(left_out.any(|line| line.contains("POST /admin/users (adminCreateUser)")), "{}", import.stderr);
    stack.apply(&import.stdout).await;
    stack.operate("user add editor").await;
    stack.store_credential("editor --upstream gitea", gitea.token("editor")).await;
    let mcp = stack.mcp(&stack.token("--user editor --scope full").await);

    assert_eq!(mcp.call_through("read", "userGetCurrent", json!({})).await.value()["login"], "editor");
    let capabilities = mcp.call("describe_capabilities", json!({})).await.value();
    assert_eq!(capabilities["privileges"]["gitea"]["is_admin"], false);
    let issues = mcp.call_through("read", "issueListIssues", own(json!({}))).await.expect("ok");
    assert!(issues.body.contains("Private issue of editor") && issues.body.contains("1 in all"), "{}", issues.body);
    mcp.call_through("read", "repoGet", at("author", "notes", json!({}))).await.expect("upstream_refused");
    mcp.call_through("read", "repoGet", own(json!({ "sudo": "author" }))).await.expect("invalid_arguments");

    let go_public = || mcp.call_through("change", "repoEdit", own(json!({ "private": false })));
    go_public().await.expect("disabled");
    stack.operate("tool enable repoEdit").await;
    let list = mcp.send("tools/list", json!({})).await.body;
    assert!(list.len() < 8000 && list.contains("call_change_tool"), "{} bytes: {list}", list.len());
    let parked = go_public().await.value();
    assert_eq!(parked["status"], "awaiting_user_approval");
    mcp.call_through("change", "repoEdit", own(json!({ "private": false, "confirm": true })))
        .await
        .expect("invalid_arguments");
    assert_eq!(gitea.get("editor", "/repos/editor/notes").await["private"], true);
    let editor = Visitor::sign_in(&stack, "editor").await;
    let link = |parked: &Value| parked["approvalUrl"].as_str().unwrap().trim_start_matches(&stack.url()).to_owned();
    let card = editor.page(&link(&parked)).await;
    assert!(card.contains(&format!(r#"href="{url}/editor/notes""#)), "{card}");
    assert!(["editor/notes", "private: true → false"].iter().all(|words| words_on(&card).contains(words)), "{card}");
    editor.decide(&link(&parked), "approve").await;
    assert_eq!(gitea.get("editor", "/repos/editor/notes").await["private"], false);
    let logged = stack.audit("--target /repos/Editor/notes --changes --approved-by editor").await;
    assert_eq!(Vec::from_iter(logged.iter().map(|action| &action["target"])), ["PATCH /repos/editor/notes"]);

    // Other work in a repository voids no card for a new issue or file in it.
    stack.operate("tool enable issueCreateIssue repoCreateFile").await;
    let new_file = json!({ "filepath": "docs/new.md", "content": "aGVsbG8=" });
    for (tool, arguments) in [("issueCreateIssue", json!({ "title": "New" })), ("repoCreateFile", new_file)] {
        let parked = mcp.call_through("change", tool, own(arguments)).await.value();
        gitea.ask("editor", Method::PATCH, "/repos/editor/notes", json!({ "description": tool })).await;
        assert!(editor.decide(&link(&parked), "approve").await.contains("Approved and done"), "{tool}");
    }
    let manifest: Value = serde_saphyr::from_str(&import.stdout).unwrap();
    let acts_on_object = |tool: &&Value| tool["effect"] != "read" && tool["request"]["path"].to_string().contains('{');
    let changes: Vec<_> = manifest["tools"].as_object().unwrap().values().filter(acts_on_object).collect();
    let shown = changes.iter().filter(|tool| tool.get("target").is_some()).count();
    assert!(shown * 100 >= changes.len() * 80, "{shown} of {} changes have a target", changes.len());

    let edited =
        import.stdout.replace("description: Get a repository\n", "description: Look at a repository # Ours.\n");
    let file = stack.file("gitea.yaml", &edited);
    let update = toolgate(&["import", "openapi", &document, "--update", &file]).ok().await;
    assert!(edited != import.stdout && update.stdout == edited, "{}", update.stderr);
}
