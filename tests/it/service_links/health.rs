//! What health checks say over a process's life.

use tonic::transport::Channel;
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};

use crate::harness::{Command, Fixture, Port, Process, Service, Stack, Topology, eventually, random_text, toolgate};

async fn health(port: &Port, name: &str) -> Option<ServingStatus> {
    let mut client = HealthClient::new(Channel::from_shared(port.url()).unwrap().connect().await.ok()?);
    Some(client.check(HealthCheckRequest { service: name.into() }).await.ok()?.get_ref().status())
}

#[tokio::test]
async fn a_service_that_waits_for_its_store_is_live_and_unready() {
    let (nobody, port) = (Port::reserve(), Port::reserve());
    let command = (toolgate(&["serve", "ratelimit"]).on_free_ports())
        .env("TOOLGATE_SERVICE_TOKEN", random_text(40))
        .env("TOOLGATE_REDIS_URL", format!("redis://{}", nobody.address))
        .env("TOOLGATE_HEALTH_LISTEN", port.address.to_string());
    let mut process = Process::new("ratelimit", command);
    process.launch();
    assert_eq!(eventually("it answers", async || health(&port, "live").await).await, ServingStatus::Serving);
    toolgate(&["health"]).env("TOOLGATE_HEALTH_LISTEN", port.address.to_string()).fails_with(&["not ready"]).await;
    toolgate(&["health", "--http", &nobody.url()]).fails_with(&["cannot reach"]).await;
    assert_eq!(process.stop().await, Some(0));
}

#[tokio::test]
async fn during_the_drain_delay_a_server_is_unready_and_still_serves() {
    let port = Port::reserve();
    let adjust = |_, command: Command| {
        command.env("TOOLGATE_DRAIN_DELAY", "1h").env("TOOLGATE_HEALTH_LISTEN", port.address.to_string())
    };
    let mut fixture = Fixture::on(Stack::start_with(Topology::Embedded, adjust).await, Fixture::PAGES).await;
    let (url, grpc) = (fixture.stack.url(), fixture.stack.grpc_url(Service::Gating));
    let only_self = format!("{url}/readyz?only=self");
    let checks = [["--http", &url], ["--http", &only_self], ["--grpc", &grpc], ["--grpc", &port.url()]]
        .map(|flags| toolgate(&["health"]).args(&flags));
    for check in checks.clone() {
        check.ok().await;
    }
    fixture.stack.process(Service::Gateway).signal("TERM");
    eventually("it is unready", async || health(&port, "").await.filter(|is| *is == ServingStatus::NotServing)).await;
    for check in checks {
        check.fails_with(&["not ready"]).await;
    }
    assert_eq!(health(&port, "live").await, Some(ServingStatus::Serving));
    fixture.write().await.expect("ok");
    assert_eq!(fixture.stack.process(Service::Gateway).stop().await, Some(1), "a second signal ends it at once");
}
