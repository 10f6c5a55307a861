//! A workspace's manifest and switches as they stood at one moment, for gating and for operators.

use tonic::Status;
use toolgate_manifest::Manifest;

use super::workspaces::unknown_workspace;
use crate::{
    failure::{Failure, Result},
    names::check_text,
    state::State,
};

/// One statement, so that it sees one moment. Tool names hold no line break, so line breaks separate them.
const CATALOG: &str = "
    SELECT w.catalog_revision, w.manifest_revision, w.read_only, m.format,
           CASE WHEN w.manifest_revision = $2 THEN '' ELSE m.whole END,
           COALESCE((
               SELECT string_agg(tool, '\n' ORDER BY tool) FROM switches
               WHERE workspace = $1 AND enabled = 1 AND removed = 0
           ), '')
    FROM workspaces w JOIN manifests m ON m.workspace = w.name
    WHERE w.name = $1";

pub(crate) struct Snapshot {
    pub catalog_revision: u64,
    pub manifest_revision: u64,
    /// The manifest in its stored form. Empty if the caller already has this revision.
    pub manifest_json: String,
    pub enabled_tools: Vec<String>,
    pub read_only: bool,
    pub format: i64,
}

impl State {
    /// A reader of an older `format` gets nothing, because it would not enforce all of the manifest.
    pub(crate) async fn catalog(&self, workspace: &str, known_revision: u64, format: u32) -> Result<Snapshot> {
        check_text("a workspace's name", workspace)?;
        match self.read_snapshot(workspace, known_revision).await?.ok_or_else(|| unknown_workspace(workspace))? {
            catalog if catalog.format <= i64::from(format.max(1)) => Ok(catalog),
            _ => {
                Err(Status::failed_precondition("this manifest has keys that a newer gating enforces; upgrade it")
                    .into())
            }
        }
    }

    /// The workspace's manifest, without its tools.
    pub(crate) async fn settings(&self, workspace: &str) -> Result<Manifest> {
        let select = sqlx::query_scalar("SELECT without_tools FROM manifests WHERE workspace = $1");
        let stored: String = select.bind(workspace).fetch_one(self.database.reader()).await?;
        Manifest::from_stored(&stored).map_err(Failure::internal)
    }

    pub(super) async fn read_snapshot(&self, workspace: &str, known_revision: u64) -> Result<Option<Snapshot>> {
        let select = sqlx::query_as(CATALOG).bind(workspace).bind(known_revision.cast_signed());
        let row: Option<(i64, i64, i64, i64, String, String)> = select.fetch_optional(self.database.reader()).await?;
        Ok(row.map(|(catalog_revision, manifest_revision, read_only, format, manifest_json, enabled)| Snapshot {
            catalog_revision: catalog_revision.cast_unsigned(),
            manifest_revision: manifest_revision.cast_unsigned(),
            manifest_json,
            enabled_tools: enabled.lines().map(str::to_owned).collect(),
            read_only: read_only != 0,
            format,
        }))
    }
}
