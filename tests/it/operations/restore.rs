//! A restored installation is paused until `resume`, and never says that what may have run did not.

use serde_json::json;
use toolgate_proto::gating_service_server::GatingService;

use super::tools;
use crate::harness::{Fixture, Service, Topology, as_holder_of, eventually, on_every_topology, toolgate};

on_every_topology!(pause_and_resume_work_on_running_services, pause_marks_data_before_any_service_starts_on_it);

#[tokio::test]
async fn a_restore_serves_nobody_until_resume_which_ends_every_token() {
    let mut fixture = Fixture::start(Topology::Embedded, &tools()).await;
    let backup = fixture.stack.back_up().await;
    fixture.stack.operate(&format!("token revoke {}", fixture.token.id)).await;
    assert!(fixture.stack.restore_paused(&backup).await.contains("toolgate resume"));
    let is_paused = async |fixture: &Fixture| fixture.read().await.expect("unavailable").text().contains("paused");
    assert!(is_paused(&fixture).await);
    fixture.stack.process(Service::Registry).restart().await;
    assert!(is_paused(&fixture).await);

    let stack = &fixture.stack;
    stack.command(&["explain", "get_page", "--user", "editor", "--scope", "full"]).fails_with(&["paused"]).await;
    stack.command(&["resume", "--workspace", &fixture.workspace]).fails_with(&["every workspace"]).await;
    let said = stack.operate("resume").await.stdout;
    assert!(["restored", "read-only", "editor", "create_page"].iter().all(|word| said.contains(word)), "{said}");
    fixture.read().await.expect("http 401");
    let new = stack.mcp(&stack.token("--user editor --scope full").await);
    new.call("get_page", json!({ "id": "1" })).await.expect("ok");
    new.call("create_page", json!({ "title": "Hello" })).await.expect("read_only");
    stack.command(&["resume"]).fails_with(&["not paused"]).await;
    assert_eq!((stack.audit("--tool data.resume").await.len(), fixture.app.requests().len()), (1, 1));
}

#[tokio::test]
async fn a_call_that_was_approved_after_the_backup_may_have_run() {
    let mut fixture = Fixture::start(Topology::Embedded, &tools()).await;
    let admin = fixture.stack.mcp(&fixture.stack.add_admin().await);
    let person = fixture.stack.token("--user admin --scope full --surface assistant").await.secret;
    let approval = fixture.stack.approval_of(&person, admin.call("ask", json!({})).await).await;
    let backup = fixture.stack.back_up().await;
    let approve = async |fixture: &Fixture| {
        fixture.stack.grpc(Service::Gating).await.decide_action(as_holder_of(&person, approval.clone())).await
    };
    approve(&fixture).await.unwrap();

    fixture.stack.restore(&backup).await;
    let again = format!("{:?}", approve(&fixture).await);
    let repeat = admin.call("ask", json!({})).await.body;
    assert!(repeat.contains("may have run"), "{repeat}");
    assert!([again, repeat].iter().all(|said| !said.contains("Nothing ran") && !said.contains("Nothing has changed")));
    eventually("it is unknown", async || fixture.stack.audit("--tool ask --status unknown").await.pop()).await;
    assert_eq!(fixture.sent("/ask"), 1);
}

async fn pause_and_resume_work_on_running_services(topology: Topology) {
    let fixture = Fixture::start(topology, &tools()).await;
    fixture.mcp.call("pay", json!({})).await.expect("ok");
    fixture.stack.operate("pause").await;
    fixture.read().await.expect("unavailable");
    fixture.mcp.send("tools/list", json!({})).await.expect("http 503");
    fixture.stack.resume().await;
    fixture.mcp.call("pay", json!({ "confirm": true })).await.expect("not_previewed");
    fixture.write().await.expect("ok");
}

async fn pause_marks_data_before_any_service_starts_on_it(topology: Topology) {
    let mut fixture = Fixture::start(topology, &tools()).await;
    let stack = &mut fixture.stack;
    stack.process(Service::Registry).kill();
    let pause = match topology {
        Topology::Embedded => stack.command(&["pause"]),
        Topology::Separate => toolgate(&["pause"]).env("TOOLGATE_DATABASE_URL", stack.setting("DATABASE_URL")),
    };
    pause.ok().await;
    stack.process(Service::Registry).restart().await;
    eventually("it is paused", async || fixture.read().await.body.contains("paused").then_some(())).await;
    assert!(fixture.app.requests().is_empty());
    fixture.stack.resume().await;
    fixture.write().await.expect("ok");
}
