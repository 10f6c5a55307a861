//! How each server reads names and literals.

use sqlparser::{
    ast::Ident,
    dialect::{MySqlDialect, PostgreSqlDialect, SQLiteDialect},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Postgres,
    /// MySQL or MariaDB.
    MySql,
    Sqlite,
}

impl Dialect {
    pub(crate) fn grammar(self) -> &'static dyn sqlparser::dialect::Dialect {
        match self {
            Self::Postgres => &PostgreSqlDialect {},
            Self::MySql => &MySqlDialect {},
            Self::Sqlite => &SQLiteDialect {},
        }
    }

    /// The name that the server would look up.
    pub(crate) fn fold(self, Ident { value, quote_style, span: _ }: &Ident) -> String {
        if self == Self::Postgres && quote_style.is_none() { value.to_ascii_lowercase() } else { value.clone() }
    }

    /// In double quotes, SQLite would take a misspelt column for text, and so would MySQL any name.
    pub(crate) fn name(self, name: &str) -> String {
        match self {
            Self::Postgres => format!("\"{}\"", name.replace('"', "\"\"")),
            Self::MySql | Self::Sqlite => format!("`{}`", name.replace('`', "``")),
        }
    }

    /// Quotes are doubled and backslashes come in pairs, so the literal ends here under any setting of the server.
    pub fn text(self, text: &str) -> String {
        let text = text.replace('\'', "''");
        match self {
            Self::Postgres if text.contains('\\') => format!("E'{}'", text.replace('\\', r"\\")),
            Self::MySql => format!("'{}'", text.replace('\\', r"\\")),
            Self::Postgres | Self::Sqlite => format!("'{text}'"),
        }
    }
}
