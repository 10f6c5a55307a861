//! The people of a workspace.

use std::time::SystemTime;

use serde_json::json;
use tonic::Status;
use toolgate_clock::from_unix_ms;
use toolgate_manifest::Manifest;

use crate::{
    actor::Actor,
    catalog::credential_origin,
    db::{Page, PageRequest},
    failure::Result,
    names::check_text,
    state::State,
};

pub(crate) struct User {
    pub workspace: String,
    pub name: String,
    pub admin: bool,
    pub disabled: bool,
    pub created_at: SystemTime,
    /// The upstreams for which a usable credential is stored.
    pub credentials: Vec<String>,
    /// The upstreams whose stored credential is not sent, because they have moved, are gone, or take none.
    pub stale_credentials: Vec<String>,
    pub subject: Option<Subject>,
}

/// Who a person is at an OpenID Connect provider.
#[derive(PartialEq)]
pub(crate) struct Subject {
    pub issuer: String,
    /// The `sub` claim.
    pub id: String,
}

/// Selects a `Row`. Upstream names and origins hold no white space, so white space separates them.
macro_rules! select_users {
    ($rest:literal) => {
        concat!(
            "SELECT workspace, name, admin, disabled, created_at, COALESCE((
                 SELECT string_agg(upstream || ' ' || origin, '\n' ORDER BY upstream) FROM credentials c
                 WHERE c.workspace = u.workspace AND c.user_name = u.name
             ), ''), COALESCE(issuer, ''), COALESCE(subject, '') FROM users u ",
            $rest
        )
    };
}

type Row = (String, String, i64, i64, i64, String, String, String);

fn user_from(
    (workspace, name, admin, disabled, created_at, stored, issuer, subject): Row,
    settings: &Manifest,
) -> User {
    let (mut credentials, mut stale_credentials) = (Vec::new(), Vec::new());
    for (upstream, origin) in stored.lines().filter_map(|line| line.split_once(' ')) {
        let is_usable = credential_origin(settings, upstream).is_some_and(|present| present == origin);
        if is_usable { &mut credentials } else { &mut stale_credentials }.push(upstream.to_owned());
    }
    User {
        workspace,
        name,
        admin: admin != 0,
        disabled: disabled != 0,
        created_at: from_unix_ms(created_at),
        credentials,
        stale_credentials,
        subject: (!subject.is_empty()).then_some(Subject { issuer, id: subject }),
    }
}

pub(super) fn unknown_user(workspace: &str, name: &str) -> Status {
    Status::not_found(format!("workspace `{workspace}` has no user `{name}`; `toolgate user list` shows its users"))
}

pub(super) fn disabled_user(name: &str) -> Status {
    Status::failed_precondition(format!("user `{name}` is disabled; `toolgate user enable` lets them go on"))
}

impl State {
    /// `name` has passed `check_user_name`.
    pub(crate) async fn add_user(
        &self,
        actor: &Actor,
        workspace: &str,
        name: String,
        admin: bool,
        subject: Option<Subject>,
    ) -> Result<User> {
        let workspace = self.managed_workspace(actor, workspace).await?.name;
        let now = self.clock.now_ms();

        let mut change = self.change(actor, &workspace).await?;
        let insert = sqlx::query(
            "INSERT INTO users (workspace, name, lower_case_name, admin, created_at) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT DO NOTHING",
        );
        let insert = insert.bind(&workspace).bind(&name).bind(name.to_lowercase());
        let added = insert.bind(i64::from(admin)).bind(now).execute(change.sql()).await?;
        if added.rows_affected() == 0 {
            let select = sqlx::query_scalar("SELECT name FROM users WHERE workspace = $1 AND lower_case_name = $2");
            let taken: String = select.bind(&workspace).bind(name.to_lowercase()).fetch_one(change.sql()).await?;
            let why = if taken == name { "" } else { ", and names must differ by more than case" };
            let words = format!("workspace `{workspace}` already has a user `{taken}`{why}");
            return Err(Status::already_exists(words).into());
        }
        change.record("user.add", json!({ "user": name, "admin": admin }));
        if subject.is_some() {
            change.set_subject(&name, subject.as_ref()).await?;
        }
        change.commit_addition().await?;
        let (created_at, credentials, stale_credentials) = (from_unix_ms(now), Vec::new(), Vec::new());
        Ok(User { workspace, name, admin, disabled: false, created_at, credentials, stale_credentials, subject })
    }

    pub(crate) async fn list_users(&self, actor: &Actor, workspace: &str, page: PageRequest<'_>) -> Result<Page<User>> {
        let workspace = self.managed_workspace(actor, workspace).await?.name;
        let select = sqlx::query_as(select_users!("WHERE workspace = $1 AND name > $2 ORDER BY name LIMIT $3"));
        let settings = self.settings(&workspace).await?;
        let select = select.bind(workspace).bind(page.after).bind(page.rows_to_fetch());
        let rows = select.fetch_all(self.database.reader()).await?;
        let users = rows.into_iter().map(|row| user_from(row, &settings)).collect();
        Ok(page.cut(users, |user| user.name.clone()))
    }

    pub(crate) async fn set_user_disabled(
        &self,
        actor: &Actor,
        workspace: &str,
        name: &str,
        disabled: bool,
    ) -> Result<User> {
        let user = self.managed_user(actor, workspace, name).await?;
        let mut change = self.change(actor, &user.workspace).await?;
        let update =
            sqlx::query("UPDATE users SET disabled = $3 WHERE workspace = $1 AND name = $2 AND disabled <> $3");
        let updated = update.bind(&user.workspace).bind(name).bind(i64::from(disabled)).execute(change.sql()).await?;
        if updated.rows_affected() > 0 {
            change.record(if disabled { "user.disable" } else { "user.enable" }, json!({ "user": name }));
        }
        change.commit().await?;
        Ok(User { disabled, ..user })
    }

    pub(crate) async fn set_user_role(&self, actor: &Actor, workspace: &str, name: &str, admin: bool) -> Result<User> {
        let user = self.managed_user(actor, workspace, name).await?;
        let mut change = self.change(actor, &user.workspace).await?;
        let update = sqlx::query("UPDATE users SET admin = $3 WHERE workspace = $1 AND name = $2 AND admin <> $3");
        let updated = update.bind(&user.workspace).bind(name).bind(i64::from(admin)).execute(change.sql()).await?;
        if updated.rows_affected() > 0 {
            change.record("user.role", json!({ "user": name, "admin": admin }));
        }
        change.commit().await?;
        Ok(User { admin, ..user })
    }

    pub(crate) async fn enabled_user(&self, actor: &Actor, workspace: &str, name: &str) -> Result<User> {
        let user = self.managed_user(actor, workspace, name).await?;
        if user.disabled { Err(disabled_user(name).into()) } else { Ok(user) }
    }

    pub(crate) async fn managed_user(&self, actor: &Actor, workspace: &str, name: &str) -> Result<User> {
        check_text("a user's name", name)?;
        let workspace = self.managed_workspace(actor, workspace).await?.name;
        let select = sqlx::query_as(select_users!("WHERE workspace = $1 AND name = $2"));
        let row = select.bind(&workspace).bind(name).fetch_optional(self.database.reader()).await?;
        Ok(user_from(row.ok_or_else(|| unknown_user(&workspace, name))?, &self.settings(&workspace).await?))
    }
}
