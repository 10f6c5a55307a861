//! A statement that is written once and runs in either database.

use std::fmt::Write;

use futures::future::BoxFuture;
use rusqlite::{ToSql, params_from_iter, types::ToSqlOutput};
use sqlx::{
    Any, Arguments, AssertSqlSafe, Executor, FromRow,
    any::{AnyArguments, AnyRow},
};

use crate::{
    location::Dialect,
    transaction::{AnyTransaction, Connection, SqlError},
};

/// The three kinds of column. Only a number may be null.
pub enum Value {
    Number(Option<i64>),
    Text(String),
    Bytes(Vec<u8>),
}

/// A tuple of such columns.
pub trait Row:
    for<'r> FromRow<'r, AnyRow> + for<'r> TryFrom<&'r rusqlite::Row<'r>, Error = rusqlite::Error> + Send + Unpin + 'static
{
}

impl<T> Row for T
where
    T: for<'r> FromRow<'r, AnyRow> + for<'r> TryFrom<&'r rusqlite::Row<'r>, Error = rusqlite::Error>,
    T: Send + Unpin + 'static,
{
}

/// Its text comes from the source code alone; every value is bound.
pub struct Statement {
    dialect: Dialect,
    sql: String,
    values: Vec<Value>,
}

impl Statement {
    pub(crate) fn new(dialect: Dialect, start: &str) -> Self {
        let sql = match dialect {
            // SQLite would take `$2` for a name, and number it by where it first appears.
            Dialect::Sqlite => start.replace('$', "?"),
            Dialect::Postgres => start.into(),
        };
        Self { dialect, sql, values: Vec::with_capacity(16) }
    }

    /// The next of the values that the statement's start calls `$1`, `$2` and so on.
    pub fn with(mut self, value: impl Into<Value>) -> Self {
        self.values.push(value.into());
        self
    }

    pub fn sql(mut self, text: &str) -> Self {
        self.sql.push_str(text);
        self
    }

    /// Adds a placeholder to the text, and its value.
    pub fn bind(mut self, value: impl Into<Value>) -> Self {
        self.values.push(value.into());
        if self.sql.ends_with(|last: char| last == '?' || last.is_ascii_digit()) {
            self.sql.push(',');
        }
        match self.dialect {
            Dialect::Sqlite => self.sql.push('?'),
            Dialect::Postgres => _ = write!(self.sql, "${}", self.values.len()),
        }
        self
    }

    /// `VALUES (…),(…)`, with the values that `bind_row` binds.
    pub fn values<T>(self, rows: impl IntoIterator<Item = T>, bind_row: impl Fn(Self, T) -> Self) -> Self {
        let openings = std::iter::once(" VALUES (").chain(std::iter::repeat(",("));
        openings.zip(rows).fold(self, |statement, (opening, row)| bind_row(statement.sql(opening), row).sql(")"))
    }

    /// `IN (…)`, filled up to a power of two with repeats, so that it has few shapes. `values` is not empty.
    pub fn among(self, values: impl IntoIterator<Item: Into<Value>, IntoIter: ExactSizeIterator + Clone>) -> Self {
        let values = values.into_iter();
        let length = values.len().next_power_of_two();
        values.cycle().take(length).fold(self.sql(" IN ("), Self::bind).sql(")")
    }

    /// Gives the number of rows changed.
    pub async fn execute<E: From<SqlError>>(self, transaction: &mut AnyTransaction<E>) -> Result<u64, E> {
        Ok(match &mut transaction.connection {
            Connection::Sqlite { connection, .. } => self.execute_in_sqlite(&connection.lock())?,
            Connection::Postgres(transaction) => self.execute_in_postgres(&mut **transaction).await?,
        })
    }

    pub async fn fetch<T: Row, E: From<SqlError>>(self, transaction: &mut AnyTransaction<E>) -> Result<Vec<T>, E> {
        Ok(match &mut transaction.connection {
            Connection::Sqlite { connection, .. } => self.fetch_in_sqlite(&connection.lock())?,
            Connection::Postgres(transaction) => self.fetch_in_postgres(&mut **transaction).await?,
        })
    }

    pub(crate) fn execute_in_sqlite(self, connection: &rusqlite::Connection) -> Result<u64, SqlError> {
        Ok(connection.prepare_cached(&self.sql)?.execute(params_from_iter(&self.values))? as u64)
    }

    pub(crate) fn fetch_in_sqlite<T: Row>(self, connection: &rusqlite::Connection) -> Result<Vec<T>, SqlError> {
        let mut statement = connection.prepare_cached(&self.sql)?;
        let rows = statement.query_map(params_from_iter(&self.values), |row| row.try_into())?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    pub(crate) fn execute_in_postgres<'c>(
        self,
        executor: impl Executor<'c, Database = Any> + 'c,
    ) -> BoxFuture<'c, Result<u64, SqlError>> {
        Box::pin(async move {
            let query = sqlx::query_with(AssertSqlSafe(self.sql), arguments(self.values)?);
            Ok(query.execute(executor).await?.rows_affected())
        })
    }

    pub(crate) fn fetch_in_postgres<'c, T: Row>(
        self,
        executor: impl Executor<'c, Database = Any> + 'c,
    ) -> BoxFuture<'c, Result<Vec<T>, SqlError>> {
        Box::pin(async move {
            Ok(sqlx::query_as_with(AssertSqlSafe(self.sql), arguments(self.values)?).fetch_all(executor).await?)
        })
    }
}

fn arguments(values: Vec<Value>) -> sqlx::Result<AnyArguments> {
    let mut arguments = AnyArguments::default();
    for value in values {
        let added = match value {
            Value::Number(number) => arguments.add(number),
            Value::Text(text) => arguments.add(text),
            Value::Bytes(bytes) => arguments.add(bytes),
        };
        added.map_err(sqlx::Error::Encode)?;
    }
    Ok(arguments)
}

impl ToSql for Value {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        match self {
            Self::Number(number) => number.to_sql(),
            Self::Text(text) => text.to_sql(),
            Self::Bytes(bytes) => bytes.to_sql(),
        }
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Number(Some(number))
    }
}

impl From<Option<i64>> for Value {
    fn from(number: Option<i64>) -> Self {
        Self::Number(number)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<Vec<u8>> for Value {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Bytes(bytes)
    }
}
