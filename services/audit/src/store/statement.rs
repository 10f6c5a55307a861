//! Statements over many rows, in few enough shapes that all stay in a connection's cache of 100 prepared ones.

use std::fmt::Write;

use sqlx::{
    Any, Arguments, AssertSqlSafe, Encode, FromRow, Type,
    any::{AnyArguments, AnyRow},
    error::BoxDynError,
};
use toolgate_store::Dialect;

use super::session::Session;
use crate::keys::ActionKey;

/// Splits rows into runs of 1 to 16, 32 or 64.
pub fn runs<T>(mut rows: &[T]) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let length = match rows.len() {
            0 => return None,
            few @ 1..=16 => few,
            many => 1 << many.min(64).ilog2(),
        };
        rows.split_off(..length)
    })
}

/// Its text comes from this crate alone; every value is bound.
pub struct Statement {
    dialect: Dialect,
    sql: String,
    arguments: AnyArguments,
    failure: Option<BoxDynError>,
}

impl Statement {
    pub fn new(dialect: Dialect, start: &str) -> Self {
        Self { dialect, sql: start.into(), arguments: AnyArguments::default(), failure: None }
    }

    pub fn sql(mut self, text: &str) -> Self {
        self.sql.push_str(text);
        self
    }

    pub fn bind<'v>(mut self, value: impl Encode<'v, Any> + Type<Any>) -> Self {
        self.failure = self.failure.or(self.arguments.add(value).err());
        if self.sql.ends_with(|last: char| last == '?' || last.is_ascii_digit()) {
            self.sql.push(',');
        }
        match self.dialect {
            // sqlx looks each `$N` up by name in SQLite, which takes quadratic time.
            Dialect::Sqlite => self.sql.push('?'),
            Dialect::Postgres => _ = write!(self.sql, "${}", self.arguments.len()),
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

    /// `IN (…)`, filled up to a power of two with repeats. `values` is not empty.
    pub fn among_values<'v>(self, values: impl ExactSizeIterator<Item: Encode<'v, Any> + Type<Any>> + Clone) -> Self {
        let length = values.len().next_power_of_two();
        values.cycle().take(length).fold(self.sql(" IN ("), Self::bind).sql(")")
    }

    /// Gives the number of rows changed.
    pub async fn execute(self, session: &mut Session) -> Result<u64, sqlx::Error> {
        let (sql, arguments) = self.finish()?;
        Ok(sqlx::query_with(sql, arguments).execute(session.connection()).await?.rows_affected())
    }

    pub async fn fetch<Row>(self, session: &mut Session) -> Result<Vec<Row>, sqlx::Error>
    where
        Row: for<'r> FromRow<'r, AnyRow> + Send + Unpin,
    {
        let (sql, arguments) = self.finish()?;
        sqlx::query_as_with(sql, arguments).fetch_all(session.connection()).await
    }

    fn finish(self) -> Result<(AssertSqlSafe<String>, AnyArguments), sqlx::Error> {
        match self.failure {
            Some(cause) => Err(sqlx::Error::Encode(cause)),
            None => Ok((AssertSqlSafe(self.sql), self.arguments)),
        }
    }
}
