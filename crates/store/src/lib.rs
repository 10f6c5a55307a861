//! Opens and migrates a service's SQL database, and connects to Redis.
//!
//! A service writes each query once, with `$1` placeholders and only `BIGINT`, `TEXT` and bytes as column types. It runs
//! through `sqlx::Any` or, on a call's path, as a [`Statement`], which costs far less in SQLite.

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
mod statement;
mod target;
#[cfg(feature = "testing")]
pub mod testing;
mod transaction;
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
    statement::{Row, Statement, Value},
    transaction::{AnyTransaction, SqlError},
    trouble::Trouble,
};
