//! Reads a manifest from disk and checks it, naming the file in every problem.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result, anyhow, ensure};
use toolgate_manifest::{MAX_MANIFEST_BYTES, Manifest};
use toolgate_sql_guard::is_protected;

use crate::output;

pub struct ManifestFile {
    pub source: String,
    pub manifest: Manifest,
}

impl ManifestFile {
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let source = read_text(path)?;
        let manifest = Manifest::parse(&source)
            .map_err(|problems| anyhow!("{name} is not a valid manifest\n{}", problems.render(&name)))?;
        for (database, settings) in &manifest.sources.databases {
            for table in settings.tables.iter().filter(|table| is_protected(table)) {
                output::note(&format!(
                    "{name}: database `{database}`: the table `{table}` is protected, and stays closed although it is \
                     listed; remove it, or list a view of its harmless columns under another name"
                ));
            }
        }
        Ok(Self { source, manifest })
    }
}

pub fn read_text(path: &Path) -> Result<String> {
    let name = path.display();
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_MANIFEST_BYTES as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {name}"))?;
    ensure!(bytes.len() <= MAX_MANIFEST_BYTES, "{name} is over the limit of {} MiB", MAX_MANIFEST_BYTES >> 20);
    String::from_utf8(bytes).with_context(|| format!("{name} must be saved as UTF-8"))
}
