//! Why a store takes no write, in words that are safe to show to anyone.

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Trouble {
    #[error("is full")]
    Full,
    #[error("is read-only")]
    ReadOnly,
    #[error("is a standby")]
    Standby,
    #[error("does not answer")]
    NoAnswer,
}

impl From<&sqlx::Error> for Trouble {
    fn from(error: &sqlx::Error) -> Self {
        match error.as_database_error().and_then(|error| error.code()).as_deref() {
            Some("53100") => Self::Full,
            Some("25006") => Self::ReadOnly,
            // PostgreSQL's codes have five characters, and SQLite's are shorter numbers.
            Some(code) if code.len() < 5 => code.parse().map_or(Self::NoAnswer, Self::of_sqlite),
            _ => Self::NoAnswer,
        }
    }
}

impl From<&rusqlite::Error> for Trouble {
    fn from(error: &rusqlite::Error) -> Self {
        error.sqlite_error().map_or(Self::NoAnswer, |error| Self::of_sqlite(error.extended_code))
    }
}

impl From<&redis::RedisError> for Trouble {
    fn from(error: &redis::RedisError) -> Self {
        match error.code() {
            // With the second, Redis could not save to its disk.
            Some("OOM" | "MISCONF") => Self::Full,
            Some("READONLY" | "MASTERDOWN" | "NOREPLICAS") => Self::ReadOnly,
            _ => Self::NoAnswer,
        }
    }
}

impl Trouble {
    fn of_sqlite(code: i32) -> Self {
        use rusqlite::ffi::{SQLITE_FULL, SQLITE_IOERR_SHMSIZE, SQLITE_READONLY};
        match code {
            SQLITE_FULL | SQLITE_IOERR_SHMSIZE => Self::Full,
            _ if code & 0xff == SQLITE_READONLY => Self::ReadOnly,
            _ => Self::NoAnswer,
        }
    }
}
