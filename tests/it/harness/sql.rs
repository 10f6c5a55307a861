//! Direct SQL access to a store, bypassing its service.

use std::path::Path;

use sqlx::{AnyConnection, AssertSqlSafe, Connection};

use super::{Stack, Topology};

impl Stack {
    /// The URL of a service's database, and what its tables' names begin with there.
    pub fn database_of(&self, service: &str) -> (String, String) {
        match self.topology {
            Topology::Embedded => (sqlite_url(&self.data_folder().join(format!("{service}.db"))), String::new()),
            Topology::Separate => (self.setting("DATABASE_URL").into(), format!("toolgate_{service}.")),
        }
    }
}

pub fn sqlite_url(file: &Path) -> String {
    format!("sqlite:{}", file.display())
}

pub async fn sql_connection(url: &str) -> AnyConnection {
    sqlx::any::install_default_drivers();
    AnyConnection::connect(url).await.unwrap()
}

pub async fn run_sql(url: &str, statements: &str) {
    let mut connection = sql_connection(url).await;
    sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut connection).await.unwrap();
    connection.close().await.unwrap();
}
