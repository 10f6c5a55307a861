//! `toolgate audit key`, `checkpoint`, `export` and `verify`: proving the log.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow};
use clap::Args;
use futures::StreamExt;
use serde_json::json;
use toolgate_proof::{Earlier, PublicKey, StreamSummary, Summary, checkpoint_line};
use toolgate_proto::{ExportLogRequest, GetAuditKeyRequest, GetCheckpointsRequest, audit_service_server::AuditService};

use super::{Operator, failure};
use crate::{args::Settings, output};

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
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|status| failure(&audit.peer, &status).context("the export is not complete"))?;
        output::bytes(&chunk.text)?;
    }
    Ok(())
}

#[derive(Args)]
pub struct Verify {
    /// What `audit export` printed, or - for standard input
    file: PathBuf,
    /// What `audit key` printed, from a source that you trust
    #[arg(long)]
    key: PublicKey,
    /// Also prove that the log only grew since these checkpoints, or this export. May be repeated
    #[arg(long, value_name = "FILE")]
    since: Vec<PathBuf>,
}

impl Verify {
    pub fn run(&self, settings: &Settings) -> Result<()> {
        let mut earlier = Earlier::default();
        for file in &self.since {
            earlier.read(open(file)?, &self.key).map_err(|flaw| anyhow!("{}, {flaw}", file.display()))?;
        }
        let summary = toolgate_proof::verify(open(&self.file)?, &self.key, &earlier);
        let summary = summary.map_err(|flaw| anyhow!("{}, {flaw}", self.file.display()))?;
        output::result(settings, serde_json::to_value(&summary)?, &describe(&summary))
    }
}

fn open(path: &Path) -> Result<Box<dyn BufRead>> {
    if path == "-" {
        return Ok(Box::new(io::stdin().lock()));
    }
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(Box::new(BufReader::with_capacity(1 << 16, file)))
}

fn describe(Summary { workspace, action, time, events, streams }: &Summary) -> String {
    let what = action.as_ref().map_or_else(|| "the log".into(), |id| format!("action {id}"));
    let mut text = format!("Verified {what} of workspace {workspace}, exported at {time}. Events: {events}");
    for StreamSummary { stream, events, trimmed, earlier_checkpoints, .. } in streams {
        text += &format!("\n  {stream}: {events} kept, {trimmed} trimmed");
        if *earlier_checkpoints > 0 {
            text += &format!("; it only grew (earlier checkpoints checked: {earlier_checkpoints})");
        }
    }
    text
}
