//! A row's columns by name, whether sqlx read it or, on a call's path, SQLite directly.

use rusqlite::types::FromSql;
use sqlx::{Any, Decode, Row, Type, any::AnyRow};
use toolgate_proto::Named;

pub(crate) trait Columns {
    fn column<T: FromSql + Type<Any> + for<'r> Decode<'r, Any>>(&self, name: &str) -> sqlx::Result<T>;

    /// The wire number of an enum that is stored by its name.
    fn named<T: Named + Into<i32>>(&self, column: &str) -> sqlx::Result<i32> {
        let name: String = self.column(column)?;
        let unknown = || sqlx::Error::Decode(format!("unknown {column} `{name}`").into());
        T::from_name(&name).map(Into::into).ok_or_else(unknown)
    }
}

impl Columns for AnyRow {
    fn column<T: FromSql + Type<Any> + for<'r> Decode<'r, Any>>(&self, name: &str) -> sqlx::Result<T> {
        self.try_get(name)
    }
}

impl Columns for rusqlite::Row<'_> {
    fn column<T: FromSql + Type<Any> + for<'r> Decode<'r, Any>>(&self, name: &str) -> sqlx::Result<T> {
        self.get(name).map_err(|error| sqlx::Error::Decode(error.into()))
    }
}
