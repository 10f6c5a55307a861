//! Transactions, with the settings that the log's queries are written for. Each is handed over as one piece of work. In
//! SQLite that runs on one thread from start to end, where its statements block instead of waiting.

use toolgate_store::{Dialect, SqliteConnection, Transaction};

use super::{Store, StoreError, bounded, statement::Statement};

/// Every query here is written for one index, and a plan cached while the tables were small must not scan them later.
/// The time-out ends the server's side of work that we have given up on.
macro_rules! postgres_settings {
    ($more:literal) => {
        concat!(
            "SET LOCAL enable_seqscan = off; SET LOCAL enable_sort = off; SET LOCAL jit = off; \
             SET LOCAL statement_timeout = '5s'; ",
            $more
        )
    };
}

const READING: &str = postgres_settings!("");
/// Every call waits for a stream's lock, so a replica that freezes with it must lose it soon.
const WRITING: &str = postgres_settings!("SET LOCAL idle_in_transaction_session_timeout = '1500ms'");

/// Rolled back unless it commits.
pub enum Session {
    Sqlite(SqliteConnection),
    Postgres(Transaction),
}

impl Store {
    /// `work` sees the log as it stood at one moment.
    pub(super) async fn read<T: Send + 'static, Work: Future<Output = Result<T, StoreError>>>(
        &self,
        work: impl FnOnce(Session) -> Work + Send + 'static,
    ) -> Result<T, StoreError> {
        bounded(async {
            if let Some(readers) = self.database.direct_reader() {
                return readers.run(|connection| run_blocking(connection, "BEGIN", work)).await;
            }
            let begin =
                || self.database.reader().begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", READING);
            let transaction = match begin().await {
                Ok(transaction) => transaction,
                // The store may have cut the connection while it was idle.
                Err(_) => begin().await?,
            };
            work(Session::Postgres(transaction)).await
        })
        .await
    }

    /// In PostgreSQL other replicas write too: lock a stream's head before reading anything of that stream.
    pub(super) async fn write<T: Send + 'static, Work: Future<Output = Result<T, StoreError>>>(
        &self,
        work: impl FnOnce(Session) -> Work + Send + 'static,
    ) -> Result<T, StoreError> {
        let writing = bounded(async {
            if let Some(writer) = self.database.direct_writer() {
                return writer.run(|connection| run_blocking(connection, "BEGIN IMMEDIATE", work)).await;
            }
            let transaction =
                self.database.writer().begin_with("BEGIN ISOLATION LEVEL READ COMMITTED", WRITING).await?;
            work(Session::Postgres(transaction)).await
        });
        writing.await.inspect_err(|error| self.note_failure(error))
    }
}

fn run_blocking<T, Work: Future<Output = Result<T, StoreError>>>(
    connection: SqliteConnection,
    begin: &str,
    work: impl FnOnce(Session) -> Work,
) -> Result<T, StoreError> {
    connection.lock().prepare_cached(begin)?.execute([])?;
    futures::executor::block_on(work(Session::Sqlite(connection)))
}

impl Session {
    pub fn dialect(&self) -> Dialect {
        match self {
            Self::Sqlite(_) => Dialect::Sqlite,
            Self::Postgres(_) => Dialect::Postgres,
        }
    }

    pub fn statement(&self, start: &str) -> Statement {
        Statement::new(self.dialect(), start)
    }

    /// Splits rows into runs, one for each statement. Runs have few different lengths, so that their statements fit
    /// a connection's cache of 100. SQLite gets single rows: it has no round trip to save, and a statement of several
    /// rows costs it a statement journal.
    pub fn runs<'r, T>(&self, mut rows: &'r [T]) -> impl Iterator<Item = &'r [T]> + use<'r, T> {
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

    /// Moves a stream's position in `table`, and locks it. False if it no longer stands at `from`.
    pub async fn advance(&mut self, table: &str, stream_key: i64, from: i64, to: i64) -> Result<bool, StoreError> {
        let advance = self
            .statement(&format!("INSERT INTO {table} (stream_key, next_event)"))
            .values([to], |row, to| row.bind(stream_key).bind(to))
            .sql(" ON CONFLICT (stream_key) DO UPDATE SET next_event = excluded.next_event")
            .sql(&format!(" WHERE {table}.next_event = "))
            .bind(from);
        Ok(advance.execute(self).await? == 1)
    }

    pub async fn commit(self) -> Result<(), StoreError> {
        match self {
            Self::Sqlite(connection) => Ok(connection.lock().prepare_cached("COMMIT")?.execute([]).map(drop)?),
            Self::Postgres(transaction) => Ok(transaction.commit().await?),
        }
    }
}
