//! Starting and stopping: what a server needs, what it says when that is missing, and what it leaves on disk.

use std::{fs, net::TcpListener};

use secrecy::ExposeSecret;
use toolgate_store::testing::{new_postgres_database, redis_url};

use crate::harness::{
    Command, Fixture, Port, Process, Service, Stack, Topology, eventually, http, permissions, toolgate,
};

const SECRETS: [&str; 4] =
    ["TOOLGATE_MASTER_KEY", "TOOLGATE_OPERATOR_TOKEN", "TOOLGATE_SERVICE_TOKEN", "TOOLGATE_AUDIT_KEY"];
const TOKEN: &str = "a-token-that-has-over-32-characters";

fn serve(service: &str) -> Command {
    toolgate(&["serve", service]).on_free_ports()
}

fn with_secrets(command: Command) -> Command {
    SECRETS.iter().fold(command, |command, name| command.env(name, name.repeat(2)))
}

/// Asserts that the command fails with one line that contains these words.
async fn refuses(command: Command, words: &[&str]) -> String {
    let output = command.fails_with(words).await;
    assert!(output.stderr.lines().count() == 1 && output.stdout.is_empty(), "{output:?}");
    output.stderr
}

async fn readiness(url: &str) -> u16 {
    http().get(format!("{url}/readyz")).send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn a_busy_port_is_named_with_the_flag_that_moves_it() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    for flag in ["--listen", "--grpc-listen"] {
        refuses(serve("all").args(&[flag, &address]), &[&address, "in use", flag]).await;
    }
}

#[tokio::test]
async fn a_data_folder_that_is_held_or_cannot_be_written_is_refused() {
    let stack = Stack::start(Topology::Embedded).await;
    refuses(serve("all").env("TOOLGATE_DATA", stack.data_folder()), &["in use by another toolgate"]).await;
    stack.operate("workspace list").await;
    let under_a_file = format!("{}/data", stack.file("file", ""));
    refuses(serve("all").env("TOOLGATE_DATA", &under_a_file), &["cannot write", &under_a_file]).await;
}

#[tokio::test]
async fn generated_secrets_are_private_and_given_ones_are_not_written() {
    let folder = tempfile::tempdir().unwrap();
    let data = folder.path().join("data");
    let command = serve("all").env("TOOLGATE_DATA", &data).env("TOOLGATE_MASTER_KEY", "k".repeat(32));
    let mut server = Process::start("serve all", command.clone()).await;
    assert_eq!(permissions(&data), 0o700);
    for name in ["audit-key", "operator-token", "service-token", "registry.db", "audit.db"] {
        assert_eq!(permissions(&data.join(name)), 0o600, "{name}");
    }
    assert_eq!(server.stop().await, Some(0));
    refuses(command.without_env("TOOLGATE_MASTER_KEY"), &["master key is missing"]).await;
    assert!(!data.join("master-key").exists() && !data.join("address").exists());
}

#[tokio::test]
async fn a_manifest_is_applied_before_the_first_answer_and_a_bad_one_starts_nothing() {
    let (folder, app) = (tempfile::tempdir().unwrap(), Port::reserve());
    let (data, file) = (folder.path().join("data"), folder.path().join("acme.yaml"));
    let command = serve("all").env("TOOLGATE_DATA", &data).args(&["--manifest", file.to_str().unwrap()]);
    let manifest = Fixture::manifest("acme", &app.url(), Fixture::PAGES);
    fs::write(&file, manifest.replace("effect: read", "effect: reed").replace("$title", "$titel")).unwrap();
    command.clone().fails_with(&["acme.yaml:", "reed", "titel"]).await;
    assert!(!data.exists());

    fs::write(&file, manifest).unwrap();
    let server = Process::start("serve all", command).await;
    assert_eq!(readiness(&server.url("http")).await, 200);
    assert_eq!(toolgate(&["tool", "list", "--json"]).env("TOOLGATE_DATA", &data).ok().await.json_lines().len(), 2);
}

#[tokio::test]
async fn every_missing_setting_is_named_at_once() {
    for (service, needs) in [
        ("gateway", "GATING_URL REGISTRY_URL"),
        ("registry", "DATABASE_URL AUDIT_URL RATELIMIT_URL MASTER_KEY OPERATOR_TOKEN SERVICE_TOKEN"),
        ("gating", "REGISTRY_URL RATELIMIT_URL AUDIT_URL REDIS_URL MASTER_KEY OPERATOR_TOKEN SERVICE_TOKEN"),
        ("ratelimit", "REDIS_URL SERVICE_TOKEN"),
        ("assistant", "DATABASE_URL GATING_URL RATELIMIT_URL SERVICE_TOKEN"),
        ("audit", "DATABASE_URL AUDIT_KEY OPERATOR_TOKEN SERVICE_TOKEN"),
    ] {
        let needs: Vec<_> = needs.split(' ').collect();
        assert_eq!(refuses(serve(service), &needs).await.matches("TOOLGATE_").count(), needs.len(), "{service}");
    }
    let nobody = Port::reserve();
    let on_postgres = serve("all").env("TOOLGATE_DATABASE_URL", format!("postgres://{}/db", nobody.address));
    refuses(on_postgres, &["REDIS_URL", "MASTER_KEY", "AUDIT_KEY", "OPERATOR_TOKEN", "SERVICE_TOKEN"]).await;
}

