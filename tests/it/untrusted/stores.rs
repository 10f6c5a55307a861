//! No failure or loss of a store ends an exposure, and none holds a destination that can be read.

use serde_json::json;
use toolgate_proto::Surface;
use toolgate_store::testing::new_postgres_database;

use super::{Office, STRANGER, Worker, parks};
use crate::harness::{RedisServer, Reply, Stack, Topology, eventually, run_sql};

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run scripts/test"]
async fn exposure_holds_on_every_replica_at_once_and_after_redis_is_lost() {
    let mut redis = RedisServer::start().await;
    let mut stack = Stack::launch_replicated(2, None, new_postgres_database().await, redis.url.clone());
    stack.until_ready().await;
    let office = Office::on(stack, "").await;
    let stack = &office.fixture.stack;
    let worker = Worker { name: "admin".into(), mcp: stack.mcp(&stack.add_admin().await) };
    // Each gateway takes the replicas of gating in turn, which then have a look-up from before the read.
    for _ in 0..4 {
        assert!(!worker.is_exposed().await);
    }
    worker.mcp.call("read_inbox", json!({})).await.expect("ok");
    for number in 0..4 {
        assert!(parks(&worker.mail(format!("{number}{STRANGER}")).await));
    }

    let person = stack.operator().await.token("admin", Surface::Assistant).await;
    office.approve(&person.secret, worker.mail("buyer@partner.test").await, true).await;

    redis.restart(None).await;
    // The second is the repeat of a call that has run. Its destination is known, and it must not be sent again.
    for to in [STRANGER, "buyer@partner.test"] {
        eventually("a call parks", async || {
            let answer = worker.mail(to).await;
            (answer.outcome() == "ok").then(|| assert!(parks(&answer), "{to}"))
        })
        .await;
    }
    assert_eq!(office.sent("/send"), 1);
}

#[tokio::test]
async fn a_repeat_whose_result_was_lost_is_not_sent_again_when_it_cannot_park() {
    let mut redis = RedisServer::start().await;
    let mut stack = Stack::launch_replicated(1, None, new_postgres_database().await, redis.url.clone());
    stack.until_ready().await;
    let office = Office::on(stack, "").await;
    let stack = &office.fixture.stack;
    let worker = Worker { name: "admin".into(), mcp: stack.mcp(&stack.add_admin().await) };
    worker.mcp.call("read_inbox", json!({})).await.expect("ok");
    let person = stack.operator().await.token("admin", Surface::Assistant).await;
    office.approve(&person.secret, worker.mail("buyer@partner.test").await, true).await;

    redis.restart(None).await;
    eventually("a call parks", async || (worker.mail(STRANGER).await.outcome() == "ok").then_some(())).await;
    let mut number = 0;
    while worker.mail(format!("{number}{STRANGER}")).await.outcome() == "ok" {
        number += 1;
    }
    for _ in 0..2 {
        let answer = worker.mail("buyer@partner.test").await;
        assert!(answer.body.contains("already wait for a decision"), "{}", answer.body);
    }
    assert_eq!(office.sent("/send"), 1);
}

#[tokio::test]
async fn what_cannot_be_stored_is_not_released_and_what_cannot_be_looked_up_is_not_sent() {
    let marked = "  answer: { description: A., effect: write, request: { method: POST, path: /a },
    result: { untrusted: true } }";
    let office = Office::on(Stack::start(Topology::Embedded).await, marked).await;
    let (worker, exposed) = (office.add("worker").await, office.add_exposed("exposed").await);
    let (database, _) = office.fixture.stack.database_of("registry");
    let faults = "CREATE TRIGGER refuse BEFORE UPDATE ON users BEGIN SELECT RAISE(FAIL, 'no'); END;
        DROP TABLE vouched_destinations";
    run_sql(&database, faults).await;

    assert!(!worker.mcp.call("read_inbox", json!({})).await.expect("unavailable").body.contains(STRANGER));
    worker.mcp.call("answer", json!({})).await.expect("unavailable");
    office.fixture.app.on("/contacts", Reply::json(200, json!([{ "email": STRANGER }])));
    exposed.mcp.call("contacts", json!({})).await.expect("ok");
    exposed.mail(STRANGER).await.expect("unavailable");
    assert_eq!([office.sent("/a"), office.sent("/send")], [0, 0]);
}

#[tokio::test]
async fn a_backup_holds_no_destination_and_its_restore_exposes_everyone() {
    let mut office = Office::start(Topology::Embedded).await;
    let exposed = office.add_exposed("exposed").await;
    office.add("worker").await;
    office.fixture.app.on("/contacts", Reply::json(200, json!([{ "email": "buyer@partner.test" }])));
    exposed.mcp.call("contacts", json!({})).await.expect("ok");
    office.approve(&office.fixture.stack.session("exposed").await, exposed.mail(STRANGER).await, true).await;

    let stack = &mut office.fixture.stack;
    for file in std::fs::read_dir(stack.data_folder()).unwrap().map(|entry| entry.unwrap().path()) {
        let text = String::from_utf8_lossy(&std::fs::read(&file).unwrap_or_default()).into_owned();
        assert!(!text.contains(STRANGER) && !text.contains("partner.test"), "{file:?}");
    }
    let backup = stack.back_up().await;
    stack.restore(&backup).await;
    let again = async |name: &str| Worker {
        name: name.into(),
        mcp: stack.mcp(&stack.operator().await.token(name, Surface::Mcp).await),
    };
    assert!(again("worker").await.is_exposed().await);
    assert!(!parks(&again("exposed").await.mail(format!("{STRANGER}, buyer@partner.test")).await));
}
