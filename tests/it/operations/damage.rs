//! A row that cannot be read holds up nothing else, and is logged and counted.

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
