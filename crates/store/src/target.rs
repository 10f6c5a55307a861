//! Reaching one database through sqlx: its URL, each session's settings, migrating it, and what a failure means.

use std::{io, path::Path, time::Duration};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::ExposeSecret;
use sqlx::{
    AnyConnection, AssertSqlSafe, ConnectOptions, Connection, SqlSafeStr,
    any::{AnyConnectOptions, AnyPoolOptions},
    migrate::{MigrateError, MigrationType, Migrator},
};

use crate::{
    error::{OpenError, address},
    location::{Dialect, Location, database_file},
    pool::Pool,
    sqlite::DURABLE,
};

const VARIABLE: &str = "TOOLGATE_DATABASE_URL";
/// For opening a connection, and for getting one from a pool.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);

/// One step of a service's schema. Its position in the list, from 1, is the format version that it leads to.
///
/// It is written for SQLite; for PostgreSQL, `BLOB` becomes `BYTEA`, `TEXT` gets byte order, and `WITHOUT ROWID` goes.
#[derive(Clone, Copy, Debug)]
pub struct Migration {
    pub name: &'static str,
    pub sql: &'static str,
}

pub(crate) struct Target {
    options: AnyConnectOptions,
    pub dialect: Dialect,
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

    pub fn session_settings(&self) -> String {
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
        let cause = match tokio::time::timeout(CONNECT_TIMEOUT, attempt).await {
            Ok(Ok(connection)) => return Ok(connection),
            Ok(Err(error)) if self.dialect == Dialect::Postgres && !is_transient(&error) => {
                let (store, cause) = (self.store.clone(), error.to_string());
                return Err(OpenError::Refused { store, variable: VARIABLE, cause });
            }
            Ok(Err(sqlx::Error::Io(error))) => error.to_string(),
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("no answer in {} s", CONNECT_TIMEOUT.as_secs()),
        };
        Err(self.failure(cause))
    }

    pub fn failure(&self, cause: String) -> OpenError {
        let store = self.store.clone();
        match self.dialect {
            Dialect::Sqlite => OpenError::Unopenable { store, cause },
            Dialect::Postgres => OpenError::Unreachable { store, variable: VARIABLE, cause },
        }
    }

    pub async fn migrate(&self, connection: &mut AnyConnection, steps: &[Migration]) -> Result<(), OpenError> {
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

    pub fn pool(&self, connections: u32) -> Pool {
        let settings = self.session_settings();
        let options = AnyPoolOptions::new()
            .max_connections(connections)
            .acquire_timeout(CONNECT_TIMEOUT)
            .test_before_acquire(false)
            .before_acquire(|connection, state| {
                // An idle connection may have been cut, so ping it. One that was just used is known to work.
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

/// Whether a failure to connect to PostgreSQL can go away with no change of settings.
fn is_transient(error: &sqlx::Error) -> bool {
    use io::ErrorKind::{InvalidData, NotFound, PermissionDenied};
    match error {
        // These three kinds are caused by bad certificates or unreadable certificate files.
        sqlx::Error::Io(error) => !matches!(error.kind(), InvalidData | NotFound | PermissionDenied),
        // The classes of a broken connection, a lack of resources, and a server that is starting or stopping.
        sqlx::Error::Database(error) => {
            error.code().is_some_and(|code| matches!(code.get(..2), Some("08" | "53" | "57")))
        }
        _ => false,
    }
}

fn sqlite_url(file: &Path, mode: &str) -> io::Result<url::Url> {
    let absolute = std::path::absolute(file)?;
    let encoded = utf8_percent_encode(&absolute.to_string_lossy(), NON_ALPHANUMERIC).to_string();
    url::Url::parse(&format!("sqlite:{encoded}?mode={mode}")).map_err(io::Error::other)
}
