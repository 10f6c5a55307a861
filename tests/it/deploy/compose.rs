//! docker-compose.yml, as Compose itself reads it.

use std::{
    fs,
    os::unix::fs::{MetadataExt, symlink},
    path::PathBuf,
    process::{Child, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;
use toolgate_store::testing::new_postgres_database;
use url::Url;

use super::{buildah::Image, call_confirm_and_approve, items, repository, secrets_of, set, text, tool};
use crate::{
    first_minute::{assert_fits_a_screen, follow_first_link},
    harness::{Answer, Command, Mcp, Port, Service, eventually, http, run_sql, toolgate},
};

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

fn image_of<'a>(image: Option<&'a Image>, service: &Value) -> Option<&'a Image> {
    image.filter(|_| service["image"] == "toolgate:local")
}

/// Dropping it kills it, and prints its log if the test failed.
struct Container {
    child: Child,
    log: PathBuf,
}

impl Container {
    fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        if std::thread::panicking() {
            eprintln!("---- {} ----\n{}", self.log.display(), self.log());
        }
    }
}

/// Stands in for the engine: a loopback port for each container's, and a folder with each container's volumes alone.
struct Engine {
    services: Value,
    folder: TempDir,
    /// By `container:port`.
    ports: Vec<(String, Port)>,
    /// The test server's, for a role and a database that are this test's own.
    database: Url,
    /// Without it, the binary that was built with the tests runs as a plain process.
    image: Option<Image>,
}

