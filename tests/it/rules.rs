//! `require` rules on every path of a call, against an app whose objects change meanwhile.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time;
use toolgate_gating::HeldIn;
use toolgate_proto::{
    CallToolRequest, Reason, Surface, call_tool_response::Outcome, gating_service_server::GatingService,
};
use toolgate_store::testing::Scratch;

use crate::{
    console::Visitor,
    harness::{App, Fixture, InProcess, Reply, Service, Topology, as_holder_of, on_every_topology},
};

on_every_topology!(
    rules_decide_on_arguments_user_and_the_apps_present_state,
    a_read_that_fails_stops_the_call,
    an_object_that_changes_after_its_preview_is_not_confirmed,
    an_object_that_changes_while_parked_is_not_approved,
    explain_reads_nothing_and_changed_rules_switch_a_tool_off,
);

const TOOLS: &str =
    "    require: [{ get: /me, that: response.name == user.name, else: The app takes you for another. }]
tools:
  edit:
    description: Edit a draft.
    effect: write
    input: &input { properties: { id: { type: integer } }, required: [id] }
    require: &rules
      - { that: args.id != 13 || user.admin, else: Page 13 is for administrators. }
      - { get: '/pages/{id}?view=edit', that: response.status == 'draft', else: It is not a draft. }
      - { get: '/pages/{id}?view=edit', that: timestamp(response.due) > now, else: It is overdue. }
    request: { method: POST, path: /edit, body: { id: $id } }
    result: { keep: [ok] }
  publish:
    description: Publish a draft.
    effect: publish
    confirm: local
    input: *input
    require: *rules
    request: { method: POST, path: /publish, body: { id: $id } }
  schedule:
    description: Schedule a draft.
    effect: bulk
    confirm: route
    input: *input
    require: *rules
    request: { method: POST, path: /schedule, body: { id: $id } }
  erase:
    description: Erase a draft.
    effect: delete
    surfaces: [mcp, assistant]
    confirm: human
    input: *input
    require: *rules
    request: { method: POST, path: /erase, body: { id: $id } }
  show:
    description: Read a draft.
    effect: read
    input: *input
    require: *rules
    request: { method: GET, path: '/show/{id}' }
assistant:
  views: [{ url: '/admin/{id}', type: page, tool: show }]
";

async fn start(topology: Topology) -> Fixture {
    let fixture = Fixture::start(topology, TOOLS).await;
    fixture.app.on("/me", Reply::json(200, json!({ "name": "editor" })));
    set_status(&fixture.app, "draft");
    fixture
}

fn set_status(app: &App, status: &str) {
    app.on("/pages/7", Reply::json(200, json!({ "status": status, "due": "2999-01-01T00:00:00Z" })));
}

fn changes(app: &App) -> Vec<String> {
    app.requests().into_iter().filter(|seen| seen.method != "GET").map(|seen| seen.target).collect()
}

fn page() -> Value {
    json!({ "id": 7 })
}

async fn rules_decide_on_arguments_user_and_the_apps_present_state(topology: Topology) {
    let fixture = start(topology).await;
    let Fixture { app, mcp, .. } = &fixture;
    mcp.call("edit", page()).await.expect("ok");
    let seen = app.requests();
    assert_eq!(seen.iter().map(|seen| &seen.target).collect::<Vec<_>>(), ["/me", "/pages/7?view=edit", "/edit"]);
    assert!(seen.iter().all(|seen| seen.header("authorization").unwrap().ends_with(Fixture::CREDENTIAL)));

    assert_eq!(mcp.call("edit", json!({ "id": 13 })).await.expect("rule").text(), "Page 13 is for administrators.");
    assert_eq!(app.last().target, "/me");
    app.on("/pages/7", Reply::json(200, json!({ "status": "draft", "due": "2001-01-01T00:00:00Z" })));
    assert_eq!(mcp.call("edit", page()).await.expect("rule").text(), "It is overdue.");
    app.on("/me", Reply::json(200, json!({ "name": "admin" })));
    assert_eq!(mcp.call("show", page()).await.expect("rule").text(), "The app takes you for another.");
    assert_eq!(changes(app), ["/edit"]);
    assert_eq!(fixture.trail().await, ["edit auto_run", "edit refused rule", "edit refused rule", "show refused rule"]);
}

