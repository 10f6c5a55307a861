//! An upstream's concurrency slots: who gets them, and that a call which gets none loses nothing.

use futures::future::join_all;
use serde_json::json;
use tonic::Code;
use toolgate_proto::gating_service_server::GatingService;

use crate::harness::{App, Fixture, Reply, Service, Topology, as_holder_of, eventually, on_every_topology};

on_every_topology!(
    a_user_gets_half_of_an_upstream_and_a_hung_one_holds_up_no_other,
    a_call_that_gets_no_slot_uses_nothing_up,
    the_defaults_let_one_token_have_64_requests_open,
);

async fn a_user_gets_half_of_an_upstream_and_a_hung_one_holds_up_no_other(topology: Topology) {
    let other = App::start().await;
    let rest = format!(
        "    max_concurrent: 4
    timeout: 5m
  other: {{ url: '{}', identity: {{ type: none }} }}
tools:
  save: {{ description: Save., effect: write, upstream: app, request: {{ method: POST, path: /save }} }}
  look: {{ description: Look., effect: read, upstream: other, request: {{ method: GET, path: /look }} }}",
        other.url
    );
    let fixture = &Fixture::start(topology, &rest).await;
    let Fixture { stack, app, mcp: editor, .. } = fixture;
    let admin = &stack.mcp(&stack.add_admin().await);
    let editors_second = stack.mcp(&stack.token("--user editor --scope full").await);
    app.on("/save", Reply::Held);

    let editors = join_all([editor; 2].map(|client| client.call("save", json!({}))));
    let admins = async {
        app.until_seen(2).await;
        let refused = editors_second.call("save", json!({})).await.expect("unavailable");
        assert!(refused.text().contains("`app`") && refused.text().contains("max_concurrent"), "{refused:?}");
        admin.call("save", json!({})).await
    };
    let meanwhile = async {
        app.until_seen(3).await;
        editor.call("look", json!({})).await.expect("ok");
        app.release();
    };
    let (editors, admins, ()) = tokio::join!(editors, admins, meanwhile);
    assert!(editors.iter().chain([&admins]).all(|answer| answer.outcome() == "ok"));
    assert_eq!(app.requests().len(), 3);
    assert_eq!(fixture.trail().await, ["save auto_run", "save auto_run", "save refused unavailable", "look auto_run"]);
}

async fn a_call_that_gets_no_slot_uses_nothing_up(topology: Topology) {
    const REST: &str = "    max_concurrent: 1
    timeout: 5m
    privileges: { path: /me }
tools:
  hang: { description: Hang., effect: read, request: { method: GET, path: /hang } }
  once: { description: Save., effect: write, calls_per_minute: 1, request: { method: POST, path: /once } }
  publish: { description: Publish., effect: publish, confirm: local, request: { method: POST, path: /publish } }
  bulk: { description: Change all., effect: bulk, confirm: route, request: { method: POST, path: /bulk } }
  ask: { description: Ask., effect: publish, confirm: human, request: { method: POST, path: /ask } }
  ruled:
    description: Publish if the app agrees.
    effect: publish
    confirm: local
    require: [{ get: /rule, that: response.ok, else: Not now. }]
    request: { method: POST, path: /ruled }
";
    let fixture = &Fixture::start(topology, REST).await;
    let Fixture { stack, app, mcp: editor, .. } = fixture;
    let (admin, gating) = (stack.mcp(&stack.add_admin().await), stack.grpc(Service::Gating).await);
    let person = stack.token("--user admin --scope full --surface assistant").await.secret;
    admin.call("publish", json!({})).await.expect("ok");
    let approval = stack.approval_of(&person, admin.call("ask", json!({})).await).await;
    let approve = || gating.decide_action(as_holder_of(&person, approval.clone()));
    let calls =
        [("once", json!({})), ("publish", json!({ "confirm": true })), ("ruled", json!({})), ("bulk", json!({}))];

    app.on("/hang", Reply::Held);
    let (hung, ()) = tokio::join!(editor.call("hang", json!({})), async {
        eventually("it hangs", async || (app.last().target == "/hang").then_some(())).await;
        let calling = join_all(calls.iter().map(|(tool, arguments)| admin.call(tool, arguments.clone())));
        let (answers, approved, described) =
            tokio::join!(calling, approve(), admin.call("describe_capabilities", json!({})));
        for answer in answers {
            assert!(answer.expect("unavailable").text().contains("max_concurrent"));
        }
        assert_eq!(approved.unwrap_err().code(), Code::Unavailable);
        assert!(described.value()["privileges"]["app"]["error"].as_str().unwrap().contains("max_concurrent"));
        assert_eq!(app.last().target, "/hang");
        app.release();
    });
    hung.expect("ok");
    app.on("/bulk", Reply::json(200, json!({ "dryRun": true })));
    for (tool, arguments) in calls {
        admin.call(tool, arguments).await.expect("ok");
    }
    assert!(approve().await.unwrap().into_inner().carried_out);
    let sent: Vec<_> = app.requests().into_iter().map(|request| request.target).filter(|path| path != "/me").collect();
    assert_eq!(sent, ["/hang", "/once", "/publish", "/rule", "/bulk", "/ask"]);
}

async fn the_defaults_let_one_token_have_64_requests_open(topology: Topology) {
    let fixture = Fixture::start(topology, Fixture::PAGES).await;
    fixture.app.on("/pages/1", Reply::Held);
    let (answers, ()) = tokio::join!(join_all((0..64).map(|_| fixture.read())), async {
        fixture.app.until_seen(64).await;
        fixture.app.release();
    });
    assert!(answers.iter().all(|answer| answer.outcome() == "ok"));
}
