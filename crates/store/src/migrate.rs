//! Brings a service's database to the newest format, and tells which format it has.

use sqlx::{
    AnyConnection, AssertSqlSafe, Connection, SqlSafeStr,
    migrate::{MigrateError, MigrationType, Migrator},
};

use crate::{
    error::OpenError,
    location::{Dialect, Location, database_file},
    session::Sessions,
    target::Target,
};

const NEWEST_VERSION: &str = "SELECT COALESCE(MAX(version), 0) FROM _sqlx_migrations";

/// One step of a service's schema. Its position in the list, from 1, is the format version that it leads to.
///
/// It is written for SQLite; for PostgreSQL, `BLOB` becomes `BYTEA`, `TEXT` gets byte order, and `WITHOUT ROWID` goes.
#[derive(Clone, Copy, Debug)]
pub struct Migration {
    pub name: &'static str,
    pub sql: &'static str,
}

impl Target {
    pub async fn migrate(
        &self,
        connection: &mut AnyConnection,
        sessions: &Sessions,
        steps: &[Migration],
    ) -> Result<(), OpenError> {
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
        let migrated = match self.dialect {
            Dialect::Sqlite => migrator.run_direct(None, connection, false).await,
            Dialect::Postgres => self.migrate_postgres(migrator.set_locking(false), connection, sessions).await,
        };
        let (store, service) = (self.store.clone(), self.service);
        migrated.map_err(|error| match error {
            MigrateError::VersionMissing(found) => OpenError::Newer { store, service, found, known: steps.len() },
            MigrateError::Execute(cause @ sqlx::Error::Io(_)) => self.failure(&cause),
            other => OpenError::Migration { store, service, cause: other.to_string() },
        })
    }

    /// One transaction, whose lock lets one replica migrate at a time. sqlx's own lock would not hold behind a pooler.
    async fn migrate_postgres(
        &self,
        migrator: &Migrator,
        connection: &mut AnyConnection,
        sessions: &Sessions,
    ) -> Result<(), MigrateError> {
        let (mut change, schema) = (connection.begin().await?, self.schema());
        sessions.begin(&mut change, "", &format!("SELECT 1 FROM pg_advisory_xact_lock(hashtext('{schema}'))")).await?;
        // `IF NOT EXISTS` would ask for the right to create a schema even where it exists.
        let find = sqlx::query_scalar("SELECT COUNT(*) FROM pg_namespace WHERE nspname = $1").bind(&schema);
        if find.fetch_one(&mut *change).await.map(|found: i64| found == 0)? {
            sqlx::raw_sql(AssertSqlSafe(format!("CREATE SCHEMA {schema}"))).execute(&mut *change).await?;
        }
        let list = sqlx::query_scalar("SELECT quote_ident(tablename) FROM pg_tables WHERE schemaname = $1");
        let tables: Vec<String> = list.bind(&schema).fetch_all(&mut *change).await?;
        if tables.iter().any(|table| table == "_sqlx_migrations") {
            let format: i64 = sqlx::query_scalar(NEWEST_VERSION).fetch_one(&mut *change).await?;
            if migrator.iter().any(|step| step.version > format) {
                lock_tables(&mut change, tables).await?;
            }
        }
        migrator.run_direct(None, &mut *change, false).await?;
        Ok(change.commit().await?)
    }
}

/// Replicas of the earlier release still use these tables, in any order. A migration that held one and waited for the
/// next would deadlock with them, so this gives all back when one is busy, and begins again with that one.
async fn lock_tables(change: &mut AnyConnection, mut tables: Vec<String>) -> Result<(), sqlx::Error> {
    const LOCK_NOT_AVAILABLE: &str = "55P03";
    'again: loop {
        let mut attempt = change.begin().await?;
        for (held, table) in tables.iter().enumerate() {
            // After a second's wait, PostgreSQL cancels an autovacuum that is in the way, or breaks a deadlock.
            let patience = if held == 0 { "2s" } else { "50ms" };
            let lock = format!("SET LOCAL lock_timeout = '{patience}'; LOCK TABLE {table}");
            match sqlx::raw_sql(AssertSqlSafe(lock)).execute(&mut *attempt).await {
                Ok(_) => {}
                Err(sqlx::Error::Database(error)) if error.code().is_some_and(|code| code == LOCK_NOT_AVAILABLE) => {
                    if held == 0 {
                        tracing::warn!("the migration waits for a long transaction on the table {table} to end");
                    }
                    attempt.rollback().await?;
                    tables.rotate_left(held);
                    continue 'again;
                }
                Err(error) => return Err(error),
            }
        }
        return attempt.commit().await;
    }
}

/// Fails if the service's data is of a later format than `steps` lead to. It changes and creates no data.
pub async fn refuse_newer(location: &Location, service: &'static str, steps: &[Migration]) -> Result<(), OpenError> {
    match stored_format(location, service).await? {
        found if found <= steps.len() as i64 => Ok(()),
        found => {
            let store = Target::new(location, service, "ro")?.store;
            Err(OpenError::Newer { store, service, found, known: steps.len() })
        }
    }
}

/// The format of the service's data, or 0 if there is none that this login can see.
pub async fn stored_format(location: &Location, service: &'static str) -> Result<i64, OpenError> {
    if matches!(location, Location::Folder(folder) if !database_file(folder, service).exists()) {
        return Ok(0);
    }
    let mut target = Target::new(location, service, "ro")?;
    let (mut connection, sessions) = target.connect().await?;
    let tables = match target.dialect {
        Dialect::Sqlite => "SELECT COUNT(*) FROM sqlite_schema WHERE name = '_sqlx_migrations'",
        Dialect::Postgres => "SELECT COUNT(to_regclass('_sqlx_migrations'))",
    };
    let version = async {
        if target.dialect == Dialect::Postgres {
            sessions.open(&mut connection).await?;
        }
        sessions.begin(&mut connection, "BEGIN", "").await?;
        let found = match sqlx::query_scalar(tables).fetch_one(&mut connection).await? {
            0_i64 => 0,
            _ => sqlx::query_scalar(NEWEST_VERSION).fetch_one(&mut connection).await?,
        };
        sqlx::raw_sql("COMMIT").execute(&mut connection).await?;
        connection.close().await.map(|()| found)
    };
    version.await.map_err(|error| target.failure(&error))
}
