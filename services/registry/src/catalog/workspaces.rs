//! Workspaces: finding the one that a request means, its read-only mode, and removing it.

use serde_json::json;
use tonic::Status;

use crate::{
    actor::Actor,
    failure::Result,
    names::{check_text, listed},
    state::State,
};

#[derive(Clone)]
pub(crate) struct Workspace {
    pub name: String,
    pub edition: String,
    pub read_only: bool,
}

pub(super) fn unknown_workspace(name: &str) -> Status {
    Status::not_found(format!("there is no workspace `{name}`; `toolgate workspace list` shows them"))
}

impl State {
    pub(crate) async fn list_workspaces(&self, actor: &Actor) -> Result<Vec<Workspace>> {
        self.workspaces("", |name| actor.manages(name)).await
    }

    /// The workspace that a request means, among those that its actor manages.
    pub(crate) async fn managed_workspace(&self, actor: &Actor, name: &str) -> Result<Workspace> {
        self.find_workspace(name, |workspace| actor.manages(workspace)).await
    }

    /// An empty `name` means the only workspace in reach.
    pub(crate) async fn find_workspace(&self, name: &str, in_reach: impl Fn(&str) -> bool) -> Result<Workspace> {
        check_text("a workspace's name", name)?;
        let refusal = match self.workspaces(name, in_reach).await?.as_slice() {
            [only] => return Ok(only.clone()),
            [] if name.is_empty() => {
                Status::failed_precondition("there is no workspace yet; load a manifest with `toolgate apply FILE`")
            }
            [] => unknown_workspace(name),
            several => Status::failed_precondition(format!(
                "there are several workspaces ({}); choose one with --workspace",
                listed(several.iter().map(|workspace| &workspace.name))
            )),
        };
        Err(refusal.into())
    }

    pub(crate) async fn set_read_only(&self, actor: &Actor, workspace: &str, read_only: bool) -> Result<Workspace> {
        let workspace = self.managed_workspace(actor, workspace).await?;
        let mut change = self.change(actor, &workspace.name).await?;
        let update = sqlx::query("UPDATE workspaces SET read_only = $2 WHERE name = $1 AND read_only <> $2");
        let updated = update.bind(&workspace.name).bind(i64::from(read_only)).execute(change.sql()).await?;
        if updated.rows_affected() > 0 {
            change.revise_catalog().await?;
            let kind = if read_only { "read_only.on" } else { "read_only.off" };
            change.record(kind, json!({ "readOnly": read_only }));
        }
        change.commit().await?;
        Ok(Workspace { read_only, ..workspace })
    }

    pub(crate) async fn remove_workspace(&self, actor: &Actor, name: &str) -> Result<()> {
        if name.is_empty() {
            return Err(Status::invalid_argument("name the workspace to remove").into());
        }
        let name = self.managed_workspace(actor, name).await?.name;
        let mut change = self.change(actor, &name).await?;
        let deleted = sqlx::query("DELETE FROM workspaces WHERE name = $1").bind(&name).execute(change.sql()).await?;
        if deleted.rows_affected() > 0 {
            change.record("workspace.remove", json!({ "workspace": name }));
        }
        change.commit().await
    }

    async fn workspaces(&self, name: &str, in_reach: impl Fn(&str) -> bool) -> Result<Vec<Workspace>> {
        let select =
            sqlx::query_as("SELECT name, edition, read_only FROM workspaces WHERE $1 IN ('', name) ORDER BY name");
        let rows: Vec<(String, String, i64)> = select.bind(name).fetch_all(self.database.reader()).await?;
        let reached = rows.into_iter().filter(|(name, ..)| in_reach(name));
        Ok(reached.map(|(name, edition, read_only)| Workspace { name, edition, read_only: read_only != 0 }).collect())
    }
}
