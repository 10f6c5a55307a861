//! Getting the log out, and keeping the data: backups, the master key and format versions.

use std::{collections::BTreeMap, fs, path::Path};

use sqlx::{AnyConnection, AssertSqlSafe, Connection};

mod backup;
mod follow;
mod formats;
mod rotation;

/// Each file's bytes, less those that SQLite keeps for readers.
fn files(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = folder.read_dir().unwrap().map(Result::unwrap);
    let files = entries.map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap()));
    files.filter(|(name, bytes)| !(name.ends_with("-shm") || name.ends_with("-wal") && bytes.is_empty())).collect()
}

async fn connect(url: &str) -> AnyConnection {
    sqlx::any::install_default_drivers();
    AnyConnection::connect(url).await.unwrap()
}

async fn run_sql(url: &str, sql: &str) {
    let mut connection = connect(url).await;
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
    connection.close().await.unwrap();
}

fn sqlite(file: &Path) -> String {
    format!("sqlite:{}", file.display())
}
