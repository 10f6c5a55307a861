//! `toolgate audit list`: the actions that pass some filters, as a table, JSON Lines or CSV.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use clap::{Args, builder::NonEmptyStringValueParser};
use toolgate_proto::{Action, ActionStatus, ListActionsRequest, Timestamp, audit_service_server::AuditService};

use super::follow::follow;
use crate::{
    operate::connection::Operator,
    output::{self, Row},
    settings::{Settings, values},
};

const PAGE_SIZE: usize = 1000;

#[derive(Args)]
pub struct Filters {
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// `approved` also finds what was approved and then failed
    #[arg(long, value_parser = values::named::<ActionStatus>())]
    status: Option<ActionStatus>,
    /// Only what was aimed at this path or below it, in any case of letters
    #[arg(long, value_name = "PATH", value_parser = NonEmptyStringValueParser::new())]
    target: Option<String>,
    /// Only calls that were sent or parked to change something
    #[arg(long)]
    changes: bool,
    /// Only what this person approved, alone or with others
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    approved_by: Option<String>,
    /// A duration (2h), a date in UTC (2030-01-31) or an RFC 3339 time
    #[arg(long, value_name = "WHEN", value_parser = values::since)]
    since: Option<Timestamp>,
    /// Only what began before this, written like --since
    #[arg(long, value_name = "WHEN", value_parser = values::since, conflicts_with = "follow")]
    until: Option<Timestamp>,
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

pub(super) async fn run(audit: &Operator, workspace: String, filters: Filters, settings: &Settings) -> Result<()> {
    let mut request = ListActionsRequest {
        workspace,
        user: filters.user.unwrap_or_default(),
        tool: filters.tool.unwrap_or_default(),
        status: filters.status.unwrap_or_default().into(),
        target: filters.target.unwrap_or_default(),
        changes: filters.changes,
        approved_by: filters.approved_by.unwrap_or_default(),
        since: filters.since,
        until: filters.until,
        ..Default::default()
    };
    toolgate_audit::check_terms(&request).map_err(|status| anyhow!("--{}", status.message()))?;
    let is_backwards = request.since.zip(request.until).is_some_and(|(since, until)| since.seconds > until.seconds);
    ensure!(!is_backwards, "--since is later than --until; swap them");
    if filters.follow {
        return follow(request, filters.cursor_file.as_deref(), settings).await;
    }
    let (mut wanted, mut rows) = (filters.limit, Vec::new());
    while wanted > 0 {
        request.page_size = wanted.min(PAGE_SIZE).try_into()?;
        let page = audit.ask(AuditService::list_actions, request.clone()).await?;
        wanted = wanted.saturating_sub(page.actions.len());
        // A table needs every row for its widths. JSON and CSV go out as they come, however long the log.
        match settings.json {
            _ if filters.csv => {
                let rows = String::from_utf8(toolgate_audit::to_csv(&page.actions, request.page_token.is_empty())?)?;
                rows.lines().try_for_each(output::raw)?;
            }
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
