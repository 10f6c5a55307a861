//! Where a service's database is: a SQLite file in the data folder, or PostgreSQL.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use secrecy::SecretString;

#[derive(Clone, Debug)]
pub enum Location {
    /// The data folder, which holds one SQLite file per service.
    Folder(PathBuf),
    Postgres(SecretString),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Sqlite,
    Postgres,
}

pub fn database_file(folder: &Path, service: &str) -> PathBuf {
    folder.join(format!("{service}.db"))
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
