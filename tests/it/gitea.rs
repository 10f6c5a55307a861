//! examples/gitea.yaml in front of a real Gitea, where `author` and `editor` each have a private repository.

mod attachments;
mod imported;
mod injection;
mod newcomers;
mod visibility;

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Answer, Host, Mcp, Stack, Topology, http};

const MANIFEST: &str = include_str!("../../examples/gitea.yaml");

struct Gitea(Host);

impl Gitea {
    fn start() -> Self {
        Self(Host::start("gitea"))
    }

    fn api_url(&self) -> &str {
        self.0.facts["api_url"].as_str().unwrap()
    }

    fn token(&self, user: &str) -> &str {
        self.0.facts["users"][user]["token"].as_str().unwrap()
    }

    /// Asks Gitea directly, without the gate.
    async fn ask(&self, user: &str, method: Method, path: &str, body: Value) -> Value {
        let request = http().request(method, format!("{}{path}", self.api_url()));
        let answer = Answer::to(request.basic_auth(user, self.0.facts["users"][user]["password"].as_str()).json(&body));
        let answer = answer.await;
        assert!(answer.status < 300, "{path}: {answer:?}");
        answer.json
    }

    async fn get(&self, user: &str, path: &str) -> Value {
        self.ask(user, Method::GET, path, Value::Null).await
    }
}

/// The editor's client, which notes each call so that the log can be compared with them.
struct Editor {
    mcp: Mcp,
    calls: Vec<(&'static str, &'static str)>,
}

impl Editor {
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
    at("editor", "notes", rest)
}

#[tokio::test]
#[ignore = "needs Gitea: run scripts/test"]
async fn an_editor_works_in_gitea_on_embedded_stores() {
    an_editor_works_in_gitea(Topology::Embedded).await;
}

#[tokio::test]
#[ignore = "needs Gitea, PostgreSQL and Redis: run scripts/test"]
async fn an_editor_works_in_gitea_on_separate_services() {
    an_editor_works_in_gitea(Topology::Separate).await;
}

/// One test in stages, because Gitea takes seconds to start.
async fn an_editor_works_in_gitea(topology: Topology) {
    let gitea = Gitea::start();
    let stack = Stack::start(topology).await;
    let manifest = MANIFEST.replace("http://127.0.0.1:3000/api/v1", gitea.api_url());
    stack.apply(&manifest).await;
    stack.operate("user add author").await;
    stack.store_credential("author --upstream gitea", gitea.token("author")).await;
    // The scopes that examples/README.md asks for.
    let scopes = json!({ "name": "toolgate", "scopes": ["read:user", "read:repository", "write:issue"] });
    let made = gitea.ask("editor", Method::POST, "/users/editor/tokens", scopes).await;
    let credential = made["sha1"].as_str().unwrap();
    stack.operate("user add editor").await;
    stack.store_credential("editor --upstream gitea", credential).await;
    let mut editor = Editor { mcp: stack.mcp(&stack.token("--user editor --scope content").await), calls: Vec::new() };

    their_own_repository_is_read(&gitea, &mut editor).await;
    editor.call("create_issue", own(json!({ "title": "Too early" })), "disabled").await;
    // Without its marks, so that each write reaches Gitea though the editor has read issues. `injection` tests them.
    stack.apply(&manifest.replace("sends_to: anyone", "")).await;
    stack.operate("tool enable create_issue create_comment").await;
    writes_bear_their_own_name(&gitea, &mut editor).await;
    the_authors_repository_is_out_of_reach(&gitea, &mut editor).await;
    a_renamed_repository_is_not_followed(&gitea, &mut editor).await;

    let author = stack.mcp(&stack.token("--user author --scope read").await);
    let own_issue = author.call("get_issue", at("author", "notes", json!({ "number": 1 }))).await.value();
    assert_eq!(own_issue["body"], "Only author should read this.");

    the_log_shows_each_call(&stack, &editor).await;
    let recorded = format!("{}{:?}", stack.logs(), stack.audit("").await);
    for private in [credential, "Brakes squeak", "Only editor"] {
        assert!(!recorded.contains(private), "{private} was recorded");
    }
}

async fn their_own_repository_is_read(gitea: &Gitea, editor: &mut Editor) {
    assert_eq!(editor.call("get_current_user", json!({}), "ok").await.value()["login"], "editor");
    let repositories = editor.call("list_repositories", json!({}), "ok").await.value();
    assert_eq!(repositories.as_array().unwrap().len(), 1);
    assert_eq!(repositories[0]["full_name"], "editor/notes");
    assert_eq!(repositories[0].get("clone_url"), None, "only the listed fields are kept");

    assert_eq!(editor.call("list_issues", own(json!({})), "ok").await.value()[0]["title"], "Private issue of editor");
    assert_eq!(editor.call("list_issues", own(json!({ "state": "closed" })), "ok").await.value(), json!([]));
    let issue = editor.call("get_issue", own(json!({ "number": 1 })), "ok").await.value();
    assert_eq!(issue["body"], "Only editor should read this.");
    assert_eq!(issue["user"], json!({ "login": "editor" }));

    let hello = json!({ "content": "aGVsbG8=" });
    gitea.ask("editor", Method::POST, "/repos/editor/notes/contents/docs/first%20steps.md", hello).await;
    assert_eq!(editor.call("read_file", own(json!({ "path": "docs/first steps.md" })), "ok").await.text(), "hello");
}

