//! docker-compose.yml, as Compose itself reads it.

use std::{fs, os::unix::fs::symlink, path::PathBuf, process::Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;
use toolgate_store::testing::new_postgres_database;
use url::Url;

use super::{call_confirm_and_approve, items, repository, secrets_of, set, text, tool};
use crate::harness::{Answer, Command, Mcp, Port, Process, Service, eventually, http, run_sql, toolgate};

async fn config(tracing: &str) -> Value {
    let file = repository().join("docker-compose.yml");
    // `config` needs no engine, and is told of one that is not there.
    let compose = tool("docker-compose").env("DOCKER_HOST", "unix:///nonexistent").env("TRACING", tracing);
    let read = compose.args(&["--file"]).args(&[file]).args(&["--profile=*", "config", "--format=json"]).ok().await;
    assert_eq!(read.stderr, "");
    read.json()["services"].take()
}

fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}

/// Stands in for the engine: a loopback port for each container's, and a folder with each container's volumes alone.
struct Engine {
    services: Value,
    folder: TempDir,
    /// By `container:port`.
    ports: Vec<(String, Port)>,
    /// The test server's, for a role and a database that are this test's own.
    database: Url,
}

impl Engine {
    async fn new() -> Self {
        let (services, folder) = (config("").await, tempfile::tempdir().unwrap());
        let mut ports = vec![("redis:6379".to_owned(), Port::reserve())];
        for (name, service) in entries(&services) {
            let listens = entries(&service["environment"]).filter_map(|(_, it)| text(it).strip_prefix("0.0.0.0:"));
            ports.extend(listens.map(|port| (format!("{name}:{port}"), Port::reserve())));
            for mount in items(&service["volumes"]) {
                let volume = folder.path().join("volumes").join(text(&mount["source"]));
                let target = PathBuf::from(format!("{}/{name}{}", folder.path().display(), text(&mount["target"])));
                fs::create_dir_all(&volume).unwrap();
                fs::create_dir_all(target.parent().unwrap()).unwrap();
                symlink(volume, target).unwrap();
            }
        }
        Self { services, folder, ports, database: new_postgres_database().await.parse().unwrap() }
    }

    fn role(&self) -> &str {
        self.database.path().trim_start_matches('/')
    }

    /// `value`, as it reads for a process that stands in for the container `name`.
    fn map(&self, name: &str, value: &str) -> String {
        let postgres = &self.services["postgres"]["environment"];
        let theirs = format!("{}@postgres:5432/{}", text(&postgres["POSTGRES_USER"]), text(&postgres["POSTGRES_DB"]));
        let ours = format!("{}@{}", self.role(), &self.database[url::Position::BeforeHost..]);
        let mut value = value.replace("/state/", &format!("{}/{name}/state/", self.folder.path().display()));
        for (inner, Port { address, .. }) in &self.ports {
            let (owner, port) = inner.split_once(':').unwrap();
            let mut spellings = vec![inner.clone()];
            if owner == name {
                spellings.extend([format!("0.0.0.0:{port}"), format!("127.0.0.1:{port}")]);
            }
            let published =
                items(&self.services[owner]["ports"]).filter(|it| it["target"].as_u64() == port.parse().ok());
            spellings.extend(published.map(|it| format!("127.0.0.1:{}", text(&it["published"]))));
            value = spellings.iter().fold(value, |value, spelling| value.replace(spelling, &address.to_string()));
        }
        let value = value.replace(&theirs, &ours);
        assert!(!value.contains("0.0.0.0") && value.split("//").skip(1).all(|it| it.contains("127.0.0.1")), "{value}");
        value
    }

    fn run<'a>(&self, name: &str, args: impl IntoIterator<Item = &'a str>) -> Command {
        let args: Vec<_> = args.into_iter().map(|arg| self.map(name, arg)).collect();
        let environment = entries(&self.services[name]["environment"]);
        environment
            .fold(toolgate(&[]).args(&args), |it, (variable, value)| it.env(variable, self.map(name, text(value))))
    }

    fn command(&self, name: &str) -> Command {
        self.run(name, items(&self.services[name]["command"]).map(text))
    }

    /// What PostgreSQL's image does at its first start.
    async fn make_role(&self) {
        let file = text(&self.services["postgres"]["environment"]["POSTGRES_PASSWORD_FILE"]);
        let (role, password) = (self.role(), fs::read_to_string(self.map("postgres", file)).unwrap());
        let sql =
            format!("CREATE ROLE {role} LOGIN PASSWORD '{}'; ALTER DATABASE {role} OWNER TO {role}", password.trim());
        run_sql(self.database.as_str(), &sql).await;
    }

    async fn start_redis(&self) -> tokio::process::Child {
        let command: Vec<_> = items(&self.services["redis"]["command"]).map(|it| self.map("redis", text(it))).collect();
        let address = self.map("redis", "redis:6379");
        let (host, port) = address.split_once(':').unwrap();
        let server = tool(&command[0]).args(&command[1..]).args(&["--bind", host, "--port", port]).prepare();
        let mut server = tokio::process::Command::from(server);
        let child = server.current_dir(&self.folder).stdout(Stdio::null()).kill_on_drop(true).spawn().unwrap();
        let ping = tool("redis-cli").args(&["-p", port, "ping"]);
        eventually("Redis wants a password", async || ping.clone().run().await.stdout.contains("NOAUTH").then_some(()))
            .await;
        let check = self.map("redis", text(&self.services["redis"]["healthcheck"]["test"][1]));
        let check = check.replace("$$", "$").replace("redis-cli", &format!("redis-cli -p {port}"));
        tool("sh").env("PATH", std::env::var("PATH").unwrap()).args(&["-c", &check]).ok().await;
        child
    }

    async fn start(&self, name: &str) -> Process {
        let process = Process::start(name, self.command(name)).await;
        let check: Vec<_> = items(&self.services[name]["healthcheck"]["test"]).map(text).collect();
        let check = self.run(name, check.strip_prefix(&["CMD", "toolgate"]).unwrap().iter().copied());
        eventually(&format!("{name} is healthy"), async || (check.clone().run().await.code == 0).then_some(())).await;
        process
    }

    /// The containers of `docker compose up`, each after those that it depends on.
    fn order(&self) -> Vec<&str> {
        let mut order = Vec::new();
        while let Some((name, _)) = entries(&self.services).find(|(name, service)| {
            let is_due = entries(&service["depends_on"]).all(|(other, _)| order.contains(&other.as_str()));
            is_due && service["profiles"].is_null() && !order.contains(&name.as_str())
        }) {
            order.push(name.as_str());
        }
        order
    }
}

