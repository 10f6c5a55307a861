//! Requests, nesting and the log itself have limits.

use serde_json::json;

use crate::harness::{Scene, Topology, eventually, on_every_topology};

on_every_topology!(
    a_request_past_a_limit_is_refused_with_that_limit,
    made_up_names_are_recorded_cut_short,
    a_flood_of_reads_and_refusals_pushes_no_write_out_of_the_log,
);

async fn a_request_past_a_limit_is_refused_with_that_limit(topology: Topology) {
    let tools = "
tools:
  save:
    description: Save anything.
    effect: write
    input: { type: object, properties: { value: {} } }
    request: { method: POST, path: /save, body: { value: $value } }
";
    let Scene { app, mcp, .. } = &Scene::start(topology, tools).await;
    let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!([inner]));
    let text = |length| json!("x".repeat(length));
    for (past, limit, within) in [(text(4 << 20), "4 MiB", text((4 << 20) - 1000)), (nested(65), "64", nested(55))] {
        let sent = app.requests().len();
        let refused = mcp.call("save", json!({ "value": past })).await;
        assert!(refused.outcome() != "ok" && refused.body.contains(limit), "{:.500}", refused.body);
        assert_eq!(app.requests().len(), sent);
        mcp.call("save", json!({ "value": within })).await.expect("ok");
    }
}

async fn made_up_names_are_recorded_cut_short(topology: Topology) {
    let Scene { stack, mcp, .. } = &Scene::start(topology, Scene::PAGES).await;
    let arguments = (0..300).map(|n| (format!("{n}\0{}", "a".repeat(1000)), json!(1))).collect();
    mcp.call(&"t".repeat(5000), serde_json::Value::Object(arguments)).await.expect("unknown_tool");
    let action = stack.audit("--status refused").await.remove(0).to_string();
    assert!(action.len() < 10_000, "{} bytes", action.len());
}

async fn a_flood_of_reads_and_refusals_pushes_no_write_out_of_the_log(topology: Topology) {
    let scene = Scene::start(topology, &format!("audit: {{ keep: 10 }}{}", Scene::PAGES)).await;
    scene.write().await.expect("ok");
    for _ in 0..20 {
        scene.read().await.expect("ok");
        scene.mcp.call("create_page", json!({})).await.expect("invalid_arguments");
    }
    let trail = eventually("the log is trimmed", async || Some(scene.trail().await).filter(|trail| trail.len() <= 11));
    let trail = trail.await;
    assert_eq!((trail[0].as_str(), trail.len()), ("create_page auto_run", 11));
}
