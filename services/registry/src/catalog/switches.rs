//! Each tool's switch. Switches are state, kept apart from the manifest, and setting one never reads the manifest.

use std::collections::{HashMap, HashSet};

use serde_json::json;
use sqlx::AssertSqlSafe;
use tonic::Status;

use crate::{
    actor::Actor,
    change::{Change, NAMES_PER_RECORD},
    failure::Result,
    names::{check_text, listed},
    state::State,
};

const ROWS_PER_STATEMENT: usize = 100;

#[derive(Clone, Copy)]
pub(super) struct Switch {
    pub enabled: bool,
    /// Whether the tool has left the manifest.
    pub removed: bool,
}

impl State {
    /// Returns the tools that were not already in that position.
    pub(crate) async fn set_tool_switches(
        &self,
        actor: &Actor,
        workspace: &str,
        mut names: Vec<String>,
        enabled: bool,
    ) -> Result<Vec<String>> {
        if names.is_empty() {
            return Err(Status::invalid_argument("name at least one tool; `toolgate tool list` shows them").into());
        }
        names.iter().try_for_each(|name| check_text("a tool's name", name))?;
        let mut seen = HashSet::new();
        names.retain(|name| seen.insert(name.clone()));
        let workspace = self.managed_workspace(actor, workspace).await?.name;

        let mut change = self.change(actor, &workspace).await?;
        change.lock_catalog().await?;
        let switches = change.read_switches().await?;
        let position = |name: &String| switches.get(name).filter(|switch| !switch.removed).map(|switch| switch.enabled);
        let unknown: Vec<_> = names.iter().filter(|name| position(name).is_none()).collect();
        if !unknown.is_empty() {
            return Err(Status::not_found(format!(
                "workspace `{workspace}` has no tool {}, so nothing was switched; `toolgate tool list` shows its tools",
                listed(unknown)
            ))
            .into());
        }

        names.retain(|name| position(name) != Some(enabled));
        if !names.is_empty() {
            let switch = Switch { enabled, removed: false };
            change.write_switches(&names.iter().map(|name| (name.clone(), switch)).collect::<Vec<_>>()).await?;
            change.revise_catalog().await?;
        }
        // A long list takes several records, so that the log names every tool that anyone switched.
        for names in names.chunks(NAMES_PER_RECORD) {
            change.record(if enabled { "tool.enable" } else { "tool.disable" }, json!({ "tools": names }));
        }
        change.commit().await?;
        Ok(names)
    }

    /// A tool that has left the manifest meanwhile is switched off too, so that it does not come back on.
    /// `action_id` is only quoted in the record. It is not parsed, so that a malformed one cannot block a stop.
    pub(crate) async fn trip_tool(&self, workspace: &str, tool: &str, action_id: &str) -> Result<()> {
        check_text("a tool's name", tool)?;
        check_text("an action's id", action_id)?;
        let workspace = self.managed_workspace(&Actor::Gate, workspace).await?.name;

        let mut change = self.change(&Actor::Gate, &workspace).await?;
        change.lock_catalog().await?;
        let unknown = || Status::not_found(format!("workspace `{workspace}` has no tool `{tool}`"));
        let switch = change.read_switches().await?.remove(tool).ok_or_else(unknown)?;
        if switch.enabled {
            change.write_switches(&[(tool.to_owned(), Switch { enabled: false, ..switch })]).await?;
            change.revise_catalog().await?;
            change.record("tool.disable", json!({ "tools": [tool], "action": action_id }));
        }
        change.commit().await
    }
}

impl Change<'_> {
    pub(super) async fn read_switches(&mut self) -> Result<HashMap<String, Switch>> {
        let select = sqlx::query_as("SELECT tool, enabled, removed FROM switches WHERE workspace = $1");
        let rows: Vec<(String, i64, i64)> = select.bind(self.workspace()).fetch_all(self.sql()).await?;
        let entry = |(tool, enabled, removed)| (tool, Switch { enabled: enabled != 0, removed: removed != 0 });
        Ok(rows.into_iter().map(entry).collect())
    }

    pub(super) async fn write_switches(&mut self, switches: &[(String, Switch)]) -> Result<()> {
        for batch in switches.chunks(ROWS_PER_STATEMENT) {
            let row = |first: usize| format!("($1, ${first}, ${}, ${})", first + 1, first + 2);
            let rows: Vec<_> = (2..).step_by(3).take(batch.len()).map(row).collect();
            let mut upsert = sqlx::query(AssertSqlSafe(format!(
                "INSERT INTO switches (workspace, tool, enabled, removed) VALUES {}
                 ON CONFLICT (workspace, tool) DO UPDATE SET enabled = excluded.enabled, removed = excluded.removed",
                rows.join(", ")
            )))
            .bind(self.workspace());
            for (tool, switch) in batch {
                upsert = upsert.bind(tool).bind(i64::from(switch.enabled)).bind(i64::from(switch.removed));
            }
            upsert.execute(self.sql()).await?;
        }
        Ok(())
    }
}
