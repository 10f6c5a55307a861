//! `confirm: human`, from the MCP call to the page and back.

use serde_json::json;

use super::{MARKUP, MARKUP_AS_TEXT, TOOLS, Visitor, admin::quoted_after, labelled_token, park};
use crate::harness::{Fixture, Reply, Topology, on_every_topology};

on_every_topology!(
    a_parked_call_is_approved_from_its_link_and_runs_once,
    a_skipped_or_refused_call_runs_nothing,
    the_log_says_why_an_approved_call_was_refused,
    a_call_that_could_not_run_says_why_and_offers_no_approval,
    someone_elses_link_shows_and_decides_nothing,
    what_others_wrote_stays_text_and_hides_nothing,
);

async fn a_parked_call_is_approved_from_its_link_and_runs_once(topology: Topology) {
    let fixture = Fixture::start(topology, TOOLS).await;
    let (editor, call) = (Visitor::sign_in(&fixture.stack, "editor").await, json!({ "id": u64::MAX }));
    let link = park(&fixture.mcp, &call).await;
    assert!(link.ends_with(&format!("?workspace={}", fixture.workspace)), "{link}");
    let list = editor.page("/console/approvals").await;
    assert!(list.contains(&link) && list.contains(">Delete page 18446744073709551615<"), "{list}");
    let page = editor.page(&link).await;
    for shown in ["Deleting page", "delete_page", ": 18446744073709551615\n", "in 59 minutes"] {
        assert!(page.contains(shown), "{shown} is not in {page}");
    }
    assert!(page.contains(">Delete page 18446744073709551615<") && page.contains(">Links to it break.<"), "{page}");
    let token = editor.approval_token(&link).await;
    editor.page(&format!("{link}&decision=approve&approval_token={token}")).await;
    assert_eq!(editor.post(&link, &[("decision", "approve"), ("approval_token", "tga_other")]).await.status, 403);
    assert_eq!(editor.post(&link, &[("decision", "maybe"), ("approval_token", &token)]).await.status, 422);
    assert_eq!(park(&fixture.mcp, &call).await, link);
    assert!(fixture.app.requests().is_empty());

    for (decision, late) in [("approve", false), ("approve", false), ("skip", true)] {
        let page = editor.submit(&link, &[("decision", decision), ("approval_token", &token)]).await;
        assert_eq!(page.contains("already been decided"), late);
        assert!(page.contains("Approved and done") && !page.contains(&token), "{page}");
    }
    assert_eq!(fixture.mcp.call("delete_page", call).await.value(), json!({ "ok": true }));
    assert_eq!(
        fixture.app.requests().iter().map(|seen| &seen.target).collect::<Vec<_>>(),
        ["/pages/18446744073709551615"]
    );
    assert_eq!(fixture.stack.audit("--tool delete_page").await[0]["approvedBy"], "editor");
    assert!(editor.page("/console/approvals").await.contains("Nothing is waiting"));
}

async fn a_skipped_or_refused_call_runs_nothing(topology: Topology) {
    let Fixture { stack, app, mcp, .. } = &Fixture::start(topology, TOOLS).await;
    let (editor, call) = (Visitor::sign_in(stack, "editor").await, json!({ "id": 7 }));
    let link = park(mcp, &call).await;
    let token = editor.approval_token(&link).await;
    for decision in ["skip", "approve"] {
        assert!(editor.submit(&link, &[("decision", decision), ("approval_token", &token)]).await.contains("Skipped."));
    }
    assert_eq!(mcp.call("delete_page", call.clone()).await.value()["status"], "skipped");

    let anew = park(mcp, &call).await;
    assert_ne!(anew, link);
    stack.operate("tool disable delete_page").await;
    let page = editor.decide(&anew, "approve").await;
    assert!(page.contains("Refused by toolgate") && page.contains("switched off"), "{page}");
    assert!(app.requests().is_empty());
}

async fn the_log_says_why_an_approved_call_was_refused(topology: Topology) {
    let Fixture { stack, app, mcp, token, workspace, .. } = &Fixture::start(topology, TOOLS).await;
    let editor = Visitor::sign_in(stack, "editor").await;
    let (first, second) = (park(mcp, &json!({ "id": 1 })).await, park(mcp, &json!({ "id": 2 })).await);
    for mode in ["on", "off"] {
        stack.operate(&format!("read-only {mode}")).await;
        assert_eq!(editor.page(&first).await.contains("Read-only mode is on"), mode == "on");
    }
    stack.apply(&Fixture::manifest(workspace, &app.url, &TOOLS.replace("/pages/{id}", "/posts/{id}"))).await;
    stack.operate("tool enable delete_page").await;
    editor.decide(&first, "approve").await;
    stack.operate(&format!("token revoke {}", token.id)).await;
    editor.decide(&second, "approve").await;
    let logged = stack.audit("--tool delete_page --status refused").await;
    for (index, cause) in ["redefined", "revoked"].into_iter().enumerate() {
        assert!(logged[index]["resultSummary"].as_str().unwrap().contains(cause), "{logged:?}");
    }
}

