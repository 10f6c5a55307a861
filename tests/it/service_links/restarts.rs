//! Two replicas of each service, with mutual TLS: calls reach both, and restarting each in turn fails none.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
};

use secrecy::ExposeSecret;
use serde_json::json;
use tokio::{sync::RwLock, task::JoinSet};
use toolgate_store::testing::{new_postgres_database, redis_url};

use super::LOOPBACK;
use crate::harness::{App, Authority, Command, Fixture, Mcp, Port, Reply, Service, Stack, Topology, eventually};

const MORE: &str = "  publish:
    description: Publish a page.
    effect: publish
    confirm: local
    input: { type: object, properties: { id: { type: integer } }, required: [id] }
    request: { method: POST, path: '/pages/{id}/publish' }
limits: { calls_per_minute: 100000 }
";

async fn fixture() -> Fixture {
    let (certificate, redis) = (Authority::create().issue(LOOPBACK), redis_url().expose_secret().into());
    let mut stack = Stack::launch_replicated(2, Some(certificate), new_postgres_database().await, redis);
    stack.until_ready().await;
    Fixture::on(stack, &format!("{}{MORE}", Fixture::PAGES)).await
}

#[tokio::test]
#[ignore = "needs PostgreSQL, Redis and openssl: run scripts/test"]
async fn calls_reach_both_replicas_and_one_that_is_lost_is_not_repeated() {
    let mut fixture = fixture().await;
    // Each replica says in its own log that it cannot reach the app.
    let nobody = Port::reserve();
    fixture.move_app(&nobody.url(), "").await;
    eventually("both replicas have had a call", async || {
        fixture.read().await;
        (0..2).all(|index| fixture.stack.replica(Service::Gating, index).log().contains("app cannot be")).then_some(())
    })
    .await;

    fixture.move_app(&fixture.app.url, "").await;
    fixture.app.on("/pages", Reply::Held);
    let mut calls = JoinSet::new();
    // Calls of one moment would share a batch, and so a replica.
    for seen in 1..=2 {
        let mcp = fixture.mcp.clone();
        calls.spawn(async move { mcp.call("create_page", json!({ "title": "Once" })).await.outcome() });
        fixture.app.until_seen(seen).await;
    }
    fixture.stack.replica(Service::Gating, 1).kill();
    fixture.app.release();
    let mut outcomes = calls.join_all().await;
    outcomes.sort();
    assert_eq!((outcomes, fixture.app.requests().len()), (vec!["ok".into(), "outcome_unknown".into()], 2));
    for _ in 0..4 {
        fixture.write().await.expect("ok");
    }
}

struct Load {
    /// As in a load balancer, a gateway is taken out before it stops. The write lock waits for the requests in flight.
    gateways: RwLock<Vec<Mcp>>,
    begun: AtomicUsize,
    finished: AtomicUsize,
    over: AtomicBool,
}

impl Load {
    /// A read, a write, a preview and its confirmation, again and again.
    async fn run(self: Arc<Self>) {
        while !self.over.load(SeqCst) {
            let id = self.begun.fetch_add(1, SeqCst);
            let round = [
                ("get_page", json!({ "id": "1" })),
                ("create_page", json!({ "title": id.to_string() })),
                ("publish", json!({ "id": id })),
                ("publish", json!({ "id": id, "confirm": true })),
            ];
            for (step, (tool, arguments)) in round.into_iter().enumerate() {
                let gateways = self.gateways.read().await;
                gateways[(id + step) % gateways.len()].call(tool, arguments).await.expect("ok");
            }
            self.finished.fetch_add(1, SeqCst);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL, Redis and openssl: run scripts/test"]
async fn restarting_every_replica_in_turn_under_load_fails_no_call() {
    roll(fixture().await, Service::ALL).await;
}

/// `TOOLGATE_RELEASE_BINARY` names the release to start from. Without it, the built binary replaces itself.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and Redis: run scripts/test --on-demand"]
async fn on_demand_a_rolling_upgrade_fails_no_call() {
    use Service::{Assistant, Audit, Gateway, Gating, Ratelimit, Registry};
    let release = std::env::var_os("TOOLGATE_RELEASE_BINARY").map(|path| std::fs::canonicalize(path).unwrap());
    let stack = Stack::unstarted(Topology::Separate, release.into_iter().fold(Command::default(), Command::program));
    let mut stack = stack.with_replicas(2, new_postgres_database().await, redis_url().expose_secret().into());
    stack.until_ready().await;
    let fixture = Fixture::on(stack, &format!("{}{MORE}", Fixture::PAGES)).await;
    roll(fixture, &[Ratelimit, Audit, Registry, Gating, Assistant, Gateway]).await;
}

/// Replaces each replica of these services with the built binary, under load.
async fn roll(mut fixture: Fixture, services: &[Service]) {
    let both: Vec<_> = fixture.stack.urls().iter().map(|url| Mcp::new(url, &fixture.token.secret)).collect();
    let load =
        Arc::new(Load { gateways: both.clone().into(), begun: 0.into(), finished: 0.into(), over: false.into() });
    let mut clients: JoinSet<_> = (0..6).map(|_| load.clone().run()).collect();
    for (&service, index) in services.iter().flat_map(|service| [(service, 0), (service, 1)]) {
        let enough = load.finished.load(SeqCst) + 6;
        eventually("the load goes on", async || {
            assert!(clients.try_join_next().is_none(), "a call failed before {service:?} {index} was stopped");
            (load.finished.load(SeqCst) >= enough).then_some(())
        })
        .await;
        if service == Service::Gateway {
            *load.gateways.write().await = vec![both[1 - index].clone()];
        }
        let process = fixture.stack.replica(service, index);
        assert_eq!(process.stop().await, Some(0), "{service:?} {index}");
        process.command = process.command.clone().program(env!("CARGO_BIN_EXE_toolgate"));
        process.restart().await;
    }
    load.over.store(true, SeqCst);
    clients.join_all().await;

    let rounds = load.finished.load(SeqCst);
    assert_eq!(changes(&fixture.app), (2 * rounds, 2 * rounds), "each change reached the app once");
    let trail = fixture.trail().await;
    for line in ["get_page auto_run", "create_page auto_run", "publish confirmed"] {
        assert_eq!(trail.iter().filter(|recorded| *recorded == line).count(), rounds, "{line}");
    }
}

/// How many the app has seen, and how many different ones.
fn changes(app: &App) -> (usize, usize) {
    let posts = app.requests().into_iter().filter(|seen| seen.method == "POST");
    let all: Vec<_> = posts.map(|seen| (seen.target, seen.body)).collect();
    (all.len(), all.iter().collect::<std::collections::HashSet<_>>().len())
}
