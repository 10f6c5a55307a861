//! Where a database is. No message here repeats any part of a URL.

use std::{path::PathBuf, str::FromStr};

use sqlx::{ConnectOptions, mysql::MySqlConnectOptions, postgres::PgConnectOptions, sqlite::SqliteConnectOptions};
use toolgate_manifest::DatabaseAddress;
use toolgate_sql_guard::Dialect;
use url::Url;

/// The URL parameters that sqlx knows. It would log any other with its value, so others are dropped.
const POSTGRES_PARAMETERS: &str = "sslmode ssl-mode sslrootcert ssl-root-cert ssl-ca sslcert ssl-cert sslkey ssl-key \
                                   host hostaddr port dbname user password application_name options";

pub(super) enum Address {
    Postgres(Box<PgConnectOptions>),
    MySql(Box<MySqlConnectOptions>),
    Sqlite(PathBuf),
}

impl Address {
    pub fn of(address: &DatabaseAddress) -> Result<Self, String> {
        let name = match address {
            DatabaseAddress::SqliteFile(path) => return Ok(Self::Sqlite(path.clone())),
            DatabaseAddress::Variable(name) => name,
        };
        let url = std::env::var(name).map_err(|_| format!("{name} is not set; an operator can set it for gating"))?;
        Self::parse(url.trim()).ok_or_else(|| {
            format!(
                "{name} must hold a postgres://, mysql:// or sqlite: URL that names its database, with any special \
                 character of the password percent-encoded"
            )
        })
    }

    fn parse(text: &str) -> Option<Self> {
        let mut url = Url::parse(text).ok()?;
        match url.scheme() {
            "postgres" | "postgresql" => {
                let is_known =
                    |key: &str| key.starts_with("options[") || POSTGRES_PARAMETERS.split(' ').any(|known| known == key);
                let known: Vec<_> = url.query_pairs().into_owned().filter(|(key, _)| is_known(key)).collect();
                url.query_pairs_mut().clear().extend_pairs(known);
                let options = PgConnectOptions::from_url(&url).ok()?.disable_statement_logging();
                options.get_database().is_some().then(|| Self::Postgres(options.into()))
            }
            "mysql" | "mariadb" => {
                // In some other character sets, a backslash can be the second half of a letter.
                let options = MySqlConnectOptions::from_url(&url).ok()?.charset("utf8mb4").set_names(true);
                options.get_database().is_some().then(|| Self::MySql(options.disable_statement_logging().into()))
            }
            "sqlite" => Some(Self::Sqlite(SqliteConnectOptions::from_str(text).ok()?.get_filename().into())),
            _ => None,
        }
    }

    pub fn dialect(&self) -> Dialect {
        match self {
            Self::Postgres(_) => Dialect::Postgres,
            Self::MySql(_) => Dialect::MySql,
            Self::Sqlite(_) => Dialect::Sqlite,
        }
    }
}
