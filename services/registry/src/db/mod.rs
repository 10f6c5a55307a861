//! The registry's database: its schema, its timeouts, and reading rows and pages from it.

mod columns;
mod paging;

use std::{io, time::Duration};

use toolgate_store::{Database, Location, Migration, OpenError};

pub(crate) use self::{
    columns::Columns,
    paging::{Page, PageRequest},
};

pub const MIGRATIONS: &[Migration] = &[
    Migration { name: "registry", sql: include_str!("../../migrations/1_registry.sql") },
    Migration { name: "sign_in", sql: include_str!("../../migrations/2_sign_in.sql") },
    Migration { name: "oauth", sql: include_str!("../../migrations/3_oauth.sql") },
    Migration { name: "recovery", sql: include_str!("../../migrations/4_recovery.sql") },
    Migration { name: "people", sql: include_str!("../../migrations/5_people.sql") },
    Migration { name: "token_makers", sql: include_str!("../../migrations/6_token_makers.sql") },
    Migration { name: "exposure", sql: include_str!("../../migrations/7_exposure.sql") },
];

/// How long a transaction may take before its connection is assumed to be dead.
pub(crate) const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) async fn open(location: &Location) -> Result<Database, OpenError> {
    Database::open(location, "registry", MIGRATIONS).await
}

/// Bounds database work, because a connection that has gone silent never fails by itself.
pub(crate) async fn within<T>(timeout: Duration, work: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    tokio::time::timeout(timeout, work).await.map_err(io::Error::from)?
}
