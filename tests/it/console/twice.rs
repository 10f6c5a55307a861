//! A form that is sent twice, at once or to another replica, does one thing and reports it both times.

use serde_json::json;

use super::{TOOLS, Visitor, admin::quoted_after, labelled_token, park};
use crate::harness::{Answer, Fixture, Service, Stack, Topology, http, on_every_topology};

on_every_topology!(a_link_signs_one_browser_in_however_often_it_is_clicked, each_change_is_made_and_recorded_once);

async fn start(topology: Topology) -> Fixture {
    let mut stack = Stack::start(topology).await;
    if topology == Topology::Separate {
        stack.add_replicas(&[Service::Registry, Service::Gating, Service::Gateway]).await;
    }
    let fixture = Fixture::on(stack, TOOLS).await;
    fixture.stack.add_admin().await;
    fixture
}

/// Sends a form to the first and the last gateway at once, and then again. Gives the three answers.
async fn send_thrice(stack: &Stack, cookie: &str, path: &str, fields: &[(&str, &str)]) -> [Answer; 3] {
    let urls = stack.urls();
    let send = |url: &String| {
        let request = http().post(format!("{url}{path}")).header("origin", stack.url()).header("cookie", cookie);
        Answer::to(request.form(fields))
    };
    let (first, second) = tokio::join!(send(&urls[0]), send(urls.last().unwrap()));
    [first, second, send(&urls[0]).await]
}

fn outcome(answer: &Answer) -> (u16, Vec<&str>) {
    (answer.status, answer.headers.get_all("set-cookie").iter().map(|cookie| cookie.to_str().unwrap()).collect())
}

async fn a_link_signs_one_browser_in_however_often_it_is_clicked(topology: Topology) {
    const PATH: &str = "/console/sign-in/link";
    let Fixture { stack, .. } = &start(topology).await;
    let link = format!("{}&next=%2Fconsole%2Fconnections", stack.sign_in_link("editor").await);
    let answers = send_thrice(stack, "a=b", PATH, &[("code", &link), ("request_id", "one-page")]).await;
    for answer in &answers {
        assert_eq!((outcome(answer), answer.status), (outcome(&answers[0]), 303));
        assert_eq!(answer.headers["location"], "/console/connections");
    }
    for request_id in ["another-page", ""] {
        let answers = send_thrice(stack, "a=b", PATH, &[("code", &link), ("request_id", request_id)]).await;
        assert!(answers.iter().all(|answer| outcome(answer) == (400, vec![]) && answer.body.contains("used up")));
    }
    assert_eq!(stack.audit("--tool session.start").await.len(), 1);
}

async fn each_change_is_made_and_recorded_once(topology: Topology) {
    let Fixture { stack, app, .. } = &start(topology).await;
    let admin = Visitor::sign_in(stack, "admin").await;
    let mcp = stack.mcp(&stack.token("--user admin --scope full").await);
    let (approved, skipped) = (park(&mcp, &json!({ "id": 1 })).await, park(&mcp, &json!({ "id": 2 })).await);
    let tokens = [admin.approval_token(&approved).await, admin.approval_token(&skipped).await];
    let request_id = quoted_after(&admin.page("/console/tokens").await, r#"name="request_id" value=""#).remove(0);
    let order = [("user", "editor"), ("label", ""), ("scope", "read"), ("surface", "mcp"), ("days", "1")];
    let order = [&order[..], &[("request_id", &request_id)]].concat();
    let revoke = format!("/console/tokens/{}/revoke", labelled_token(stack, "Old").await.id);
    for (path, fields, kind) in [
        (&*approved, &[("decision", "approve"), ("approval_token", &tokens[0])][..], ""),
        (&skipped, &[("decision", "skip"), ("approval_token", &tokens[1])], ""),
        ("/console/tokens", &order, "token.create"),
        (&revoke, &[], "token.revoke"),
        ("/console/credentials", &[("upstream", "app"), ("remove", "true")], "user.credential.remove"),
        ("/console/tools/switch", &[("name", "list_pages"), ("on", "false")], "tool.disable"),
        ("/console/read-only", &[("on", "true")], "read_only.on"),
        ("/console/people", &[("name", "editor"), ("disabled", "true")], "user.disable"),
    ] {
        let answers = send_thrice(stack, &admin.cookie, path, fields).await;
        for answer in &answers {
            assert_eq!((outcome(answer), answer.status), (outcome(&answers[0]), 303), "{path}");
        }
        match kind {
            // A card needs no notice, unless the answer came too late.
            "" => assert_eq!(outcome(&answers[0]).1, [""; 0], "{path}"),
            kind => assert_eq!(stack.audit(&format!("--user admin --tool {kind}")).await.len(), 1, "{path}"),
        }
    }
    assert_eq!(app.requests().len(), 1);

    // A token's text cannot be had again once it is revoked.
    stack.operate("user enable editor").await;
    let made = stack.audit("--user admin --tool token.create").await.remove(0);
    stack.operate(&format!("token revoke {}", made["arguments"]["token"].as_str().unwrap())).await;
    let again = admin.post("/console/tokens", &order).await;
    assert!(outcome(&again) == (400, vec![]) && again.body.contains("already made a token"), "{again:?}");
}
