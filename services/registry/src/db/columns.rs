//! A row's columns by name, whether sqlx read it or, on a call's path, SQLite directly.

use std::{str::FromStr, time::SystemTime};

use rusqlite::types::FromSql;
use sqlx::{Any, Decode, Row, Type, any::AnyRow};
use toolgate_clock::from_unix_ms;
use toolgate_domain::{Scope, Surface, TokenKind};
use toolgate_ids::BadId;

pub(crate) trait Columns {
    fn column<T: FromSql + Type<Any> + for<'r> Decode<'r, Any>>(&self, name: &str) -> sqlx::Result<T>;

    fn text(&self, name: &str) -> sqlx::Result<&str>;

    /// NULL reads as empty text.
    fn text_or_empty(&self, name: &str) -> sqlx::Result<String> {
        Ok(self.column::<Option<String>>(name)?.unwrap_or_default())
    }

    fn id<T: FromStr<Err = BadId>>(&self, name: &str) -> sqlx::Result<T> {
        self.text(name)?.parse().map_err(sqlx::Error::decode)
    }

    fn time(&self, name: &str) -> sqlx::Result<SystemTime> {
        self.column(name).map(from_unix_ms)
    }

    fn optional_time(&self, name: &str) -> sqlx::Result<Option<SystemTime>> {
        Ok(self.column::<Option<i64>>(name)?.map(from_unix_ms))
    }

    fn scope(&self) -> sqlx::Result<Scope> {
        self.one_of("scope", &Scope::ALL, Scope::name)
    }

    fn surface(&self) -> sqlx::Result<Surface> {
        self.one_of("surface", &Surface::ALL, Surface::name)
    }

    fn token_kind(&self) -> sqlx::Result<TokenKind> {
        self.one_of("kind", &TokenKind::ALL, TokenKind::name)
    }

    /// Reads an enum that is stored by its name. An unknown name is an error.
    fn one_of<T: Copy>(&self, column: &str, all: &[T], name_of: fn(T) -> &'static str) -> sqlx::Result<T> {
        let name = self.text(column)?;
        let unknown = || sqlx::Error::Decode(format!("unknown {column} `{name}`").into());
        all.iter().copied().find(|&value| name_of(value) == name).ok_or_else(unknown)
    }
}

impl Columns for AnyRow {
    fn column<T: FromSql + Type<Any> + for<'r> Decode<'r, Any>>(&self, name: &str) -> sqlx::Result<T> {
        self.try_get(name)
    }

    fn text(&self, name: &str) -> sqlx::Result<&str> {
        self.try_get(name)
    }
}

impl Columns for rusqlite::Row<'_> {
    fn column<T: FromSql + Type<Any> + for<'r> Decode<'r, Any>>(&self, name: &str) -> sqlx::Result<T> {
        self.get(name).map_err(sqlx::Error::decode)
    }

    fn text(&self, name: &str) -> sqlx::Result<&str> {
        self.get_ref(name).map_err(sqlx::Error::decode)?.as_str().map_err(sqlx::Error::decode)
    }
}
