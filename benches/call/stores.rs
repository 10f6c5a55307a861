//! The PostgreSQL and Redis of `scripts/with-stores`, and their processes.

use std::env;

use anyhow::{Context, ensure};
use sqlx::{Connection, PgConnection};
use toolgate_store::testing::new_postgres_database;

use crate::measure::{parent, program_name};

const ADVICE: &str = "run `scripts/with-stores cargo bench --bench call -- --services`";

pub struct Stores {
    /// The URL of a new, empty database.
    pub database_url: String,
    pub redis_url: String,
    /// Each store's name and first process.
    pub processes: [(&'static str, u32); 2],
    database: PgConnection,
}

impl Stores {
    pub async fn find() -> anyhow::Result<Self> {
        let variable = |name| env::var(name).with_context(|| format!("{name} is not set; {ADVICE}"));
        variable("TOOLGATE_TEST_DATABASE_URL")?;
        let (redis_url, database_url) = (variable("TOOLGATE_TEST_REDIS_URL")?, new_postgres_database().await);

        let mut database = PgConnection::connect(&database_url).await?;
        let query = sqlx::query_as("SELECT pg_backend_pid(), current_setting('fsync')::bool");
        let (backend, is_durable): (i32, bool) = query.fetch_one(&mut database).await?;
        ensure!(is_durable, "this PostgreSQL has fsync off, which would flatter the figures; {ADVICE}");
        let postgres = parent(on_this_machine(backend.try_into()?, "postgres")?)?;

        let mut redis = redis::Client::open(redis_url.as_str())?.get_multiplexed_async_connection().await?;
        let info: redis::InfoDict = redis::cmd("INFO").arg("server").query_async(&mut redis).await?;
        let redis = on_this_machine(info.get("process_id").context("Redis gave no process_id")?, "redis-server")?;
        Ok(Self { database_url, redis_url, processes: [("PostgreSQL", postgres), ("Redis", redis)], database })
    }

    /// Tables and indexes, without the write-ahead log.
    pub async fn database_bytes(&mut self) -> anyhow::Result<i64> {
        Ok(sqlx::query_scalar("SELECT pg_database_size(current_database())").fetch_one(&mut self.database).await?)
    }
}

fn on_this_machine(process: u32, program: &str) -> anyhow::Result<u32> {
    let is_here = program_name(process).is_ok_and(|name| name == program);
    ensure!(is_here, "{program} is not a process of this machine, so its CPU cannot be read; {ADVICE}");
    Ok(process)
}
