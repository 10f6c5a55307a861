//! Reaching one database through sqlx: its URL, whether a pooler stands in between, and what a failure means.

use std::{io, path::Path, sync::Arc, time::Duration};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::ExposeSecret;
use sqlx::{
    AnyConnection, AssertSqlSafe, ConnectOptions, Connection, Row,
    any::{AnyConnectOptions, AnyPoolOptions},
};

use crate::{
    error::{OpenError, address},
    location::{Dialect, Location, database_file},
    pool::Pool,
    session::{DIRECT_MARKER, Mode, Sessions},
};

const VARIABLE: &str = "TOOLGATE_DATABASE_URL";
/// For opening a connection, and for getting one from a pool.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
/// How pgbouncer refuses a setting that sqlx always sends.
const UNSUPPORTED_PARAMETER: &str = "unsupported startup parameter: ";

pub(crate) struct Target {
    options: AnyConnectOptions,
    pub dialect: Dialect,
    pub service: &'static str,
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

    pub fn schema(&self) -> String {
        format!("toolgate_{}", self.service)
    }

    /// Makes the first connection, which has no settings yet, and learns from it how to make the others.
    pub async fn connect(&mut self) -> Result<(AnyConnection, Arc<Sessions>), OpenError> {
        let connected = tokio::time::timeout(CONNECT_TIMEOUT, self.find_mode()).await;
        let late = |_| io::Error::other(format!("no answer in {} s", CONNECT_TIMEOUT.as_secs())).into();
        let (connection, mode) = connected.map_err(late).flatten().map_err(|error| self.failure(&error))?;
        Ok((connection, Arc::new(Sessions::new(mode, self.schema()))))
    }

    async fn find_mode(&mut self) -> sqlx::Result<(AnyConnection, Mode)> {
        if self.dialect == Dialect::Sqlite {
            return Ok((self.options.connect().await?, Mode::Sqlite));
        }
        let marked = self.options_with(&format!("options[{DIRECT_MARKER}]"), "on");
        match marked.connect().await {
            Ok(mut connection) => {
                let ask = AssertSqlSafe(format!("SELECT current_setting('{DIRECT_MARKER}', true) IS NOT NULL"));
                if sqlx::raw_sql(ask).fetch_one(&mut connection).await?.try_get(0)? {
                    self.options = marked;
                    return Ok((connection, Mode::Direct));
                }
                connection.close().await?;
            }
            // A violation of the protocol, or a missing feature: the two ways in which poolers refuse the marker.
            Err(sqlx::Error::Database(error)) if matches!(error.code().as_deref(), Some("08P01" | "0A000")) => {}
            Err(error) => return Err(error),
        }
        self.options = self.options_with("statement-cache-capacity", "0");
        Ok((self.options.connect().await?, Mode::Pooled))
    }

    fn options_with(&self, name: &str, value: &str) -> AnyConnectOptions {
        let mut options = self.options.clone();
        options.database_url.query_pairs_mut().append_pair(name, value);
        options
    }

    pub fn failure(&self, error: &sqlx::Error) -> OpenError {
        let (store, variable) = (self.store.clone(), VARIABLE);
        let cause = if let sqlx::Error::Io(error) = error { error.to_string() } else { error.to_string() };
        match (self.dialect, cause.split_once(UNSUPPORTED_PARAMETER)) {
            (Dialect::Sqlite, _) => OpenError::Unopenable { store, cause },
            (_, Some((_, rest))) => {
                OpenError::Pooler { store, parameter: rest.split(' ').next().unwrap_or_default().into() }
            }
            _ if is_transient(error) => OpenError::Unreachable { store, variable, cause },
            _ => OpenError::Refused { store, variable, cause },
        }
    }

    pub fn pool(&self, sessions: &Arc<Sessions>, connections: u32) -> Pool {
        let (checking, opening) = (sessions.clone(), sessions.clone());
        let mut options = AnyPoolOptions::new()
            .max_connections(connections)
            .acquire_timeout(CONNECT_TIMEOUT)
            .test_before_acquire(false)
            .before_acquire(move |connection, state| {
                let is_current = checking.may_reuse(state.age);
                // An idle connection may have been cut, so ping it. One that was just used is known to work.
                let is_warm = state.idle_for < Duration::from_millis(250);
                Box::pin(async move { Ok(is_current && (is_warm || connection.ping().await.is_ok())) })
            })
            .after_connect(move |connection, _| {
                let sessions = opening.clone();
                Box::pin(async move { sessions.open(connection).await })
            });
        // SQLite removes its write-ahead log, and the room reserved in it, when the last connection closes.
        if self.dialect == Dialect::Sqlite {
            options = options.idle_timeout(None).max_lifetime(None);
        }
        Pool { connections: options.connect_lazy_with(self.options.clone()), sessions: sessions.clone() }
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
        // pgbouncer gives all its errors the code of a broken connection.
        sqlx::Error::Database(error)
            if ["authentication failed", "no such"].iter().any(|it| error.message().contains(it)) =>
        {
            false
        }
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
