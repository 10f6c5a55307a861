//! `toolgate audit`: reading the action log.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{Args, Subcommand};
use serde_json::{Map, Value, json};
use toolgate_audit::action_json;
use toolgate_proto::{
    Action, ActionStatus, Event, GetActionHistoryRequest, ListActionsRequest, Named, Source, Timestamp,
    audit_service_server::AuditService,
};

use super::{Operator, follow::follow, proof, spreadsheet, workspace};
use crate::{
    args::Settings,
    environment::AUDIT_URL,
    output::{self, Row, time_cell, time_json},
    values,
};

const PAGE_SIZE: usize = 1000;
const DETAIL_CHARACTERS: usize = 100;

#[derive(Subcommand)]
pub enum Command {
    /// List actions, newest first
    List(Filters),
    /// Show one action in full, and each event in its history
    Show { id: String },
    /// Print the log as JSON Lines with signed checkpoints, for `audit verify`
    Export {
        /// Prove this action alone
        #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
        action: Option<String>,
    },
    /// Print signed checkpoints to keep elsewhere, for `audit verify --since`
    Checkpoint,
    /// Print the public key that signs the log
    Key,
    /// Check an export, with no server and no data folder
    Verify(Box<proof::Verify>),
}

#[derive(Args)]
pub struct Filters {
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    #[arg(long, value_parser = values::named::<ActionStatus>())]
    status: Option<ActionStatus>,
    /// A duration (2h), a date in UTC (2030-01-31) or an RFC 3339 time
    #[arg(long, value_name = "WHEN", value_parser = values::since)]
    since: Option<Timestamp>,
    /// How many actions to print at most
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: usize,
    /// Print CSV that is safe to open in a spreadsheet
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Print each event as it is appended, from now or from --since, until stopped
    #[arg(long, conflicts_with_all = ["limit", "csv"])]
    follow: bool,
    /// Keep the place in the log in this file, and go on from there at the next start
    #[arg(long, value_name = "FILE", requires = "follow")]
    cursor_file: Option<PathBuf>,
}

impl Command {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let connect = async || -> Result<_> {
            let audit = Operator::connect(AUDIT_URL, settings)?;
            choose_workspace(&audit, settings).await.map(|workspace| (audit, workspace))
        };
        match self {
            Self::Key => proof::key(&Operator::connect(AUDIT_URL, settings)?, settings).await,
            Self::Verify(verify) => verify.run(settings),
            Self::Checkpoint => {
                let (audit, workspace) = connect().await?;
                proof::checkpoint(&audit, workspace).await
            }
            Self::Export { action } => {
                let (audit, workspace) = connect().await?;
                proof::export(&audit, workspace, action).await
            }
            Self::List(filters) => {
                let (audit, workspace) = connect().await?;
                list(&audit, workspace, filters, settings).await
            }
            Self::Show { id } => {
                let (audit, workspace) = connect().await?;
                let request = GetActionHistoryRequest { workspace, id };
                show(&audit.ask(AuditService::get_action_history, request).await?.events, settings)
            }
        }
    }
}

/// Audit does not know which workspaces exist, and would answer a misspelt one with an empty log.
async fn choose_workspace(audit: &Operator, settings: &Settings) -> Result<String> {
    let asked = settings.workspace();
    let names: Vec<_> = match workspace::all(settings).await {
        Ok(all) => all.into_iter().map(|workspace| workspace.name).collect(),
        // The log stays readable while the registry is away.
        Err(_) if !asked.is_empty() => return Ok(asked),
        Err(error) => return Err(error.context("without --workspace, the registry has to name the workspace")),
    };
    if !asked.is_empty() && !names.contains(&asked) {
        // A workspace that was removed still has its log.
        let request = ListActionsRequest { workspace: asked.clone(), page_size: 1, ..Default::default() };
        if audit.ask(AuditService::list_actions, request).await.is_ok_and(|page| !page.actions.is_empty()) {
            return Ok(asked);
        }
    }
    match names.as_slice() {
        [] => bail!("there is no workspace yet; load a manifest with `toolgate apply FILE`"),
        [only] if asked.is_empty() => Ok(only.clone()),
        _ if asked.is_empty() => {
            bail!("there are several workspaces ({}); name one with --workspace", names.join(", "))
        }
        _ if names.contains(&asked) => Ok(asked),
        _ => bail!("there is no workspace {asked}; the workspaces are: {}", names.join(", ")),
    }
}

