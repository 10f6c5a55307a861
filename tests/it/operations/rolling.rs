//! Changing the service token, and replacing replicas behind a name whose addresses are cached, with no call failing.

use std::fs;

use serde_json::json;
use toolgate_store::testing::new_postgres_database;

use super::{replicated, tools};
use crate::harness::{Fixture, Mcp, Port, Process, Service, Topology, eventually, random_text};

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run scripts/test"]
async fn the_service_token_changes_in_three_rollouts_and_no_call_fails() {
    let mut fixture = replicated(new_postgres_database().await).await;
    let (old, new) = (fixture.stack.setting("SERVICE_TOKEN").to_owned(), random_text(40));
    let client = fixture.mcp.clone();
    let load = async {
        loop {
            for (tool, arguments) in [("pay", json!({})), ("pay", json!({ "confirm": true }))] {
                client.call(tool, arguments).await.expect("ok");
            }
        }
    };
    let rollouts = async {
        for (token, second) in [(&old, &*new), (&new, &old), (&new, "")] {
            let inner = Service::ALL.iter().filter(|service| **service != Service::Gateway);
            for (&service, index) in inner.flat_map(|service| [(service, 0), (service, 1)]) {
                let process = fixture.stack.replica(service, index);
                assert_eq!(process.stop().await, Some(0));
                process.set_env("TOOLGATE_SERVICE_TOKEN", token).set_env("TOOLGATE_SECOND_SERVICE_TOKEN", second);
                process.restart().await;
            }
        }
    };
    tokio::select! { () = load => {}, () = rollouts => {} }
    assert!(fixture.sent("/pay") > 0);

    for index in 0..2 {
        fixture.stack.replica(Service::Ratelimit, index).set_env("TOOLGATE_SERVICE_TOKEN", &old).restart().await;
    }
    fixture.until_readyz(503, &["TOOLGATE_SERVICE_TOKEN"]).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run scripts/test"]
async fn calls_avoid_a_replica_that_is_frozen_or_has_another_token() {
    let mut fixture = replicated(new_postgres_database().await).await;
    fixture.stack.replica(Service::Ratelimit, 1).set_env("TOOLGATE_SERVICE_TOKEN", &random_text(40)).restart().await;
    for service in [Service::Gating, Service::Registry, Service::Audit] {
        fixture.stack.replica(service, 1).freeze();
    }
    // Calls go to replicas in turn, so twenty in a row cannot miss one that is still used.
    let mut in_a_row = 0;
    eventually("twenty calls in a row work", async || {
        in_a_row = if fixture.read().await.outcome() == "ok" { in_a_row + 1 } else { 0 };
        (in_a_row == 20).then_some(())
    })
    .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL, Redis and a mount namespace: run scripts/test"]
async fn a_replica_that_drains_for_longer_than_its_name_is_cached_fails_no_call() {
    let mut fixture =
        Fixture::start(Topology::Separate, &format!("limits: {{ calls_per_minute: 100000 }}{}", tools())).await;
    let (port, stack) = (Port::reserve(), &mut fixture.stack);
    let gating = stack.process(Service::Gating).command.clone().on_free_ports().env("TOOLGATE_DRAIN_DELAY", "1h");
    let pod = async |address: &str| {
        let listen = format!("{address}:{}", port.address.port());
        Process::start(address, gating.clone().env("TOOLGATE_GRPC_LISTEN", listen)).await
    };
    let mut old = pod("127.0.0.2").await;
    let hosts = stack.file("hosts", "127.0.0.2 gating.test\n");
    let with_own_hosts = ["unshare", "-rm", "sh", "-c", r#"mount --bind "$0" /etc/hosts && exec "$@""#, &hosts];
    let gateway = (stack.process(Service::Gateway).command.clone().on_free_ports().through(&with_own_hosts))
        .env("TOOLGATE_GATING_URL", format!("http://gating.test:{}", port.address.port()))
        .env("TOOLGATE_PRIVATE_NETWORK", "true");
    let gateway = Process::start("gateway", gateway).await;
    let client = Mcp::new(&gateway.url("http"), &fixture.token.secret);
    let write = async || client.call("create_page", json!({ "title": "Hello" })).await.expect("ok");

    // The name still leads only to the old replica, which is unready.
    let _new = pod("127.0.0.3").await;
    old.signal("TERM");
    for _ in 0..20 {
        write().await;
    }
    fs::write(&hosts, "127.0.0.3 gating.test\n").unwrap();
    let link = format!("0300007F:{:04X} 01", port.address.port());
    let is_linked = async || fs::read_to_string("/proc/net/tcp").unwrap().contains(&link).then_some(());
    eventually("the gateway finds the new replica with no call being made", is_linked).await;
    old.kill();
    for _ in 0..20 {
        write().await;
    }
}
