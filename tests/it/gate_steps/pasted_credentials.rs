//! A credential as people paste it, into the console's form and into the command.

use serde_json::json;

use crate::{
    console::Visitor,
    harness::{Fixture, Reply, Topology, on_every_topology},
};

on_every_topology!(what_would_fail_is_refused_with_its_cause, the_scheme_is_sent_once);

const FORM: &str = "/console/credentials";

async fn what_would_fail_is_refused_with_its_cause(topology: Topology) {
    let fixture = Fixture::start(topology, Fixture::PAGES).await;
    let editor = Visitor::sign_in(&fixture.stack, "editor").await;
    for (pasted, cause) in [
        ("“s3cret”", "has quotes"),
        ("\"s3cret\"", "has quotes"),
        ("s3cret\u{200b}", "invisible character"),
        ("s3cret\nmore", "line break"),
        ("s3cret…", "not ASCII"),
        ("key s3cret", "holds a space"),
    ] {
        let page = editor.post(FORM, &[("upstream", "app"), ("credential", pasted)]).await;
        assert!(page.status == 400 && page.body.contains(cause) && !page.body.contains("s3cret"), "{page:?}");
        let command = fixture.stack.command(&["user", "credential", "editor", "--upstream", "app"]);
        assert!(!command.stdin(pasted).fails_with(&[cause]).await.stderr.contains("s3cret"));
    }
    fixture.read().await.expect("ok");
    assert_eq!(fixture.app.last().header("authorization"), Some(&*format!("Bearer {}", Fixture::CREDENTIAL)));
    assert!(!fixture.stack.logs().contains("s3cret"));
}

async fn the_scheme_is_sent_once(topology: Topology) {
    let fixture = Fixture::start(topology, &format!("    privileges: {{ path: /me }}{}", Fixture::PAGES)).await;
    let (Fixture { stack, app, .. }, editor) = (&fixture, Visitor::sign_in(&fixture.stack, "editor").await);
    app.on("/me", Reply::json(200, json!({ "id": 1, "login": "editor" })));
    let sent = || app.last().header("authorization").unwrap().to_owned();
    for (number, before) in ["Bearer ", " bearer  ", "Authorization: Bearer "].into_iter().enumerate() {
        editor.submit(FORM, &[("upstream", "app"), ("credential", &format!("{before}form-{number}"))]).await;
        let tried = sent();
        fixture.read().await.expect("ok");
        assert_eq!([tried, sent()], [(); 2].map(|()| format!("Bearer form-{number}")));

        stack.store_credential("editor --upstream app", &format!("{before}command-{number} \n")).await;
        fixture.read().await.expect("ok");
        assert_eq!(sent(), format!("Bearer command-{number}"));
    }
}

#[tokio::test]
async fn a_stored_credential_that_holds_the_scheme_works() {
    let (fixture, tools) = (Fixture::start(Topology::Embedded, Fixture::PAGES).await, Fixture::PAGES);
    let with = |identity: &str| {
        let (workspace, url) = (&fixture.workspace, &fixture.app.url);
        format!("workspace: {workspace}\nupstreams:\n  app: {{ url: '{url}', identity: {identity} }}{tools}")
    };
    // Without a scheme, the text is stored whole.
    fixture.stack.apply(&with("{ type: credential, header: X-Key }")).await;
    fixture.stack.store_credential("editor --upstream app", "Bearer stored-whole").await;
    fixture.stack.apply(&with("{ type: credential }")).await;
    fixture.stack.operate("tool enable get_page").await;
    fixture.read().await.expect("ok");
    assert_eq!(fixture.app.last().header("authorization"), Some("Bearer stored-whole"));
}
