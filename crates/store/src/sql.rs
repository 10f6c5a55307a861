//! One service's database: a SQLite file, or a schema of its own in PostgreSQL. Commits are durable in both.

use std::{sync::Arc, time::Duration};

use sqlx::Connection;

use crate::{
    error::OpenError,
    location::{Dialect, Location, create_private, database_file},
    pool::{Pool, Transaction},
    sqlite::SqlitePool,
    target::{Migration, Target},
};

const HEALTH_CHECK_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub struct Database {
    readers: Pool,
    writers: Pool,
    /// SQLite only: a pool of readers and one writer that bypass sqlx.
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
        // The pools open their own connections, so a failure to close this one is harmless.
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
        matches!(
            tokio::time::timeout(HEALTH_CHECK_TIMEOUT, sqlx::query("SELECT 1").execute(&self.readers)).await,
            Ok(Ok(_))
        )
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
