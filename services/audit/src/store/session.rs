//! A transaction whose connection is thrown away unless it commits.
//!
//! sqlx would roll back and wait for the server's answer before it reuses a connection. From a store that has frozen
//! or moved, that answer never comes, and a few such waits would use up the pool for good.

use sqlx::{Any, AnyConnection, AnyPool, pool::PoolConnection};
use toolgate_store::Dialect;

use super::{PATIENCE, Store, StoreError, statement::Statement};

/// Every query here is written for one index, and a plan cached while the tables were small must not scan them later.
/// The time-out ends the server's side of work that we have given up on.
macro_rules! postgres_begin {
    ($mode:literal) => {
        concat!(
            "BEGIN ISOLATION LEVEL ",
            $mode,
            "; SET LOCAL enable_seqscan = off; SET LOCAL enable_sort = off; SET LOCAL jit = off; \
             SET LOCAL statement_timeout = '5s'"
        )
    };
}

pub struct Session {
    connection: Option<PoolConnection<Any>>,
    dialect: Dialect,
}

impl Store {
    /// Sees the log as it stood at one moment.
    pub(super) async fn reading(&self) -> Result<Session, StoreError> {
        self.begin(self.database.reader(), "BEGIN", postgres_begin!("REPEATABLE READ READ ONLY")).await
    }

    /// In PostgreSQL other replicas write too: lock a stream's head before reading anything of that stream.
    pub(super) async fn writing(&self) -> Result<Session, StoreError> {
        self.begin(self.database.writer(), "BEGIN IMMEDIATE", postgres_begin!("READ COMMITTED")).await
    }

    async fn begin(&self, pool: &AnyPool, sqlite: &'static str, postgres: &'static str) -> Result<Session, StoreError> {
        let dialect = self.database.dialect();
        let mut session = Session { connection: Some(pool.acquire().await?), dialect };
        let begin = if dialect == Dialect::Sqlite { sqlite } else { postgres };
        sqlx::raw_sql(begin).execute(session.connection()?).await?;
        Ok(session)
    }
}

impl Session {
    pub fn connection(&mut self) -> Result<&mut AnyConnection, sqlx::Error> {
        self.connection.as_deref_mut().ok_or(sqlx::Error::PoolClosed)
    }

    pub fn statement(&self, start: &str) -> Statement {
        Statement::new(self.dialect, start)
    }

    pub async fn commit(mut self) -> Result<(), StoreError> {
        sqlx::raw_sql("COMMIT").execute(self.connection()?).await?;
        if let Some(mut connection) = self.connection.take() {
            // On its way back to the pool a connection is pinged, and sqlx sets that no limit.
            tokio::spawn(tokio::time::timeout(PATIENCE, connection.return_to_pool()));
        }
        Ok(())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // Closing the connection rolls the transaction back, and frees its place in the pool.
        drop(self.connection.take().map(PoolConnection::detach));
    }
}
