//! A statement that is written once and runs in either database.

use std::fmt::Write;

use rusqlite::{ToSql, params_from_iter, types::ToSqlOutput};
use sqlx::{
    Arguments, AssertSqlSafe, FromRow,
    any::{AnyArguments, AnyRow},
};
use toolgate_store::Dialect;

use super::{StoreError, session::Session};
use crate::keys::ActionKey;

/// The three kinds of column that the log has. Only a number may be null.
pub enum Value {
    Number(Option<i64>),
    Text(String),
    Bytes(Vec<u8>),
}

/// Its text comes from this crate alone; every value is bound.
pub struct Statement {
    dialect: Dialect,
    sql: String,
    values: Vec<Value>,
}

impl Statement {
    pub fn new(dialect: Dialect, start: &str) -> Self {
        Self { dialect, sql: String::with_capacity(512) + start, values: Vec::with_capacity(16) }
    }

    pub fn sql(mut self, text: &str) -> Self {
        self.sql.push_str(text);
        self
    }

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

    pub fn among(self, keys: &[ActionKey]) -> Self {
        self.among_values(keys.iter().map(|key| key.to_bytes()))
    }

    /// `IN (…)`, filled up to a power of two with repeats, so that it has few shapes. `values` is not empty.
    pub fn among_values(self, values: impl ExactSizeIterator<Item: Into<Value>> + Clone) -> Self {
        let length = values.len().next_power_of_two();
        values.cycle().take(length).fold(self.sql(" IN ("), Self::bind).sql(")")
    }

    /// Gives the number of rows changed.
    pub async fn execute(self, session: &mut Session) -> Result<u64, StoreError> {
        match session {
            Session::Sqlite(connection) => {
                Ok(connection.lock().prepare_cached(&self.sql)?.execute(params_from_iter(&self.values))? as u64)
            }
            Session::Postgres(transaction) => {
                let query = sqlx::query_with(AssertSqlSafe(self.sql), arguments(self.values)?);
                Ok(query.execute(&mut **transaction).await?.rows_affected())
            }
        }
    }

    pub async fn fetch<Row>(self, session: &mut Session) -> Result<Vec<Row>, StoreError>
    where
        Row: for<'r> FromRow<'r, AnyRow> + for<'r> TryFrom<&'r rusqlite::Row<'r>, Error = rusqlite::Error>,
        Row: Send + Unpin,
    {
        match session {
            Session::Sqlite(connection) => {
                let connection = connection.lock();
                let mut statement = connection.prepare_cached(&self.sql)?;
                let rows = statement.query_map(params_from_iter(&self.values), |row| row.try_into())?;
                Ok(rows.collect::<Result<_, _>>()?)
            }
            Session::Postgres(transaction) => {
                let query = sqlx::query_as_with(AssertSqlSafe(self.sql), arguments(self.values)?);
                Ok(query.fetch_all(&mut **transaction).await?)
            }
        }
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

impl From<Vec<u8>> for Value {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Bytes(bytes)
    }
}
