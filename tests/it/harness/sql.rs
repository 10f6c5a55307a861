//! Direct SQL access to a store, bypassing its service.

use std::path::Path;

use sqlx::{AnyConnection, AssertSqlSafe, Connection};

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
