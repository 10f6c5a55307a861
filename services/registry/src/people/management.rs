//! What an operator changes about a user: adding and removing them, and their state, role, groups and owner.

use std::collections::BTreeSet;

use serde_json::json;
use tonic::Status;

use super::users::{Stop, Subject, User, unknown_user};
use crate::{
    actor::Actor,
    change::{Change, NAMES_PER_RECORD},
    failure::Result,
    names::{check_text, listed},
    state::State,
};

/// An owner's list of parked calls takes a query for each.
const AGENTS_PER_OWNER: i64 = 50;

pub(crate) struct NewUser {
    /// It has passed `check_user_name`.
    pub name: String,
    pub admin: bool,
    pub subject: Option<Subject>,
    pub groups: Vec<String>,
    pub owner: Option<String>,
}

impl State {
    pub(crate) async fn add_user(&self, actor: &Actor, workspace: &str, new: NewUser) -> Result<User> {
        let workspace = self.managed_workspace(actor, workspace).await?.name;
        let groups = self.checked_groups(&workspace, new.groups).await?;
        if let Some(owner) = &new.owner {
            self.enabled_person(actor, &workspace, owner).await?;
            if new.subject.is_some() {
                return Err(Status::invalid_argument("an agent cannot sign in, so it has no subject").into());
            }
        }

        let mut change = self.change(actor, &workspace).await?;
        change.insert_user(&new.name, new.admin, "").await?;
        if new.subject.is_some() {
            change.set_subject(&new.name, new.subject.as_ref()).await?;
        }
        if !groups.is_empty() {
            change.set_groups(&new.name, Some(&groups)).await?;
        }
        if let Some(owner) = &new.owner {
            change.set_owner(&new.name, owner).await?;
        }
        change.commit_addition().await?;
        self.managed_user(actor, &workspace, &new.name).await
    }

    pub(crate) async fn remove_user(&self, actor: &Actor, workspace: &str, name: &str) -> Result<()> {
        let workspace = self.managed_user(actor, workspace, name).await?.workspace;
        let mut change = self.change(actor, &workspace).await?;
        change.lock_workspace().await?;
        if !change.delete_user(name).await? {
            return Err(unknown_user(&workspace, name).into());
        }
        change.commit().await
    }

    pub(crate) async fn set_user_disabled(&self, actor: &Actor, workspace: &str, name: &str, on: bool) -> Result<User> {
        if matches!(actor, Actor::Person { user, .. } if user == name) {
            return Err(Status::failed_precondition("you cannot disable yourself; ask another administrator").into());
        }
        let workspace = self.managed_user(actor, workspace, name).await?.workspace;
        let mut change = self.change(actor, &workspace).await?;
        change.set_stop(name, Stop::Disabled, on).await?;
        change.commit().await?;
        self.managed_user(actor, &workspace, name).await
    }

    pub(crate) async fn set_user_role(&self, actor: &Actor, workspace: &str, name: &str, admin: bool) -> Result<User> {
        let workspace = self.managed_user(actor, workspace, name).await?.workspace;
        let mut change = self.change(actor, &workspace).await?;
        let update = sqlx::query("UPDATE users SET admin = $3 WHERE workspace = $1 AND name = $2 AND admin <> $3");
        if update.bind(&workspace).bind(name).bind(i64::from(admin)).execute(change.sql()).await?.rows_affected() > 0 {
            change.record("user.role", json!({ "user": name, "admin": admin }));
        }
        change.commit().await?;
        self.managed_user(actor, &workspace, name).await
    }

    /// `None` lets claims count again.
    pub(crate) async fn set_user_groups(
        &self,
        actor: &Actor,
        workspace: &str,
        name: &str,
        groups: Option<Vec<String>>,
    ) -> Result<User> {
        let workspace = self.managed_user(actor, workspace, name).await?.workspace;
        let groups = match groups {
            Some(groups) => Some(self.checked_groups(&workspace, groups).await?),
            None => None,
        };
        let mut change = self.change(actor, &workspace).await?;
        change.set_groups(name, groups.as_deref()).await?;
        change.commit().await?;
        self.managed_user(actor, &workspace, name).await
    }