async fn a_read_that_fails_stops_the_call(topology: Topology) {
    let fixture = start(topology).await;
    let private = json!({ "status": "draft", "note": "private words" });
    for (reply, reason, words) in [
        (Reply::json(401, private.clone()), "upstream_refused", "HTTP 401"),
        (Reply::json(403, private.clone()), "rule", "no such thing, or does not show it"),
        (Reply::json(404, private.clone()), "rule", "no such thing, or does not show it"),
        (Reply::json(500, private.clone()), "rule", "HTTP 500"),
        (Reply::new(302, &[("location", "/me")], ""), "rule", "HTTP 302"),
        (Reply::new(200, &[], "<p>private words"), "rule", "not JSON"),
        (Reply::json(200, private), "rule", "`due` is missing"),
        (Reply::json(200, json!({ "status": "draft", "due": "private words" })), "rule", "another type"),
        (Reply::Reset, "upstream_failed", "the call was not sent"),
    ] {
        fixture.app.on("/pages/7", reply);
        let answer = fixture.mcp.call("edit", page()).await.expect(reason);
        assert!(answer.text().contains(words) && !answer.body.contains("private"), "{}", answer.body);
    }
    assert!(changes(&fixture.app).is_empty());
    assert!(fixture.trail().await.iter().all(|action| action.starts_with("edit refused")));
}

async fn an_object_that_changes_after_its_preview_is_not_confirmed(topology: Topology) {
    let Fixture { app, mcp, .. } = &start(topology).await;
    app.on("/schedule", Reply::json(200, json!({ "dryRun": true })));
    for tool in ["publish", "schedule"] {
        let confirm = async || mcp.call(tool, json!({ "id": 7, "confirm": true })).await;
        mcp.call(tool, page()).await.expect("ok");
        set_status(app, "live");
        let before = changes(app);
        confirm().await.expect("rule");
        mcp.call(tool, page()).await.expect("rule");
        assert_eq!(changes(app), before);
        set_status(app, "draft");
        confirm().await.expect("ok");
    }
    assert_eq!(changes(app), ["/publish", "/schedule", "/schedule"]);
}

async fn an_object_that_changes_while_parked_is_not_approved(topology: Topology) {
    let Fixture { stack, app, mcp, .. } = &start(topology).await;
    let editor = Visitor::sign_in(stack, "editor").await;
    let park = async || {
        let parked = mcp.call("erase", page()).await.value();
        url::Url::parse(parked["approvalUrl"].as_str().unwrap()).unwrap()[url::Position::BeforePath..].to_owned()
    };
    let link = park().await;
    set_status(app, "live");
    assert_eq!(park().await, link);
    assert!(editor.decide(&link, "approve").await.contains("It is not a draft"));
    for _reported_then_refused_anew in 0..2 {
        mcp.call("erase", page()).await.expect("rule");
    }
    assert!(changes(app).is_empty());

    set_status(app, "draft");
    let link = park().await;
    app.on("/pages/7", Reply::Reset);
    assert!(editor.decide(&link, "approve").await.contains("did not answer, so nothing was changed"));
    set_status(app, "draft");
    assert!(editor.decide(&link, "approve").await.contains("Approved and done"));
    app.on("/pages/7", Reply::json(404, json!({})));
    assert_eq!(mcp.call("erase", page()).await.value(), json!({ "ok": true }));
    assert_eq!(changes(app), ["/erase"]);
}

