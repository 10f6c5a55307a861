//! `toolgate audit key`, `checkpoint`, `export` and `verify`: proving the log.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use futures::StreamExt;
use serde_json::json;
use toolgate_proof::{Earlier, LatestEvent, PublicKey, StreamSummary, Summary, checkpoint_line};
use toolgate_proto::{ExportLogRequest, GetAuditKeyRequest, GetCheckpointsRequest, audit_service_server::AuditService};

use crate::{
    operate::connection::{Operator, failure},
    output,
    settings::Settings,
};

pub(super) async fn key(audit: &Operator, settings: &Settings) -> Result<()> {
    let key = audit.ask(AuditService::get_audit_key, GetAuditKeyRequest {}).await?.key;
    output::result(settings, json!({ "key": key }), &key)
}

pub(super) async fn checkpoint(audit: &Operator, workspace: String) -> Result<()> {
    let notes = audit.ask(AuditService::get_checkpoints, GetCheckpointsRequest { workspace }).await?.notes;
    notes.iter().try_for_each(|note| output::raw(checkpoint_line(note)))
}

pub(super) async fn export(audit: &Operator, workspace: String, action: Option<String>) -> Result<()> {
    let request = ExportLogRequest { workspace, action_id: action.unwrap_or_default() };
    let mut chunks = audit.ask(AuditService::export_log, request).await?;
    let mut has_begun = false;
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|status| failure(&audit.peer, &status));
        let chunk = if has_begun { chunk.context("the export is not complete") } else { chunk }?;
        output::bytes(&chunk.text)?;
        has_begun = true;
    }
    Ok(())
}

#[derive(Args)]
pub struct Verify {
    /// What `audit export` printed, or - for standard input
    file: PathBuf,
    /// What `audit key` printed, from a source that you trust
    // Parsed later, because clap's error would print a wrong value, which may be the secret key.
    #[arg(long, allow_hyphen_values = true)]
    key: String,
    /// Also prove that the log only grew since these checkpoints, or this export. May be repeated
    #[arg(long, value_name = "FILE")]
    since: Vec<PathBuf>,
}

impl Verify {
    pub fn run(&self, settings: &Settings) -> Result<()> {
        let key: PublicKey = self.key.parse().context("--key")?;
        let mut earlier = Earlier::default();
        for file in &self.since {
            earlier.read(open(file)?, &key).map_err(|flaw| anyhow!("{}, {flaw}", file.display()))?;
        }
        let summary = toolgate_proof::verify(open(&self.file)?, &key, &earlier);
        let summary = summary.map_err(|flaw| anyhow!("{}, {flaw}", self.file.display()))?;
        let (asked, found) = (settings.workspace(), &summary.workspace);
        ensure!(
            asked.is_empty() || asked == *found,
            "{} is an export of workspace {found}, but --workspace or TOOLGATE_WORKSPACE asks for {asked}",
            self.file.display()
        );
        output::result(settings, serde_json::to_value(&summary)?, &describe(&summary, !self.since.is_empty()))
    }
}

fn open(path: &Path) -> Result<Box<dyn BufRead>> {
    if path == "-" {
        return Ok(Box::new(io::stdin().lock()));
    }
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(Box::new(BufReader::with_capacity(1 << 16, file)))
}

fn describe(Summary { workspace, action, latest, time, events, streams }: &Summary, has_earlier: bool) -> String {
    let what = action.as_ref().map_or_else(|| "the log".into(), |id| format!("action {id}"));
    let mut text = format!("Verified {what} of workspace {workspace}, exported at {time}. Events: {events}");
    if let Some(LatestEvent { user, tool, status }) = latest {
        let [user, tool] = [user, tool].map(|name| toolgate_domain::spell_out_unseen(name));
        text += &format!("\n  user: {user}\n  tool: {tool}\n  last status: {status}");
    }
    for StreamSummary { stream, events, trimmed, earlier_checkpoints, compared, between_exports, .. } in streams {
        text += &format!("\n  {stream}: {events} kept, {trimmed} trimmed");
        if *compared > 0 {
            text += &format!("; it only grew (earlier checkpoints checked: {earlier_checkpoints})");
        } else if has_earlier {
            text += "; compared with nothing, as no earlier checkpoint covers any of its events";
        }
        if *between_exports > 0 {
            let (first, last) = (trimmed - between_exports, trimmed - 1);
            text += &format!(
                "\n    events {first} to {last} are in neither file: they were trimmed between the two exports"
            );
        }
    }
    text
}
