//! Runs the built binary as its users do, and plays both its client and the app behind it.
//!
//! Most tests start a [`Fixture`]. A test that brings its own app starts a [`Stack`], and one about start-up itself
//! takes [`toolgate`] and a [`Process`].

mod app;
mod backup;
mod certificates;
mod clients;
mod collector;
mod command;
mod fixture;
mod grpc;
mod host;
mod mcp;
mod mcp_server;
mod operator;
mod postgres_server;
mod process;
mod provider;
mod redis_group;
mod redis_server;
mod relay;
mod sign_in;
mod small_disk;
mod sql;
mod stack;
mod store_server;
mod topology;
mod wall_clock;

use std::{os::unix::fs::PermissionsExt, path::Path, time::Duration};

pub use app::{App, Reply, Seen};
pub use certificates::{Authority, Certificate};
pub use clients::{output_of, run_answering};
pub use collector::{Collector, Span};
pub use command::{Command, Output, demo, toolgate};
pub use fixture::Fixture;
pub use grpc::as_holder_of;
pub use host::Host;
pub use mcp::{Answer, Mcp, VERSIONS, call_with, http};
pub use mcp_server::{McpServer, Protocol, Scripted, Taken};
pub use postgres_server::PostgresServer;
pub use process::{Port, Process};
pub use provider::Provider;
pub use redis_group::RedisGroup;
pub use redis_server::RedisServer;
pub use relay::Relay;
pub use sign_in::follow_sign_in_link;
pub use small_disk::SmallDisk;
pub use sql::{run_sql, sql_connection, sqlite_url};
pub use stack::{Stack, Token};
pub use store_server::StoreServer;
pub use toolgate_in_process::InProcess;
pub(crate) use topology::on_every_topology;
pub use topology::{Service, Topology};
pub use wall_clock::{WallClock, faketime_env};

/// How long a test waits for anything. It is only reached by a test that fails.
const TIMEOUT: Duration = Duration::from_secs(60);

/// Polls `probe` until it gives a value. For a condition that becomes true by itself a moment later.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let polling = async {
        loop {
            match probe().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        }
    };
    tokio::time::timeout(TIMEOUT, polling).await.unwrap_or_else(|_| panic!("gave up waiting until {what}"))
}

pub fn random_text(length: usize) -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(length).collect()
}

pub fn permissions(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}
