//! A PostgreSQL that belongs to one test, on a disk of its own, and standbys of it.

use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::{SmallDisk, StoreServer, eventually, run_sql};

pub struct PostgresServer {
    // Unmounted before the server's folder is removed.
    pub disk: SmallDisk,
    pub server: StoreServer,
    pub url: String,
    pub password: String,
}

impl PostgresServer {
    pub async fn start() -> Self {
        // With no password, any user of this machine could run programs through the server.
        let mut postgres = Self::unstarted(format!("{:x}", fastrand::u128(..)));
        std::fs::write(postgres.server.path("password"), &postgres.password).unwrap();
        let flags = "-D data -U postgres -A password --pwfile password -E UTF8 --no-locale --no-sync --wal-segsize=1";
        postgres.prepare("initdb", flags).await;
        postgres
    }

    /// A standby that follows this server, and has all that it has now.
    pub async fn standby(&self) -> Self {
        let mut standby = Self::unstarted(self.password.clone());
        standby.prepare("pg_basebackup", &format!("-D data -R --checkpoint=fast --no-sync -d {}", self.url)).await;
        let now = self.ask("SELECT pg_current_wal_lsn()::text").await.unwrap();
        standby.until(&format!("pg_last_wal_replay_lsn() >= '{now}'")).await;
        standby
    }

    fn unstarted(password: String) -> Self {
        let server = StoreServer::new();
        let url = format!("postgres://postgres:{password}@{}/postgres", server.port.address);
        Self { disk: SmallDisk::mount(&server.path("")), server, url, password }
    }

    async fn prepare(&mut self, program: &str, flags: &str) {
        let made = tokio::process::Command::from(self.server.command(program)).args(flags.split(' ')).output().await;
        assert!(made.as_ref().is_ok_and(|made| made.status.success()), "{program}: {made:?}");
        self.until_running().await;
    }

    /// Starts it unless it runs, and waits until it has recovered.
    pub async fn until_running(&mut self) {
        eventually("PostgreSQL answers", async || {
            // It refuses to start until the last of its former processes has gone.
            if !self.server.is_running() {
                let mut command = self.server.command("postgres");
                command.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-p"]);
                command.arg(self.server.port.address.port().to_string());
                // With `mmap`, a killed server leaves no file outside its folder.
                command.args(["--fsync=on", "--synchronous_commit=on", "--dynamic_shared_memory_type=mmap"]);
                command.args(["--max_connections=200", "--log_min_error_statement=panic"]);
                command.args(["--wal_keep_size=16MB", "--max_wal_size=32MB", "--min_wal_size=2MB"]);
                self.server.launch(command);
            }
            PgConnection::connect(&self.url).await.ok()
        })
        .await;
    }

    /// From now on this standby receives nothing.
    pub async fn stop_following(&self) {
        self.set("primary_conninfo", "").await;
        self.until("NOT EXISTS (SELECT FROM pg_stat_wal_receiver)").await;
    }

    /// From now on this primary acknowledges only what its standby has too.
    pub async fn wait_for_standby_at_commits(&self) {
        self.set("synchronous_standby_names", "*").await;
        self.until("EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync')").await;
        run_sql(&self.url, "SELECT pg_logical_emit_message(true, 'test', 'all before this is on the standby')::text")
            .await;
    }

    pub async fn promote(&self) {
        run_sql(&self.url, "SELECT pg_promote(false)").await;
        self.until("NOT pg_is_in_recovery()").await;
    }

    pub async fn set(&self, name: &str, value: &str) {
        run_sql(&self.url, &format!("ALTER SYSTEM SET {name} = '{value}'")).await;
        run_sql(&self.url, "SELECT pg_reload_conf()").await;
    }

    pub async fn until(&self, condition: &str) {
        let query = format!("SELECT ({condition})::text");
        eventually(condition, async || self.ask(&query).await.filter(|answer| answer == "true")).await;
    }

    async fn ask(&self, query: &str) -> Option<String> {
        let mut connection = PgConnection::connect(&self.url).await.ok()?;
        sqlx::query_scalar(AssertSqlSafe(query)).fetch_one(&mut connection).await.ok()
    }
}
