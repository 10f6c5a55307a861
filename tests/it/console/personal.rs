//! A person's connections, credentials, workspaces and session.

use serde_json::json;

use super::{TOOLS, Visitor};
use crate::harness::{Fixture, Topology, on_every_topology};

on_every_topology!(
    a_person_revokes_their_own_connections_alone,
    a_credential_is_stored_and_never_shown,
    a_session_stays_in_its_workspace_and_ends_at_sign_out,
);

async fn a_person_revokes_their_own_connections_alone(topology: Topology) {
    let Fixture { stack, token, mcp, .. } = &Fixture::start(topology, TOOLS).await;
    stack.operate("user add admin --admin").await;
    let (admin, editor) = (Visitor::sign_in(stack, "admin").await, Visitor::sign_in(stack, "editor").await);
    let revoke = format!("/console/connections/{}/revoke", token.id);
    assert!(!admin.page("/console/connections").await.contains(&token.id));
    assert_eq!(admin.post(&revoke, &[]).await.status, 404);
    mcp.call("list_pages", json!({})).await.expect("ok");

    let page = editor.page("/console/connections").await;
    assert!(page.contains(&revoke) && page.contains(r#"data-label="Last used""#), "{page}");
    assert!(editor.submit(&revoke, &[]).await.contains("Nothing is connected"));
    mcp.call("list_pages", json!({})).await.expect("http 401");
}

async fn a_credential_is_stored_and_never_shown(topology: Topology) {
    const PATH: &str = "/console/credentials";
    let Fixture { stack, app, mcp, .. } = &Fixture::start(topology, TOOLS).await;
    let editor = Visitor::sign_in(stack, "editor").await;
    let page = editor.submit(PATH, &[("upstream", "app"), ("credential", " new+key&1 ")]).await;
    assert!(page.contains(">stored<") && page.contains(&app.url) && !page.contains("new+key"), "{page}");
    assert_eq!(editor.post(PATH, &[("upstream", "app"), ("credential", "")]).await.status, 400);
    mcp.call("list_pages", json!({})).await.expect("ok");
    assert_eq!(app.last().header("authorization"), Some("Bearer new+key&1"));
    assert!(!stack.logs().contains("new+key"));

    assert!(editor.submit(PATH, &[("upstream", "app"), ("remove", "true")]).await.contains(">not stored<"));
    mcp.call("list_pages", json!({})).await.expect("no_identity");
}

async fn a_session_stays_in_its_workspace_and_ends_at_sign_out(topology: Topology) {
    let Fixture { stack, app, workspace, .. } = &Fixture::start(topology, TOOLS).await;
    let editor = Visitor::sign_in(stack, "editor").await;
    stack.apply(&Fixture::manifest("other", &app.url, TOOLS)).await;
    stack.operate("user add editor --workspace other").await;
    assert_eq!(editor.get("/console/approvals?workspace=other").await.status, 404);
    assert!(editor.get("/console/approvals/a?workspace=other").await.body.contains("Not you? Sign out"));
    assert_eq!(editor.post("/console/workspace?workspace=other", &[]).await.status, 404);
    let switched = editor.post(&format!("/console/workspace?workspace={workspace}"), &[]).await;
    assert_eq!(switched.headers["set-cookie"], format!("{}; Path=/; HttpOnly; SameSite=Lax", editor.cookie));

    assert!(editor.post("/console/sign-out", &[]).await.headers["set-cookie"].to_str().unwrap().contains("Max-Age=0"));
    let signed_out = editor.get("/console/approvals/a?workspace=b").await;
    assert_eq!(signed_out.headers["location"], "/console/sign-in?next=%2Fconsole%2Fapprovals%2Fa%3Fworkspace%3Db");
}
