//! Loading a manifest, whole or not at all. Parsing and comparing come before the transaction, so that a large
//! manifest does not hold up a stop.

use std::{mem, sync::Arc};

use serde_json::{Map, Value};
use tokio::task::spawn_blocking;
use tonic::Status;
use toolgate_clock::whole_ms;
use toolgate_ids::sha256;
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
    sha256: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Apply,
    DryRun,
}

impl Incoming {
    fn parse(source: &str) -> Result<Self, Status> {
        let mut manifest = Manifest::parse(source)
            .map_err(|problems| Status::invalid_argument(abridged(&problems.render("manifest"))))?;
        let tools = (mem::take(&mut manifest.tools), mem::take(&mut manifest.schemas));
        let without_tools = manifest.to_stored();
        (manifest.tools, manifest.schemas) = tools;
        let (tool_list, sha256) = (stored_tool_list(&manifest), hex::encode(sha256(source.as_bytes())));
        Ok(Self { whole: manifest.to_stored(), without_tools, tool_list, sha256, manifest })
    }
}

impl State {
    pub(crate) async fn apply(&self, actor: &Actor, source: String, mode: Mode) -> Result<ApplyReport> {
        let incoming = Arc::new(spawn_blocking(move || Incoming::parse(&source)).await??);
        if !actor.manages(&incoming.manifest.workspace) {
            return Err(Status::permission_denied("this manifest is for a workspace that you do not manage").into());
        }
        // The loop repeats only after another apply has succeeded, so racing applies all finish.
        loop {
            if let Some(report) = self.try_apply(actor, &incoming, mode).await? {
                return Ok(report);
            }
        }
    }

    /// Changes nothing, and gives `None`, if the stored manifest was replaced while it was being compared.
    async fn try_apply(&self, actor: &Actor, incoming: &Arc<Incoming>, mode: Mode) -> Result<Option<ApplyReport>> {
        let workspace = &incoming.manifest.workspace;
        let current = self.read_snapshot(workspace, 0).await?;
        let compared_revision = current.as_ref().map_or(0, |catalog| catalog.manifest_revision);
        let (difference, is_new) = compare(current.map(|catalog| catalog.manifest_json), incoming.clone()).await?;

        let mut change = self.change(actor, workspace).await?;
        let insert = sqlx::query("INSERT INTO workspaces (name) VALUES ($1) ON CONFLICT DO NOTHING");
        insert.bind(workspace).execute(change.sql()).await?;
        if change.lock_workspace().await?.cast_unsigned() != compared_revision {
            return Ok(None);
        }
        let (mut report, switches) = difference.against(&change.read_switches().await?);
        report.sha256.clone_from(&incoming.sha256);
        if mode == Mode::DryRun {
            return Ok(Some(report));
        }
        // The same manifest may still move a switch that someone has set against its `enabled`.
        if is_new || !switches.is_empty() {
            change.write_switches(&switches).await?;
            change.replace_manifest(incoming).await?;
            change.record("manifest.apply", details(&report));
        }
        change.commit().await?;
        Ok(Some(report))
    }
}

impl Change<'_> {
    async fn replace_manifest(&mut self, incoming: &Incoming) -> Result<()> {
        let Incoming { manifest, whole, without_tools, tool_list, .. } = incoming;
        let revision = self.revise_catalog().await?;
        let edition = manifest.edition.as_deref().unwrap_or_default();
        let groups_ttl = manifest.sign_up.as_ref().map_or(0, |sign_up| whole_ms(sign_up.groups_ttl)).cast_signed();
        let update =
            sqlx::query("UPDATE workspaces SET edition = $2, manifest_revision = $3, groups_ttl = $4 WHERE name = $1");
        update.bind(&manifest.workspace).bind(edition).bind(revision).bind(groups_ttl).execute(self.sql()).await?;
        let upsert = sqlx::query(
            "INSERT INTO manifests (workspace, without_tools, tool_list, whole, format) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (workspace) DO UPDATE SET without_tools = excluded.without_tools,
             tool_list = excluded.tool_list, whole = excluded.whole, format = excluded.format",
        );
        let upsert = upsert.bind(&manifest.workspace).bind(without_tools).bind(tool_list).bind(whole);
        upsert.bind(i64::from(manifest.format())).execute(self.sql()).await?;

        let retention = AuditRequest::set_retention(&manifest.workspace, &manifest.audit, revision.cast_unsigned());
        self.send_to_audit(retention);
        Ok(())
    }
}

/// Also says whether the manifest is another than the one that is stored.
async fn compare(stored: Option<String>, incoming: Arc<Incoming>) -> Result<(Difference, bool)> {
    spawn_blocking(move || {
        if stored.as_ref() == Some(&incoming.whole) {
            return Ok((Difference::between(Some(&incoming.manifest), &incoming.manifest), false));
        }
        let old = stored.as_deref().map(Manifest::from_stored).transpose().map_err(Failure::internal)?;
        Ok((Difference::between(old.as_ref(), &incoming.manifest), true))
    })
    .await?
}

/// The report as the log keeps it: a list that is cut short has its full length beside it.
fn details(report: &ApplyReport) -> Value {
    let mut details =
        Map::from_iter([("created".to_owned(), report.created.into()), ("sha256".into(), (*report.sha256).into())]);
    for (key, names) in [
        ("added", &report.added),
        ("changed", &report.changed),
        ("removed", &report.removed),
        ("switchedOff", &report.switched_off),
        ("switchedOn", &report.switched_on),
        ("changedSettings", &report.changed_settings),
        ("remarks", &report.remarks),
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
