//! Opens and migrates a service's SQL database, and connects to Redis.
//!
//! Both SQL back ends are reached through `sqlx::Any`, so a service writes each query once, with `$1` placeholders
//! and only `BIGINT`, `TEXT` and bytes as column types.

mod check;
mod error;
mod location;
mod migrate;
mod pool;
mod redis;
mod session;
mod snapshot;
mod sql;
mod sqlite;
mod target;
#[cfg(feature = "testing")]
pub mod testing;
mod trouble;

pub use self::{
    error::OpenError,
    location::{Dialect, Location, database_file},
    migrate::{Migration, refuse_newer, stored_format},
    pool::{Pool, Transaction},
    redis::{Redis, Script},
    snapshot::snapshot,
    sql::Database,
    sqlite::{SqliteConnection, SqlitePool},
    trouble::Trouble,
};
