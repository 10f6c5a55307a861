//! One service's database: a SQLite file, or a schema of its own in PostgreSQL. Commits are durable in both.

use std::{path::PathBuf, sync::Arc, time::Duration};

use secrecy::SecretString;
use sqlx::Connection;

use crate::{OpenError, Pool, SqlitePool, Transaction, database_file, files::create_private, target::Target};

pub(crate) const PATIENCE: Duration = Duration::from_secs(4);

#[derive(Clone, Debug)]
pub enum Location {
    /// The data folder, which holds one SQLite file per service.
    Folder(PathBuf),
    Postgres(SecretString),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Sqlite,
    Postgres,
}

/// One step of a service's schema. Its place in the list, from 1, is the format version that it leads to.
///
/// It is written for SQLite; for PostgreSQL, `BLOB` becomes `BYTEA`, `TEXT` gets byte order, and `WITHOUT ROWID` goes.
#[derive(Clone, Copy, Debug)]
pub struct Migration {
    pub name: &'static str,
    pub sql: &'static str,
}

#[derive(Clone)]
pub struct Database {
    readers: Pool,
    writers: Pool,
    /// In SQLite, the readers and the writer again.
    direct: Option<[Arc<SqlitePool>; 2]>,
    dialect: Dialect,
}

impl Database {
    /// Connects and migrates. Replicas may race here: PostgreSQL's advisory lock lets one migrate at a time.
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
        let target = Target::new(location, service, "rw")?;
        let mut connection = target.connect(&target.session_settings()).await?;
        target.migrate(&mut connection, steps).await?;
        // The pools stand on their own, so a failure to say goodbye changes nothing.
        let _ = connection.close().await;
        let readers = target.pool(if target.dialect == Dialect::Sqlite { 4 } else { 8 });
        // SQLite has one writer at a time. Queueing for one connection is fair, which its busy handler is not.
        let writers = if target.dialect == Dialect::Sqlite { target.pool(1) } else { target.pool(4) };
        Ok(Self { readers, writers, direct, dialect: target.dialect })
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
            Dialect::Sqlite => self.writers.begin_with("BEGIN IMMEDIATE").await,
            Dialect::Postgres => self.writers.begin_with("BEGIN").await,
        }
    }

    pub async fn answers(&self) -> bool {
        matches!(tokio::time::timeout(PATIENCE, sqlx::query("SELECT 1").execute(&self.readers)).await, Ok(Ok(_)))
    }

    pub async fn close(&self) {
        tokio::join!(self.readers.0.close(), self.writers.0.close());
        for pool in self.direct.iter().flatten() {
            pool.close().await;
        }
    }
}

/// Fails if the service's data is of a later format than `steps` lead to. It changes and creates no data.
pub async fn refuse_newer(location: &Location, service: &'static str, steps: &[Migration]) -> Result<(), OpenError> {
    if matches!(location, Location::Folder(folder) if !database_file(folder, service).exists()) {
        return Ok(());
    }
    let target = Target::new(location, service, "ro")?;
    let (settings, tables) = match target.dialect {
        Dialect::Sqlite => (String::new(), "SELECT COUNT(*) FROM sqlite_schema WHERE name = '_sqlx_migrations'"),
        Dialect::Postgres => (target.session_settings(), "SELECT COUNT(to_regclass('_sqlx_migrations'))"),
    };
    let mut connection = target.connect(&settings).await?;
    let version = async {
        let found: i64 = match sqlx::query_scalar(tables).fetch_one(&mut connection).await? {
            0_i64 => 0,
            _ => {
                let newest = sqlx::query_scalar("SELECT COALESCE(MAX(version), 0) FROM _sqlx_migrations");
                newest.fetch_one(&mut connection).await?
            }
        };
        connection.close().await.map(|()| found)
    };
    match version.await {
        Ok(found) if found <= steps.len() as i64 => Ok(()),
        Ok(found) => Err(OpenError::Newer { store: target.store, service, found, known: steps.len() }),
        Err(error) => Err(target.failure(error.to_string())),
    }
}
