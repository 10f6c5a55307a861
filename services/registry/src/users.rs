//! The people of a workspace.

use serde_json::json;
use tonic::Status;
use toolgate_manifest::Manifest;
use toolgate_proto::{
    AddUserRequest, AddUserResponse, ListUsersRequest, ListUsersResponse, SetUserDisabledRequest,
    SetUserDisabledResponse, SetUserRoleRequest, SetUserRoleResponse, User,
};

use crate::{
    Records,
    actor::Actor,
    credentials::credential_origin,
    failure::Result,
    names::{check_text, check_user_name},
    paging::Page,
    tokens::timestamp,
};

/// Selects a `Row`. Upstream names and origins hold no white space, so that can separate them.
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
        create_time: Some(timestamp(created_at)),
        credentials,
        stale_credentials,
        issuer,
        subject,
    }
}

pub(crate) fn unknown_user(workspace: &str, name: &str) -> Status {
    Status::not_found(format!("workspace `{workspace}` has no user `{name}`; `toolgate user list` shows its users"))
}

pub(crate) fn disabled_user(name: &str) -> Status {
    Status::failed_precondition(format!("user `{name}` is disabled; `toolgate user enable` lets them go on"))
}

impl Records {
    pub(crate) async fn add_user(&self, actor: &Actor, request: AddUserRequest) -> Result<AddUserResponse> {
        let AddUserRequest { workspace, name, admin, subject } = request;
        check_user_name(&name)?;
        let issuer = self.issuer_of(&subject)?;
        let workspace = self.managed_workspace(actor, &workspace).await?.name;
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
        if !subject.is_empty() {
            change.set_subject(&name, &issuer, &subject).await?;
        }
        change.commit_addition().await?;
        let create_time = Some(timestamp(now));
        Ok(AddUserResponse {
            user: Some(User { workspace, name, admin, create_time, issuer, subject, ..User::default() }),
        })
    }

    pub(crate) async fn list_users(&self, actor: &Actor, request: ListUsersRequest) -> Result<ListUsersResponse> {
        let page = Page::new(request.page_size, &request.page_token)?;
        let workspace = self.managed_workspace(actor, &request.workspace).await?.name;
        let select = sqlx::query_as(select_users!("WHERE workspace = $1 AND name > $2 ORDER BY name LIMIT $3"));
        let settings = self.settings(&workspace).await?;
        let select = select.bind(workspace).bind(page.after).bind(page.rows_to_fetch());
        let rows = select.fetch_all(self.database.reader()).await?;
        let mut users: Vec<_> = rows.into_iter().map(|row| user_from(row, &settings)).collect();
        let next_page_token = page.cut(&mut users, |user| &user.name);
        Ok(ListUsersResponse { users, next_page_token })
    }

    pub(crate) async fn set_user_disabled(
        &self,
        actor: &Actor,
        request: SetUserDisabledRequest,
    ) -> Result<SetUserDisabledResponse> {
        let SetUserDisabledRequest { workspace, name, disabled } = request;
        let user = self.managed_user(actor, &workspace, &name).await?;
        let mut change = self.change(actor, &user.workspace).await?;
        let update =
            sqlx::query("UPDATE users SET disabled = $3 WHERE workspace = $1 AND name = $2 AND disabled <> $3");
        let updated = update.bind(&user.workspace).bind(&name).bind(i64::from(disabled)).execute(change.sql()).await?;
        if updated.rows_affected() > 0 {
            change.record(if disabled { "user.disable" } else { "user.enable" }, json!({ "user": name }));
        }
        change.commit().await?;
        Ok(SetUserDisabledResponse { user: Some(User { disabled, ..user }) })
    }

    pub(crate) async fn set_user_role(
        &self,
        actor: &Actor,
        request: SetUserRoleRequest,
    ) -> Result<SetUserRoleResponse> {
        let SetUserRoleRequest { workspace, name, admin } = request;
        let user = self.managed_user(actor, &workspace, &name).await?;
        let mut change = self.change(actor, &user.workspace).await?;
        let update = sqlx::query("UPDATE users SET admin = $3 WHERE workspace = $1 AND name = $2 AND admin <> $3");
        let updated = update.bind(&user.workspace).bind(&name).bind(i64::from(admin)).execute(change.sql()).await?;
        if updated.rows_affected() > 0 {
            change.record("user.role", json!({ "user": name, "admin": admin }));
        }
        change.commit().await?;
        Ok(SetUserRoleResponse { user: Some(User { admin, ..user }) })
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
