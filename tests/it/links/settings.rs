//! Settings that contradict each other, secrets in files, and what health checks say over a process's life.

use std::fs;

use tonic::transport::Channel;
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};

use crate::harness::{Command, Port, Process, Scene, Service, Stack, Topology, eventually, toolgate};

const TOKEN: &str = "a-token-that-has-over-32-characters";

async fn health(port: &Port, name: &str) -> Option<ServingStatus> {
    let mut client = HealthClient::new(Channel::from_shared(port.url()).unwrap().connect().await.ok()?);
    Some(client.check(HealthCheckRequest { service: name.into() }).await.ok()?.get_ref().status())
}

#[tokio::test]
async fn a_contradiction_stops_start_up_with_its_names() {
    let nobody = Port::reserve();
    let https = format!("https://{}", nobody.address);
    let postgres = format!("postgres://{}/db?sslmode=require&sslrootcert=/ca.pem", nobody.address);
    let redis = format!("redis://{}?ca_file=/ca.pem", nobody.address);
    for (service, variable, value, words) in [
        ("all", "TLS_CERT", "/cert.pem", "TOOLGATE_TLS_KEY, TOOLGATE_TLS_CA"),
        ("all", "TLS_SERVER_NAME", "toolgate", "TOOLGATE_TLS_CERT"),
        ("all", "SERVICE_TOKEN_FILE", "/token", "TOOLGATE_SERVICE_TOKEN and TOOLGATE_SERVICE_TOKEN_FILE"),
        ("all", "MASTER_KEY_FILE", "/dev/null", "TOOLGATE_MASTER_KEY_FILE names is empty"),
        ("ratelimit", "REDIS_URL_FILE", "absent", "cannot read the file that TOOLGATE_REDIS_URL_FILE"),
        ("ratelimit", "REDIS_URL", &redis, "rediss:// URL); check TOOLGATE_REDIS_URL"),
        ("assistant", "DATABASE_URL", &postgres, "verify-full`); check TOOLGATE_DATABASE_URL"),
        ("gateway", "GATING_URL", &https, "TOOLGATE_GATING_URL is an https:// URL, which needs TOOLGATE_TLS_CERT"),
    ] {
        let command = toolgate(&["serve", service]).on_free_ports().env("TOOLGATE_SERVICE_TOKEN", TOKEN);
        let peers = ["GATING", "REGISTRY", "RATELIMIT"].map(|peer| format!("TOOLGATE_{peer}_URL"));
        let command = peers.iter().fold(command, |command, peer| command.env(peer, nobody.url()));
        let output = command.env(&format!("TOOLGATE_{variable}"), value).fails_with(&[words]).await;
        assert_eq!(output.stderr.lines().count(), 1, "{output:?}");
    }
}

#[tokio::test]
async fn a_secret_in_a_file_is_the_same_secret() {
    let folder = tempfile::tempdir().unwrap();
    let (file, data) = (folder.path().join("token"), folder.path().join("data"));
    fs::write(&file, format!("\u{feff}{TOKEN}\r\n")).unwrap();
    let serve = toolgate(&["serve", "all"]).on_free_ports().env("TOOLGATE_DATA", &data);
    let _server = Process::start("serve all", serve.env("TOOLGATE_OPERATOR_TOKEN_FILE", &file)).await;
    toolgate(&["workspace", "list"]).env("TOOLGATE_DATA", &data).env("TOOLGATE_OPERATOR_TOKEN", TOKEN).ok().await;
    assert!(!data.join("operator-token").exists());
}

#[tokio::test]
async fn a_service_that_waits_for_its_store_is_live_and_unready() {
    let (nobody, port) = (Port::reserve(), Port::reserve());
    let command = (toolgate(&["serve", "ratelimit"]).on_free_ports())
        .env("TOOLGATE_SERVICE_TOKEN", TOKEN)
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
    let mut scene = Scene::on(Stack::start_with(Topology::Embedded, adjust).await, Scene::PAGES).await;
    let (url, grpc) = (scene.stack.url(), scene.stack.grpc_url(Service::Gating));
    let only_self = format!("{url}/readyz?only=self");
    let checks = [["--http", &url], ["--http", &only_self], ["--grpc", &grpc], ["--grpc", &port.url()]]
        .map(|flags| toolgate(&["health"]).args(&flags));
    for check in checks.clone() {
        check.ok().await;
    }
    scene.stack.process(Service::Gateway).signal("TERM");
    eventually("it is unready", async || health(&port, "").await.filter(|is| *is == ServingStatus::NotServing)).await;
    for check in checks {
        check.fails_with(&["not ready"]).await;
    }
    assert_eq!(health(&port, "live").await, Some(ServingStatus::Serving));
    scene.write().await.expect("ok");
    assert_eq!(scene.stack.process(Service::Gateway).stop().await, Some(1), "a second signal ends it at once");
}
