//! The log in SQL, the same on SQLite and PostgreSQL. No operation waits longer than [`STORE_TIMEOUT`].

mod append;
mod body;
mod counts;
mod export;
mod find;
mod find_reads;
mod follow;
mod holds;
mod matches;
mod notifications;
mod overdue;
mod ranges;
mod read;
mod recovery;
mod retention;
mod sent;
mod session;
mod spans;
mod terms;
mod tree;
mod trim;

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tonic::Status;
use toolgate_store::{Database, Location, Migration, OpenError, SqlError, Trouble, Value};

use self::recovery::LastCommit;
pub use self::{
    body::unpack as unpack_body,
    export::Page,
    overdue::Overdue,
    recovery::note_restore,
    tree::{Growth, StoredTree},
};
use crate::keys::ActionKey;

pub const STORE_TIMEOUT: Duration = Duration::from_secs(4);

pub const MIGRATIONS: &[Migration] = &[
    Migration { name: "log", sql: include_str!("../../migrations/1_log.sql") },
    Migration { name: "proof", sql: include_str!("../../migrations/2_proof.sql") },
    Migration { name: "recovery", sql: include_str!("../../migrations/3_recovery.sql") },
    Migration { name: "approvals", sql: include_str!("../../migrations/4_approvals.sql") },
    Migration { name: "reads", sql: include_str!("../../migrations/5_reads.sql") },
];

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Sql(#[from] SqlError),
    #[error("no answer in {} s", STORE_TIMEOUT.as_secs())]
    Timeout,
    #[error("an event's body is not valid: {0}")]
    Body(#[from] serde_json::Error),
    #[error("a row holds an impossible {0}")]
    Damaged(&'static str),
    #[error("an action that was taken for new is in the log")]
    NotNew,
    #[error("the log is still being indexed for this search, with {0} events to go; try again shortly")]
    NotYetSearchable(i64),
    #[error(
        "the log {origin} was changed or damaged in its store, and is not trimmed any further: event {sequence} is \
         not the one that was signed; keep a copy of the store as evidence, then restore it from a backup"
    )]
    Edited { origin: String, sequence: u64 },
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        Self::Sql(error.into())
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sql(error.into())
    }
}

impl From<std::io::Error> for StoreError {
    fn from(error: std::io::Error) -> Self {
        Self::Sql(error.into())
    }
}

/// The cause is logged, and kept from the caller.
impl From<StoreError> for Status {
    fn from(error: StoreError) -> Self {
        if let StoreError::Edited { .. } = error {
            tracing::error!("{error}");
            return Self::data_loss(error.to_string());
        }
        if let StoreError::NotYetSearchable(_) = error {
            return Self::aborted(error.to_string());
        }
        tracing::error!(%error, "the audit store failed");
        Self::unavailable("the audit log's store is not answering; the audit service's own log has the cause")
    }
}

#[derive(Clone)]
pub struct Store {
    database: Database,
    last_commit: Arc<Mutex<Option<LastCommit>>>,
}

impl Store {
    pub async fn open(location: &Location) -> Result<Self, OpenError> {
        Ok(Self { database: Database::open(location, "audit", MIGRATIONS).await?, last_commit: Arc::default() })
    }

    pub async fn check(&self) -> Result<(), Trouble> {
        self.database.check().await
    }

    fn note_failure(&self, error: &StoreError) {
        if matches!(error, StoreError::Sql(error) if Trouble::from(error) == Trouble::Full) {
            self.database.note_full();
        }
    }

    pub async fn close(&self) {
        self.database.close().await;
    }
}

async fn bounded<T>(work: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
    tokio::time::timeout(STORE_TIMEOUT, work).await.map_err(|_| StoreError::Timeout)?
}

impl From<&ActionKey> for Value {
    fn from(key: &ActionKey) -> Self {
        Self::Bytes(key.to_bytes())
    }
}

fn stored_key(bytes: &[u8]) -> Result<ActionKey, StoreError> {
    ActionKey::from_bytes(bytes).ok_or(StoreError::Damaged("action key"))
}
