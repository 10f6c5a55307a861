//! One connection, on which a statement can only read, and only for so long.

use std::time::{Duration, Instant};

use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection as _, Error, Executor, MySqlConnection, PgConnection, Row,
    SqliteConnection, sqlite::SqliteConnectOptions,
};

use super::{
    address::Address,
    failure::Failure,
    rows::{self, Caps, Rows},
};
use crate::upstream::file;

/// How many steps SQLite takes between checks of the deadline.
const SQLITE_STEPS: i32 = 1_000;
/// Whether a table without a schema could be a system catalog, or the role can read toolgate's own records.
const POSTGRES_IS_CLOSED: &str = "
    SELECT 'information_schema' = ANY (pg_catalog.current_schemas(false)) OR EXISTS (
        SELECT FROM pg_catalog.pg_namespace
        WHERE nspname IN ('toolgate_registry', 'toolgate_audit', 'toolgate_assistant', 'toolgate_gating')
            AND pg_catalog.has_schema_privilege(oid, 'USAGE'))";
const MYSQL_FACTS: &str = "
    SELECT VERSION() LIKE '%MariaDB%', LOWER(DATABASE()) IN ('mysql', 'sys', 'information_schema', 'performance_schema')";

pub(super) enum Connection {
    Postgres(PgConnection),
    MySql(MySqlConnection),
    Sqlite(SqliteConnection),
}

impl Connection {
    pub async fn open(address: &Address, timeout: Duration) -> Result<Self, Failure> {
        match address {
            Address::Postgres(options) => {
                let mut connection = options.connect().await.map_err(Failure::connecting)?;
                if connection.fetch_one(POSTGRES_IS_CLOSED).await?.try_get(0)? {
                    let cause = "its role reaches toolgate's own data, or has information_schema on its search path; \
                                 give it a role that reads only the app's tables";
                    return Err(Failure::Unusable(cause.into()));
                }
                Ok(Self::Postgres(connection))
            }
            Address::MySql(options) => {
                let mut connection = options.connect().await.map_err(Failure::connecting)?;
                let facts = connection.fetch_one(MYSQL_FACTS).await?;
                if facts.try_get(1)? {
                    return Err(Failure::Unusable("it is a system catalog; name the app's database in the URL".into()));
                }
                let limit = match facts.try_get(0)? {
                    true => format!("max_statement_time = {:.3}", timeout.as_secs_f64()),
                    false => format!("max_execution_time = {}", timeout.as_millis()),
                };
                // With no mode set, the server reads quotes, backslashes and NOT as the guard does.
                connection.execute(AssertSqlSafe(format!("SET SESSION sql_mode = '', SESSION {limit}"))).await?;
                Ok(Self::MySql(connection))
            }
            Address::Sqlite(path) => {
                let options = SqliteConnectOptions::new().filename(file::resolve(path).map_err(Failure::Unusable)?);
                let options = options.read_only(true).pragma("query_only", "ON").busy_timeout(timeout);
                // The buffer is one row, because rows that are read ahead would escape the caps.
                let connection = options.row_buffer_size(1).disable_statement_logging().connect().await;
                connection
                    .map(Self::Sqlite)
                    .map_err(|_| Failure::Unusable("gating cannot open it as a SQLite file".into()))
            }
        }
    }

    /// With no parameters the servers answer in text, which is exact for every type.
    pub async fn read(&mut self, sql: &str, timeout: Duration, caps: Caps) -> Result<Rows, Error> {
        let sql = sqlx::raw_sql(AssertSqlSafe(sql));
        match self {
            Self::Postgres(connection) => {
                let limit = timeout.as_millis();
                connection
                    .execute(AssertSqlSafe(format!("BEGIN READ ONLY; SET LOCAL statement_timeout = {limit}")))
                    .await?;
                rows::collect(connection.fetch(sql), caps, rows::postgres).await
            }
            Self::MySql(connection) => {
                connection.execute("START TRANSACTION READ ONLY").await?;
                rows::collect(connection.fetch(sql), caps, rows::mysql).await
            }
            Self::Sqlite(connection) => {
                let deadline = Instant::now() + timeout;
                connection.lock_handle().await?.set_progress_handler(SQLITE_STEPS, move || Instant::now() < deadline);
                rows::collect(connection.fetch(sql), caps, rows::sqlite).await
            }
        }
    }

    /// A SQLite file is opened for each call, since it may have been replaced.
    pub fn is_reusable(&self) -> bool {
        !matches!(self, Self::Sqlite(_))
    }

    /// Ends the transaction that `read` began.
    pub async fn finish(&mut self) -> Result<(), Error> {
        match self {
            Self::Postgres(connection) => connection.execute("ROLLBACK").await.map(drop),
            Self::MySql(connection) => connection.execute("ROLLBACK").await.map(drop),
            Self::Sqlite(_) => Ok(()),
        }
    }

    pub async fn ping(&mut self) -> Result<(), Error> {
        match self {
            Self::Postgres(connection) => connection.ping().await,
            Self::MySql(connection) => connection.ping().await,
            Self::Sqlite(connection) => connection.ping().await,
        }
    }
}
