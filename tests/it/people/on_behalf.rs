//! The identities `impersonate` and `shared`, whose credential is the operator's.

use serde_json::json;

use super::Company;
use crate::{
    harness::{Reply, Scripted, Topology, on_every_topology},
    oauth::client::{CALLBACK, Client},
};

on_every_topology!(
    an_administrators_credential_never_goes_without_a_fit_name,
    a_shared_account_is_for_its_groups_alone
);

const KEY: &str = "the-operators-key-to-the-app";

async fn an_administrators_credential_never_goes_without_a_fit_name(topology: Topology) {
    let company = Company::empty(topology, |command| command.env("APP_KEY", format!("{KEY}\n"))).await;
    let upstream = "privileges: { path: /me }, identity: \
        { type: impersonate, header: Sudo, credential: { env: APP_KEY }, scheme: token, never: [admin] }";
    let free = "  free:\n    { description: A., effect: write, enabled: true, \
        input: { properties: { q: {}, b: {} } }, require: [{ get: /rule, that: 'true', else: Never. }], \
        request: { method: POST, path: /free, query: { q: $q }, body: $b } }";
    company.apply(upstream, free).await;
    let (app, editor) = (&company.app, company.add("o'editor@example.com --group developers").await);
    app.on("/pages", Reply::json(200, json!({ "echo": KEY })));
    assert!(!editor.call("look", json!({})).await.expect("ok").body.contains(KEY));
    editor.call("free", json!({ "q": "1&sudo=admin", "b": { "c": 2 } })).await.expect("ok");
    for arguments in [json!({ "b": { "sudo": "admin" } }), json!({ "b": { "SUDO[]": 1 } })] {
        editor.call("free", arguments).await.expect("invalid_arguments");
    }
    for name in ["Admin", "admın", "1", "editor,admin"] {
        company.add(&format!("{name} --group developers")).await.expect("free", "no_identity").await;
    }
    let requests = app.requests();
    assert!(
        ["/me", "/rule", "/free?q=1%26sudo%3Dadmin"]
            .iter()
            .all(|path| requests.iter().any(|seen| seen.target == *path))
    );
    for seen in requests {
        assert_eq!(seen.header("authorization"), Some(&*format!("token {KEY}")));
        assert_eq!(seen.header("sudo"), Some("o'editor@example.com"));
    }
    assert_eq!(company.user("o'editor@example.com").await["credentials"], json!([]));

    // An app that ignores the header says so on its `privileges` route.
    app.on("/me", Reply::json(200, json!({ "login": "Admin" })));
    company.add("other --group developers").await.expect("draft", "no_identity").await;
    assert_eq!(app.last().target, "/me");

    company.apply(&upstream.replace("APP_KEY", "UNSET_KEY"), "").await;
    assert!(editor.call("look", json!({})).await.expect("no_identity").text().contains("UNSET_KEY is not set"));
    assert!(!format!("{}{:?}", company.stack.logs(), company.stack.audit("").await).contains(KEY));
}

#[tokio::test]
async fn users_who_are_impersonated_share_no_session_with_an_mcp_server() {
    let company = Company::empty(Topology::Embedded, |command| command.env("APP_KEY", KEY)).await;
    let identity = "identity: { type: impersonate, header: Sudo, credential: { env: APP_KEY }, never: [admin] }";
    let server = company.apply_mcp(identity).await;
    server.on("notes", Scripted::text(KEY));
    for name in ["editor", "writer"] {
        let user = company.add(&format!("{name} --group developers")).await;
        assert!(!user.call("look", json!({})).await.expect("ok").body.contains(KEY));
    }
    company.add("Admin --group developers").await.expect("look", "no_identity").await;
    for method in ["initialize", "tools/list", "tools/call"] {
        assert_eq!(Vec::from_iter(server.taken(method).iter().map(|it| it.header("sudo"))), ["editor", "writer"]);
    }
    let calls = server.taken("tools/call");
    assert_ne!(calls[0].header("mcp-session-id"), calls[1].header("mcp-session-id"));
}

async fn a_shared_account_is_for_its_groups_alone(topology: Topology) {
    let company = Company::empty(topology, |command| command.env("APP_KEY", KEY)).await;
    let upstream =
        "groups: [support], identity: { type: shared, credential: { env: APP_KEY }, because: It has no users. }";
    company.apply(upstream, "").await;
    let stack = &company.stack;
    for (user, group, outcome) in [("agent", "support", "ok"), ("admin", "platform", "unknown_tool")] {
        company.add(&format!("{user} --group {group}")).await.expect("look", outcome).await;
        let client = Client::new(&stack.url(), stack.sign_in(user).await, "Writer", CALLBACK).await;
        let page = client.ask("read", CALLBACK).await.body;
        assert_eq!(
            page.contains("app will see a shared account") && page.contains("It has no users."),
            outcome == "ok"
        );
    }
    assert_eq!(company.app.last().header("authorization"), Some(&*format!("Bearer {KEY}")));
}
