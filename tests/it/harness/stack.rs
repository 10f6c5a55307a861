//! A whole installation of toolgate, and the operator who runs it.

mod replicated;

use std::{collections::BTreeMap, fs, path::PathBuf};

use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tempfile::TempDir;
use toolgate_store::testing::{new_postgres_database, redis_url};

use super::{Certificate, Command, Mcp, Output, Port, Process, Service, Topology, random_text};

/// `serve all` makes these itself, and the harness reads them from its data folder.
const SECRETS: [&str; 4] = ["OPERATOR_TOKEN", "SERVICE_TOKEN", "MASTER_KEY", "AUDIT_KEY"];

pub struct Stack {
    pub topology: Topology,
    // Dropped before the folder that its processes use.
    nodes: Vec<Node>,
    folder: TempDir,
    /// The binary and the variables that every server and command starts from.
    base: Command,
    /// Stores and secrets, by their variable's name without `TOOLGATE_`.
    settings: Vec<(&'static str, String)>,
    /// The certificate of the services and the operator, if gRPC has TLS.
    tls: Option<Certificate>,
}

/// One process, and the services that it hosts.
struct Node {
    hosts: Vec<Service>,
    process: Process,
    http: Port,
    grpc: Port,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Token {
    pub id: String,
    pub secret: String,
}

impl Stack {
    pub async fn start(topology: Topology) -> Self {
        Self::start_with(topology, |_, command| command).await
    }

    /// `adjust` adds flags or variables to a service's command. `serve all` gets those of every service.
    pub async fn start_with(topology: Topology, adjust: impl Fn(Service, Command) -> Command) -> Self {
        let mut stack = Self::empty(topology);
        match topology {
            Topology::Embedded => stack.serve_all(adjust).await,
            Topology::Separate => {
                stack.add_services(new_postgres_database().await, redis_url().expose_secret().into(), adjust).await;
            }
        }
        stack
    }

    /// One process per service, on a PostgreSQL database and a Redis that are the test's own.
    pub async fn on_stores(database: String, redis: String, adjust: impl Fn(Service, Command) -> Command) -> Self {
        let mut stack = Self::empty(Topology::Separate);
        stack.add_services(database, redis, adjust).await;
        stack
    }

    fn empty(topology: Topology) -> Self {
        Self::unstarted(topology, Command::default())
    }

    /// A stack that runs nothing until [`Self::serve_all`] or [`Self::add_services`], so that a test can first give it
    /// data and secrets. Its servers and commands all start from `base`, which may name another binary.
    pub fn unstarted(topology: Topology, base: Command) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { topology, nodes: Vec::new(), folder, base, settings: Vec::new(), tls: None }
    }

    /// The four secrets, by their variable's name without `TOOLGATE_`.
    pub fn secrets(&self) -> BTreeMap<String, String> {
        SECRETS.map(|name| (name.into(), self.setting(name).into())).into()
    }

    /// Has [`Self::add_services`] use another stack's [`Self::secrets`] instead of random ones.
    pub fn use_secrets(&mut self, secrets: &BTreeMap<String, String>) {
        self.settings.extend(SECRETS.map(|name| (name, secrets[name].clone())));
    }

    fn make_settings(&mut self, database: String, redis: String) {
        if self.settings.is_empty() {
            self.settings.extend(SECRETS.map(|name| (name, random_text(40))));
        }
        self.settings.push(("DATABASE_URL", database));
        self.settings.push(("REDIS_URL", redis));
    }

    /// Starts `serve all` on [`Self::data_folder`].
    pub async fn serve_all(&mut self, adjust: impl Fn(Service, Command) -> Command) {
        let command = self.command(&["serve", "all"]);
        let command = Service::ALL.iter().fold(command, |command, &service| adjust(service, command));
        self.add_node("serve all", Service::ALL, command, Port::reserve()).await;
        for name in SECRETS {
            let file = self.data_folder().join(name.to_lowercase().replace('_', "-"));
            self.settings.push((name, fs::read_to_string(file).unwrap().trim().into()));
        }
    }

    /// Starts one process per service.
    pub async fn add_services(
        &mut self,
        database: String,
        redis: String,
        adjust: impl Fn(Service, Command) -> Command,
    ) {
        self.make_settings(database, redis);
        let public = Port::reserve();
        let (public_url, mut public) = (public.url(), Some(public));
        for &service in Service::ALL {
            let command = adjust(service, self.serve(service).env("TOOLGATE_PUBLIC_URL", &public_url));
            let http = public.take_if(|_| service == Service::Gateway).unwrap_or_else(Port::reserve);
            self.add_node(&service.name(), &[service], command, http).await;
        }
    }

    /// Starts one more replica of each service, in this order. Each calls the newest replica of its peers.
    pub async fn add_replicas(&mut self, services: &[Service]) {
        assert_eq!(self.topology, Topology::Separate, "`serve all` has no replicas");
        for &service in services {
            let first = self.process(service).command.clone();
            let command = self.with_peers(first, service.peers());
            self.add_node(&format!("{} (replica)", service.name()), &[service], command, Port::reserve()).await;
        }
    }