impl Engine {
    async fn new(image: Option<Image>) -> Self {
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
                if let Some(image) = image_of(image.as_ref(), service) {
                    image.fill(&volume, text(&mount["target"])).await;
                }
                symlink(volume, target).unwrap();
            }
        }
        Self { services, folder, ports, database: new_postgres_database().await.parse().unwrap(), image }
    }

    fn volume(&self, name: &str) -> PathBuf {
        self.folder.path().join("volumes").join(name)
    }

    fn role(&self) -> &str {
        self.database.path().trim_start_matches('/')
    }

    /// `value`, as it reads for a process that stands in for the container `name`.
    fn map(&self, name: &str, value: &str) -> String {
        let postgres = &self.services["postgres"]["environment"];
        let theirs = format!("{}@postgres:5432/{}", text(&postgres["POSTGRES_USER"]), text(&postgres["POSTGRES_DB"]));
        let ours = format!("{}@{}", self.role(), &self.database[url::Position::BeforeHost..]);
        let mut value = match image_of(self.image.as_ref(), &self.services[name]) {
            Some(_) => value.to_owned(),
            None => value.replace("/state/", &format!("{}/{name}/state/", self.folder.path().display())),
        };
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

    /// `line` in the container `name`, with `extra` variables, and without the entry point.
    fn exec(&self, name: &str, extra: &[(&str, &str)], line: &[&str]) -> Command {
        let service = &self.services[name];
        let line: Vec<_> = line.iter().map(|word| self.map(name, word)).collect();
        let own = entries(&service["environment"]).map(|(variable, value)| (variable.as_str(), text(value)));
        let environment: Vec<_> =
            own.chain(extra.iter().copied()).map(|(variable, value)| (variable, self.map(name, value))).collect();
        let Some(image) = &self.image else {
            assert_eq!(line[0], "toolgate");
            return environment.iter().fold(toolgate(&[]).args(&line[1..]), |it, (name, value)| it.env(name, value));
        };
        let volumes = items(&service["volumes"]).map(|mount| {
            let mode = if mount["read_only"] == true { "ro" } else { "rw" };
            format!("{}:{}:{mode}", self.volume(text(&mount["source"])).display(), text(&mount["target"]))
        });
        image.run(&Vec::from_iter(volumes), &environment, &line)
    }

    /// `docker compose run`, with `args` after the container's own command.
    fn run(&self, name: &str, extra: &[(&str, &str)], args: &[&str]) -> Command {
        let mut line = self.image.as_ref().map_or(vec!["toolgate"], |image| image.entrypoint().collect());
        line.extend(items(&self.services[name]["command"]).map(text));
        line.extend(args);
        self.exec(name, extra, &line)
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

    async fn start(&self, name: &str) -> Container {
        let log = self.folder.path().join(format!("{name}.log"));
        let file = fs::File::create(&log).unwrap();
        let mut command = self.run(name, &[], &[]).prepare();
        command.current_dir(&self.folder).stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file);
        let mut container = Container { child: command.spawn().unwrap(), log };
        let check: Vec<_> = items(&self.services[name]["healthcheck"]["test"]).map(text).collect();
        let check = self.exec(name, &[], check.strip_prefix(&["CMD"]).unwrap());
        eventually(&format!("{name} is healthy"), async || {
            assert_eq!(container.child.try_wait().unwrap(), None, "{name} ended");
            (check.clone().run().await.code == 0).then_some(())
        })
        .await;
        container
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
    use_the_stack(&Engine::new(None).await).await;
}

#[tokio::test]
#[ignore = "needs buildah, root and minutes: run scripts/test --on-demand built_image"]
async fn on_demand_the_built_image_runs_each_container_as_its_user() {
    let engine = Engine::new(Some(Image::build().await)).await;
    use_the_stack(&engine).await;
    for file in ["master-key/value", "demo/app-key"] {
        let made = engine.volume(file).metadata().unwrap();
        assert_eq!((made.uid(), made.gid()), (65532, 65532), "{file}");
    }
    for (name, port) in &engine.ports {
        let is_closed = async || tokio::net::TcpStream::connect(port.address).await.err();
        eventually(&format!("nothing is left on {name}"), is_closed).await;
    }
}

async fn use_the_stack(engine: &Engine) {
    let (mut containers, mut _redis, mut welcome) = (Vec::new(), None, String::new());
    for name in engine.order() {
        match name {
            "postgres" => engine.make_role().await,
            "redis" => _redis = Some(engine.start_redis().await),
            "secrets" | "app-key" | "set-up" => welcome = engine.run(name, &[], &[]).ok().await.stdout,
            _ => containers.push(engine.start(name).await),
        }
    }
    let gateway = engine.map("", "http://127.0.0.1:7400");
    assert!(welcome.contains(&format!("{gateway}/mcp")) && welcome.contains("run --rm cli audit list"), "{welcome}");
    assert_fits_a_screen(&welcome);
    let (_, card) = follow_first_link(&welcome).await;
    assert!(card.contains("Book a test ride") && card.contains("approval_token"), "{card}");
    let first_token = welcome.split_once("TOOLGATE_TOKEN=").unwrap().1.split(' ').next().unwrap();
    let first_call = engine.run("cli", &[("TOOLGATE_TOKEN", first_token)], &["call", "search_pages"]);
    first_call.clone().ok().await;

    // The jobs run again at each `up`, and keep the printed tokens and what the operator has changed.
    engine.run("cli", &[], &["tool", "disable", "update_user"]).ok().await;
    engine.run("secrets", &[], &[]).ok().await;
    assert_eq!(engine.run("app-key", &[], &[]).ok().await.stdout, "");
    let second = engine.run("set-up", &[], &["--json"]).ok().await.json();
    assert!(!items(&second["writeToolsOn"]).any(|tool| tool == "update_user"), "{second}");
    first_call.ok().await;
    let earlier = [first_token, text(&second["tokens"]["admin"])].map(|token| Mcp::new(&gateway, token));
    for client in &earlier {
        client.call("search_pages", json!({})).await.expect("ok");
    }

    let again = engine.run("set-up", &[("TOOLGATE_REVOKE_EARLIER", "true")], &["--json"]).ok().await.json();
    for client in &earlier {
        client.call("search_pages", json!({})).await.expect("http 401");
    }
    let (token, link) = (text(&again["tokens"]["admin"]), text(&again["consoleLinks"]["admin"]));
    call_confirm_and_approve(&gateway, token, link, engine.run("cli", &[], &["audit", "list"])).await;

    // The CMS's app key still mints the panel's token.
    let (site, printed) = (text(&again["siteUrl"]), containers.last().unwrap().log());
    let entrance = printed.lines().find_map(|line| line.strip_prefix("Edit as admin: ")).unwrap();
    let entered = Answer::to(http().get(entrance)).await;
    let cookie = entered.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    let mint = http().post(format!("{site}/admin/assistant-token")).header("cookie", cookie).header("origin", site);
    let minted = Answer::to(mint).await;
    assert!(minted.json["token"].is_string(), "{minted:?}");

    let elsewhere = engine.run("set-up", &[("TOOLGATE_DATA", "/state/demo/elsewhere")], &[]);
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
            let writes = name == "secrets" || ["app-key", "set-up"].contains(&name.as_str()) && target == "/state/demo";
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
