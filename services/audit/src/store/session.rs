//! Transactions, with the settings that the log's queries are written for. Each is handed over as one piece of work.

use futures::executor::block_on;
use toolgate_store::AnyTransaction;

use super::{Store, StoreError, bounded};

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

pub type Session = AnyTransaction<StoreError>;

impl Store {
    /// `work` sees the log as it stood at one moment.
    pub(super) async fn read<T: Send + 'static, Work: Future<Output = Result<T, StoreError>>>(
        &self,
        work: impl FnOnce(Session) -> Work + Send + 'static,
    ) -> Result<T, StoreError> {
        bounded(async {
            if let Some(readers) = self.database.direct_reader() {
                return readers.run(|connection| block_on(work(Session::begin(connection, "BEGIN")?))).await;
            }
            let begin =
                || self.database.reader().begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", READING);
            let transaction = match begin().await {
                Ok(transaction) => transaction,
                // The store may have cut the connection while it was idle.
                Err(_) => begin().await?,
            };
            work(transaction.into()).await
        })
        .await
    }

    /// Like `read`, for a few rows. In SQLite concurrent ones share a transaction.
    pub(super) async fn look_up<T: Send + 'static, Work: Future<Output = Result<T, StoreError>>>(
        &self,
        work: impl FnOnce(Session) -> Work + Send + 'static,
    ) -> Result<T, StoreError> {
        match self.database.direct_reader() {
            Some(readers) => bounded(readers.look_up(|connection| block_on(work(Session::shared(connection))))).await,
            None => self.read(work).await,
        }
    }

    /// In PostgreSQL other replicas write too: lock a stream's head before reading anything of that stream.
    pub(super) async fn write<T: Send + 'static, Work: Future<Output = Result<T, StoreError>>>(
        &self,
        work: impl FnOnce(Session) -> Work + Send + 'static,
    ) -> Result<T, StoreError> {
        let writing = bounded(async {
            if let Some(writer) = self.database.direct_writer() {
                return writer.run(|connection| block_on(work(Session::begin(connection, "BEGIN IMMEDIATE")?))).await;
            }
            let transaction =
                self.database.writer().begin_with("BEGIN ISOLATION LEVEL READ COMMITTED", WRITING).await?;
            work(transaction.into()).await
        });
        writing.await.inspect_err(|error| self.note_failure(error))
    }
}

/// Moves a stream's position in `table`, and locks it. False if it no longer stands at `from`.
pub async fn advance(
    session: &mut Session,
    table: &str,
    stream_key: i64,
    from: i64,
    to: i64,
) -> Result<bool, StoreError> {
    let advance = session
        .statement(&format!("INSERT INTO {table} (stream_key, next_event)"))
        .values([to], |row, to| row.bind(stream_key).bind(to))
        .sql(" ON CONFLICT (stream_key) DO UPDATE SET next_event = excluded.next_event")
        .sql(&format!(" WHERE {table}.next_event = "))
        .bind(from);
    Ok(advance.execute(session).await? == 1)
}
