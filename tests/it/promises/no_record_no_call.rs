//! A change is on record before it is sent, and every call before its caller hears. Otherwise there is no call.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::harness::{Reply, Scene, Service, Topology, eventually, on_every_topology};

on_every_topology!(a_write_is_on_record_while_the_app_still_holds_it, what_was_answered_outlives_a_crash);

async fn a_write_is_on_record_while_the_app_still_holds_it(topology: Topology) {
    let scene = Scene::start(topology, Scene::PAGES).await;
    scene.app.on("/pages", Reply::Held);
    let (answer, ()) = tokio::join!(scene.write(), async {
        scene.app.until_seen(1).await;
        assert_eq!(scene.trail().await, ["create_page running"]);
        scene.app.release();
    });
    answer.expect("ok");
    assert_eq!(scene.trail().await, ["create_page auto_run"]);
}

async fn what_was_answered_outlives_a_crash(topology: Topology) {
    let mut scene = Scene::start(topology, Scene::PAGES).await;
    scene.write().await.expect("ok");
    scene.mcp.call("get_page", json!({})).await.expect("invalid_arguments");
    scene.read().await.expect("ok");
    scene.stack.process(Service::Gating).kill();
    scene.stack.process(Service::Audit).restart().await;
    assert_eq!(
        scene.trail().await,
        ["create_page auto_run", "get_page refused invalid_arguments", "get_page auto_run"]
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run scripts/test"]
async fn calls_are_unavailable_while_a_service_is_frozen_or_gone() {
    // Side by side, as each waits out the gate's deadline.
    tokio::join!(without(Service::Audit), without(Service::Ratelimit), without(Service::Registry));
}

async fn without(service: Service) {
    let mut scene = Scene::start(Topology::Separate, Scene::PAGES).await;
    scene.write().await.expect("ok");
    // The registry's word on the first token may still be leased.
    scene.mcp = scene.stack.mcp(&scene.stack.token("--user editor --scope full").await);
    scene.app.on("/pages/1", Reply::json(200, json!({ "text": "not to be released" })));

    scene.stack.process(service).freeze();
    assert_unavailable(&scene).await;
    scene.stack.process(service).thaw();
    until_it_serves(&scene).await;

    scene.mcp = scene.stack.mcp(&scene.stack.token("--user editor --scope full").await);
    scene.stack.process(service).kill();
    assert_unavailable(&scene).await;
    scene.stack.process(service).restart().await;
    until_it_serves(&scene).await;

    let writes = scene.app.requests().iter().filter(|seen| seen.method == "POST").count();
    assert_eq!(writes, 1, "a write got through without {service:?}");
}

async fn assert_unavailable(scene: &Scene) {
    let asked = Instant::now();
    let (read, write) = tokio::join!(scene.read(), scene.write());
    // Twice the promised five seconds, for a busy machine: this tells a deadline from none.
    assert!(asked.elapsed() < Duration::from_secs(10));
    write.expect("unavailable");
    assert!(!read.expect("unavailable").body.contains("not to be released"));
}

async fn until_it_serves(scene: &Scene) {
    eventually("calls work again", async || (scene.read().await.outcome() == "ok").then_some(())).await;
}
