//! One service's database: a SQLite file, or a schema of its own in PostgreSQL. Commits are durable in both.

use std::sync::{Arc, atomic::AtomicBool};

use futures::future::OptionFuture;
use sqlx::{AssertSqlSafe, Connection};

use crate::{
    error::OpenError,
    location::{Dialect, Location, create_private, database_file},
    migrate::Migration,
    pool::{Pool, Transaction},
    sqlite::SqlitePool,
    target::Target,
};

#[derive(Clone)]
pub struct Database {
    readers: Pool,
    writers: Pool,
    /// SQLite only: a pool of readers and one writer that bypass sqlx.
    direct: Option<[Arc<SqlitePool>; 2]>,
    dialect: Dialect,
    pub(crate) was_full: Arc<AtomicBool>,
}

impl Database {
    /// Connects and migrates. Replicas may race here.
    pub async fn open(location: &Location, service: &'static str, steps: &[Migration]) -> Result<Self, OpenError> {
        let mut direct = None;
        if let Location::Folder(folder) = location {
            let file = database_file(folder, service);
            // Every commit empties a reader's cache, so a large one would only take memory.
            direct = Some([SqlitePool::new(&file, 4, 256), SqlitePool::new(&file, 1, 1024)]);
            create_private(&file).map_err(|error| OpenError::Unopenable {
                store: file.display().to_string(),
                cause: error.to_string(),
            })?;
        }
        let mut target = Target::new(location, service, "rw")?;
        let (mut connection, sessions) = target.connect().await?;
        sessions.open(&mut connection).await.map_err(|error| target.failure(&error))?;
        target.migrate(&mut connection, &sessions, steps).await?;
        // The pools open their own connections, so a failure to close this one is harmless.
        let _ = connection.close().await;
        let readers = target.pool(&sessions, if target.dialect == Dialect::Sqlite { 4 } else { 8 });
        // SQLite has one writer at a time. Queueing for one connection is fair, which its busy handler is not.
        let writers = target.pool(&sessions, if target.dialect == Dialect::Sqlite { 1 } else { 4 });
        Ok(Self { readers, writers, direct, dialect: target.dialect, was_full: Arc::default() })
    }

    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// For statements that change nothing.
    pub fn reader(&self) -> &Pool {
        &self.readers
    }

    /// For a change of one statement.
    pub fn writer(&self) -> &Pool {
        &self.writers
    }

    /// In SQLite, a faster way to read.
    pub fn direct_reader(&self) -> Option<&Arc<SqlitePool>> {
        self.direct.as_ref().map(|[readers, _]| readers)
    }

    /// In SQLite, a faster way to write. It does not queue with [`Self::writer`], so a service uses one or the other.
    pub fn direct_writer(&self) -> Option<&Arc<SqlitePool>> {
        self.direct.as_ref().map(|[_, writer]| writer)
    }

    /// Begins a change. In SQLite it runs alone; in PostgreSQL it is READ COMMITTED, so lock what you read.
    pub async fn begin(&self) -> Result<Transaction, sqlx::Error> {
        match self.dialect {
            Dialect::Sqlite => self.writers.begin_with("BEGIN IMMEDIATE", "").await,
            Dialect::Postgres => self.writers.begin_with("BEGIN", "").await,
        }
    }

    /// Has later work use new connections, which go to where the database's address leads now.
    pub fn renew_connections(&self) {
        self.readers.sessions.renew();
    }

    /// Both databases keep replaced and deleted rows in their files for a while. This removes those of `table`, or
    /// fails if the database is too busy. In PostgreSQL it rewrites the table, whose primary key has the default name.
    pub async fn erase_old_rows(&self, table: &'static str) -> Result<(), sqlx::Error> {
        if self.dialect == Dialect::Postgres {
            // Other statements on the table queue behind this one while it waits for its lock.
            let mut change = self.writers.begin_with("BEGIN", "SET LOCAL lock_timeout = '1s'").await?;
            sqlx::raw_sql(AssertSqlSafe(format!("CLUSTER {table} USING {table}_pkey"))).execute(&mut *change).await?;
            return change.commit().await;
        }
        let _paused = OptionFuture::from(self.direct_writer().map(|writer| writer.pause())).await;
        // `secure_delete` has overwritten them in the pages that this moves out of the write-ahead log.
        match sqlx::query_scalar("PRAGMA wal_checkpoint(TRUNCATE)").fetch_one(&self.writers).await? {
            0_i64 => Ok(()),
            _ => Err(std::io::Error::other("the database is busy").into()),
        }
    }

    /// Like [`Self::erase_old_rows`], but also for rows that SQLite deleted without overwriting them. It has no time
    /// limit.
    pub async fn rewrite(&self, tables: &[&'static str]) -> Result<(), sqlx::Error> {
        if self.dialect == Dialect::Sqlite {
            let _paused = OptionFuture::from(self.direct_writer().map(|writer| writer.pause())).await;
            sqlx::raw_sql("VACUUM").execute(&self.writers.connections).await?;
        }
        for table in tables {
            self.erase_old_rows(table).await?;
        }
        Ok(())
    }

    pub async fn close(&self) {
        tokio::join!(self.readers.connections.close(), self.writers.connections.close());
        for pool in self.direct.iter().flatten() {
            pool.close().await;
        }
    }
}
