//! Runs [`Statement`]s in either database. In SQLite a whole transaction runs on one thread, where its statements block
//! instead of waiting, and concurrent ones may share a commit.

use std::{io, marker::PhantomData};

use futures::{executor::block_on, future::BoxFuture};
use tokio::time::timeout;

use crate::{
    location::Dialect,
    pool::{STATEMENT_TIMEOUT, Transaction},
    sql::Database,
    sqlite::SqliteConnection,
    statement::{Row, Statement},
    trouble::Trouble,
};

#[derive(Debug, thiserror::Error)]
pub enum SqlError {
    #[error(transparent)]
    Sqlx(#[from] sqlx::Error),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<&SqlError> for Trouble {
    fn from(error: &SqlError) -> Self {
        match error {
            SqlError::Sqlx(error) => error.into(),
            SqlError::Sqlite(error) => error.into(),
            SqlError::Io(_) => Self::NoAnswer,
        }
    }
}

/// Rolled back unless it commits. Its statements fail with `E`.
pub struct AnyTransaction<E> {
    pub(crate) connection: Connection,
    error: PhantomData<fn() -> E>,
}

pub(crate) enum Connection {
    /// A shared transaction is committed by its pool.
    Sqlite {
        connection: SqliteConnection,
        is_shared: bool,
    },
    Postgres(Transaction),
}

impl<E> From<Transaction> for AnyTransaction<E> {
    fn from(transaction: Transaction) -> Self {
        Self { connection: Connection::Postgres(transaction), error: PhantomData }
    }
}

impl<E: From<SqlError>> AnyTransaction<E> {
    /// For work in [`crate::SqlitePool::run`]. `begin` is a `BEGIN` statement.
    pub fn begin(connection: SqliteConnection, begin: &str) -> Result<Self, E> {
        run(&connection, begin)?;
        Ok(Self { connection: Connection::Sqlite { connection, is_shared: false }, error: PhantomData })
    }

    /// For work in [`crate::SqlitePool::look_up`].
    pub fn shared(connection: &SqliteConnection) -> Self {
        Self { connection: Connection::Sqlite { connection: connection.clone(), is_shared: true }, error: PhantomData }
    }

    pub fn dialect(&self) -> Dialect {
        match self.connection {
            Connection::Sqlite { .. } => Dialect::Sqlite,
            Connection::Postgres(_) => Dialect::Postgres,
        }
    }

    pub fn statement(&self, start: &str) -> Statement {
        Statement::new(self.dialect(), start)
    }

    /// Splits rows into runs, one for each statement. Runs have few different lengths, so that their statements fit
    /// a connection's cache of 100. SQLite gets single rows: it has no round trip to save, and a statement of several
    /// rows costs it a statement journal.
    pub fn runs<'r, T>(&self, mut rows: &'r [T]) -> impl Iterator<Item = &'r [T]> + use<'r, T, E> {
        let dialect = self.dialect();
        std::iter::from_fn(move || {
            let length = match (rows.len(), dialect) {
                (0, _) => return None,
                (_, Dialect::Sqlite) => 1,
                (few @ 1..=16, Dialect::Postgres) => few,
                (many, Dialect::Postgres) => 1 << many.min(64).ilog2(),
            };
            rows.split_off(..length)
        })
    }

    pub async fn commit(self) -> Result<(), E> {
        match self.connection {
            Connection::Sqlite { is_shared: true, .. } => Ok(()),
            Connection::Sqlite { connection, .. } => Ok(run(&connection, "COMMIT")?),
            Connection::Postgres(transaction) => Ok(transaction.commit().await.map_err(SqlError::from)?),
        }
    }
}

impl Database {
    pub fn statement(&self, start: &str) -> Statement {
        Statement::new(self.dialect(), start)
    }

    /// Runs one statement that changes nothing and reads few rows.
    pub async fn fetch<T: Row>(&self, select: Statement) -> Result<Vec<T>, SqlError> {
        match self.direct_reader() {
            Some(sqlite) => sqlite.look_up(|connection| select.fetch_in_sqlite(&connection.lock())).await,
            None => select.fetch_in_postgres(self.reader()).await,
        }
    }

    /// Runs one statement that changes few rows, and gives their number once that is durable.
    pub async fn execute(&self, statement: Statement) -> Result<u64, SqlError> {
        match self.direct_writer() {
            Some(sqlite) => sqlite.change(|connection| statement.execute_in_sqlite(&connection.lock())).await,
            None => statement.execute_in_postgres(self.writer()).await,
        }
    }

    /// Makes a change of few rows, all of it or, if `work` fails, none. In PostgreSQL it is READ COMMITTED, so lock
    /// what you read. `work` must await nothing but its statements.
    pub async fn change<T: Send + 'static, E: From<SqlError> + Send + 'static>(
        &self,
        work: impl FnOnce(&mut AnyTransaction<E>) -> BoxFuture<'_, Result<T, E>> + Send + 'static,
    ) -> Result<T, E> {
        let Some(sqlite) = self.direct_writer() else {
            let mut transaction = self.begin().await.map_err(SqlError::from)?.into();
            let working = timeout(STATEMENT_TIMEOUT, work(&mut transaction));
            let done = working.await.map_err(|late| SqlError::Io(late.into()))??;
            return transaction.commit().await.map(|()| done);
        };
        let changing = sqlite.change(|connection| {
            run(connection, "SAVEPOINT change")?;
            let outcome = block_on(work(&mut AnyTransaction::shared(connection)));
            // Half a change must not be committed with the others.
            if outcome.is_err() && run(connection, "ROLLBACK TO change").is_err() {
                run(connection, "ROLLBACK")?;
            }
            run(connection, "RELEASE change").map(|()| outcome)
        });
        changing.await?
    }
}

fn run(connection: &SqliteConnection, sql: &str) -> Result<(), SqlError> {
    Ok(connection.lock().prepare_cached(sql)?.execute([]).map(drop)?)
}