#[tokio::test]
#[ignore = "needs docker-compose, PostgreSQL and Redis: run scripts/test"]
async fn its_containers_as_processes_make_a_call_a_confirmation_and_an_approval() {
    let engine = Engine::new().await;
    let (mut processes, mut _redis, mut welcome) = (Vec::new(), None, String::new());
    for name in engine.order() {
        match name {
            "postgres" => engine.make_role().await,
            "redis" => _redis = Some(engine.start_redis().await),
            "secrets" | "set-up" => welcome = engine.command(name).ok().await.stdout,
            _ => processes.push(engine.start(name).await),
        }
    }
    let gateway = engine.map("", "http://127.0.0.1:7400");
    assert!(welcome.contains(&format!("{gateway}/mcp")) && welcome.contains("run --rm cli audit list"), "{welcome}");
    let first_token = welcome.split_once("TOOLGATE_TOKEN=").unwrap().1.split(' ').next().unwrap();
    engine.run("cli", ["call", "search_pages"]).env("TOOLGATE_TOKEN", first_token).ok().await;

    // The jobs run again at each `up`, and keep what the operator has changed.
    engine.run("cli", ["tool", "disable", "update_user"]).ok().await;
    engine.command("secrets").ok().await;
    let again = engine.command("set-up").args(&["--json"]).ok().await.json();
    assert!(!items(&again["writeToolsOn"]).any(|tool| tool == "update_user"), "{again}");
    Mcp::new(&gateway, first_token).call("search_pages", json!({})).await.expect("http 401");
    let (token, link) = (text(&again["tokens"]["admin"]), text(&again["consoleLinks"]["admin"]));
    call_confirm_and_approve(&gateway, token, link, engine.run("cli", ["audit", "list"])).await;

    // The CMS's app key still mints the panel's token.
    let (site, printed) = (text(&again["siteUrl"]), processes.last().unwrap().stdout());
    let entrance = printed.lines().find_map(|line| line.strip_prefix("Edit as admin: ")).unwrap();
    let entered = Answer::to(http().get(entrance)).await;
    let cookie = entered.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    let mint = http().post(format!("{site}/admin/assistant-token")).header("cookie", cookie).header("origin", site);
    let minted = Answer::to(mint).await;
    assert!(minted.json["token"].is_string(), "{minted:?}");

    let elsewhere = engine.command("set-up").env("TOOLGATE_DATA", engine.folder.path().join("elsewhere"));
    elsewhere.fails_with(&["workspace called demo", "nothing was changed"]).await;
}

#[tokio::test]
#[ignore = "needs docker-compose: run scripts/test"]
async fn each_container_sees_only_its_own_secrets_and_ports_bind_to_loopback() {
    let services = config("1").await;
    let dockerfile = fs::read_to_string(repository().join("deploy/Dockerfile")).unwrap();
    let folders = set(dockerfile.lines().filter(|line| line.starts_with("RUN mkdir")).flat_map(|it| it.split(' ')));
    for (name, service) in entries(&services) {
        assert!(items(&service["ports"]).all(|port| port["host_ip"] == "127.0.0.1"), "{name}");
        let said = format!("{}{}", service["environment"], service["command"]);
        for mount in items(&service["volumes"]).filter(|mount| text(&mount["target"]).starts_with("/state/")) {
            let target = text(&mount["target"]);
            assert!(folders.contains(target.rsplit('/').next().unwrap()), "the image has no {target}");
            let writes = name == "secrets" || name == "set-up" && target == "/state/demo";
            assert!(writes || mount["read_only"] == true && said.contains(target), "{name} needs no {target}");
        }
    }
    for name in Service::ALL.iter().map(|service| service.name()) {
        let environment = &services[&name]["environment"];
        let files = set(entries(environment).filter_map(|(variable, _)| variable.strip_suffix("_FILE")));
        assert_eq!(files, secrets_of(&name).await, "{name}");
        assert_eq!(environment["OTEL_EXPORTER_OTLP_ENDPOINT"], "http://jaeger:4317");
    }
    let gateway = &services["gateway"];
    assert!(gateway["volumes"].is_null() && gateway["networks"].get("stores").is_none(), "{gateway}");
}
