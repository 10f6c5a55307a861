//! examples/gitea.yaml in front of a real Gitea, where `alice` and `bob` each have a private repository.

mod imported;

use std::process::Command;

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Answer, Mcp, Port, Stack, Topology, http};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/hosts/gitea.sh");
const MANIFEST: &str = include_str!("../../examples/gitea.yaml");

struct Gitea {
    folder: TempDir,
    /// What the script printed.
    host: Value,
}

impl Gitea {
    fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let port = Port::reserve();
        let up = Command::new(SCRIPT).arg("up").arg(folder.path()).arg(port.address.port().to_string()).output();
        let up = up.unwrap();
        assert!(up.status.success(), "{}", String::from_utf8_lossy(&up.stderr));
        Self { folder, host: serde_json::from_slice(&up.stdout).unwrap() }
    }

    fn api_url(&self) -> &str {
        self.host["api_url"].as_str().unwrap()
    }

    fn token(&self, user: &str) -> &str {
        self.host["users"][user]["token"].as_str().unwrap()
    }

    /// Asks Gitea directly, without the gate.
    async fn ask(&self, user: &str, method: Method, path: &str, body: Value) -> Value {
        let request = http().request(method, format!("{}{path}", self.api_url()));
        let answer = Answer::to(request.basic_auth(user, self.host["users"][user]["password"].as_str()).json(&body));
        let answer = answer.await;
        assert!(answer.status < 300, "{path}: {answer:?}");
        answer.json
    }

    async fn get(&self, user: &str, path: &str) -> Value {
        self.ask(user, Method::GET, path, Value::Null).await
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        Command::new(SCRIPT).arg("down").arg(self.folder.path()).status().unwrap();
    }
}

/// Bob's client, which notes each call so that the log can be compared with them.
struct Bob {
    mcp: Mcp,
    calls: Vec<(&'static str, &'static str)>,
}

impl Bob {
    async fn call(&mut self, tool: &'static str, arguments: Value, outcome: &'static str) -> Answer {
        self.calls.push((tool, outcome));
        self.mcp.call(tool, arguments).await.expect(outcome)
    }
}

/// Arguments that name a repository, with `rest` added.
fn at(owner: &str, repo: &str, mut rest: Value) -> Value {
    rest["owner"] = owner.into();
    rest["repo"] = repo.into();
    rest
}

fn own(rest: Value) -> Value {
    at("bob", "notes", rest)
}

#[tokio::test]
#[ignore = "needs Gitea: run scripts/test"]
async fn bob_works_in_gitea_on_embedded_stores() {
    bob_works_in_gitea(Topology::Embedded).await;
}

#[tokio::test]
#[ignore = "needs Gitea, PostgreSQL and Redis: run scripts/test"]
async fn bob_works_in_gitea_on_separate_services() {
    bob_works_in_gitea(Topology::Separate).await;
}

/// One test in stages, because Gitea takes seconds to start.
async fn bob_works_in_gitea(topology: Topology) {
    let gitea = Gitea::start();
    let stack = Stack::start(topology).await;
    stack.apply(&MANIFEST.replace("http://127.0.0.1:3000/api/v1", gitea.api_url())).await;
    stack.operate("user add alice").await;
    stack.store_credential("alice --upstream gitea", gitea.token("alice")).await;
    // The scopes that examples/README.md asks for.
    let scopes = json!({ "name": "toolgate", "scopes": ["read:user", "read:repository", "write:issue"] });
    let made = gitea.ask("bob", Method::POST, "/users/bob/tokens", scopes).await;
    let credential = made["sha1"].as_str().unwrap();
    stack.operate("user add bob").await;
    stack.store_credential("bob --upstream gitea", credential).await;
    let mut bob = Bob { mcp: stack.mcp(&stack.token("--user bob --scope content").await), calls: Vec::new() };

    he_reads_his_own_repository(&gitea, &mut bob).await;
    bob.call("create_issue", own(json!({ "title": "Too early" })), "disabled").await;
    stack.operate("tool enable create_issue create_comment").await;
    he_writes_under_his_own_name(&gitea, &mut bob).await;
    he_cannot_reach_alices_repository(&gitea, &mut bob).await;
    a_renamed_repository_is_not_followed(&gitea, &mut bob).await;

    let alice = stack.mcp(&stack.token("--user alice --scope read").await);
    let hers = alice.call("get_issue", at("alice", "notes", json!({ "number": 1 }))).await.value();
    assert_eq!(hers["body"], "Only alice should read this.");

    the_log_shows_each_call(&stack, &bob).await;
    let recorded = format!("{}{:?}", stack.logs(), stack.audit("").await);
    for private in [credential, "Brakes squeak", "Only bob"] {
        assert!(!recorded.contains(private), "{private} was recorded");
    }
}