async fn a_call_that_could_not_run_says_why_and_offers_no_approval(topology: Topology) {
    let fixture = Fixture::start(topology, TOOLS).await;
    let (editor, url) = (Visitor::sign_in(&fixture.stack, "editor").await, &fixture.app.url);
    let link = park(&fixture.mcp, &json!({ "id": 1 })).await;
    let expect = async |cause: Option<&str>| {
        let (card, inbox) = (editor.page(&link).await, editor.page("/console/approvals").await);
        let shown = [!card.contains(r#"value="approve""#), inbox.contains("Cannot run now")];
        assert!(shown == [cause.is_some(); 2] && card.contains(cause.unwrap_or("Nothing has run")), "{card}");
    };
    for (stop, cause, undo) in [
        ("read-only on", "is in read-only mode", "read-only off"),
        ("tool disable delete_page", "is switched off", "tool enable delete_page"),
    ] {
        fixture.stack.operate(stop).await;
        expect(Some(cause)).await;
        fixture.stack.operate(undo).await;
        expect(None).await;
    }
    fixture.reapply(url, &TOOLS.replace("/pages/{id}", "/posts/{id}")).await;
    fixture.stack.operate("tool enable delete_page").await;
    expect(Some("has been redefined")).await;
    fixture.reapply(url, Fixture::PAGES).await;
    expect(Some("has been removed")).await;
    fixture.stack.operate(&format!("token revoke {}", fixture.token.id)).await;
    expect(Some("disabled or revoked")).await;
}

async fn someone_elses_link_shows_and_decides_nothing(topology: Topology) {
    let Fixture { stack, app, mcp, .. } = &Fixture::start(topology, TOOLS).await;
    let call = json!({ "id": 7, "reason": "private" });
    let link = park(mcp, &call).await;
    let token = Visitor::sign_in(stack, "editor").await.approval_token(&link).await;
    stack.operate("user add admin --admin").await;
    let admin = Visitor::sign_in(stack, "admin").await;
    for answer in [
        admin.get(&link).await,
        admin.post(&link, &[("decision", "approve"), ("approval_token", &token)]).await,
        admin.post(&link, &[("decision", "skip"), ("approval_token", &token)]).await,
    ] {
        assert!(answer.status == 404 && !answer.body.contains("private"), "{answer:?}");
    }
    assert!(admin.page("/console/approvals").await.contains("Nothing is waiting"));
    let sign_out = quoted_after(&admin.get(&link).await.body, r#"action=""#).pop().unwrap();
    let sign_in = admin.submit(&sign_out, &[]).await;
    assert!(sign_in.contains(&format!(r#"name="next" value="{link}""#)), "{sign_in}");
    assert_eq!(admin.get(&link).await.status, 303);
    assert_eq!(park(mcp, &call).await, link);
    assert!(app.requests().is_empty());
}

async fn what_others_wrote_stays_text_and_hides_nothing(topology: Topology) {
    let Fixture { stack, app, .. } = &Fixture::start(topology, TOOLS).await;
    let (editor, mcp) = (Visitor::sign_in(stack, "editor").await, stack.mcp(&labelled_token(stack, MARKUP).await));
    let check = |page: String, times| {
        assert!(page.matches(MARKUP_AS_TEXT).count() == times && !page.contains("<img"), "{page}");
        assert!(!page.contains(['\u{202e}', '\u{200b}']), "{page}");
        page
    };
    for (id, reply) in [
        (1, Reply::json(200, json!({ MARKUP: 1 }))),
        (2, Reply::new(200, &[], MARKUP)),
        (3, Reply::new(400, &[], &format!("no: {MARKUP}"))),
    ] {
        app.on(&format!("/pages/{id}"), reply);
        let link = park(&mcp, &json!({ "id": id, "reason": format!("{MARKUP}\u{202e}a\u{200b}") })).await;
        check(editor.page("/console/approvals").await, 2);
        let page = check(editor.page(&link).await, 3);
        assert!(page.contains(">U+202E</mark>a<") && page.contains(">U+200B<"), "{page}");
        check(editor.decide(&link, "approve").await, 4);
    }
    check(editor.page("/console/connections").await, 3);
}
