//! `toolgate serve all`: starts an installation, and applies the manifest before anyone is served.

use std::path::Path;

use anyhow::Result;
use toolgate_rpc::Shutdown;

use crate::{
    demo,
    files::manifest::ManifestFile,
    operate::workspace::describe_changes,
    output,
    runtime::{
        installation::{Installation, Stores},
        process::Process,
    },
    settings::Settings,
};

pub async fn start(manifest: Option<&Path>, settings: &Settings, shutdown: Shutdown) -> Result<Process> {
    let manifest = manifest.map(ManifestFile::read).transpose()?;
    let installation = Installation::start(Stores::from_environment()?, settings, shutdown).await?;
    demo::retire_tokens(&installation, &settings.data).await?;
    if let Some(file) = manifest {
        output::note(&describe_changes(&installation.apply(file.source).await?, false));
    }
    Ok(installation.process)
}
