//! Finds out whether a database would take a write, and keeps room in it for the writes that must not fail.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use sqlx::error::BoxDynError;
use tokio::time::timeout;

use crate::{location::Dialect, sql::Database, trouble::Trouble};

const CHECK_TIMEOUT: Duration = Duration::from_millis(1500);

/// A real write, to a figure that nothing reads, in the one table that every service has.
const WRITE_SQLITE: &str = "UPDATE _sqlx_migrations SET execution_time = -1 - execution_time WHERE version = 1";
const WRITE_POSTGRES: &str = "UPDATE _sqlx_migrations SET execution_time = -1 - execution_time \
     WHERE version = (SELECT version FROM _sqlx_migrations WHERE version = 1 FOR UPDATE SKIP LOCKED)";

/// Leaves 2 MiB of free pages in the file, and as much in its write-ahead log. Both are used before the files grow.
const RESERVE_SQLITE: &str =
    "DROP TABLE IF EXISTS reserve; CREATE TABLE reserve AS SELECT zeroblob(2097152); DROP TABLE reserve";
/// The rows do not fit in `work_mem`, so the server has to write a new file.
const SPILL_POSTGRES: &str = "SET LOCAL work_mem = '64kB'; SELECT COUNT(*) FROM generate_series(1, 20000)";

impl Database {
    /// Makes a small write. After [`Self::note_full`] it also takes new space, which a small write may not need.
    pub async fn check(&self) -> Result<(), Trouble> {
        let needs_room = self.was_full.load(Relaxed);
        match timeout(CHECK_TIMEOUT, self.write_something(needs_room)).await {
            Ok(Ok(())) => {
                self.was_full.fetch_and(!needs_room, Relaxed);
                Ok(())
            }
            _ if self.reader().sessions.met_standby() => Err(Trouble::Standby),
            Ok(Err(error)) => Err(trouble_of(&error)),
            Err(_) => Err(Trouble::NoAnswer),
        }
    }

    /// Says that a write has failed for lack of space.
    pub fn note_full(&self) {
        self.was_full.store(true, Relaxed);
    }

    /// In SQLite, takes disk space now, so that small changes go on once the disk is full.
    pub async fn reserve(&self) {
        if self.dialect() == Dialect::Sqlite
            && let Err(error) = sqlx::raw_sql(RESERVE_SQLITE).execute(self.writer()).await
        {
            tracing::warn!(%error, "cannot reserve disk space for stops");
        }
    }

    async fn write_something(&self, needs_room: bool) -> Result<(), BoxDynError> {
        if self.dialect() == Dialect::Postgres {
            if needs_room {
                self.reader().begin_with("BEGIN", SPILL_POSTGRES).await?.commit().await?;
            }
            // The writers' connections may all be waiting for one lock.
            return Ok(sqlx::raw_sql(WRITE_POSTGRES).execute(self.reader()).await.map(drop)?);
        }
        let statements = if needs_room { RESERVE_SQLITE } else { WRITE_SQLITE };
        match self.direct_writer().filter(|writer| writer.is_in_use()) {
            Some(writer) => writer.run(move |connection| Ok(connection.lock().execute_batch(statements)?)).await,
            None => Ok(sqlx::raw_sql(statements).execute(self.writer()).await.map(drop)?),
        }
    }
}

fn trouble_of(error: &BoxDynError) -> Trouble {
    let of_sqlx = error.downcast_ref::<sqlx::Error>().map(Trouble::from);
    of_sqlx.or(error.downcast_ref::<rusqlite::Error>().map(Trouble::from)).unwrap_or(Trouble::NoAnswer)
}
