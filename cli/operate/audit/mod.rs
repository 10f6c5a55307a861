//! `toolgate audit`: reading the action log.

mod follow;
mod list;
mod proof;
mod rows;

use anyhow::{Result, bail};
use clap::Subcommand;
use toolgate_proto::{GetActionHistoryRequest, ListActionsRequest, audit_service_server::AuditService};

use super::{connection::Operator, workspace};
use crate::settings::{Settings, environment::AUDIT_URL};

#[derive(Subcommand)]
pub enum Command {
    /// List actions, newest first
    List(list::Filters),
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
                list::run(&audit, workspace, filters, settings).await
            }
            Self::Show { id } => {
                let (audit, workspace) = connect().await?;
                let request = GetActionHistoryRequest { workspace, id };
                rows::show(&audit.ask(AuditService::get_action_history, request).await?.events, settings)
            }
        }
    }
}

/// Audit does not know which workspaces exist, and would answer a misspelt one with an empty log.
async fn choose_workspace(audit: &Operator, settings: &Settings) -> Result<String> {
    let asked = settings.workspace();
    let names: Vec<_> = match workspace::all(settings).await {
        Ok(all) => all.into_iter().map(|workspace| workspace.name).collect(),
        // The log stays readable while the registry is down.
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
