//! How tools that ask first appear in a listing and on the command line.

use serde_json::{Value, json};
use toolgate_proto::{self as pb, gating_service_server::GatingService};

use super::{TOOLS, sent};
use crate::harness::{Fixture, Service, Topology, as_holder_of, on_every_topology};

on_every_topology!(a_listing_explains_confirm_where_it_applies, explain_arms_nothing_and_call_takes_both_steps);

async fn a_listing_explains_confirm_where_it_applies(topology: Topology) {
    let Fixture { stack, mcp, token, .. } = &Fixture::start(topology, TOOLS).await;
    let over_mcp = mcp.send("tools/list", json!({})).await.json;
    let request = as_holder_of(&token.secret, pb::ListToolsRequest::default());
    let over_grpc = stack.grpc(Service::Gating).await.list_tools(request).await.unwrap().into_inner().tools;
    for (name, two_phase, asks_first) in
        [("publish", true, true), ("schedule", true, true), ("erase", false, true), ("purge", false, false)]
    {
        let tool = over_grpc.iter().find(|tool| tool.name == name).unwrap();
        let schema: Value = tool.input_schema_json.parse().unwrap();
        let listed = over_mcp["result"]["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == name).unwrap();
        assert_eq!((&listed["inputSchema"], &listed["description"]), (&schema, &json!(tool.description)));

        let confirm = &schema["properties"]["confirm"];
        let is_explained = confirm["type"] == "boolean" && confirm["description"].to_string().contains("preview");
        assert_eq!([is_explained, tool.description.contains("`confirm: true`")], [two_phase; 2], "{listed}");
        assert!(!schema["required"].to_string().contains("confirm") && tool.asks_first == asks_first, "{tool:?}");
    }
}

async fn explain_arms_nothing_and_call_takes_both_steps(topology: Topology) {
    let Fixture { stack, app, token, .. } = &Fixture::start(topology, TOOLS).await;
    for (tool, arguments, step, body) in [
        ("publish", r#"{"id":1}"#, "a preview first", "{}"),
        ("schedule", r#"{"id":1}"#, "dry run first", r#"{"id":1,"confirm":false}"#),
        ("schedule", r#"{"id":1,"confirm":true}"#, "dry run first", r#"{"id":1,"confirm":true}"#),
        ("erase", "{}", "until editor approves", ""),
    ] {
        let shown = stack.operate(&format!("explain {tool} --user editor --scope full --args {arguments}")).await;
        assert!(shown.stdout.contains(step) && shown.stdout.contains(body), "{}", shown.stdout);
    }

    let call =
        |arguments| stack.command(&["call", "publish", "--args", arguments]).env("TOOLGATE_TOKEN", &token.secret);
    call(r#"{"id":1,"confirm":true}"#).fails_with(&["not_previewed"]).await;
    let preview = call(r#"{"id":1}"#).ok().await;
    assert_eq!(preview.json()["summary"], "Publish page 1");
    assert!(preview.stderr.contains("Nothing has changed: this is a preview"), "{}", preview.stderr);
    let erase = stack.command(&["call", "erase"]);
    let parked = erase.clone().env("TOOLGATE_TOKEN", &token.secret).ok().await;
    assert!(parked.stderr.contains("Nothing has changed: the call is parked"), "{}", parked.stderr);
    let for_chats = stack.token("--user editor --scope full --surface assistant").await;
    erase.env("TOOLGATE_TOKEN", &for_chats.secret).fails_with(&["--surface mcp"]).await;
    assert!(sent(app).is_empty());
    let confirmed = call(r#"{"id":1,"confirm":true}"#).ok().await;
    assert_eq!((confirmed.json(), confirmed.stderr.as_str()), (json!({ "ok": true }), ""));
    assert_eq!(sent(app), ["/pages/1/publish {}"]);
}
