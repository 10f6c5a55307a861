//! When a stop returns, the next call fails on every replica, and it stays so.

use serde_json::json;
use toolgate_proto::{self as pb, registry_service_server::RegistryService};

use crate::harness::{Fixture, Mcp, Service, Topology, as_holder_of, eventually, on_every_topology};

on_every_topology!(the_very_next_call_fails_on_every_replica, neither_a_restart_nor_an_apply_undoes_a_stop);

#[derive(Clone, Copy, Debug)]
enum Stop {
    ReadOnly,
    Tool,
    User,
    Token,
}

/// Over gRPC, because a command takes long enough to hide a cache that is briefly stale.
async fn set(fixture: &Fixture, registry: &pb::Remote, stop: Stop, stopped: bool) {
    let (operator, workspace) = (fixture.stack.setting("OPERATOR_TOKEN"), fixture.workspace.clone());
    let done = match stop {
        Stop::ReadOnly => {
            let change = pb::SetReadOnlyRequest { workspace, read_only: stopped };
            registry.set_read_only(as_holder_of(operator, change)).await.map(drop)
        }
        Stop::Tool => {
            let change = pb::SetToolSwitchesRequest { workspace, names: vec!["create_page".into()], enabled: !stopped };
            registry.set_tool_switches(as_holder_of(operator, change)).await.map(drop)
        }
        Stop::User => {
            let change = pb::SetUserDisabledRequest { workspace, name: "editor".into(), disabled: stopped };
            registry.set_user_disabled(as_holder_of(operator, change)).await.map(drop)
        }
        Stop::Token => {
            let change = pb::RevokeTokenRequest { workspace, id: fixture.token.id.clone() };
            registry.revoke_token(as_holder_of(operator, change)).await.map(drop)
        }
    };
    done.unwrap();
}

async fn the_very_next_call_fails_on_every_replica(topology: Topology) {
    let mut fixture = Fixture::start(topology, Fixture::PAGES).await;
    if topology == Topology::Separate {
        fixture.stack.add_replicas(&[Service::Registry, Service::Gating, Service::Gateway]).await;
    }
    let registry = fixture.stack.grpc(Service::Registry).await;
    let clients: Vec<_> = fixture.stack.urls().iter().map(|url| Mcp::new(url, &fixture.token.secret)).collect();
    let write_everywhere = async |outcome: &str| {
        for client in &clients {
            client.call("create_page", json!({ "title": "Hello" })).await.expect(outcome);
        }
    };
    for (stop, outcome) in
        [(Stop::ReadOnly, "read_only"), (Stop::Tool, "disabled"), (Stop::User, "http 401"), (Stop::Token, "http 401")]
    {
        write_everywhere("ok").await;
        set(&fixture, &registry, stop, true).await;
        write_everywhere(outcome).await;
        if !matches!(stop, Stop::Token) {
            set(&fixture, &registry, stop, false).await;
        }
    }
    assert_eq!(fixture.app.requests().len(), 4 * clients.len());
}

async fn neither_a_restart_nor_an_apply_undoes_a_stop(topology: Topology) {
    let mut fixture = Fixture::start(topology, Fixture::PAGES).await;
    let revoked = fixture.stack.token("--user editor --scope read").await;
    for stop in ["tool disable get_page", "read-only on", &format!("token revoke {}", revoked.id)] {
        fixture.stack.operate(stop).await;
    }
    fixture.stack.process(Service::Registry).restart().await;
    let changed = Fixture::PAGES.replace("Read a page.", "Read one page.");
    fixture.reapply(&fixture.app.url, &changed).await;
    fixture.read().await.expect("disabled");
    fixture.write().await.expect("read_only");
    fixture.stack.mcp(&revoked).call("describe_capabilities", json!({})).await.expect("http 401");
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run scripts/test"]
async fn stops_work_while_audit_is_down_and_are_recorded_when_it_is_back() {
    let mut fixture = Fixture::start(Topology::Separate, Fixture::PAGES).await;
    fixture.stack.process(Service::Audit).freeze();
    fixture.stack.operate("tool disable get_page").await;
    fixture.stack.process(Service::Audit).kill();
    fixture.stack.operate("read-only on").await;
    assert_eq!(fixture.mcp.tool_names().await, ["describe_capabilities", "search_tools"]);
    fixture.stack.operate(&format!("token revoke {}", fixture.token.id)).await;
    fixture.read().await.expect("http 401");
    fixture.stack.operate("user disable editor").await;

    // Records that wait in the outbox survive a crash of the registry too.
    fixture.stack.process(Service::Registry).restart().await;
    fixture.stack.process(Service::Audit).restart().await;
    let stops = ["tool.disable", "read_only.on", "token.revoke", "user.disable"];
    let recorded = eventually("the stops are recorded", async || {
        let mut actions = fixture.stack.audit("").await;
        actions.retain(|action| stops.iter().any(|stop| action["tool"] == *stop));
        (actions.len() >= stops.len()).then_some(actions)
    });
    assert_eq!(recorded.await.iter().map(|action| &action["tool"]).collect::<Vec<_>>(), stops);
}
