//! Loading a manifest, whole or not at all. Parsing and comparing come before the transaction, so that a large
//! manifest does not hold up a stop.

use std::{mem, sync::Arc};

use serde_json::{Map, Value};
use tokio::task::spawn_blocking;
use tonic::Status;
use toolgate_manifest::Manifest;

use super::{
    difference::{ApplyReport, Difference},
    switch_list::stored_tool_list,
};
use crate::{
    actor::Actor,
    change::{Change, NAMES_PER_RECORD},
    failure::{Failure, Result},
    outbox::AuditRequest,
    state::State,
};

/// A checked manifest, with the forms in which it is stored.
struct Incoming {
    manifest: Manifest,
    whole: String,
    without_tools: String,
    tool_list: Vec<u8>,
}

impl Incoming {
    fn parse(source: &str) -> Result<Self, Status> {
        let mut manifest = Manifest::parse(source)
            .map_err(|problems| Status::invalid_argument(abridged(&problems.render("manifest"))))?;
        let tools = (mem::take(&mut manifest.tools), mem::take(&mut manifest.schemas));
        let without_tools = manifest.to_stored();
        (manifest.tools, manifest.schemas) = tools;
        Ok(Self { whole: manifest.to_stored(), without_tools, tool_list: stored_tool_list(&manifest), manifest })
    }
}

impl State {
    pub(crate) async fn apply(&self, actor: &Actor, source: String) -> Result<ApplyReport> {
        let incoming = Arc::new(spawn_blocking(move || Incoming::parse(&source)).await??);
        if !actor.manages(&incoming.manifest.workspace) {
            return Err(Status::permission_denied("this manifest is for a workspace that you do not manage").into());
        }
        // The loop repeats only after another apply has succeeded, so racing applies all finish.
        loop {
            if let Some(report) = self.try_apply(actor, &incoming).await? {
                return Ok(report);
            }
        }
    }

    /// Changes nothing, and gives `None`, if the stored manifest was replaced while it was being compared.
    async fn try_apply(&self, actor: &Actor, incoming: &Arc<Incoming>) -> Result<Option<ApplyReport>> {
        let workspace = &incoming.manifest.workspace;
        let current = self.read_snapshot(workspace, 0).await?;
        let compared_revision = current.as_ref().map_or(0, |catalog| catalog.manifest_revision);
        let difference = compare(current.map(|catalog| catalog.manifest_json), incoming.clone()).await?;

        let mut change = self.change(actor, workspace).await?;
        let insert = sqlx::query("INSERT INTO workspaces (name) VALUES ($1) ON CONFLICT DO NOTHING");
        insert.bind(workspace).execute(change.sql()).await?;
        if change.lock_catalog().await?.cast_unsigned() != compared_revision {
            return Ok(None);
        }
        let report = match difference {
            Some(difference) => change.replace_manifest(incoming, difference).await?,
            None => ApplyReport { workspace: workspace.clone(), ..ApplyReport::default() },
        };
        change.commit().await?;
        Ok(Some(report))
    }
}

impl Change<'_> {
    async fn replace_manifest(&mut self, incoming: &Incoming, difference: Difference) -> Result<ApplyReport> {
        let Incoming { manifest, whole, without_tools, tool_list } = incoming;
        let (report, switches) = difference.against(&self.read_switches().await?);
        self.write_switches(&switches).await?;

        let revision = self.revise_catalog().await?;
        let edition = manifest.edition.as_deref().unwrap_or_default();
        let update = sqlx::query("UPDATE workspaces SET edition = $2, manifest_revision = $3 WHERE name = $1");
        update.bind(&manifest.workspace).bind(edition).bind(revision).execute(self.sql()).await?;
        let upsert = sqlx::query(
            "INSERT INTO manifests (workspace, without_tools, tool_list, whole) VALUES ($1, $2, $3, $4)
             ON CONFLICT (workspace) DO UPDATE
             SET without_tools = excluded.without_tools, tool_list = excluded.tool_list, whole = excluded.whole",
        );
        upsert.bind(&manifest.workspace).bind(without_tools).bind(tool_list).bind(whole).execute(self.sql()).await?;

        let retention = AuditRequest::set_retention(&manifest.workspace, &manifest.audit, revision.cast_unsigned());
        self.send_to_audit(retention);
        self.record("manifest.apply", details(&report));
        Ok(report)
    }
}

/// `None` if the manifest is the one that is stored.
async fn compare(stored: Option<String>, incoming: Arc<Incoming>) -> Result<Option<Difference>> {
    spawn_blocking(move || {
        if stored.as_ref() == Some(&incoming.whole) {
            return Ok(None);
        }
        let old = stored.as_deref().map(Manifest::from_stored).transpose().map_err(Failure::internal)?;
        Ok(Some(Difference::between(old.as_ref(), &incoming.manifest)))
    })
    .await?
}

/// The report as the log keeps it: a list that is cut short has its full length beside it.
fn details(report: &ApplyReport) -> Value {
    let mut details = Map::from_iter([("created".to_owned(), report.created.into())]);
    for (key, names) in [
        ("added", &report.added),
        ("changed", &report.changed),
        ("removed", &report.removed),
        ("switchedOff", &report.switched_off),
        ("changedSettings", &report.changed_settings),
        ("movedUpstreams", &report.moved_upstreams),
    ] {
        if !names.is_empty() {
            details.insert(key.to_owned(), names.iter().take(NAMES_PER_RECORD).cloned().collect());
        }
        if names.len() > NAMES_PER_RECORD {
            details.insert(format!("{key}Count"), names.len().into());
        }
    }
    details.into()
}

/// A status travels in a header, percent-encoded, and clients drop one that is much over 8 KiB.
fn abridged(problems: &str) -> String {
    const MAX_BYTES: usize = 2500;
    match problems.get(..problems.floor_char_boundary(MAX_BYTES)) {
        Some(start) if start.len() < problems.len() => format!("{start}…\n`toolgate check FILE` lists every mistake"),
        _ => problems.to_owned(),
    }
}
