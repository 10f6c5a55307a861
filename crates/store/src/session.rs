//! What a connection must have before it is used: its settings, and in PostgreSQL a server that is no standby.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use sqlx::{AnyConnection, AssertSqlSafe, Error, Row};

use crate::sqlite::DURABLE;

/// Sent when a connection starts. A pooler refuses it or drops it, so it arrives only in a session of our own.
pub(crate) const DIRECT_MARKER: &str = "toolgate.direct";
pub(crate) const STANDBY: &str = "it is a standby, whose data may be out of date";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Sqlite,
    /// Settings and prepared statements last as long as the connection.
    Direct,
    /// A pooler may give each transaction another session, so nothing may outlast one.
    Pooled,
}

#[derive(Debug)]
pub(crate) struct Sessions {
    pub mode: Mode,
    schema: String,
    met_standby: AtomicBool,
    /// Connections from before this are not used again.
    renewed_at: Mutex<Option<Instant>>,
}

impl Sessions {
    pub fn new(mode: Mode, schema: String) -> Self {
        Self { mode, schema, met_standby: AtomicBool::new(false), renewed_at: Mutex::default() }
    }

    /// Whether the server that was last reached is a standby.
    pub fn met_standby(&self) -> bool {
        self.met_standby.load(Relaxed)
    }

    pub fn renew(&self) {
        if self.mode != Mode::Sqlite {
            *self.renewed_at.lock() = Some(Instant::now());
        }
    }

    pub fn may_reuse(&self, age: Duration) -> bool {
        self.renewed_at.lock().is_none_or(|renewed| age < renewed.elapsed())
    }

    /// Prepares a new connection.
    pub async fn open(&self, connection: &mut AnyConnection) -> Result<(), Error> {
        match self.mode {
            // The log starts over early, so that it stays within the room that `Database::reserve` takes.
            Mode::Sqlite => {
                let settings = format!("{DURABLE}; PRAGMA secure_delete = ON; PRAGMA wal_autocheckpoint = 128");
                sqlx::raw_sql(AssertSqlSafe(settings)).execute(connection).await.map(drop)
            }
            Mode::Direct => self.settle(connection, self.settings()).await,
            Mode::Pooled => Ok(()),
        }
    }

    /// Runs `begin` and then `more`, in one round trip.
    pub async fn begin(&self, connection: &mut AnyConnection, begin: &str, more: &str) -> Result<(), Error> {
        match self.mode {
            Mode::Pooled => self.settle(connection, format!("{begin}; {}; {more}", self.settings())).await,
            _ => sqlx::raw_sql(AssertSqlSafe(format!("{begin}; {more}"))).execute(connection).await.map(drop),
        }
    }

    /// The time-out keeps a replica that freezes inside a transaction from holding its locks.
    fn settings(&self) -> String {
        let (schema, is_local) = (&self.schema, self.mode == Mode::Pooled);
        format!(
            "SELECT pg_is_in_recovery(), set_config('search_path', '{schema}', {is_local}), \
             set_config('client_min_messages', 'warning', {is_local}), \
             set_config('idle_in_transaction_session_timeout', '5s', {is_local}), \
             CASE current_setting('synchronous_commit') \
             WHEN 'off' THEN set_config('synchronous_commit', 'on', {is_local}) ELSE '' END"
        )
    }

    /// A server becomes a standby only by a restart, so one check holds for as long as the settings do.
    async fn settle(&self, connection: &mut AnyConnection, statements: String) -> Result<(), Error> {
        let rows = sqlx::raw_sql(AssertSqlSafe(statements)).fetch_all(connection).await?;
        let is_standby = rows.first().ok_or(Error::RowNotFound)?.try_get(0)?;
        self.met_standby.store(is_standby, Relaxed);
        if is_standby { Err(std::io::Error::other(STANDBY).into()) } else { Ok(()) }
    }
}
