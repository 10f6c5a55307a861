//! A change is on record before it is sent, and every call before its caller hears. Otherwise there is no call.

use std::time::{Duration, Instant};

use serde_json::json;
use sqlx::{Connection, SqliteConnection, sqlite::SqliteConnectOptions};

use crate::harness::{Relay, Reply, Scene, Service, Stack, Topology, on_every_topology};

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
    before_an_outage(&mut scene).await;
    scene.stack.process(service).freeze();
    assert_unavailable(&scene).await;
    scene.stack.process(service).thaw();
    assert_recovers_with_no_write_sent(&scene).await;

    before_an_outage(&mut scene).await;
    scene.stack.process(service).kill();
    assert_unavailable(&scene).await;
    scene.stack.process(service).restart().await;
    assert_recovers_with_no_write_sent(&scene).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run scripts/test"]
async fn calls_are_unavailable_while_a_service_is_cut_off_from_its_store() {
    tokio::join!(
        cut_off(Service::Audit, "DATABASE_URL"),
        cut_off(Service::Ratelimit, "REDIS_URL"),
        cut_off(Service::Registry, "DATABASE_URL"),
    );
}

async fn cut_off(service: Service, store: &str) {
    let mut stack = Stack::start(Topology::Separate).await;
    let relay = Relay::to(stack.setting(store)).await;
    stack.process(service).set_env(&format!("TOOLGATE_{store}"), &relay.url).restart().await;

    let mut scene = Scene::on(stack, Scene::PAGES).await;
    before_an_outage(&mut scene).await;
    relay.cut();
    assert_unavailable(&scene).await;
    relay.mend();
    assert_recovers_with_no_write_sent(&scene).await;
}

#[tokio::test]
async fn calls_are_unavailable_while_the_embedded_log_cannot_be_written() {
    let mut scene = Scene::start(Topology::Embedded, Scene::PAGES).await;
    before_an_outage(&mut scene).await;
    let file = SqliteConnectOptions::new().filename(scene.stack.data_folder().join("audit.db"));
    let mut other_writer = SqliteConnection::connect_with(&file).await.unwrap();
    let lock = other_writer.begin_with("BEGIN IMMEDIATE").await.unwrap();
    assert_unavailable(&scene).await;
    lock.rollback().await.unwrap();
    assert_recovers_with_no_write_sent(&scene).await;
}

/// Opens every connection, and then takes a new token, as the registry's word on the old one is still leased.
async fn before_an_outage(scene: &mut Scene) {
    scene.app.on("/pages/1", Reply::json(200, json!({ "text": "not to be released" })));
    scene.read().await.expect("ok");
    scene.mcp = scene.stack.mcp(&scene.stack.token("--user editor --scope full").await);
}

async fn assert_unavailable(scene: &Scene) {
    let asked = Instant::now();
    let (read, write) = tokio::join!(scene.read(), scene.write());
    // Twice the promised five seconds, for a busy machine: this tells a deadline from none.
    assert!(asked.elapsed() < Duration::from_secs(10));
    write.expect("unavailable");
    assert!(!read.expect("unavailable").body.contains("not to be released"));
}

async fn assert_recovers_with_no_write_sent(scene: &Scene) {
    scene.until_reads_work().await;
    assert!(scene.app.requests().iter().all(|seen| seen.method == "GET"), "{:?}", scene.app.requests());
}
