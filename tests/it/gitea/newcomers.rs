//! Someone who has never been seen reaches Gitea from an MCP client, in Chromium, and nobody pastes a token.

use std::time::{Duration, Instant};

use futures::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::process::Command;

use super::{Gitea, MANIFEST, at, own};
use crate::{
    harness::{Answer, Mcp, Provider, Service, Stack, Topology, eventually, output_of},
    people::GROUPS,
    sign_in::provider::Visitor,
};

/// `ACCESS_TOKEN_EXPIRATION_TIME` in tests/hosts/gitea.sh.
const TOKEN_LIFETIME: Duration = Duration::from_secs(10);

fn manifest(gitea: &Gitea, identity: &str) -> String {
    let manifest = MANIFEST.replace("http://127.0.0.1:3000/api/v1", gitea.api_url());
    let manifest = manifest.replace("{ type: credential, scheme: token }", identity);
    let manifest = manifest.replace("effect: write", "effect: write\n    enabled: true");
    format!("{manifest}{GROUPS}sign_up: {{ name_is_managed: true }}\n")
}

/// Gives the client's access token, once an issue has been opened in the editor's name.
async fn open_an_issue(gitea: &Gitea, stack: &Stack, provider: &Provider, password: Option<&str>) -> String {
    provider.set_claims("subject-1", json!({ "preferred_username": "editor", "groups": ["platform"] })).await;
    let call = json!({ "name": "create_issue", "arguments": own(json!({ "title": "First day" })) });
    let mut script = Command::new("node");
    script.args(["browser/newcomer.js", &stack.url(), "subject-1", &call.to_string()]);
    script.env("GITEA_USER", "editor").env("GITEA_PASSWORD", password.unwrap_or_default());
    let seen: Value = serde_json::from_str(&output_of(&mut script).await).unwrap();
    assert_eq!((&seen["atFirst"], &seen["result"]["isError"]), (&json!("unauthorized"), &json!(false)), "{seen}");
    let issue = gitea.get("editor", "/repos/editor/notes/issues/2").await;
    assert_eq!([&issue["title"], &issue["user"]["login"]], ["First day", "editor"]);
    seen["token"].as_str().unwrap().into()
}

#[tokio::test]
#[ignore = "needs Gitea, Chromium, PostgreSQL and Redis: run scripts/test"]
async fn by_giteas_own_oauth_and_across_its_expiry() {
    let (gitea, provider) = (Gitea::start(), Provider::start().await);
    let mut stack = Stack::start_with(Topology::Separate, |_, command| provider.configure(command)).await;
    let redirect = format!("{}/console/connect/gitea/gitea", stack.url());
    let client = json!({ "name": "toolgate", "redirect_uris": [redirect], "confidential_client": true });
    let client = gitea.ask("admin", Method::POST, "/user/applications/oauth2", client).await;
    stack.process(Service::Gating).set_env("GITEA_SECRET", client["client_secret"].as_str().unwrap()).restart().await;
    stack.add_replicas(&[Service::Registry, Service::Gating, Service::Gateway]).await;
    let base = gitea.0.facts["base_url"].as_str().unwrap();
    let identity = json!({
        "type": "oauth", "client_id": client["client_id"], "client_secret": { "env": "GITEA_SECRET" },
        "authorize_url": format!("{base}/login/oauth/authorize"),
        "token_url": format!("{base}/login/oauth/access_token"),
        "scopes": ["read:user", "read:repository", "write:issue"],
    });
    stack.apply(&manifest(&gitea, &identity.to_string())).await;
    let token = open_an_issue(&gitea, &stack, &provider, gitea.0.facts["users"]["editor"]["password"].as_str()).await;

    // Gitea's clock cannot be set. It rotates refresh tokens, so a second refresh with the same one would fail.
    let began = Instant::now();
    eventually("Gitea's token has expired", async || (began.elapsed() > TOKEN_LIFETIME).then_some(())).await;
    let replicas: Vec<_> = stack.urls().iter().map(|url| Mcp::new(url, &token)).collect();
    let comment = own(json!({ "number": 2, "body": "Again" }));
    let answers =
        join_all(replicas.iter().cycle().take(20).map(|mcp| mcp.call("create_comment", comment.clone()))).await;
    assert_eq!(answers.iter().map(Answer::outcome).collect::<Vec<_>>(), ["ok"; 20], "{answers:?}");
    let comments = gitea.get("editor", "/repos/editor/notes/issues/2/comments").await;
    let authors: Vec<_> = comments.as_array().unwrap().iter().map(|comment| &comment["user"]["login"]).collect();
    assert_eq!(authors, ["editor"; 20]);
    assert!(!stack.logs().contains("did not refresh"));
}

#[tokio::test]
#[ignore = "needs Gitea and Chromium: run scripts/test"]
async fn by_impersonation_and_never_as_the_administrator() {
    let (gitea, provider) = (Gitea::start(), Provider::start().await);
    let adjust = |_, command| provider.configure(command).env("GITEA_ADMIN", gitea.token("admin"));
    let stack = Stack::start_with(Topology::Embedded, adjust).await;
    let identity =
        "{ type: impersonate, header: Sudo, credential: { env: GITEA_ADMIN }, scheme: token, never: [admin] }";
    stack.apply(&manifest(&gitea, identity)).await;
    let mcp = Mcp::new(&stack.url(), &open_an_issue(&gitea, &stack, &provider, None).await);
    assert_eq!(stack.operate("user list --json").await.json()["credentials"], json!([]));

    // Gitea's administrator could read the author's private repository.
    for repo in ["notes", "notes/issues?sudo=admin&", "notes/issues%3Fsudo=admin&", "notes\r\nSudo: admin"] {
        let answer = mcp.call("list_issues", at("author", repo, json!({}))).await;
        assert!(["upstream_refused", "invalid_arguments"].contains(&&*answer.outcome()), "{answer:?}");
    }
    mcp.call("list_issues", at("author", "notes", json!({ "sudo": "admin" }))).await.expect("invalid_arguments");
    let asking = mcp.request("tools/call", json!({ "name": "get_current_user" })).header("sudo", "admin");
    assert_eq!(Answer::to(asking.query(&[("sudo", "admin")])).await.value()["login"], "editor");

    for (name, outcome) in [
        ("ADMIN", "no_identity"),
        ("admİn", "no_identity"),
        ("1", "no_identity"),
        ("admin@example.test", "upstream_refused"),
        ("admin;", "upstream_refused"),
    ] {
        provider.set_claims("subject-2", json!({ "preferred_username": name, "groups": ["support"] })).await;
        assert_eq!(Visitor::sign_in(&stack, "subject-2").await.1.status(), 303);
        let mcp = stack.mcp(&stack.token(&format!("--user {name} --scope read")).await);
        mcp.call("get_current_user", json!({})).await.expect(outcome);
        stack.operate(&format!("user unlink {name}")).await;
    }
}
