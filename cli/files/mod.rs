//! Reads text files, and writes them atomically.

pub mod manifest;

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use toolgate_manifest::MAX_MANIFEST_BYTES;

/// A manifest, a file of cases or an OpenAPI document.
pub fn read_text(path: &Path) -> Result<String> {
    let name = path.display();
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_MANIFEST_BYTES as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {name}"))?;
    ensure!(bytes.len() <= MAX_MANIFEST_BYTES, "{name} is over the limit of {} MiB", MAX_MANIFEST_BYTES >> 20);
    String::from_utf8(bytes).with_context(|| format!("{name} must be saved as UTF-8"))
}

/// `None` if there is no such file.
pub fn read_line(file: &Path) -> Result<Option<String>> {
    match fs::read_to_string(file) {
        Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').trim().to_owned())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", file.display())),
    }
}

/// A generated secret, if its file exists.
pub fn read_secret(file: &Path) -> Result<Option<String>> {
    let secret = read_line(file)?;
    ensure!(secret.as_ref().is_none_or(|secret| secret.len() >= 32), "{} is cut short; restore it", file.display());
    Ok(secret)
}

/// Writes one line with mode 600. A reader, or a crash, finds all of it or none.
pub fn write_atomically(file: &Path, line: &str) -> Result<()> {
    let write = || -> io::Result<()> {
        let file = std::path::absolute(file)?;
        let folder = file.parent().unwrap_or(&file);
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(draft, "{line}")?;
        draft.as_file().sync_all()?;
        draft.persist(&file)?;
        File::open(folder)?.sync_all()
    };
    write().with_context(|| format!("cannot write {}", file.display()))
}
