//! An operator's changes to a user: their role, their credentials, and whether they are enabled.

use serde_json::json;

use crate::harness::{App, Fixture, Topology, on_every_topology};

on_every_topology!(
    a_role_holds_from_the_next_call,
    a_credential_goes_stale_when_its_app_moves_and_can_be_removed,
    a_disabled_users_token_is_not_live,
    names_differ_by_more_than_case,
);

async fn a_role_holds_from_the_next_call(topology: Topology) {
    let tools = "tools:\n  logs: { description: A., effect: read, admin: true, request: { method: GET, path: /a } }";
    let Fixture { stack, mcp, .. } = &Fixture::start(topology, tools).await;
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
    let (fixture, elsewhere) = (Fixture::start(topology, Fixture::PAGES).await, App::start().await);
    let move_to = async |url: &str| fixture.reapply(url, Fixture::PAGES).await;
    let credentials = async || {
        let user = fixture.stack.operate("user list --json").await.json();
        json!([user["credentials"], user["staleCredentials"]])
    };
    assert!(!move_to(&format!("{}/v2", fixture.app.url)).await.stdout.contains("credentials"));
    assert_eq!(credentials().await, json!([["app"], []]));
    assert!(move_to(&elsewhere.url).await.stdout.contains("stored credentials no longer apply"));
    assert_eq!(credentials().await, json!([[], ["app"]]));
    assert!(fixture.stack.operate("user list").await.stdout.contains("app (stale)"));

    move_to(&fixture.app.url).await;
    fixture.read().await.expect("ok");
    let remove = fixture.stack.command(&["user", "credential", "editor", "--upstream", "app", "--remove"]);
    remove.clone().ok().await;
    fixture.read().await.expect("no_identity");
    assert_eq!(credentials().await, json!([[], []]));
    remove.fails_with(&["has no credential"]).await;
}

async fn a_disabled_users_token_is_not_live(topology: Topology) {
    let Fixture { stack, token, .. } = &Fixture::start(topology, Fixture::PAGES).await;
    stack.operate("user disable editor").await;
    assert_eq!(stack.operate("token list --json").await.json()["state"], "user_disabled");
    stack.command(&["call", "get_page"]).env("TOOLGATE_TOKEN", &token.secret).fails_with(&["user is disabled"]).await;
    stack.operate("user enable editor").await;
    assert_eq!(stack.operate("token list --json").await.json()["state"], "live");
}

async fn names_differ_by_more_than_case(topology: Topology) {
    let Fixture { stack, .. } = &Fixture::start(topology, Fixture::PAGES).await;
    stack.operate("user add Éditeur").await;
    for (name, taken) in [("Editor", "`editor`"), ("éditeur", "`Éditeur`")] {
        stack.command(&["user", "add", name]).fails_with(&[taken, "more than case"]).await;
    }
}
