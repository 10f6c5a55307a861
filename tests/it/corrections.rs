//! An operator's slips: each is named for what it is, and can be put right.

use serde_json::{Value, json};

use crate::harness::{Answer, App, Port, Reply, Scene, Topology, http, on_every_topology, toolgate};

on_every_topology!(
    a_removed_workspace_leaves_only_its_log,
    a_role_holds_from_the_next_call,
    a_credential_goes_stale_when_its_app_moves_and_can_be_removed,
    a_disabled_users_token_is_not_live,
    names_differ_by_more_than_case,
);

async fn a_removed_workspace_leaves_only_its_log(topology: Topology) {
    let scene = Scene::start(topology, Scene::PAGES).await;
    let Scene { stack, workspace, app, .. } = &scene;
    scene.read().await.expect("ok");
    stack.command(&["workspace", "remove", ""]).fails_with(&["name the workspace"]).await;
    stack.command(&["workspace", "remove", "misspelt"]).fails_with(&["no workspace"]).await;
    stack.operate(&format!("workspace remove {workspace}")).await;
    scene.read().await.expect("http 401");
    assert_eq!(stack.operate("workspace list --json").await.stdout, "");
    assert_eq!(scene.trail().await, ["get_page auto_run"]);
    assert_eq!(stack.audit(&format!("--workspace {workspace} --tool workspace.remove")).await.len(), 1);

    stack.apply(&Scene::manifest(workspace, &app.url, Scene::PAGES)).await;
    assert_eq!(stack.operate("user add editor --json").await.json()["name"], "editor");
    assert_eq!(stack.operate("user list --json").await.json()["credentials"], json!([]));
    scene.read().await.expect("http 401");
    let client = stack.mcp(&stack.token("--user editor --scope full").await);
    client.call("create_page", json!({ "title": "Hello" })).await.expect("disabled");
}

async fn a_role_holds_from_the_next_call(topology: Topology) {
    let tools = "tools:\n  logs: { description: A., effect: read, admin: true, request: { method: GET, path: /a } }";
    let Scene { stack, mcp, .. } = &Scene::start(topology, tools).await;
    for (role, outcome) in [("member", "admin_only"), ("admin", "ok"), ("member", "admin_only")] {
        stack.operate(&format!("user role editor {role}")).await;
        mcp.call("logs", json!({})).await.expect(outcome);
        let made = stack.operate("token create --user editor --scope read --surface assistant").await;
        assert_eq!(made.stderr.contains("The assistant will refuse it"), role == "member");
    }
    let table = stack.operate("audit list --tool user.role").await.stdout;
    assert!(table.lines().count() == 3 && table.contains("user=editor admin=true"), "{table}");
}

async fn a_credential_goes_stale_when_its_app_moves_and_can_be_removed(topology: Topology) {
    let (scene, elsewhere) = (Scene::start(topology, Scene::PAGES).await, App::start().await);
    let move_to = async |url: &str| scene.stack.apply(&Scene::manifest(&scene.workspace, url, Scene::PAGES)).await;
    let credentials = async || {
        let user = scene.stack.operate("user list --json").await.json();
        json!([user["credentials"], user["staleCredentials"]])
    };
    assert!(!move_to(&format!("{}/v2", scene.app.url)).await.stdout.contains("credentials"));
    assert_eq!(credentials().await, json!([["app"], []]));
    assert!(move_to(&elsewhere.url).await.stdout.contains("stored credentials no longer apply"));
    assert_eq!(credentials().await, json!([[], ["app"]]));
    assert!(scene.stack.operate("user list").await.stdout.contains("app (stale)"));

    move_to(&scene.app.url).await;
    scene.read().await.expect("ok");
    let remove = scene.stack.command(&["user", "credential", "editor", "--upstream", "app", "--remove"]);
    remove.clone().ok().await;
    scene.read().await.expect("no_identity");
    assert_eq!(credentials().await, json!([[], []]));
    remove.fails_with(&["has no credential"]).await;
}

async fn a_disabled_users_token_is_not_live(topology: Topology) {
    let Scene { stack, token, .. } = &Scene::start(topology, Scene::PAGES).await;
    stack.operate("user disable editor").await;
    assert_eq!(stack.operate("token list --json").await.json()["state"], "user_disabled");
    stack.command(&["call", "get_page"]).env("TOOLGATE_TOKEN", &token.secret).fails_with(&["user is disabled"]).await;
    stack.operate("user enable editor").await;
    assert_eq!(stack.operate("token list --json").await.json()["state"], "live");
}

