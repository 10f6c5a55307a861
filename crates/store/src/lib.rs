//! Opens and migrates a service's SQL database, and connects to Redis.
//!
//! Both SQL back ends are reached through `sqlx::Any`, so a service writes each query once, with `$1` placeholders
//! and only `BIGINT`, `TEXT` and bytes as column types.

mod error;
mod location;
mod pool;
mod redis_link;
mod snapshot;
mod sql;
mod sqlite;
mod target;
#[cfg(feature = "testing")]
pub mod testing;

pub use error::OpenError;
pub use location::{Dialect, Location, database_file};
pub use pool::{Pool, Transaction};
pub use redis_link::connect_redis;
pub use snapshot::snapshot;
pub use sql::{Database, refuse_newer};
pub use sqlite::{SqliteConnection, SqlitePool};
pub use target::Migration;
