//! Keeping the data: backups, the master key, format versions, and what earlier releases stored.

use std::{collections::BTreeMap, fs, path::Path};

mod backup;
mod formats;
mod releases;
mod rotation;

/// Each file's bytes, less those that SQLite keeps for readers.
fn files(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = folder.read_dir().unwrap().map(Result::unwrap);
    let files = entries.map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap()));
    files.filter(|(name, bytes)| !(name.ends_with("-shm") || name.ends_with("-wal") && bytes.is_empty())).collect()
}
