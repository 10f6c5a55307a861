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

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Switch {
    pub position: Position,
    /// Whether the tool has left the manifest.
    pub removed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Position {
    On,
    /// A manifest has left it off, so `enabled: true` may switch it on.
    Off,
    /// A person or the gate has switched it off, which no manifest undoes.
    Stopped,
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
        change.lock_workspace().await?;
        let switches = change.read_switches().await?;
        let position =
            |name: &String| switches.get(name).filter(|switch| !switch.removed).map(|switch| switch.position);
        let unknown: Vec<_> = names.iter().filter(|name| position(name).is_none()).collect();
        if !unknown.is_empty() {
            return Err(Status::not_found(format!(
                "workspace `{workspace}` has no tool {}, so nothing was switched; `toolgate tool list` shows its tools",
                listed(unknown)
            ))
            .into());
        }

        let wanted = if enabled { Position::On } else { Position::Stopped };
        names.retain(|name| position(name) != Some(wanted));
        if !names.is_empty() {
            let switch = Switch { position: wanted, removed: false };
            change.write_switches(&names.iter().map(|name| (name.clone(), switch)).collect::<Vec<_>>()).await?;
            change.revise_catalog().await?;
        }
        // A long list takes several records, so that the log names every tool that anyone switched.
        for names in names.chunks(NAMES_PER_RECORD) {
            change.record(if enabled { "tool.enable" } else { "tool.disable" }, json!({ "tools": names }));
        }
        change.commit().await?;
        names.retain(|name| enabled || position(name) == Some(Position::On));
        Ok(names)
    }

    /// A tool that has left the manifest meanwhile is switched off too, so that it does not come back on.
    /// `action_id` is only quoted in the record. It is not parsed, so that a malformed one cannot block a stop.
    pub(crate) async fn trip_tool(&self, workspace: &str, tool: &str, action_id: &str) -> Result<()> {
        check_text("a tool's name", tool)?;
        check_text("an action's id", action_id)?;
        let workspace = self.managed_workspace(&Actor::Gate, workspace).await?.name;

        let mut change = self.change(&Actor::Gate, &workspace).await?;
        change.lock_workspace().await?;
        let unknown = || Status::not_found(format!("workspace `{workspace}` has no tool `{tool}`"));
        let switch = change.read_switches().await?.remove(tool).ok_or_else(unknown)?;
        if switch.position != Position::Stopped {
            change.write_switches(&[(tool.to_owned(), Switch { position: Position::Stopped, ..switch })]).await?;
            change.revise_catalog().await?;
            change.record("tool.disable", json!({ "tools": [tool], "action": action_id }));
        }
        change.commit().await
    }
}

impl Change<'_> {
    pub(super) async fn read_switches(&mut self) -> Result<HashMap<String, Switch>> {
        let select = sqlx::query_as("SELECT tool, enabled, may_enable, removed FROM switches WHERE workspace = $1");
        let rows: Vec<(String, i64, i64, i64)> = select.bind(self.workspace()).fetch_all(self.sql()).await?;
        let entry = |(tool, enabled, may_enable, removed)| {
            let position = match (enabled, may_enable) {
                (0, 0) => Position::Stopped,
                (0, _) => Position::Off,
                _ => Position::On,
            };
            (tool, Switch { position, removed: removed != 0 })
        };
        Ok(rows.into_iter().map(entry).collect())
    }

    pub(super) async fn write_switches(&mut self, switches: &[(String, Switch)]) -> Result<()> {
        for batch in switches.chunks(ROWS_PER_STATEMENT) {
            let row = |first: usize| format!("($1, ${first}, ${}, ${}, ${})", first + 1, first + 2, first + 3);
            let rows: Vec<_> = (2..).step_by(4).take(batch.len()).map(row).collect();
            let mut upsert = sqlx::query(AssertSqlSafe(format!(
                "INSERT INTO switches (workspace, tool, enabled, may_enable, removed) VALUES {}
                 ON CONFLICT (workspace, tool) DO UPDATE
                 SET enabled = excluded.enabled, may_enable = excluded.may_enable, removed = excluded.removed",
                rows.join(", ")
            )))
            .bind(self.workspace());
            for (tool, switch) in batch {
                let flags = [switch.position == Position::On, switch.position == Position::Off, switch.removed];
                upsert = flags.into_iter().fold(upsert.bind(tool), |upsert, flag| upsert.bind(i64::from(flag)));
            }
            upsert.execute(self.sql()).await?;
        }
        Ok(())
    }
}