    fn toolgate(&self, args: &[&str]) -> Command {
        self.base.clone().args(args)
    }

    fn serve(&self, service: Service) -> Command {
        self.with_peers(
            self.with_settings(self.toolgate(&["serve", &service.name()]), service.settings()),
            service.peers(),
        )
    }

    fn with_settings(&self, command: Command, names: &[&str]) -> Command {
        names.iter().fold(command, |command, name| command.env(&format!("TOOLGATE_{name}"), self.setting(name)))
    }

    fn with_peers(&self, command: Command, peers: &[Service]) -> Command {
        let newest = |peer| self.hosts_of(peer).last().unwrap().grpc.url();
        peers.iter().fold(command, |command, &peer| command.env(&peer.url_variable(), newest(peer)))
    }

    async fn add_node(&mut self, name: &str, hosts: &[Service], command: Command, http: Port) {
        let grpc = Port::reserve();
        let command = command
            .env("TOOLGATE_LISTEN", http.address.to_string())
            .env("TOOLGATE_GRPC_LISTEN", grpc.address.to_string());
        self.nodes.push(Node { hosts: hosts.into(), process: Process::start(name, command).await, http, grpc });
    }

    fn hosts_of(&self, service: Service) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(move |node| node.hosts.contains(&service))
    }

    /// The process of a service's first replica, to kill, freeze or restart. It keeps its ports.
    pub fn process(&mut self, service: Service) -> &mut Process {
        self.replica(service, 0)
    }

    /// The same for any replica, counted from 0.
    pub fn replica(&mut self, service: Service, index: usize) -> &mut Process {
        &mut self.nodes.iter_mut().filter(|node| node.hosts.contains(&service)).nth(index).unwrap().process
    }

    /// Everything that the servers have printed.
    pub fn logs(&self) -> String {
        self.nodes.iter().flat_map(|node| [node.process.stdout(), node.process.log()]).collect()
    }

    /// The first gateway, with no slash at the end.
    pub fn url(&self) -> String {
        self.urls().remove(0)
    }

    /// Every gateway.
    pub fn urls(&self) -> Vec<String> {
        self.hosts_of(Service::Gateway).map(|node| node.http.url()).collect()
    }

    pub fn grpc_url(&self, service: Service) -> String {
        self.url_of(&self.hosts_of(service).next().unwrap().grpc)
    }

    /// Where `serve all` keeps its data.
    pub fn data_folder(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// A store's URL or a secret, such as `OPERATOR_TOKEN`.
    pub fn setting(&self, name: &str) -> &str {
        &self.settings.iter().find(|(known, _)| *known == name).unwrap_or_else(|| panic!("no setting {name}")).1
    }

    /// Writes a file that lasts as long as the stack, and gives its path.
    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.folder.path().join(name);
        fs::write(&path, content).unwrap();
        path.to_str().unwrap().into()
    }

    /// An operator's command against this stack.
    pub fn command(&self, args: &[&str]) -> Command {
        match self.topology {
            Topology::Embedded => self.toolgate(args).env("TOOLGATE_DATA", self.data_folder()),
            Topology::Separate => {
                let command = self.with_certificate(self.with_settings(self.toolgate(args), &["OPERATOR_TOKEN"]));
                let peers = [Service::Registry, Service::Gating, Service::Audit];
                peers.iter().fold(command, |command, &peer| command.env(&peer.url_variable(), self.grpc_url(peer)))
            }
        }
    }

    /// Runs an operator's command that must succeed. `line` is split at spaces.
    pub async fn operate(&self, line: &str) -> Output {
        self.command(&line.split_whitespace().collect::<Vec<_>>()).ok().await
    }

    pub async fn apply(&self, manifest: &str) -> Output {
        self.command(&["apply", &self.file("manifest.yaml", manifest)]).ok().await
    }

    /// `flags` are those of `token create`, such as `--user editor --scope read`.
    pub async fn token(&self, flags: &str) -> Token {
        let made = self.operate(&format!("token create --json {flags}")).await.json();
        Token { id: made["id"].as_str().unwrap().into(), secret: made["token"].as_str().unwrap().into() }
    }

    /// `flags` are those of `user credential`, such as `editor --upstream app`.
    pub async fn store_credential(&self, flags: &str, credential: &str) {
        let flags: Vec<_> = flags.split_whitespace().collect();
        self.command(&["user", "credential"]).args(&flags).stdin(credential).ok().await;
    }

    /// The actions that match the `audit list` flags, oldest first.
    pub async fn audit(&self, flags: &str) -> Vec<Value> {
        let mut actions = self.operate(&format!("audit list --json --limit 10000 {flags}")).await.json_lines();
        actions.reverse();
        actions
    }

    /// A client of the first gateway.
    pub fn mcp(&self, token: &Token) -> Mcp {
        Mcp::new(&self.url(), &token.secret)
    }
}
