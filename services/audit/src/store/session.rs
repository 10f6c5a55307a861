//! A transaction, with the settings that the log's queries are written for.

use sqlx::AnyConnection;
use toolgate_store::{Dialect, Pool, Transaction};

use super::{Store, StoreError, statement::Statement};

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
    transaction: Transaction,
    dialect: Dialect,
}

impl Store {
    /// Sees the log as it stood at one moment.
    pub(super) async fn reading(&self) -> Result<Session, StoreError> {
        let begin = || self.begin(self.database.reader(), "BEGIN", postgres_begin!("REPEATABLE READ READ ONLY"));
        match begin().await {
            // The store may have cut the connection while it was idle.
            Err(_) => begin().await,
            session => session,
        }
    }

    /// In PostgreSQL other replicas write too: lock a stream's head before reading anything of that stream.
    pub(super) async fn writing(&self) -> Result<Session, StoreError> {
        self.begin(self.database.writer(), "BEGIN IMMEDIATE", postgres_begin!("READ COMMITTED")).await
    }

    async fn begin(&self, pool: &Pool, sqlite: &'static str, postgres: &'static str) -> Result<Session, StoreError> {
        let dialect = self.database.dialect();
        let begin = if dialect == Dialect::Sqlite { sqlite } else { postgres };
        Ok(Session { transaction: pool.begin_with(begin).await?, dialect })
    }
}

impl Session {
    pub fn connection(&mut self) -> &mut AnyConnection {
        &mut self.transaction
    }

    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    pub fn statement(&self, start: &str) -> Statement {
        Statement::new(self.dialect, start)
    }

    pub async fn commit(self) -> Result<(), StoreError> {
        Ok(self.transaction.commit().await?)
    }
}