#[tokio::test]
async fn weak_or_equal_secrets_are_refused() {
    for name in SECRETS {
        assert!(!refuses(serve("all").env(name, "hunter2"), &[name, "32"]).await.contains("hunter2"));
    }
    let same = "s".repeat(32);
    refuses(serve("all").env(SECRETS[1], &same).env(SECRETS[2], &same), &["must differ"]).await;
}

#[tokio::test]
async fn an_unreachable_store_is_named_without_its_password() {
    let nobody = Port::reserve();
    for (service, variable, scheme) in
        [("audit", "TOOLGATE_DATABASE_URL", "postgres"), ("ratelimit", "TOOLGATE_REDIS_URL", "redis")]
    {
        let url = format!("{scheme}://me:hunter2@{}", nobody.address);
        let alone = with_secrets(serve(service)).env(variable, &url);
        let mut waiting = Process::new(service, alone);
        waiting.launch();
        let log =
            eventually("it says why it waits", async || Some(waiting.log()).filter(|log| log.contains(variable))).await;
        assert!(log.contains("cannot reach") && !log.contains("hunter2"), "{log}");
        assert_eq!(waiting.stop().await, Some(0));
    }
    let all = serve("all").env("TOOLGATE_REDIS_URL", format!("redis://me:hunter2@{}", nobody.address));
    assert!(!refuses(all, &["cannot reach", "TOOLGATE_REDIS_URL"]).await.contains("hunter2"));
}

#[tokio::test]
async fn grpc_listens_off_loopback_only_on_a_private_network() {
    let everywhere = serve("all").args(&["--grpc-listen", "0.0.0.0:0"]);
    refuses(everywhere.clone(), &["--private-network"]).await;
    let server = Process::start("serve all", everywhere.args(&["--private-network"])).await;
    assert_eq!(readiness(&server.url("http")).await, 200);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run scripts/test"]
async fn services_start_in_any_order_and_stop_cleanly() {
    let mut fixture = Fixture::start(Topology::Separate, Fixture::PAGES).await;
    for &service in Service::ALL {
        assert_eq!(fixture.stack.process(service).stop().await, Some(0), "{service:?}");
    }
    fixture.stack.process(Service::Gateway).restart().await;
    fixture.stack.process(Service::Gating).launch();
    let url = fixture.stack.url();
    assert_eq!(readiness(&url).await, 503);
    for service in [Service::Registry, Service::Ratelimit, Service::Audit] {
        fixture.stack.process(service).restart().await;
    }
    eventually("the gateway is ready", async || (readiness(&url).await == 200).then_some(())).await;
    assert_eq!(fixture.read().await.value()["ok"], true);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run scripts/test"]
async fn serve_all_keeps_nothing_in_its_folder_when_it_has_postgres() {
    let folder = tempfile::tempdir().unwrap();
    let command = with_secrets(serve("all"))
        .env("TOOLGATE_DATA", folder.path())
        .env("TOOLGATE_DATABASE_URL", new_postgres_database().await)
        .env("TOOLGATE_REDIS_URL", redis_url().expose_secret());
    let server = Process::start("serve all", command).await;
    assert_eq!(readiness(&server.url("http")).await, 200);
    with_secrets(toolgate(&["workspace", "list"])).env("TOOLGATE_DATA", folder.path()).ok().await;
    let mut names: Vec<_> = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, [".gitignore", "address", "folder.json", "lock"]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_server_raises_its_limit_on_open_files() {
    let script = r#"ulimit -Sn 256; echo $$; exec "$0" "$@""#;
    let command = toolgate(&["-c", script, env!("CARGO_BIN_EXE_toolgate"), "serve", "all"]).program("/bin/sh");
    let server = Process::start("serve all", command.on_free_ports()).await;
    let limits = std::fs::read_to_string(format!("/proc/{}/limits", server.stdout().lines().next().unwrap())).unwrap();
    let line = limits.lines().find_map(|line| line.strip_prefix("Max open files")).unwrap();
    let soft_and_hard: Vec<_> = line.split_whitespace().collect();
    assert_eq!(soft_and_hard[0], soft_and_hard[1]);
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
        let command = serve(service).env("TOOLGATE_SERVICE_TOKEN", TOKEN);
        let peers = ["GATING", "REGISTRY", "RATELIMIT"].map(|peer| format!("TOOLGATE_{peer}_URL"));
        let command = peers.iter().fold(command, |command, peer| command.env(peer, nobody.url()));
        refuses(command.env(&format!("TOOLGATE_{variable}"), value), &[words]).await;
    }
}

#[tokio::test]
async fn a_secret_in_a_file_is_the_same_secret() {
    let folder = tempfile::tempdir().unwrap();
    let (file, data) = (folder.path().join("token"), folder.path().join("data"));
    fs::write(&file, format!("\u{feff}{TOKEN}\r\n")).unwrap();
    let command = serve("all").env("TOOLGATE_DATA", &data);
    let _server = Process::start("serve all", command.env("TOOLGATE_OPERATOR_TOKEN_FILE", &file)).await;
    toolgate(&["workspace", "list"]).env("TOOLGATE_DATA", &data).env("TOOLGATE_OPERATOR_TOKEN", TOKEN).ok().await;
    assert!(!data.join("operator-token").exists());
}

#[tokio::test]
async fn a_public_url_with_a_path_stops_start_up() {
    let refused = serve("all").args(&["--public-url", "https://gate.test/toolgate"]).run().await;
    assert!(refused.code == 2 && refused.stderr.contains("no path"), "{refused:?}");
}
