//! Commands on a workspace as a whole: `apply`, `workspace` and `read-only`.

use std::path::Path;

use anyhow::{Result, ensure};
use clap::{Subcommand, ValueEnum};
use serde_json::{Value, json};
use toolgate_proto::{
    ApplyManifestRequest, ApplyManifestResponse, ListWorkspacesRequest, PlanManifestRequest, RemoveWorkspaceRequest,
    SetReadOnlyRequest, Workspace, registry_service_server::RegistryService,
};

use super::connection::Operator;
use crate::{
    files::manifest::ManifestFile,
    output::{self, Row, on_off},
    settings::Settings,
};

#[derive(Subcommand)]
pub enum Command {
    /// List the workspaces
    List,
    /// Remove a workspace for good, with its tools, people, tokens and credentials; its log stays
    Remove { name: String },
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum OnOff {
    On,
    Off,
}

impl Command {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        match self {
            Self::List => output::list(settings, &all(settings).await?),
            Self::Remove { name } => {
                let request = RemoveWorkspaceRequest { name: name.clone() };
                Operator::registry(settings)?.ask(RegistryService::remove_workspace, request).await?;
                let words =
                    format!("Removed workspace {name}; `toolgate audit list --workspace {name}` still shows its log");
                output::result(settings, json!({ "name": name, "removed": true }), &words)
            }
        }
    }
}

pub(super) async fn all(settings: &Settings) -> Result<Vec<Workspace>> {
    Ok(Operator::registry(settings)?.ask(RegistryService::list_workspaces, ListWorkspacesRequest {}).await?.workspaces)
}

pub async fn apply(file: &Path, dry_run: bool, settings: &Settings) -> Result<()> {
    let ManifestFile { source, manifest } = ManifestFile::read(file)?;
    let (named, asked) = (manifest.workspace, settings.workspace());
    ensure!(
        asked.is_empty() || asked == named,
        "{} is for workspace {named}, but --workspace or TOOLGATE_WORKSPACE says {asked}, so nothing was applied; \
         correct one of them",
        file.display()
    );
    let registry = Operator::registry(settings)?;
    let applied = if dry_run {
        let plan = registry.ask(RegistryService::plan_manifest, PlanManifestRequest { manifest: source });
        plan.await?.changes.unwrap_or_default()
    } else {
        registry.ask(RegistryService::apply_manifest, ApplyManifestRequest { manifest: source }).await?
    };
    let json = json!({
        "workspace": applied.workspace,
        "created": applied.created,
        "added": applied.added,
        "changed": applied.changed,
        "removed": applied.removed,
        "switchedOff": applied.switched_off,
        "switchedOn": applied.switched_on,
        "keptOff": applied.kept_off,
        "changedSettings": applied.changed_settings,
        "movedUpstreams": applied.moved_upstreams,
        "remarks": applied.remarks,
        "sha256": applied.sha256,
        "dryRun": dry_run,
    });
    output::result(settings, json, &describe_changes(&applied, dry_run))
}

pub fn describe_changes(applied: &ApplyManifestResponse, dry_run: bool) -> String {
    let kinds = [
        ("added", &applied.added),
        ("changed", &applied.changed),
        ("removed", &applied.removed),
        ("switched on", &applied.switched_on),
        ("switched off, by `enabled` or because what they do or who can call them has changed", &applied.switched_off),
        ("settings changed", &applied.changed_settings),
        ("moved, so stored credentials no longer apply and people must connect again", &applied.moved_upstreams),
    ];
    let changes = kinds.iter().filter(|(_, names)| !names.is_empty());
    let lines: String = changes.map(|(kind, names)| format!("\n  {kind}: {}", names.join(", "))).collect();
    let state = match (applied.created, lines.is_empty()) {
        (true, _) => "created",
        (false, true) => "unchanged",
        (false, false) => "updated",
    };
    let mut words = format!("Workspace {} {}{state}{lines}", applied.workspace, if dry_run { "would be " } else { "" });
    words.extend(applied.remarks.iter().map(|remark| format!("\n  {remark}")));
    if !applied.kept_off.is_empty() {
        let names = applied.kept_off.join(", ");
        words +=
            &format!("\n  kept off despite `enabled: true`, until `toolgate tool enable` ends their stop: {names}");
    }
    if dry_run { words + "\nThis was a dry run, so nothing has changed." } else { words }
}

pub async fn set_read_only(position: OnOff, settings: &Settings) -> Result<()> {
    let request = SetReadOnlyRequest { workspace: settings.workspace(), read_only: position == OnOff::On };
    let answer = Operator::registry(settings)?.ask(RegistryService::set_read_only, request).await?;
    let workspace = answer.workspace.unwrap_or_default();
    let words = format!("Read-only mode is {} in {}", on_off(workspace.read_only), workspace.name);
    output::result(settings, workspace.json(), &words)
}

impl Row for Workspace {
    const HEADINGS: &[&str] = &["NAME", "EDITION", "READ-ONLY"];

    fn cells(&self) -> Vec<String> {
        vec![self.name.clone(), self.edition.clone(), on_off(self.read_only).into()]
    }

    fn json(&self) -> Value {
        json!({ "name": self.name, "edition": self.edition, "readOnly": self.read_only })
    }
}
