//! One service's database: a SQLite file, or a schema of its own in PostgreSQL. Commits are durable in both.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::{ExposeSecret, SecretString};
use sqlx::{
    AnyConnection, AssertSqlSafe, ConnectOptions, Connection, SqlSafeStr,
    any::{AnyConnectOptions, AnyPoolOptions},
    migrate::{MigrateError, MigrationType, Migrator},
};

use crate::{OpenError, Pool, SqlitePool, Transaction, address, database_file, sqlite::DURABLE};

const VARIABLE: &str = "TOOLGATE_DATABASE_URL";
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

pub(crate) struct Target {
    options: AnyConnectOptions,
    dialect: Dialect,
    service: &'static str,
    /// How errors name the store.
    pub store: String,
}

impl Target {
    /// `mode` is how SQLite opens the file: `ro` or `rw`.
    pub fn new(location: &Location, service: &'static str, mode: &str) -> Result<Self, OpenError> {
        sqlx::any::install_default_drivers();
        let bad_url =
            || OpenError::BadUrl { variable: VARIABLE, example: "postgres://user:password@host:5432/toolgate" };
        let (url, dialect, store) = match location {
            Location::Folder(folder) => {
                let file = database_file(folder, service);
                let store = file.display().to_string();
                let url = sqlite_url(&file, mode)
                    .map_err(|error| OpenError::Unopenable { store: store.clone(), cause: error.to_string() })?;
                (url, Dialect::Sqlite, store)
            }
            Location::Postgres(url) => {
                let url = url::Url::parse(url.expose_secret().trim()).ok();
                let url = url.filter(|url| matches!(url.scheme(), "postgres" | "postgresql")).ok_or_else(bad_url)?;
                let store = format!("PostgreSQL at {}", address(&url, 5432));
                if ignores_its_ca(&url) {
                    let cause = "`sslrootcert` has no effect without `sslmode=verify-full`".into();
                    return Err(OpenError::Refused { store, variable: VARIABLE, cause });
                }
                (url, Dialect::Postgres, store)
            }
        };
        let options = AnyConnectOptions::from_url(&url).map_err(|_| bad_url())?.disable_statement_logging();
        Ok(Self { options, dialect, service, store })
    }

    fn schema(&self) -> String {
        format!("toolgate_{}", self.service)
    }

    fn session_settings(&self) -> String {
        match self.dialect {
            Dialect::Sqlite => DURABLE.to_owned(),
            // A replica that freezes inside a transaction must not keep its locks from the others.
            Dialect::Postgres => format!(
                "SET search_path = {}; SET client_min_messages = warning; \
                 SET idle_in_transaction_session_timeout = '10s'; \
                 SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'",
                self.schema()
            ),
        }
    }

    pub async fn connect(&self, settings: &str) -> Result<AnyConnection, OpenError> {
        let attempt = async {
            let mut connection = self.options.connect().await?;
            sqlx::raw_sql(AssertSqlSafe(settings)).execute(&mut connection).await?;
            Ok::<_, sqlx::Error>(connection)
        };
        let cause = match tokio::time::timeout(PATIENCE, attempt).await {
            Ok(Ok(connection)) => return Ok(connection),
            Ok(Err(error)) if self.dialect == Dialect::Postgres && !may_pass(&error) => {
                let (store, cause) = (self.store.clone(), error.to_string());
                return Err(OpenError::Refused { store, variable: VARIABLE, cause });
            }
            Ok(Err(sqlx::Error::Io(error))) => error.to_string(),
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("no answer in {} s", PATIENCE.as_secs()),
        };
        Err(self.failure(cause))
    }

    fn failure(&self, cause: String) -> OpenError {
        let store = self.store.clone();
        match self.dialect {
            Dialect::Sqlite => OpenError::Unopenable { store, cause },
            Dialect::Postgres => OpenError::Unreachable { store, variable: VARIABLE, cause },
        }
    }

