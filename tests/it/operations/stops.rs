//! Stops work up to the moment of sending, and on a full disk.

use futures::future::join_all;
use serde_json::json;

use super::on_postgres;
use crate::harness::{
    Command, Fixture, PostgresServer, Reply, Service, SmallDisk, Stack, Topology, eventually, on_every_topology,
};

on_every_topology!(a_stop_during_a_rules_read_sends_nothing);

fn stops(fixture: &Fixture, tool: &str) -> [String; 4] {
    let (tool, token) = (format!("tool disable {tool}"), format!("token revoke {}", fixture.token.id));
    ["read-only on".into(), tool, "user disable editor".into(), token]
}

async fn a_stop_during_a_rules_read_sends_nothing(topology: Topology) {
    const RULED: &str = "    timeout: 5m
tools:
  save:
    description: Save.
    effect: write
    require: [{ get: /rule, that: response.ok, else: Not now. }]
    request: { method: POST, path: /save }
";
    for index in 0..4 {
        let fixture = Fixture::start(topology, RULED).await;
        let stop = &stops(&fixture, "save")[index];
        fixture.app.on("/rule", Reply::Held);
        let (answers, ()) = tokio::join!(join_all((0..20).map(|_| fixture.mcp.call("save", json!({})))), async {
            fixture.app.until_seen(20).await;
            fixture.stack.operate(stop).await;
            fixture.app.release();
        });
        assert!(answers.iter().all(|answer| !["ok", "outcome_unknown"].contains(&&*answer.outcome())), "{stop}");
        assert_eq!(fixture.sent("/save"), 0, "{stop}");
        assert_eq!(fixture.stack.audit("--tool save --status refused").await.len(), 20, "{stop}");
    }
}

#[tokio::test]
async fn a_stop_ends_a_change_that_is_still_connecting() {
    let fixture = Fixture::start(Topology::Embedded, Fixture::PAGES).await;
    // It takes the connection, and never answers the TLS handshake.
    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    fixture.move_app(&format!("https://{}", silent.local_addr().unwrap()), "    timeout: 5m").await;
    let (answer, _connection) = tokio::join!(fixture.write(), async {
        let connection = silent.accept().await.unwrap();
        fixture.stack.operate("read-only on").await;
        connection
    });
    answer.expect("read_only");
    assert_eq!(fixture.trail().await, ["create_page refused read_only"]);
}

#[tokio::test]
#[ignore = "mounts a tmpfs: run scripts/test"]
async fn each_stop_is_stored_on_a_full_disk() {
    let mut stack = Stack::unstarted(Topology::Embedded, Command::default());
    std::fs::create_dir(stack.data_folder()).unwrap();
    let disk = SmallDisk::mount(&stack.data_folder());
    stack.serve_all(|_, serve| serve).await;
    let limits = "audit: { keep: 100, keep_for: 0s }\nlimits: { calls_per_minute: 100000 }";
    let mut fixture = Fixture::on(stack, &format!("{limits}{}", Fixture::PAGES)).await;
    for _ in 0..300 {
        fixture.write().await.expect("ok");
    }
    for stop in stops(&fixture, "create_page") {
        disk.fill();
        let sent = fixture.sent("/pages");
        let outcome = fixture.stack.command(&stop.split(' ').collect::<Vec<_>>()).run().await;
        assert!(outcome.code == 0 || outcome.stderr.contains("every call is paused"), "{outcome:?}");
        assert!(outcome.code == 0 || stop != "read-only on", "the reserve is for the first stop: {outcome:?}");
        assert_ne!(fixture.write().await.outcome(), "ok");
        assert_eq!(fixture.sent("/pages"), sent);
    }
    disk.free();
    fixture.stack.process(Service::Registry).restart().await;
    assert_ne!(fixture.write().await.outcome(), "ok");
    drop(disk);
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs: run scripts/test"]
async fn a_stop_that_the_database_refuses_pauses_every_call() {
    let postgres = PostgresServer::start().await;
    let fixture = on_postgres(&postgres.url).await;
    postgres.set("default_transaction_read_only", "on").await;
    fixture.until_readyz(503, &["read-only"]).await;
    fixture.stack.command(&["user", "disable", "editor"]).fails_with(&["read-only", "every call is paused"]).await;

    let pause = fixture.stack.command(&["pause"]).env("TOOLGATE_DATABASE_URL", &postgres.url);
    pause.fails_with(&["read-only", "every call is paused"]).await;

    postgres.set("default_transaction_read_only", "off").await;
    assert!(fixture.write().await.body.contains("paused"));
    eventually("the pause is on record", async || fixture.stack.audit("--tool data.pause").await.pop()).await;
    assert!(fixture.write().await.body.contains("paused"));
    fixture.stack.resume().await;
    fixture.write().await.expect("ok");
    assert_eq!(fixture.sent("/pages"), 1);
}
