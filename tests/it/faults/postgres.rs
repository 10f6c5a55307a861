//! A PostgreSQL of the suite's own, with durability on.

use serde_json::Value;
use sqlx::{Connection, PgConnection};

use crate::harness::{StoreServer, eventually};

pub struct Postgres {
    pub server: StoreServer,
    pub url: String,
}

impl Postgres {
    pub async fn start() -> Self {
        let server = StoreServer::new();
        // With no password, any user of this machine could run programs through the server.
        let password = format!("{:x}", fastrand::u128(..));
        std::fs::write(server.path("password"), &password).unwrap();
        let flags = "-D data -U postgres -A password --pwfile password -E UTF8 --no-locale --no-sync";
        let made = server.command("initdb").args(flags.split(' ')).output().expect("initdb on PATH");
        assert!(made.status.success(), "{made:?}");
        let url = format!("postgres://postgres:{password}@{}/postgres", server.port.address);
        let mut postgres = Self { server, url };
        postgres.restart().await;
        postgres
    }

    /// Kills it if it runs, and waits until it has recovered.
    pub async fn restart(&mut self) {
        self.server.kill();
        eventually("PostgreSQL answers", async || {
            // It refuses to start until the last of its former processes has gone.
            if !self.server.is_running() {
                let mut command = self.server.command("postgres");
                command.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-p"]);
                command.arg(self.server.port.address.port().to_string());
                // With `mmap`, a killed server leaves no file outside its folder.
                command.args(["--fsync=on", "--synchronous_commit=on", "--dynamic_shared_memory_type=mmap"]);
                command.args(["--max_connections=200", "--log_min_error_statement=panic"]);
                self.server.launch(command);
            }
            PgConnection::connect(&self.url).await.ok()
        })
        .await;
    }

    /// Returns once a write of the server's has failed.
    pub async fn fill_disk(&self) {
        let failures = || self.server.times_logged("File too large");
        let before = failures();
        self.server.fill_disk();
        eventually("PostgreSQL cannot write", async || (failures() > before).then_some(())).await;
    }

    /// The audit log as it is stored, read past the service.
    pub async fn events(&self) -> Vec<Value> {
        let mut connection = PgConnection::connect(&self.url).await.unwrap();
        let select = sqlx::query_scalar("SELECT body FROM toolgate_audit.events ORDER BY stream_key, sequence");
        let bodies: Vec<Vec<u8>> = select.fetch_all(&mut connection).await.unwrap();
        bodies.iter().map(|body| serde_json::from_slice(body).unwrap()).collect()
    }
}
