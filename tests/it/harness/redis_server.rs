//! A Redis that belongs to one test, which can come back empty or from an old copy.

use std::fs;

use redis::{Client, RedisResult, Value, aio::MultiplexedConnection, cmd};

use super::{StoreServer, eventually};

pub struct RedisServer {
    pub server: StoreServer,
    pub url: String,
    env: Vec<(&'static str, String)>,
}

impl RedisServer {
    pub async fn start() -> Self {
        Self::start_with(Vec::new()).await
    }

    /// Adds these variables to the server's environment.
    pub async fn start_with(env: Vec<(&'static str, String)>) -> Self {
        let server = StoreServer::new();
        let mut redis = Self { url: format!("redis://{}", server.port.address), server, env };
        redis.restart(None).await;
        redis
    }

    /// Kills it if it runs, and starts it with what `copy` holds, or else with nothing.
    pub async fn restart(&mut self, copy: Option<Vec<u8>>) {
        self.server.kill();
        let dump = self.server.path("dump.rdb");
        fs::remove_file(&dump).ok();
        if let Some(copy) = copy {
            fs::write(dump, copy).unwrap();
        }
        let mut command = self.server.command("redis-server");
        // With a save point, as by default, it refuses writes after a save has failed.
        command.args(["--bind", "127.0.0.1", "--save", "86400", "1", "--port"]);
        command.arg(self.server.port.address.port().to_string()).envs(self.env.clone());
        self.server.launch(command);
        self.until_done("PING").await;
    }

    pub async fn copy(&self) -> Vec<u8> {
        self.until_done("SAVE").await;
        fs::read(self.server.path("dump.rdb")).unwrap()
    }

    /// Returns once it refuses writes.
    pub async fn fill_disk(&self) {
        self.server.fill_disk();
        self.until_done("BGSAVE").await;
        let refuses = async || self.run("PING").await.err().filter(|error| error.code() == Some("MISCONF"));
        eventually("Redis refuses writes", refuses).await;
    }

    pub async fn free_disk(&self) {
        self.server.free_disk();
        self.until_done("SAVE").await;
    }

    async fn until_done(&self, command: &str) {
        eventually(&format!("Redis takes {command}"), async || self.run(command).await.ok()).await;
    }

    async fn run(&self, command: &str) -> RedisResult<Value> {
        cmd(command).query_async(&mut self.connect().await?).await
    }

    pub async fn connect(&self) -> RedisResult<MultiplexedConnection> {
        Client::open(self.url.as_str())?.get_multiplexed_async_connection().await
    }
}
