//! `toolgate check`: validates a manifest.

use std::path::Path;

use anyhow::Result;
use serde_json::json;

use crate::{files::manifest::ManifestFile, output, settings::Settings};

pub fn run(file: &Path, settings: &Settings) -> Result<()> {
    let manifest = ManifestFile::read(file)?.manifest;
    let (workspace, tools) = (&manifest.workspace, manifest.tools.len());
    let noun = if tools == 1 { "tool" } else { "tools" };
    let words = format!("{} is valid: workspace {workspace}, {tools} {noun}", file.display());
    output::result(settings, json!({ "workspace": workspace, "tools": tools }), &words)
}
