//! A service's SQLite file, as a whole: where it is, and a copy of it while it is in use.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use sqlx::Connection;

use crate::{Location, OpenError, target::Target};

pub fn database_file(folder: &Path, service: &str) -> PathBuf {
    folder.join(format!("{service}.db"))
}

/// Copies a database as it stands at one moment into the folder `to`. Writers do not wait for it.
pub async fn snapshot(from: &Path, service: &'static str, to: &Path) -> Result<(), OpenError> {
    let target = Target::new(&Location::Folder(from.into()), service, "ro")?;
    let mut connection = target.connect("").await?;
    let copy = async {
        let file = std::path::absolute(database_file(to, service))?;
        create_private(&file)?;
        let name = file.to_str().ok_or_else(|| io::Error::other("the copy's path is not UTF-8"))?;
        sqlx::query("VACUUM INTO $1").bind(name).execute(&mut connection).await?;
        connection.close().await
    };
    copy.await.map_err(|error| OpenError::Copy { store: target.store, cause: error.to_string() })
}

/// SQLite gives its journal files the mode of the database, so this keeps all three from other users.
pub(crate) fn create_private(file: &Path) -> io::Result<()> {
    // Closing any descriptor of a file drops the process's POSIX locks on it, so one that exists is not opened.
    if !file.exists() {
        let mut options = fs::OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.append(true).create(true).open(file)?;
    }
    Ok(())
}