    pub(crate) async fn set_agent_owner(
        &self,
        actor: &Actor,
        workspace: &str,
        name: &str,
        owner: &str,
    ) -> Result<User> {
        let User { workspace, owner: Some(_), .. } = self.managed_user(actor, workspace, name).await? else {
            return Err(Status::failed_precondition(format!("`{name}` is a person, and so has no owner")).into());
        };
        self.enabled_person(actor, &workspace, owner).await?;
        let mut change = self.change(actor, &workspace).await?;
        change.set_owner(name, owner).await?;
        change.commit().await?;
        self.managed_user(actor, &workspace, name).await
    }

    /// In order, and each once. If the manifest lists groups, any other name is taken for a slip.
    async fn checked_groups(&self, workspace: &str, groups: Vec<String>) -> Result<Vec<String>> {
        let groups = Vec::from_iter(BTreeSet::from_iter(groups));
        if groups.is_empty() {
            return Ok(groups);
        }
        if groups.len() > NAMES_PER_RECORD {
            return Err(Status::invalid_argument(format!("give a user at most {NAMES_PER_RECORD} groups")).into());
        }
        let known = self.settings(workspace).await?.groups;
        for group in &groups {
            check_text("a group's name", group)?;
            if group.is_empty() || group.trim() != group {
                return Err(
                    Status::invalid_argument("a group's name cannot be empty, or have a space at either end").into()
                );
            }
            if !known.is_empty() && !known.lists(group) {
                let known = listed(known.0.keys());
                return Err(Status::not_found(format!("the manifest lists no group `{group}`; it has {known}")).into());
            }
        }
        Ok(groups)
    }
}

impl Change<'_> {
    pub(crate) async fn set_stop(&mut self, user: &str, stop: Stop, on: bool) -> Result<()> {
        let update = sqlx::query(
            "UPDATE users SET disabled = disabled - (disabled & $3) + $4
             WHERE workspace = $1 AND name = $2 AND (disabled & $3) <> $4",
        );
        let update = update.bind(self.workspace()).bind(user).bind(stop as i64).bind(if on { stop as i64 } else { 0 });
        if update.execute(self.sql()).await?.rows_affected() > 0 {
            self.record(if on { "user.disable" } else { "user.enable" }, json!({ "user": user }));
        }
        Ok(())
    }

    async fn set_groups(&mut self, user: &str, groups: Option<&[String]>) -> Result<()> {
        // No list of names is a lone line break, so that stands for NULL.
        let update = sqlx::query(
            "UPDATE users SET operator_groups = NULLIF($3, '\n')
             WHERE workspace = $1 AND name = $2 AND COALESCE(operator_groups, '\n') <> $3",
        );
        let stored = groups.map_or("\n".into(), |groups| groups.join("\n"));
        if update.bind(self.workspace()).bind(user).bind(stored).execute(self.sql()).await?.rows_affected() > 0 {
            self.record("user.groups", json!({ "user": user, "groups": groups }));
        }
        Ok(())
    }

    async fn set_owner(&mut self, agent: &str, owner: &str) -> Result<()> {
        self.lock_workspace().await?;
        let others =
            sqlx::query_scalar("SELECT COUNT(*) FROM users WHERE workspace = $1 AND owner = $2 AND name <> $3");
        let others: i64 = others.bind(self.workspace()).bind(owner).bind(agent).fetch_one(self.sql()).await?;
        if others >= AGENTS_PER_OWNER {
            let words = format!("a person owns at most {AGENTS_PER_OWNER} agents; choose another owner");
            return Err(Status::failed_precondition(words).into());
        }
        let update = sqlx::query("UPDATE users SET owner = $3 WHERE workspace = $1 AND name = $2");
        update.bind(self.workspace()).bind(agent).bind(owner).execute(self.sql()).await?;
        self.record("user.owner", json!({ "user": agent, "owner": owner }));
        Ok(())
    }
}
