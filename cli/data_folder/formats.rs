//! The format versions of stored data. All are checked before any is upgraded, so a refusal leaves everything as it was.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, de::DeserializeOwned};
use toolgate_store::Location;

use crate::files::read_line;

pub async fn refuse_newer_databases(location: &Location) -> Result<()> {
    for (service, steps) in [
        ("registry", toolgate_registry::MIGRATIONS),
        ("audit", toolgate_audit::MIGRATIONS),
        ("gating", toolgate_gating::MIGRATIONS),
        ("assistant", toolgate_assistant::MIGRATIONS),
    ] {
        toolgate_store::refuse_newer(location, service, steps).await?;
    }
    Ok(())
}

/// Reads a JSON file that has a `format` field, if it exists. A format above `known` is refused before the rest is
/// parsed.
pub fn read_versioned<T: DeserializeOwned>(file: &Path, known: u32) -> Result<Option<T>> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let Some(text) = read_line(file)? else { return Ok(None) };
    let damaged = || format!("{} is damaged; use another copy", file.display());
    let Versioned { format } = serde_json::from_str(&text).with_context(damaged)?;
    ensure!(
        format <= known,
        "{} is of format {format}, newer than this toolgate's {known}; upgrade toolgate",
        file.display()
    );
    serde_json::from_str(&text).with_context(damaged)
}
