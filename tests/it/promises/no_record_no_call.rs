//! A change is on record before it is sent, and every call before its caller hears. Otherwise there is no call.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use sqlx::{Connection, SqliteConnection, sqlite::SqliteConnectOptions};
use tokio::task::JoinHandle;

use crate::harness::{Answer, Fixture, Relay, Reply, Service, Stack, Topology, on_every_topology};

on_every_topology!(a_write_is_on_record_while_the_app_still_holds_it, what_was_answered_outlives_a_crash);

/// The longest that a caller waits for `unavailable`, by promise 4 of docs/security.md.
const PROMISED_WAIT: Duration = Duration::from_secs(5);

async fn a_write_is_on_record_while_the_app_still_holds_it(topology: Topology) {
    let fixture = Fixture::start(topology, Fixture::PAGES).await;
    fixture.app.on("/pages", Reply::Held);
    let (answer, ()) = tokio::join!(fixture.write(), async {
        fixture.app.until_seen(1).await;
        assert_eq!(fixture.trail().await, ["create_page running"]);
        fixture.app.release();
    });
    answer.expect("ok");
    assert_eq!(fixture.trail().await, ["create_page auto_run"]);
}

async fn what_was_answered_outlives_a_crash(topology: Topology) {
    let mut fixture = Fixture::start(topology, Fixture::PAGES).await;
    fixture.write().await.expect("ok");
    fixture.mcp.call("get_page", json!({})).await.expect("invalid_arguments");
    fixture.read().await.expect("ok");
    fixture.stack.process(Service::Gating).kill();
    fixture.stack.process(Service::Audit).restart().await;
    assert_eq!(
        fixture.trail().await,
        ["create_page auto_run", "get_page refused invalid_arguments", "get_page auto_run"]
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and Redis: run scripts/test"]
async fn calls_are_unavailable_while_a_service_is_frozen_or_gone() {
    // Side by side, as each waits out the gate's deadline.
    tokio::join!(without(Service::Audit), without(Service::Ratelimit), without(Service::Registry));
}

async fn without(service: Service) {
    let mut fixture = Fixture::start(Topology::Separate, Fixture::PAGES).await;
    before_an_outage(&mut fixture).await;
    fixture.stack.process(service).freeze();
    assert_unavailable(&fixture).await;
    fixture.stack.process(service).thaw();
    assert_recovers_with_no_write_sent(&fixture).await;

    before_an_outage(&mut fixture).await;
    fixture.stack.process(service).kill();
    assert_unavailable(&fixture).await;
    fixture.stack.process(service).restart().await;
    assert_recovers_with_no_write_sent(&fixture).await;
}

#[tokio::test(flavor = "multi_thread")]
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

    let mut fixture = Fixture::on(stack, Fixture::PAGES).await;
    before_an_outage(&mut fixture).await;
    relay.cut();
    assert_unavailable(&fixture).await;
    relay.mend();
    assert_recovers_with_no_write_sent(&fixture).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_are_unavailable_while_the_embedded_log_cannot_be_written() {
    let mut fixture = Fixture::start(Topology::Embedded, Fixture::PAGES).await;
    before_an_outage(&mut fixture).await;
    let file = SqliteConnectOptions::new().filename(fixture.stack.data_folder().join("audit.db"));
    let mut other_writer = SqliteConnection::connect_with(&file).await.unwrap();
    let lock = other_writer.begin_with("BEGIN IMMEDIATE").await.unwrap();
    assert_unavailable(&fixture).await;
    lock.rollback().await.unwrap();
    assert_recovers_with_no_write_sent(&fixture).await;
}

/// Opens every connection, and then takes a new token, because gating still has the old one's look-up cached.
async fn before_an_outage(fixture: &mut Fixture) {
    fixture.app.on("/pages/1", Reply::json(200, json!({ "text": "not to be released" })));
    fixture.read().await.expect("ok");
    fixture.mcp = fixture.stack.mcp(&fixture.stack.token("--user editor --scope full").await);
}

async fn assert_unavailable(fixture: &Fixture) {
    let read = timed_call(fixture, "get_page", json!({ "id": "1" }));
    let write = timed_call(fixture, "create_page", json!({ "title": "Hello" }));
    for call in [read, write] {
        let (answer, took) = call.await.unwrap();
        assert!(took < PROMISED_WAIT, "the answer took {took:?}: {}", answer.body);
        assert!(!answer.expect("unavailable").body.contains("not to be released"));
    }
}

/// Times the call on a worker thread. The test's own thread blocks while it starts and signals the processes of other
/// stacks, and that time is not toolgate's.
fn timed_call(fixture: &Fixture, tool: &'static str, arguments: Value) -> JoinHandle<(Answer, Duration)> {
    let mcp = fixture.mcp.clone();
    tokio::spawn(async move {
        let asked = Instant::now();
        (mcp.call(tool, arguments).await, asked.elapsed())
    })
}

async fn assert_recovers_with_no_write_sent(fixture: &Fixture) {
    fixture.until_reads_work().await;
    assert!(fixture.app.requests().iter().all(|seen| seen.method == "GET"), "{:?}", fixture.app.requests());
}
