//! A record that cannot be read or delivered holds up nothing else, and is not dropped in silence.

use crate::harness::{Fixture, Port, Reply, Service, Stack, Topology, eventually, http, run_sql, sqlite_url};

#[tokio::test]
async fn a_damaged_row_in_the_outbox_or_among_open_actions_is_set_aside() {
    let metrics = Port::reserve();
    let listen = metrics.address.to_string();
    let stack = Stack::start_with(Topology::Embedded, |_, serve| serve.env("TOOLGATE_METRICS_LISTEN", &listen)).await;
    let mut fixture = Fixture::on(stack, Fixture::PAGES).await;
    fixture.app.on("/pages", Reply::Held);
    let mut unanswered = tokio::task::JoinSet::new();
    for client in vec![fixture.mcp.clone(); 2] {
        let body = serde_json::json!({ "name": "create_page", "arguments": { "title": "Hello" } });
        unanswered.spawn(client.request("tools/call", body).send());
    }
    fixture.app.until_seen(2).await;
    fixture.stack.process(Service::Audit).kill();

    let database = |name| sqlite_url(&fixture.stack.data_folder().join(name));
    run_sql(&database("registry.db"), "INSERT INTO outbox (id, method, request) VALUES ('0', 'Append', x'ff')").await;
    let damage = "UPDATE open_actions SET deadline_ms = 0; UPDATE events SET body = x'ff' WHERE (stream_key, sequence) \
                  IN (SELECT stream_key, first_event FROM open_actions ORDER BY first_event LIMIT 1)";
    run_sql(&database("audit.db"), damage).await;
    fixture.stack.process(Service::Audit).restart().await;

    fixture.stack.operate("read-only on").await;
    eventually("the stop is on record", async || fixture.stack.audit("--tool read_only.on").await.pop()).await;
    eventually("the other action ends", async || fixture.stack.audit("--status unknown").await.pop()).await;
    eventually("both are counted", async || {
        let text = http().get(metrics.url() + "/metrics").send().await.unwrap().text().await.unwrap();
        let is_counted = |name: &&str| text.lines().any(|line| line.starts_with(name) && line.ends_with(" 1"));
        ["toolgate_audit_set_aside", "toolgate_outbox_set_aside"].iter().all(is_counted).then_some(())
    })
    .await;
    assert!(fixture.stack.logs().matches("set aside").count() >= 2, "{}", fixture.stack.logs());
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run scripts/test"]
async fn an_outcome_that_never_reaches_the_log_is_told_in_gatings_own() {
    let mut fixture = Fixture::start(Topology::Separate, Fixture::PAGES).await;
    fixture.app.on("/pages", Reply::Held);
    let client = fixture.mcp.clone();
    let (answer, ()) = tokio::join!(client.call("create_page", serde_json::json!({ "title": "Hello" })), async {
        fixture.app.until_seen(1).await;
        fixture.stack.process(Service::Audit).kill();
        fixture.app.release();
    });
    answer.expect("outcome_unknown");
    let gating = fixture.stack.process(Service::Gating);
    assert_eq!(gating.stop().await, Some(0));
    let is_told = |line: &str| ["gave up recording", "act_", "auto_run"].iter().all(|words| line.contains(words));
    assert!(gating.log().lines().any(is_told), "{}", gating.log());
}
