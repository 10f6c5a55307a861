//! A parked call as a URL elicitation: who is asked, and what the retry gets.

use serde_json::{Value, json};
use tokio::process::Command;
use toolgate_proto::{self as pb, call_tool_response::Outcome, gating_service_server::GatingService};

use super::{TOOLS, Visitor, call_eliciting, labelled_token, park};
use crate::harness::{
    Answer, App, Fixture, Mcp, Reply, Service, Stack, Topology, VERSIONS, as_holder_of, on_every_topology, output_of,
};

on_every_topology!(only_a_client_that_opens_links_is_asked_and_only_once, a_wait_ends_and_counts_as_one_call);

async fn call(mcp: &Mcp, elicitation: Value, params: Value) -> Answer {
    call_eliciting(mcp, "delete_page", json!({ "id": 7 }), elicitation, params).await
}

fn answered(action: &str) -> Value {
    json!({ "inputResponses": { "approval": { "action": action } } })
}

async fn only_a_client_that_opens_links_is_asked_and_only_once(topology: Topology) {
    let Fixture { stack, app, mcp, .. } = &Fixture::start(topology, TOOLS).await;
    let urls = || json!({ "url": {} });
    let asked = call(mcp, urls(), json!({})).await.json["result"].take();
    let request = &asked["inputRequests"]["approval"]["params"];
    assert_eq!([&asked["resultType"], &request["mode"]], ["input_required", "url"]);
    let legacy = json!({
        "name": "delete_page", "arguments": { "id": 7 },
        "_meta": { "io.modelcontextprotocol/clientCapabilities": { "elicitation": urls() } },
    });
    for answer in [
        mcp.speaking(VERSIONS[1]).send("tools/call", legacy).await,
        call(mcp, json!({}), json!({})).await,
        call(mcp, json!({ "form": {}, "url": null }), json!({})).await,
        call(mcp, urls(), answered("decline")).await,
        call(mcp, urls(), answered("cancel")).await,
        call(mcp, urls(), json!({ "requestState": asked["requestState"] })).await,
    ] {
        assert_eq!(answer.value()["approvalUrl"], request["url"]);
    }
    let (editor, link) = (Visitor::sign_in(stack, "editor").await, park(mcp, &json!({ "id": 7 })).await);
    let (retry, _) = tokio::join!(call(mcp, urls(), answered("accept")), editor.decide(&link, "skip"));
    assert_eq!(retry.value()["status"], "skipped");
    // An `accept` for a link that was never given approves nothing, and has nothing to wait for.
    assert_eq!(call(mcp, urls(), answered("accept")).await.value()["status"], "awaiting_user_approval");
    assert!(app.requests().is_empty());
}

async fn a_wait_ends_and_counts_as_one_call(topology: Topology) {
    let Fixture { stack, mcp, token, .. } =
        &Fixture::start(topology, &format!("limits: {{ calls_per_minute: 3 }}{TOOLS}")).await;
    let link = park(mcp, &json!({ "id": 7 })).await;
    let (name, arguments_json) = ("delete_page".into(), r#"{"id":7}"#.into());
    let repeat = pb::CallToolRequest { name, arguments_json, decision_wait_ms: 1200, ..Default::default() };
    let waited = stack.grpc(Service::Gating).await.call_tool(as_holder_of(&token.secret, repeat)).await.unwrap();
    assert!(
        matches!(waited.into_inner().outcome, Some(Outcome::Parked(parked)) if parked.approval_url.ends_with(&link))
    );
    mcp.call("list_pages", json!({})).await.expect("ok");
    mcp.call("list_pages", json!({})).await.expect("rate_limited");
}

#[tokio::test]
#[ignore = "needs Chromium and the MCP clients: run scripts/test"]
async fn the_official_client_elicits_a_link_that_is_approved_in_chromium() {
    let app = App::start().await;
    // Two users with the same subject are one person. They sign in by a link, so the provider is never asked.
    let stack = &Stack::start_with(Topology::Embedded, |_, command| {
        command.env("TOOLGATE_OIDC_ISSUER", &app.url).env("TOOLGATE_OIDC_CLIENT_ID", "toolgate")
    })
    .await;
    stack.apply(&Fixture::manifest("acme", &app.url, TOOLS)).await;
    stack.operate("tool enable delete_page").await;
    stack.operate("user add editor --subject one").await;
    stack.store_credential("editor --upstream app", Fixture::CREDENTIAL).await;
    let token = labelled_token(stack, "Desktop client").await;
    stack.apply(&Fixture::manifest("blog", &app.url, TOOLS)).await;
    stack.operate("user add editor --subject one --workspace blog").await;
    app.on("/pages/42", Reply::json(200, json!({ "deleted": 42 })));
    let call = json!({ "name": "delete_page", "arguments": { "id": 42, "reason": "Replaced by the new\u{200b} pricing page" } });
    let mut script = Command::new("node");
    script.args(["browser/approve.js", &stack.url(), &call.to_string()]);
    script.env("TOOLGATE_TOKEN", token.secret);
    script.env("TOOLGATE_COOKIE", stack.sign_in("editor --workspace blog").await);
    let seen: Value = serde_json::from_str(&output_of(&mut script).await).unwrap();

    let link = &seen["decline"]["approvalUrl"];
    assert_eq!((&seen["links"], &seen["cancel"]), (&json!([link, link, link]), &seen["decline"]));
    assert_eq!(seen["workspaces"], json!(["blog", "acme"]));
    assert_eq!(seen["firstStop"], "Skip to content");
    for shown in ["Deleting page", "Desktop client", "\"id\": 42", "newU+200B pricing"] {
        assert!(seen["card"].as_str().unwrap().contains(shown), "{seen}");
    }
    assert!(seen["ending"].as_str().unwrap().starts_with("Approved and done"), "{seen}");
    assert_eq!(seen["accept"], json!({ "deleted": 42 }));
    assert!(seen["repeat"]["lastRanAt"].is_string(), "{seen}");
    assert_eq!((app.requests().len(), &seen["cookies"]), (1, &json!([])));
}