async fn he_reads_his_own_repository(gitea: &Gitea, bob: &mut Bob) {
    assert_eq!(bob.call("get_current_user", json!({}), "ok").await.value()["login"], "bob");
    let repositories = bob.call("list_repositories", json!({}), "ok").await.value();
    assert_eq!(repositories.as_array().unwrap().len(), 1);
    assert_eq!(repositories[0]["full_name"], "bob/notes");
    assert_eq!(repositories[0].get("clone_url"), None, "only the listed fields are kept");

    assert_eq!(bob.call("list_issues", own(json!({})), "ok").await.value()[0]["title"], "Private issue of bob");
    assert_eq!(bob.call("list_issues", own(json!({ "state": "closed" })), "ok").await.value(), json!([]));
    let issue = bob.call("get_issue", own(json!({ "number": 1 })), "ok").await.value();
    assert_eq!(issue["body"], "Only bob should read this.");
    assert_eq!(issue["user"], json!({ "login": "bob" }));

    let hello = json!({ "content": "aGVsbG8=" });
    gitea.ask("bob", Method::POST, "/repos/bob/notes/contents/docs/first%20steps.md", hello).await;
    assert_eq!(bob.call("read_file", own(json!({ "path": "docs/first steps.md" })), "ok").await.text(), "hello");
}

async fn he_writes_under_his_own_name(gitea: &Gitea, bob: &mut Bob) {
    let opened = bob.call("create_issue", own(json!({ "title": "Brakes squeak", "body": "When wet." })), "ok").await;
    assert_eq!(opened.value()["number"], 2);
    let issue = gitea.get("bob", "/repos/bob/notes/issues/2").await;
    assert_eq!([&issue["user"]["login"], &issue["title"], &issue["body"]], ["bob", "Brakes squeak", "When wet."]);

    bob.call("create_comment", own(json!({ "number": 2, "body": "New pads helped." })), "ok").await;
    let comments = bob.call("list_comments", own(json!({ "number": 2 })), "ok").await.value();
    assert_eq!([&comments[0]["user"]["login"], &comments[0]["body"]], ["bob", "New pads helped."]);
}

async fn he_cannot_reach_alices_repository(gitea: &Gitea, bob: &mut Bob) {
    for (tool, rest) in [
        ("list_issues", json!({})),
        ("get_issue", json!({ "number": 1 })),
        ("list_comments", json!({ "number": 1 })),
        ("read_file", json!({ "path": "README.md" })),
        ("create_issue", json!({ "title": "Hello" })),
        ("create_comment", json!({ "number": 1, "body": "Hello" })),
    ] {
        bob.call(tool, at("alice", "notes", rest), "upstream_refused").await;
    }
    // Gitea would refuse alice's repository however it was named. So half of these lead to bob's own, where they
    // would succeed if a value could change the path.
    for owner in ["alice", "bob"] {
        for repo in [
            format!("../{owner}/notes"),
            format!("%2e%2e/{owner}/notes"),
            format!("..%2F{owner}%2Fnotes"),
            format!("../{owner}/notes/issues?sudo={owner}&"),
        ] {
            bob.call("list_issues", at("bob", &repo, json!({})), "upstream_refused").await;
        }
        let path = format!("../../../{owner}/notes/raw/README.md");
        bob.call("read_file", own(json!({ "path": path })), "upstream_refused").await;
    }
    for repo in ["notes/issues?", "notes/issues#"] {
        bob.call("list_issues", at("bob", repo, json!({})), "upstream_refused").await;
    }
    bob.call("list_issues", at("..", "user", json!({})), "invalid_arguments").await;
    bob.call("list_issues", at("alice", "notes", json!({ "sudo": "alice" })), "invalid_arguments").await;
    bob.call("delete_repository", at("alice", "notes", json!({})), "unknown_tool").await;

    let issues = gitea.get("alice", "/repos/alice/notes/issues").await;
    assert_eq!((issues.as_array().unwrap().len(), &issues[0]["comments"]), (1, &json!(0)));
}

async fn a_renamed_repository_is_not_followed(gitea: &Gitea, bob: &mut Bob) {
    gitea.ask("bob", Method::PATCH, "/repos/bob/notes", json!({ "name": "journal" })).await;
    for (tool, rest) in [("list_issues", json!({})), ("create_issue", json!({ "title": "Lost" }))] {
        let answer = bob.call(tool, own(rest), "upstream_failed").await;
        assert!(answer.text().contains("301"), "{}", answer.text());
    }
    let issues = bob.call("list_issues", at("bob", "journal", json!({})), "ok").await.value();
    assert_eq!(issues.as_array().unwrap().len(), 2);
}

async fn the_log_shows_each_call(stack: &Stack, bob: &Bob) {
    let mut actions = stack.audit("--user bob").await;
    actions.retain(|action| action["source"] == "mcp");
    let logged: Vec<_> = actions.iter().map(|it| json!([it["tool"], it["status"], it["reason"]])).collect();
    let expected = bob.calls.iter().map(|&(tool, outcome)| match outcome {
        "ok" => json!([tool, "auto_run", null]),
        "upstream_refused" | "upstream_failed" => json!([tool, "errored", outcome]),
        _ => json!([tool, "refused", outcome]),
    });
    assert_eq!(logged, expected.collect::<Vec<_>>());
    let attempt = actions.iter().find(|action| action["tool"] == "get_issue" && action["status"] == "errored");
    assert_eq!(attempt.unwrap()["arguments"], at("alice", "notes", json!({ "number": 1 })));
}
