//! The people of a workspace.

use serde_json::json;
use tonic::Status;
use toolgate_proto::{
    AddUserRequest, AddUserResponse, ListUsersRequest, ListUsersResponse, SetUserDisabledRequest,
    SetUserDisabledResponse, User,
};
use toolgate_serving::clock::from_unix_ms;

use crate::{
    Records,
    actor::Actor,
    failure::Result,
    names::{check_text, check_user_name},
    paging::Page,
};

/// Selects a `Row`. Upstream names hold no line break, so one can separate them.
macro_rules! select_users {
    ($rest:literal) => {
        concat!(
            "SELECT workspace, name, admin, disabled, created_at, COALESCE((
                 SELECT string_agg(upstream, '\n' ORDER BY upstream) FROM credentials c
                 WHERE c.workspace = u.workspace AND c.user_name = u.name
             ), '') FROM users u ",
            $rest
        )
    };
}

type Row = (String, String, i64, i64, i64, String);

fn user_from((workspace, name, admin, disabled, created_at, upstreams): Row) -> User {
    User {
        workspace,
        name,
        admin: admin != 0,
        disabled: disabled != 0,
        create_time: Some(from_unix_ms(created_at).into()),
        credentials: upstreams.lines().map(str::to_owned).collect(),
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
        let AddUserRequest { workspace, name, admin } = request;
        check_user_name(&name)?;
        let workspace = self.managed_workspace(actor, &workspace).await?.name;
        let now = self.clock.now_ms();

        let mut change = self.change(actor, &workspace).await?;
        let insert = sqlx::query(
            "INSERT INTO users (workspace, name, admin, created_at) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
        );
        let added = insert.bind(&workspace).bind(&name).bind(i64::from(admin)).bind(now).execute(change.sql()).await?;
        if added.rows_affected() == 0 {
            return Err(Status::already_exists(format!("workspace `{workspace}` already has a user `{name}`")).into());
        }
        change.record("user.add", json!({ "user": name, "admin": admin }));
        change.commit_addition().await?;
        let create_time = Some(from_unix_ms(now).into());
        Ok(AddUserResponse { user: Some(User { workspace, name, admin, create_time, ..User::default() }) })
    }

    pub(crate) async fn list_users(&self, actor: &Actor, request: ListUsersRequest) -> Result<ListUsersResponse> {
        let page = Page::new(request.page_size, &request.page_token)?;
        let workspace = self.managed_workspace(actor, &request.workspace).await?.name;
        let select = sqlx::query_as(select_users!("WHERE workspace = $1 AND name > $2 ORDER BY name LIMIT $3"));
        let select = select.bind(workspace).bind(page.after).bind(page.rows_to_fetch());
        let mut users: Vec<_> = select.fetch_all(self.database.reader()).await?.into_iter().map(user_from).collect();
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

    pub(crate) async fn managed_user(&self, actor: &Actor, workspace: &str, name: &str) -> Result<User> {
        check_text("a user's name", name)?;
        let workspace = self.managed_workspace(actor, workspace).await?.name;
        let select = sqlx::query_as(select_users!("WHERE workspace = $1 AND name = $2"));
        let row = select.bind(&workspace).bind(name).fetch_optional(self.database.reader()).await?;
        Ok(row.map(user_from).ok_or_else(|| unknown_user(&workspace, name))?)
    }
}
