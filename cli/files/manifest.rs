//! Reads a manifest from disk and checks it, naming the file in every problem.

use std::path::Path;

use anyhow::{Result, anyhow};
use toolgate_manifest::Manifest;
use toolgate_sql_guard::is_protected;

use crate::{files::read_text, output};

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
        manifest.warnings().iter().for_each(|warning| output::note(&format!("{name}: {warning}")));
        Ok(Self { source, manifest })
    }
}