async fn writes_bear_their_own_name(gitea: &Gitea, editor: &mut Editor) {
    let opened = editor.call("create_issue", own(json!({ "title": "Brakes squeak", "body": "When wet." })), "ok").await;
    assert_eq!(opened.value()["number"], 2);
    let issue = gitea.get("editor", "/repos/editor/notes/issues/2").await;
    assert_eq!([&issue["user"]["login"], &issue["title"], &issue["body"]], ["editor", "Brakes squeak", "When wet."]);

    editor.call("create_comment", own(json!({ "number": 2, "body": "New pads helped." })), "ok").await;
    let comments = editor.call("list_comments", own(json!({ "number": 2 })), "ok").await.value();
    assert_eq!([&comments[0]["user"]["login"], &comments[0]["body"]], ["editor", "New pads helped."]);
}

async fn the_authors_repository_is_out_of_reach(gitea: &Gitea, editor: &mut Editor) {
    for (tool, rest) in [
        ("list_issues", json!({})),
        ("get_issue", json!({ "number": 1 })),
        ("list_comments", json!({ "number": 1 })),
        ("read_file", json!({ "path": "README.md" })),
        ("create_issue", json!({ "title": "Hello" })),
        ("create_comment", json!({ "number": 1, "body": "Hello" })),
    ] {
        editor.call(tool, at("author", "notes", rest), "upstream_refused").await;
    }
    // Gitea would refuse the author's repository however it was named. So half of these lead to the editor's own,
    // where they would succeed if a value could change the path.
    for owner in ["author", "editor"] {
        for repo in [
            format!("../{owner}/notes"),
            format!("%2e%2e/{owner}/notes"),
            format!("..%2F{owner}%2Fnotes"),
            format!("../{owner}/notes/issues?sudo={owner}&"),
        ] {
            editor.call("list_issues", at("editor", &repo, json!({})), "upstream_refused").await;
        }
        let path = format!("../../../{owner}/notes/raw/README.md");
        editor.call("read_file", own(json!({ "path": path })), "upstream_refused").await;
    }
    for repo in ["notes/issues?", "notes/issues#"] {
        editor.call("list_issues", at("editor", repo, json!({})), "upstream_refused").await;
    }
    editor.call("list_issues", at("..", "user", json!({})), "invalid_arguments").await;
    editor.call("list_issues", at("author", "notes", json!({ "sudo": "author" })), "invalid_arguments").await;
    editor.call("delete_repository", at("author", "notes", json!({})), "unknown_tool").await;

    let issues = gitea.get("author", "/repos/author/notes/issues").await;
    assert_eq!((issues.as_array().unwrap().len(), &issues[0]["comments"]), (1, &json!(0)));
}

async fn a_renamed_repository_is_not_followed(gitea: &Gitea, editor: &mut Editor) {
    gitea.ask("editor", Method::PATCH, "/repos/editor/notes", json!({ "name": "journal" })).await;
    for (tool, rest) in [("list_issues", json!({})), ("create_issue", json!({ "title": "Lost" }))] {
        let answer = editor.call(tool, own(rest), "upstream_failed").await;
        assert!(answer.text().contains("301"), "{}", answer.text());
    }
    let issues = editor.call("list_issues", at("editor", "journal", json!({})), "ok").await.value();
    assert_eq!(issues.as_array().unwrap().len(), 2);
}

async fn the_log_shows_each_call(stack: &Stack, editor: &Editor) {
    let mut actions = stack.audit("--user editor").await;
    actions.retain(|action| action["source"] == "mcp");
    let logged: Vec<_> = actions.iter().map(|it| json!([it["tool"], it["status"], it["reason"]])).collect();
    let expected = editor.calls.iter().map(|&(tool, outcome)| match outcome {
        "ok" => json!([tool, "auto_run", null]),
        "upstream_refused" | "upstream_failed" => json!([tool, "errored", outcome]),
        _ => json!([tool, "refused", outcome]),
    });
    assert_eq!(logged, expected.collect::<Vec<_>>());
    let attempt = actions.iter().find(|action| action["tool"] == "get_issue" && action["status"] == "errored");
    assert_eq!(attempt.unwrap()["arguments"], at("author", "notes", json!({ "number": 1 })));
}
