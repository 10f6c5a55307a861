//! Redis servers that fail over by themselves: a primary and a replica under three Sentinels, or a Cluster.

use std::{fs, time::Duration};

use redis::{Client, FromRedisValue, cmd};
use tokio::time::timeout;

use super::{Port, StoreServer, eventually};

const SHARDS: usize = 3;

pub struct RedisGroup {
    pub url: String,
    nodes: Vec<Node>,
    sentinels: Vec<Node>,
}

struct Node {
    server: StoreServer,
    bus: Port,
}

impl Node {
    fn new() -> Self {
        Self { server: StoreServer::new(), bus: Port::reserve() }
    }

    fn port(&self) -> u16 {
        self.server.port.address.port()
    }

    async fn launch(&mut self, flags: &str) {
        let mut command = self.server.command("redis-server");
        command.args(format!("{flags} --bind 127.0.0.1 --port {}", self.port()).split_whitespace());
        self.server.launch(command);
        self.until("PING", "PONG").await;
    }

    async fn launch_in_cluster(&mut self) {
        let cluster = "--cluster-enabled yes --cluster-node-timeout 1000 --cluster-replica-validity-factor 0";
        let bus = self.bus.address.port();
        self.launch(&format!("{cluster} --cluster-port {bus} --repl-diskless-sync-delay 0")).await;
    }

    async fn ask<T: FromRedisValue>(&self, line: &str) -> Option<T> {
        let words: Vec<_> = line.split(' ').collect();
        let asking = async {
            let client = Client::open(format!("redis://{}", self.server.port.address))?;
            cmd(words[0]).arg(&words[1..]).query_async(&mut client.get_multiplexed_async_connection().await?).await
        };
        timeout(Duration::from_secs(2), asking).await.ok()?.ok()
    }

    async fn says(&self, line: &str, words: &str) -> bool {
        self.ask::<String>(line).await.is_some_and(|answer| answer.contains(words))
    }

    async fn until(&self, line: &str, words: &str) {
        eventually(&format!("{line} says {words}"), async || self.says(line, words).await.then_some(())).await;
    }
}

impl RedisGroup {
    /// The primary is called `main`. The URL names all the Sentinels.
    pub async fn under_sentinels() -> Self {
        let (mut nodes, mut sentinels) = (vec![Node::new(), Node::new()], vec![Node::new(), Node::new(), Node::new()]);
        let primary = nodes[0].port();
        nodes[0].launch("--repl-diskless-sync-delay 0").await;
        nodes[1].launch(&replica_of(primary)).await;
        nodes[1].until("INFO replication", "master_link_status:up").await;
        for sentinel in &mut sentinels {
            let settings = format!(
                "sentinel monitor main 127.0.0.1 {primary} 2\nsentinel down-after-milliseconds main 2000\n\
                 sentinel failover-timeout main 2000\n"
            );
            // A Sentinel rewrites this file, so its own user makes it.
            assert!(sentinel.server.command("touch").arg("sentinel.conf").status().unwrap().success());
            fs::write(sentinel.server.path("sentinel.conf"), settings).unwrap();
            sentinel.launch("sentinel.conf --sentinel").await;
        }
        let group = Self { url: url_of(&sentinels), nodes, sentinels };
        group.until_whole().await;
        group
    }

    /// Three shards, each with a replica.
    pub async fn cluster() -> Self {
        let mut nodes: Vec<_> = (0..2 * SHARDS).map(|_| Node::new()).collect();
        for node in &mut nodes {
            node.launch_in_cluster().await;
        }
        for (index, node) in nodes.iter().enumerate() {
            if index < SHARDS {
                let (first, next) = (index * 16384 / SHARDS, (index + 1) * 16384 / SHARDS);
                node.until(&format!("CLUSTER ADDSLOTSRANGE {first} {}", next - 1), "OK").await;
            }
            node.until(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1), "OK").await;
        }
        for node in &nodes[1..] {
            nodes[0].until(&format!("CLUSTER MEET 127.0.0.1 {} {}", node.port(), node.bus.address.port()), "OK").await;
        }
        for (primary, replica) in nodes.iter().zip(&nodes[SHARDS..]) {
            let id: String = primary.ask("CLUSTER MYID").await.unwrap();
            replica.until(&format!("CLUSTER REPLICATE {id}"), "OK").await;
        }
        let group = Self { url: url_of(&nodes), nodes, sentinels: Vec::new() };
        group.until_whole().await;
        group
    }

    /// Kills a primary, waits until a replica has been chosen in its place, and brings it back as a replica.
    pub async fn fail_over(&mut self) {
        // On a busy machine they may have begun an election of their own.
        self.until_whole().await;
        let before = self.primaries().await;
        let lost = *fastrand::choice(&before).unwrap();
        self.nodes[lost].server.kill();
        let elected = async || self.primaries().await.into_iter().find(|index| !before.contains(index));
        let successor = self.nodes[eventually("a replica is elected", elected).await].port();
        match self.sentinels.is_empty() {
            true => self.nodes[lost].launch_in_cluster().await,
            false => self.nodes[lost].launch(&replica_of(successor)).await,
        }
        self.until_whole().await;
    }

    async fn primaries(&self) -> Vec<usize> {
        let mut found = Vec::new();
        for (index, node) in self.nodes.iter().enumerate() {
            found.extend(node.says("INFO replication", "role:master").await.then_some(index));
        }
        found
    }

    /// Waits until it could fail over again.
    async fn until_whole(&self) {
        eventually("each primary has a replica", async || {
            let mut following = 0;
            for node in &self.nodes {
                following += usize::from(node.says("INFO replication", "master_link_status:up").await);
            }
            (2 * following == self.nodes.len()).then_some(())
        })
        .await;
        for sentinel in &self.sentinels {
            let agrees = async || {
                let primary = self.nodes[*self.primaries().await.first()?].port();
                let status = format!("ok,address=127.0.0.1:{primary},slaves=1,sentinels=3");
                sentinel.says("INFO sentinel", &status).await.then_some(())
            };
            eventually("each Sentinel knows the primary", agrees).await;
        }
        for node in self.nodes.iter().filter(|_| self.sentinels.is_empty()) {
            node.until("CLUSTER INFO", "cluster_state:ok").await;
            let knows_all = |list: &String| list.matches("slave").count() == SHARDS && !list.contains("fail");
            eventually("each node knows the others", async || node.ask("CLUSTER NODES").await.filter(knows_all)).await;
        }
    }
}

fn replica_of(port: u16) -> String {
    format!("--repl-diskless-sync-delay 0 --replicaof 127.0.0.1 {port}")
}

fn url_of(nodes: &[Node]) -> String {
    let others: Vec<_> = nodes[1..].iter().map(|node| format!("node={}", node.server.port.address)).collect();
    format!("redis://{}?{}", nodes[0].server.port.address, others.join("&"))
}
