//! A PostgreSQL that moves, lags, refuses writes, or stands behind a pooler.

use std::fs;

use futures::future::join_all;
use secrecy::ExposeSecret;
use serde_json::json;
use sqlx::{Connection, PgConnection};
use toolgate_store::testing::redis_url;

use super::{on_postgres, replicated};
use crate::harness::{Fixture, PostgresServer, Relay, Service, Stack, StoreServer, eventually, run_sql};

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs: run scripts/test"]
async fn a_standby_is_never_used() {
    let primary = PostgresServer::start().await;
    let address = Relay::to(&primary.url).await;
    let mut fixture = on_postgres(&address.url).await;
    fixture.stack.add_replicas(&[Service::Registry]).await;
    let standby = primary.standby().await;
    standby.stop_following().await;
    address.point_to(&standby.url);
    address.close_connections();
    for answer in join_all((0..8).map(|_| fixture.write())).await {
        assert_ne!(answer.outcome(), "ok");
    }
    fixture.until_readyz(503, &["standby"]).await;

    address.point_to(&primary.url);
    fixture.until_writes_work().await;
    // The other registry stores the revocation, so the first can only learn it from the database.
    let other = fixture.stack.replica(Service::Registry, 1).url("grpc");
    fixture.stack.command(&["token", "revoke", &fixture.token.id]).env("TOOLGATE_REGISTRY_URL", other).ok().await;
    for answer in join_all((0..32).map(|_| fixture.write())).await {
        answer.expect("http 401");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs: run scripts/test"]
async fn a_failover_that_loses_writes_pauses_and_revives_nothing() {
    let mut primary = PostgresServer::start().await;
    let address = Relay::to(&primary.url).await;
    let mut fixture = on_postgres(&address.url).await;
    let revoked = fixture.stack.token("--user editor --scope full").await;
    fixture.mcp.call("pay", json!({})).await.expect("ok");
    let standby = primary.standby().await;
    standby.stop_following().await;
    fixture.mcp.call("pay", json!({ "confirm": true })).await.expect("ok");
    fixture.stack.operate(&format!("token revoke {}", revoked.id)).await;

    // With the services down too, only Redis knows how far the database had come.
    primary.server.kill();
    fixture.stack.process(Service::Registry).kill();
    fixture.stack.process(Service::Audit).kill();
    standby.promote().await;
    address.point_to(&standby.url);
    fixture.stack.process(Service::Audit).restart().await;
    fixture.stack.process(Service::Registry).restart().await;
    let write = async || fixture.stack.mcp(&revoked).call("create_page", json!({ "title": "Hello" })).await;
    eventually("it is paused", async || write().await.body.contains("paused").then_some(())).await;
    eventually("the pause is on record", async || fixture.stack.audit("--tool data.pause").await.pop()).await;

    fixture.stack.operate(&format!("token revoke {}", revoked.id)).await;
    fixture.stack.resume().await;
    write().await.expect("http 401");
    fixture.mcp.call("pay", json!({ "confirm": true })).await.expect("not_previewed");
    assert_eq!((fixture.sent("/pay"), fixture.sent("/pages")), (1, 0));
    fixture.write().await.expect("ok");
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs: run scripts/test"]
async fn a_failover_that_loses_only_a_call_sends_it_no_second_time_and_pauses() {
    let mut primary = PostgresServer::start().await;
    let address = Relay::to(&primary.url).await;
    let fixture = on_postgres(&address.url).await;
    let confirm = async || fixture.mcp.call("pay", json!({ "confirm": true })).await;
    fixture.mcp.call("pay", json!({})).await.expect("ok");
    let standby = primary.standby().await;
    standby.stop_following().await;
    confirm().await.expect("ok");

    primary.server.kill();
    standby.promote().await;
    address.point_to(&standby.url);
    eventually("it is paused", async || confirm().await.body.contains("paused").then_some(())).await;
    fixture.stack.resume().await;
    confirm().await.expect("not_previewed");
    assert_eq!(fixture.sent("/pay"), 1);
    fixture.write().await.expect("ok");
    // The registry hands a record that audit could not take at once over in the background.
    let export = async || fixture.stack.operate("audit export").await.stdout;
    eventually("the pause is in the export", async || export().await.contains("data.pause").then_some(())).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs: run scripts/test"]
async fn a_database_that_is_read_only_or_full_is_unready_with_the_cause() {
    let mut postgres = PostgresServer::start().await;
    let fixture = on_postgres(&postgres.url).await;
    postgres.set("default_transaction_read_only", "on").await;
    fixture.until_readyz(503, &["read-only"]).await;
    postgres.set("default_transaction_read_only", "off").await;
    fixture.until_readyz(200, &[]).await;

    postgres.disk.fill();
    eventually("a write is refused", async || (fixture.write().await.outcome() != "ok").then_some(())).await;
    fixture.until_readyz(503, &["database"]).await;
    postgres.disk.free();
    postgres.until_running().await;
    fixture.until_readyz(200, &[]).await;
    fixture.until_writes_work().await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs: run scripts/test"]
async fn the_database_ends_a_transaction_that_a_frozen_audit_replica_holds() {
    let postgres = PostgresServer::start().await;
    let mut fixture = replicated(postgres.url.clone()).await;
    fixture.write().await.expect("ok");
    // The lock keeps each writer inside its transaction, so that one is frozen there.
    let mut holder = PgConnection::connect(&postgres.url).await.unwrap();
    sqlx::raw_sql("BEGIN; LOCK TABLE toolgate_audit.events IN EXCLUSIVE MODE").execute(&mut holder).await.unwrap();
    let mcp = fixture.mcp.clone();
    let writes = join_all((0..4).map(|_| mcp.call("create_page", json!({ "title": "Hello" }))));
    tokio::join!(writes, async {
        postgres.until("EXISTS (SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock')").await;
        (0..2).for_each(|replica| fixture.stack.replica(Service::Audit, replica).freeze());
        holder.close().await.unwrap();
    });
    assert!(postgres.server.times_logged("idle-in-transaction timeout") > 0);
    fixture.stack.replica(Service::Audit, 1).thaw();
    fixture.until_writes_work().await;
    for _ in 0..20 {
        fixture.write().await.expect("ok");
    }
}

fn pgbouncer(postgres: &PostgresServer, more: &str) -> (StoreServer, String) {
    let (mut pooler, behind) = (StoreServer::new(), postgres.server.port.address);
    let settings = format!(
        "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {}\n\
         unix_socket_dir =\nauth_type = plain\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 4\n{more}\n",
        behind.port(),
        pooler.port.address.port()
    );
    fs::write(pooler.path("pgbouncer.ini"), settings).unwrap();
    fs::write(pooler.path("users"), format!(r#""postgres" "{}""#, postgres.password)).unwrap();
    let mut command = pooler.command("pgbouncer");
    command.arg("pgbouncer.ini");
    pooler.launch(command);
    let url = postgres.url.replace(&behind.to_string(), &pooler.port.address.to_string());
    (pooler, url)
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs and pgbouncer: run scripts/test"]
async fn pgbouncer_in_transaction_mode_works_or_its_missing_setting_is_named() {
    let postgres = PostgresServer::start().await;
    let (_pooler, url) = pgbouncer(&postgres, "ignore_startup_parameters = extra_float_digits");
    let mut fixture = on_postgres(&url).await;
    for answer in join_all((0..40).map(|_| fixture.write())).await {
        answer.expect("ok");
    }
    fixture.mcp.call("pay", json!({})).await.expect("ok");
    fixture.mcp.call("pay", json!({ "confirm": true })).await.expect("ok");
    fixture.stack.operate("read-only on").await;
    fixture.write().await.expect("read_only");
    assert_eq!(fixture.stack.audit("--tool create_page --status auto_run").await.len(), 40);
    assert!(fixture.stack.operate("audit export").await.stdout.contains("create_page"));
    assert!(!fixture.stack.logs().contains("ERROR"), "{}", fixture.stack.logs());

    let (_strict, url) = pgbouncer(&postgres, "");
    let audit = fixture.stack.process(Service::Audit).command.clone().on_free_ports();
    audit.env("TOOLGATE_DATABASE_URL", url).fails_with(&["ignore_startup_parameters"]).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs: run scripts/test"]
async fn a_role_needs_only_the_schema_that_it_owns() {
    let postgres = PostgresServer::start().await;
    for name in ["audit", "registry", "assistant"] {
        let role = format!("CREATE ROLE {name} LOGIN PASSWORD '{}'", postgres.password);
        run_sql(&postgres.url, &format!("{role}; CREATE SCHEMA toolgate_{name} AUTHORIZATION {name}")).await;
    }
    let stack = Stack::on_stores(postgres.url.clone(), redis_url().expose_secret().into(), |service, serve| {
        serve.env("TOOLGATE_DATABASE_URL", postgres.url.replace("//postgres:", &format!("//{}:", service.name())))
    });
    let fixture = Fixture::on(stack.await, Fixture::PAGES).await;
    fixture.write().await.expect("ok");
    assert_eq!(fixture.trail().await, ["create_page auto_run"]);
}