async fn list(audit: &Operator, workspace: String, filters: Filters, settings: &Settings) -> Result<()> {
    let mut request = ListActionsRequest {
        workspace,
        user: filters.user.unwrap_or_default(),
        tool: filters.tool.unwrap_or_default(),
        status: filters.status.unwrap_or_default().into(),
        since: filters.since,
        ..Default::default()
    };
    if filters.follow {
        return follow(request, filters.cursor_file.as_deref(), settings).await;
    }
    if filters.csv {
        spreadsheet::print_headings()?;
    }
    let (mut wanted, mut rows) = (filters.limit, Vec::new());
    while wanted > 0 {
        request.page_size = wanted.min(PAGE_SIZE).try_into()?;
        let page = audit.ask(AuditService::list_actions, request.clone()).await?;
        wanted = wanted.saturating_sub(page.actions.len());
        // A table needs every row for its widths. JSON and CSV go out as they come, however long the log.
        match settings.json {
            _ if filters.csv => page.actions.iter().try_for_each(spreadsheet::print_action)?,
            true => output::list(settings, &page.actions)?,
            false => rows.extend(page.actions.iter().map(Row::cells)),
        }
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            break;
        }
    }
    if !settings.json && !filters.csv {
        output::table(Action::HEADINGS, rows.into_iter())?;
    }
    if !settings.json && !request.page_token.is_empty() {
        output::note("There are older actions; raise --limit to see them.");
    }
    Ok(())
}

fn show(events: &[Event], settings: &Settings) -> Result<()> {
    let latest = events.last().and_then(|event| event.action.as_ref()).map(action_json);
    if let Some(Value::Object(fields)) = latest.filter(|_| !settings.json) {
        let rows = fields.into_iter().map(|(name, value)| match value {
            Value::String(text) => vec![name, text],
            Value::Null => vec![name, String::new()],
            other => vec![name, other.to_string()],
        });
        output::table(&["FIELD", "VALUE"], rows)?;
        output::raw("")?;
    }
    output::list(settings, events)
}

/// What an administrator's change was about. `audit show` has it in full.
fn details(action: &Action) -> String {
    if action.source() != Source::Admin {
        return String::new();
    }
    let fields: Map<_, _> = serde_json::from_str(&action.arguments_json).unwrap_or_default();
    let pairs = fields.iter().filter(|(_, value)| **value != "").map(|(name, value)| match value {
        Value::String(text) if !text.contains(' ') => format!("{name}={text}"),
        other => format!("{name}={other}"),
    });
    let whole = pairs.collect::<Vec<_>>().join(" ");
    let start: String = whole.chars().take(DETAIL_CHARACTERS).collect();
    if start == whole { whole } else { start + "…" }
}

impl Row for Action {
    const HEADINGS: &[&str] = &["TIME", "USER", "TOOL", "STATUS", "REASON", "SOURCE", "ID", "DETAILS"];

    fn cells(&self) -> Vec<String> {
        let reason = match self.count {
            0 | 1 => self.reason().name().to_owned(),
            count => format!("{} ({count} times)", self.reason().name()),
        };
        let (status, source) = (self.status().name(), self.source().name());
        [&*time_cell(self.time), &self.user, &self.tool, status, &reason, source, &self.id, &details(self)]
            .map(String::from)
            .into()
    }

    fn json(&self) -> Value {
        action_json(self)
    }
}

impl Row for Event {
    const HEADINGS: &[&str] = &["TIME", "STREAM", "SEQUENCE", "STATUS"];

    fn cells(&self) -> Vec<String> {
        let status = self.action.as_ref().map_or("", |action| action.status().name());
        vec![time_cell(self.time), self.stream().name().into(), self.sequence.to_string(), status.into()]
    }

    fn json(&self) -> Value {
        json!({
            "time": time_json(self.time),
            "stream": self.stream().name(),
            "sequence": self.sequence,
            "action": self.action.as_ref().map(action_json),
        })
    }
}
