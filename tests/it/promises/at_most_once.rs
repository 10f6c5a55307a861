//! A change is never sent twice, and once it is sent no answer suggests that it was not.

use serde_json::json;

use crate::harness::{Answer, Fixture, Reply, Service, Topology, eventually, on_every_topology};

on_every_topology!(
    a_lost_answer_is_unknown_and_not_retried,
    an_app_that_never_answers_leaves_it_unknown,
    a_client_that_hangs_up_cancels_nothing,
    a_shutdown_finishes_the_write_in_flight,
);

async fn a_lost_answer_is_unknown_and_not_retried(topology: Topology) {
    let fixture = Fixture::start(topology, Fixture::PAGES).await;
    let losses = [
        Reply::CloseAfter(""),
        Reply::CloseAfter("HTTP/1.1 2"),
        Reply::Reset,
        Reply::new(502, &[], ""),
        Reply::new(504, &[("retry-after", "0")], ""),
    ];
    for loss in &losses {
        // The write goes over this read's connection, which is where HTTP libraries like to retry.
        fixture.read().await.expect("ok");
        fixture.app.on("/pages", loss.clone());
        assert!(fixture.write().await.expect("outcome_unknown").text().contains("check"));
    }
    assert_eq!(fixture.app.requests().len(), 2 * losses.len());
    assert_eq!(
        fixture.trail().await,
        ["get_page auto_run", "create_page unknown outcome_unknown"].repeat(losses.len())
    );
}

async fn an_app_that_never_answers_leaves_it_unknown(topology: Topology) {
    let fixture = Fixture::start(topology, &format!("    timeout: 1s{}", Fixture::PAGES)).await;
    fixture.app.on("/pages", Reply::Held);
    fixture.write().await.expect("outcome_unknown");
    assert_eq!(fixture.trail().await, ["create_page unknown outcome_unknown"]);
    assert_eq!(fixture.app.requests().len(), 1);
}

/// Gives a write's pending answer, once the app has the request and holds it.
async fn held_write(fixture: &Fixture) -> tokio::task::JoinHandle<Answer> {
    fixture.app.on("/pages", Reply::Held);
    let client = fixture.mcp.clone();
    let call = tokio::spawn(async move { client.call("create_page", json!({ "title": "Hello" })).await });
    fixture.app.until_seen(1).await;
    call
}

async fn until_recorded_as_done(fixture: &Fixture) {
    eventually("the outcome is recorded", async || (fixture.trail().await == ["create_page auto_run"]).then_some(()))
        .await;
    assert_eq!(fixture.app.requests().len(), 1);
}

async fn a_client_that_hangs_up_cancels_nothing(topology: Topology) {
    let fixture = Fixture::start(topology, Fixture::PAGES).await;
    let call = held_write(&fixture).await;
    call.abort();
    assert!(call.await.unwrap_err().is_cancelled());
    assert_eq!(fixture.trail().await, ["create_page running"]);
    fixture.app.release();
    until_recorded_as_done(&fixture).await;
}

async fn a_shutdown_finishes_the_write_in_flight(topology: Topology) {
    let mut fixture = Fixture::start(topology, Fixture::PAGES).await;
    let call = held_write(&fixture).await;
    // `join!` polls in order, so the signal is sent before the app answers.
    let (code, ()) =
        tokio::join!(biased; fixture.stack.process(Service::Gating).stop(), async { fixture.app.release() });
    assert_eq!(code, Some(0));
    call.await.unwrap().expect("ok");
    fixture.stack.process(Service::Gating).restart().await;
    assert_eq!(fixture.trail().await, ["create_page auto_run"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run scripts/test"]
async fn a_gate_that_crashes_after_sending_leaves_it_unknown() {
    let mut fixture = Fixture::start(Topology::Separate, &format!("    timeout: 2s{}", Fixture::PAGES)).await;
    let call = held_write(&fixture).await;
    fixture.stack.process(Service::Gating).restart().await;
    call.await.unwrap().expect("outcome_unknown");
    let ended = async || fixture.trail().await.pop().filter(|action| action != "create_page running");
    assert!(eventually("audit ends the action", ended).await.starts_with("create_page unknown"));
    assert_eq!(fixture.app.requests().len(), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run scripts/test"]
async fn losing_audit_after_sending_is_not_reported_as_unavailable() {
    let mut fixture = Fixture::start(Topology::Separate, Fixture::PAGES).await;
    let call = held_write(&fixture).await;
    fixture.stack.process(Service::Audit).kill();
    fixture.app.release();
    call.await.unwrap().expect("outcome_unknown");
    fixture.stack.process(Service::Audit).restart().await;
    until_recorded_as_done(&fixture).await;
}
