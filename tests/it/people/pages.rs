//! The People page, and the trial of a pasted credential.

use serde_json::json;

use super::Company;
use crate::{
    console::Visitor,
    harness::{Reply, Topology, on_every_topology},
};

on_every_topology!(an_administrator_finds_and_disables_someone, a_pasted_credential_is_tried_first);

async fn an_administrator_finds_and_disables_someone(topology: Topology) {
    const PATH: &str = "/console/people";
    let company = Company::start(topology).await;
    company.stack.operate("user add admin --group platform").await;
    let editor = company.add("<b>editor_1 --group developers --group support").await;
    editor.expect("look", "ok").await;
    let admin = Visitor::sign_in(&company.stack, "admin").await;
    let page = admin.page(&format!("{PATH}?search=R_1")).await;
    assert!(page.contains("&lt;b&gt;editor_1") && page.contains("developers, support"), "{page}");
    assert!(page.contains(">1<span") && !page.contains("platform"), "{page}");
    assert!(admin.page(&format!("{PATH}?search=%25")).await.contains("Nobody matches"));

    for (disabled, outcome) in [("true", "http 401"), ("false", "ok")] {
        admin.submit(PATH, &[("name", "<b>editor_1"), ("disabled", disabled)]).await;
        editor.expect("look", outcome).await;
    }
    assert_eq!(company.changes("user.disable").await, [json!(["admin", { "user": "<b>editor_1" }])]);
    assert_eq!(admin.post(PATH, &[("name", "admin"), ("disabled", "true")]).await.status, 409);

    // An administrator cannot pass their own groups by way of someone else's token.
    let manifest = company.manifest(super::ASSERTION, "").replace("scope: full, admin", "scope: read, admin");
    company.stack.apply(&manifest).await;
    for (scope, status) in [("content", 400), ("read", 303)] {
        let form = [("user", "<b>editor_1"), ("label", ""), ("scope", scope), ("surface", "mcp"), ("days", "1")];
        assert_eq!(admin.post("/console/tokens", &form).await.status, status);
    }
}

async fn a_pasted_credential_is_tried_first(topology: Topology) {
    const PATH: &str = "/console/credentials";
    let company = Company::empty(topology, |command| command).await;
    company.apply("identity: { type: credential }, privileges: { path: /me }", "").await;
    let (app, mcp) = (&company.app, company.add("editor --group support").await);
    let refusal = mcp.call("look", json!({})).await.expect("no_identity");
    let link = refusal.json["result"]["_meta"]["toolgate/connectUrl"].as_str().unwrap();
    assert!(refusal.text().contains(link) && link.contains(PATH), "{refusal:?}");

    let editor = Visitor::sign_in(&company.stack, "editor").await;
    let paste = async |key| editor.post(PATH, &[("upstream", "app"), ("credential", key)]).await;
    app.on("/me", Reply::json(200, json!({ "login": "<the editor>" })));
    assert_eq!(paste("good-key").await.status, 303);
    assert!(editor.page(PATH).await.contains("&lt;the editor&gt;"));

    app.on("/me", Reply::json(401, json!({ "message": "no such token: bad-key" })));
    let refused = paste("bad-key").await;
    assert!(refused.status == 400 && refused.body.contains("was not saved") && !refused.body.contains("bad-key"));
    app.on("/me", Reply::json(200, json!({ "login": "editor" })));
    mcp.expect("look", "ok").await;
    assert_eq!(app.last().header("authorization"), Some("Bearer good-key"));

    app.on("/me", Reply::json(503, json!({})));
    let page = editor.submit(PATH, &[("upstream", "app"), ("credential", "untried-key")]).await;
    assert!(page.contains("did not confirm it") && !page.contains("the editor"), "{page}");
    let asked = app.requests().len();
    company.stack.store_credential("editor --upstream app", "the-operators-choice").await;
    assert_eq!(app.requests().len(), asked);
}