async fn explain_reads_nothing_and_changed_rules_switch_a_tool_off(topology: Topology) {
    let Fixture { stack, app, mcp, workspace, .. } = &start(topology).await;
    let explain = async |arguments| {
        let command = stack.command(&["explain", "edit", "--user", "editor", "--scope", "full", "--args", arguments]);
        command.args(&["--json"]).run().await.stdout
    };
    assert!(explain(r#"{"id":13}"#).await.contains("Page 13 is for administrators."));
    assert!(explain(r#"{"id":7}"#).await.contains("`response.status == 'draft'` on GET /pages/{id}?view=edit"));
    assert!(app.requests().is_empty());

    let loosened = TOOLS.replace("args.id != 13", "args.id != 14");
    let without_upstreams = loosened.split_once('\n').unwrap().1;
    for tools in [loosened.as_str(), without_upstreams] {
        stack.apply(&Fixture::manifest(workspace, &app.url, tools)).await;
        mcp.call("edit", page()).await.expect("disabled");
        mcp.call("show", page()).await.expect("ok");
        stack.operate("tool enable edit").await;
    }
}

/// Gating runs in this process, so that the test can move the clock of its time-outs.
#[tokio::test]
async fn a_slow_app_does_not_use_up_the_time_of_toolgates_own_services() {
    let (scratch, app) = (Scratch::sqlite().await, App::start().await);
    let services = InProcess::start(&scratch.location).await;
    let gate = services.start_gate(HeldIn::Sql(scratch.location.clone()), services.ratelimit_in_memory()).await;
    let save = json!({
        "description": "Save.", "effect": "write",
        "require": [{ "get": "/slow", "that": "response.ok", "else": "No." }],
        "request": { "method": "POST", "path": "/save" },
    });
    let upstream = json!({ "url": app.url, "identity": { "type": "assertion", "audience": "app" } });
    services.apply(json!({ "workspace": "w", "upstreams": { "app": upstream }, "tools": { "save": save } })).await;
    services.switch(vec!["save".into()], true).await;
    services.add_admin().await;
    let token = services.token(Surface::Mcp).await.secret;

    app.on("/slow", Reply::Held);
    let call = CallToolRequest { name: "save".into(), ..Default::default() };
    let (answer, ()) = tokio::join!(gate.call_tool(as_holder_of(&token, call)), async {
        app.until_seen(1).await;
        // Longer than the services' four seconds, and shorter than the app's time-out. The clock runs again at once,
        // because a paused one would skip ahead whenever the gate waited for a store.
        time::pause();
        time::advance(Duration::from_secs(10)).await;
        time::resume();
        app.release();
    });
    let outcome = answer.unwrap().into_inner().outcome;
    assert!(matches!(outcome, Some(Outcome::Result(_))), "{outcome:?}");
    assert_eq!(changes(&app), ["/save"]);
}

#[tokio::test]
async fn the_assistant_parks_and_reads_in_view_only_what_the_rules_allow() {
    let Fixture { stack, app, .. } = &start(Topology::Embedded).await;
    stack.add_admin().await;
    app.on("/me", Reply::json(200, json!({ "name": "admin" })));
    let token = stack.token("--user admin --scope full --surface assistant").await;
    let gating = stack.grpc(Service::Gating).await;
    for (status, refusal) in [("live", Some(Reason::Rule)), ("draft", None)] {
        set_status(app, status);
        for (name, arguments) in [("erase", page()), ("get_current_resource", json!({}))] {
            let (name, arguments_json, view_url) = (name.into(), arguments.to_string(), "/admin/7".into());
            let call = CallToolRequest { name, arguments_json, view_url, ..Default::default() };
            let outcome = gating.call_tool(as_holder_of(&token.secret, call)).await.unwrap().into_inner().outcome;
            let reason = if let Some(Outcome::Refusal(refusal)) = &outcome { Some(refusal.reason()) } else { None };
            assert_eq!(reason, refusal, "{outcome:?}");
        }
    }
    assert_eq!(app.requests().iter().filter(|seen| seen.target == "/show/7").count(), 1);
}
