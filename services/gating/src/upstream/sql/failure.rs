//! What a caller may be told of a database's error: never the host, the account or the password.

use sqlx::{Error, mysql::MySqlDatabaseError};
use toolgate_policy::text::cut_short;

pub(super) enum Failure {
    /// Completes "… cannot be read: ".
    Unusable(String),
    /// The server's message about a statement.
    Rejected(String),
    BrokeOff,
    TimedOut,
}

impl Failure {
    /// The server's own message is left out, because it would name the account.
    pub fn connecting(error: Error) -> Self {
        Self::Unusable(match error {
            Error::Database(error) => {
                let code = error.code().unwrap_or_default();
                format!("it refused the connection (code {code}); check its name, the user and the password")
            }
            Error::Io(error) => format!("{}; check that it runs, and its address", error.kind()),
            Error::Tls(_) => "TLS failed; check its certificate and the URL's TLS settings".into(),
            _ => "no connection could be made; check the URL, and whether the server asks for TLS".into(),
        })
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let Error::Database(error) = error else {
            return Self::BrokeOff;
        };
        let mysql = error.try_downcast_ref::<MySqlDatabaseError>().map(MySqlDatabaseError::number);
        match (mysql, error.code().as_deref()) {
            // A time-out in MariaDB, MySQL, PostgreSQL and SQLite.
            (Some(1969 | 3024), _) | (None, Some("57014" | "9")) => Self::TimedOut,
            // MySQL writes an account as 'name'@'host', and names it in the error on a quota.
            (Some(number), _) if number == 1226 || error.message().contains("'@'") => {
                Self::Rejected(format!("toolgate's account may not read this (error {number})"))
            }
            _ => Self::Rejected(cut_short(error.message(), 300)),
        }
    }
}