    async fn migrate(&self, connection: &mut AnyConnection, steps: &[Migration]) -> Result<(), OpenError> {
        let migrations = (1..).zip(steps).map(|(version, step)| {
            // A checkout with CRLF line ends must give the same checksum.
            let sql = step.sql.replace('\r', "");
            let sql = match self.dialect {
                Dialect::Sqlite => sql,
                Dialect::Postgres => {
                    sql.replace(" BLOB", " BYTEA").replace(" TEXT", " TEXT COLLATE \"C\"").replace(" WITHOUT ROWID", "")
                }
            };
            let sql = AssertSqlSafe(sql).into_sql_str();
            sqlx::migrate::Migration::new(version, step.name.into(), MigrationType::Simple, sql, false)
        });
        let mut migrator = Migrator::with_migrations(migrations.collect());
        if self.dialect == Dialect::Postgres {
            migrator.create_schema(self.schema());
        }
        let (store, service) = (self.store.clone(), self.service);
        migrator.run_direct(None, connection, false).await.map_err(|error| match error {
            MigrateError::VersionMissing(found) => OpenError::Newer { store, service, found, known: steps.len() },
            other => OpenError::Migration { store, service, cause: other.to_string() },
        })
    }

    fn pool(&self, connections: u32) -> Pool {
        let settings = self.session_settings();
        let options = AnyPoolOptions::new()
            .max_connections(connections)
            .acquire_timeout(PATIENCE)
            .test_before_acquire(false)
            .before_acquire(|connection, state| {
                // A connection that has lain idle may have been cut meanwhile. A busy one would have said so.
                Box::pin(
                    async move { Ok(state.idle_for < Duration::from_millis(250) || connection.ping().await.is_ok()) },
                )
            })
            .after_connect(move |connection, _| {
                let settings = AssertSqlSafe(settings.clone());
                Box::pin(async move { sqlx::raw_sql(settings).execute(connection).await.map(drop) })
            });
        Pool(options.connect_lazy_with(self.options.clone()))
    }
}

/// Unlike libpq, sqlx checks no certificate under `sslmode=require`, even with a CA to check it against.
fn ignores_its_ca(url: &url::Url) -> bool {
    let last = |names: &[&str]| url.query_pairs().filter(|(name, _)| names.contains(&name.as_ref())).last();
    last(&["sslrootcert", "ssl-root-cert", "ssl-ca"]).is_some()
        && !last(&["sslmode", "ssl-mode"]).is_some_and(|(_, mode)| mode.starts_with("verify-"))
}

/// Whether a failure to connect to PostgreSQL may be over later, with no setting changed.
fn may_pass(error: &sqlx::Error) -> bool {
    use io::ErrorKind::{InvalidData, NotFound, PermissionDenied};
    match error {
        // These three come of certificates and their files.
        sqlx::Error::Io(error) => !matches!(error.kind(), InvalidData | NotFound | PermissionDenied),
        // The classes of a broken connection, a lack of resources, and a server that is starting or stopping.
        sqlx::Error::Database(error) => {
            error.code().is_some_and(|code| matches!(code.get(..2), Some("08" | "53" | "57")))
        }
        _ => false,
    }
}

/// SQLite gives its journal files the mode of the database, so this keeps all three from other users.
pub(crate) fn create_private(file: &Path) -> io::Result<()> {
    // Closing any descriptor of a file drops the process's POSIX locks on it, so one that exists is not opened.
    if !file.exists() {
        let mut options = fs::OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.append(true).create(true).open(file)?;
    }
    Ok(())
}

fn sqlite_url(file: &Path, mode: &str) -> io::Result<url::Url> {
    let absolute = std::path::absolute(file)?;
    let encoded = utf8_percent_encode(&absolute.to_string_lossy(), NON_ALPHANUMERIC).to_string();
    url::Url::parse(&format!("sqlite:{encoded}?mode={mode}")).map_err(io::Error::other)
}
