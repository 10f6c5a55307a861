//! App keys. One mints short-lived assistant tokens for the users of its workspace, and does nothing else.

use std::time::{Duration, SystemTime};

use serde_json::json;
use sqlx::any::AnyRow;
use tonic::Status;
use toolgate_clock::from_unix_ms;
use toolgate_domain::{Scope, Surface, TokenKind};
use toolgate_ids::{AppKeyId, USER_TOKEN_PREFIX};

use super::SignIn;
use crate::{
    actor::Actor,
    db::{Columns, Page, PageRequest},
    failure::Result,
    limits::Limit,
    names::check_text,
    people::{IssuedToken, NewToken, Parent},
    secrets::digest,
};

const KEY_PREFIX: &str = "tga_";
const PER_KEY: Limit = Limit { what: "tokens from this app key", count: 1200, per: Duration::from_mins(1) };
const PER_USER: Limit = Limit { what: "tokens for this user", count: 60, per: Duration::from_mins(1) };

pub(crate) struct AppKey {
    pub id: AppKeyId,
    pub workspace: String,
    pub label: String,
    pub created_at: SystemTime,
    pub revoked_at: Option<SystemTime>,
}

impl SignIn {
    /// Also returns the key's text, which is not stored.
    pub(crate) async fn create_app_key(&self, actor: &Actor, workspace: &str, label: &str) -> Result<(AppKey, String)> {
        check_text("an app key's label", label)?;
        let workspace = self.state.managed_workspace(actor, workspace).await?.name;
        let secret = self.state.new_secret(KEY_PREFIX);
        let mut change = self.state.change(actor, &workspace).await?;
        let insert = sqlx::query(
            "INSERT INTO app_keys (sha256, id, workspace, label, created_at) VALUES ($1, $2, $3, $4, $5) RETURNING *",
        );
        let insert = insert.bind(digest(&secret)).bind(AppKeyId::new(self.state.clock.now()).to_string());
        let insert = insert.bind(&workspace).bind(label).bind(self.state.clock.now_ms());
        let key = key_from(&insert.fetch_one(change.sql()).await?)?;
        change.record("app_key.create", json!({ "appKey": key.id.to_string(), "label": key.label }));
        change.commit_addition().await?;
        Ok((key, secret))
    }

    pub(crate) async fn list_app_keys(
        &self,
        actor: &Actor,
        workspace: &str,
        page: PageRequest<'_>,
    ) -> Result<Page<AppKey>> {
        let workspace = self.state.managed_workspace(actor, workspace).await?.name;
        let select = sqlx::query("SELECT * FROM app_keys WHERE workspace = $1 AND id > $2 ORDER BY id LIMIT $3");
        let select = select.bind(workspace).bind(page.after).bind(page.rows_to_fetch());
        let rows = select.fetch_all(self.state.database.reader()).await?;
        let app_keys = rows.iter().map(key_from).collect::<sqlx::Result<_>>()?;
        Ok(page.cut(app_keys, |key| key.id.to_string()))
    }

    /// An empty `workspace` means any.
    pub(crate) async fn revoke_app_key(&self, actor: &Actor, workspace: &str, id: AppKeyId) -> Result<AppKey> {
        let id = id.to_string();
        let select = sqlx::query("SELECT * FROM app_keys WHERE id = $1 AND $2 IN ('', workspace)");
        let row = select.bind(&id).bind(workspace).fetch_optional(self.state.database.reader()).await?;
        let mut key = key_from(&row.ok_or_else(unknown_app_key)?)?;

        let now = self.state.clock.now_ms();
        let mut change = self.state.change(actor, &key.workspace).await?;
        let update = sqlx::query("UPDATE app_keys SET revoked_at = $2 WHERE id = $1 AND revoked_at IS NULL");
        if update.bind(&id).bind(now).execute(change.sql()).await?.rows_affected() > 0 {
            sqlx::query("DELETE FROM tokens WHERE parent_id = $1").bind(&id).execute(change.sql()).await?;
            change.record("app_key.revoke", json!({ "appKey": id }));
        }
        change.commit().await?;
        key.revoked_at.get_or_insert(from_unix_ms(now));
        Ok(key)
    }

    pub(crate) async fn live_app_key(&self, secret: &str) -> Result<AppKey> {
        let select = sqlx::query("SELECT * FROM app_keys WHERE sha256 = $1 AND revoked_at IS NULL");
        let row = self
            .state
            .find_presented(secret, select.bind(digest(secret)).fetch_optional(self.state.database.reader()))
            .await?;
        Ok(key_from(&row.ok_or_else(no_key)?)?)
    }

    pub(crate) async fn mint(&self, key: &AppKey, user: &str, scope: Scope, lifetime: Duration) -> Result<IssuedToken> {
        check_text("a user's name", user)?;
        let id = key.id.to_string();
        // The user's limit is checked first, so that one busy page cannot use up the whole app's limit.
        self.state.limits.take(&PER_USER, &format!("{id}/{user}")).await?;
        self.state.limits.take(&PER_KEY, &id).await?;
        let actor = Actor::Person { workspace: key.workspace.clone(), user: user.to_owned() };
        let user = self.state.enabled_user(&actor, &key.workspace, user).await?;
        let secret = self.state.new_secret(USER_TOKEN_PREFIX);
        let token = NewToken {
            secret: &secret,
            user: &user.name,
            kind: TokenKind::App,
            scope,
            surface: Surface::Assistant,
            label: &key.label,
            lifetime,
            parent: Some(Parent::AppKey(key.id)),
            kept_for: Some(self.state.settings(&key.workspace).await?.limits.approval_ttl),
        };

        let mut change = self.state.change(&actor, &key.workspace).await?;
        // Locks the key, so that a revocation either comes first or sees this token.
        let lock = sqlx::query("UPDATE app_keys SET label = label WHERE id = $1 AND revoked_at IS NULL");
        if lock.bind(&id).execute(change.sql()).await?.rows_affected() == 0 {
            return Err(no_key().into());
        }
        let token = change.add_token(token).await?;
        let details = json!({ "token": token.id.to_string(), "appKey": id, "scope": scope.name() });
        change.record_routine("token.mint", details);
        change.commit_addition().await?;
        Ok(IssuedToken { token, secret, user_is_admin: user.admin })
    }
}

pub(crate) fn unknown_app_key() -> Status {
    Status::not_found("no app key has this id; `toolgate app-key list` shows ids, which start `key_`")
}

fn no_key() -> Status {
    Status::unauthenticated("this method takes a live app key; `toolgate app-key create` makes one")
}

fn key_from(row: &AnyRow) -> sqlx::Result<AppKey> {
    Ok(AppKey {
        id: row.id("id")?,
        workspace: row.column("workspace")?,
        label: row.column("label")?,
        created_at: row.time("created_at")?,
        revoked_at: row.optional_time("revoked_at")?,
    })
}