async fn names_differ_by_more_than_case(topology: Topology) {
    let Scene { stack, .. } = &Scene::start(topology, Scene::PAGES).await;
    stack.operate("user add Éditeur").await;
    for (name, taken) in [("Editor", "`editor`"), ("éditeur", "`Éditeur`")] {
        stack.command(&["user", "add", name]).fails_with(&[taken, "more than case"]).await;
    }
}

#[tokio::test]
async fn apply_refuses_a_file_for_another_workspace_than_the_one_asked_for() {
    let Scene { stack, app, workspace, .. } = &Scene::start(Topology::Embedded, Scene::PAGES).await;
    let apply = stack.command(&["apply", &stack.file("typo.yaml", Scene::manifest("acmee", &app.url, Scene::PAGES))]);
    apply.clone().args(&["--workspace", workspace]).fails_with(&["acmee", workspace]).await;
    assert_eq!(stack.operate("workspace list --json").await.json_lines().len(), 1);
    apply.args(&["--workspace", "acmee"]).ok().await;
}

#[tokio::test]
async fn only_the_operator_learns_why_a_tool_is_unknown() {
    let peek = "  peek: { description: A., effect: read, surfaces: [assistant], request: { method: GET, path: /a } }";
    let Scene { stack, .. } = &Scene::start(Topology::Embedded, &format!("{}{peek}", Scene::PAGES)).await;
    let token = stack.token("--user editor --scope read").await;
    for (tool, cause) in
        [("get_pgae", "did you mean get_page?"), ("peek", "not on the mcp surface"), ("create_page", "scope content")]
    {
        let explained: Value = stack.operate(&format!("explain {tool} --user editor --scope read --json")).await.json();
        assert!(explained["steps"][2]["detail"].as_str().unwrap().contains(cause), "{explained}");
        let called = stack.command(&["call", tool]).env("TOOLGATE_TOKEN", &token.secret).run().await;
        assert_eq!(called.stderr, format!("error: unknown tool: {tool}\n"));
    }
}

#[tokio::test]
async fn explain_says_that_a_high_risk_call_asks_first() {
    let tools = "tools:\n  go: { description: A., effect: bulk, confirm: local, request: { method: POST, path: /a } }";
    let Scene { stack, .. } = &Scene::start(Topology::Embedded, tools).await;
    let explained = stack.operate("explain go --user editor --scope full --json").await.json();
    assert_eq!(explained["steps"][8]["verdict"], "at_call_time");
}

#[tokio::test]
async fn an_unreachable_app_is_named_and_logged_once() {
    let (scene, closed) = (Scene::start(Topology::Embedded, Scene::PAGES).await, Port::reserve());
    scene.stack.apply(&Scene::manifest(&scene.workspace, &closed.url(), Scene::PAGES)).await;
    scene.stack.store_credential("editor --upstream app", Scene::CREDENTIAL).await;
    for _ in 0..3 {
        assert!(scene.read().await.expect("upstream_failed").text().contains("upstream `app`"));
    }
    assert_eq!(scene.stack.logs().matches(&closed.url()).count(), 1);
}

#[tokio::test]
async fn a_busy_app_says_how_long_to_wait() {
    let scene = Scene::start(Topology::Embedded, Scene::PAGES).await;
    let date = "Wed, 21 Oct 2099 07:28:00 GMT";
    for (status, value, words) in [
        (429, "30", "Too Many Requests and asks for a wait of 30 s".to_owned()),
        (503, date, format!("Service Unavailable and asks for a wait until {date}")),
        (503, "soon", "Service Unavailable".to_owned()),
    ] {
        scene.app.on("/pages/1", Reply::new(status, &[("retry-after", value)], ""));
        assert_eq!(scene.read().await.text(), format!("the app answered HTTP {status} {words}"));
    }
}

#[tokio::test]
async fn a_wrong_path_or_a_missing_word_is_told_the_right_one() {
    let Scene { stack, .. } = &Scene::start(Topology::Embedded, Scene::PAGES).await;
    let answer = Answer::to(http().post(format!("{}/sse", stack.url()))).await;
    assert!(answer.status == 404 && answer.body.lines().count() == 1 && answer.body.contains("/mcp"));
    assert!(toolgate(&["read-only"]).run().await.stderr.contains("<on|off>"));
}
