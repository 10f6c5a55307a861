//! App keys. One mints short-lived assistant tokens for the users of its workspace, and does nothing else.

use std::time::Duration;

use serde_json::json;
use sqlx::{Row, any::AnyRow};
use tonic::Status;
use toolgate_ids::{AppKeyId, USER_TOKEN_PREFIX};
use toolgate_proto::{self as pb, AppKey, Named, Scope, Surface, TokenKind};

use crate::{
    Records,
    actor::Actor,
    failure::Result,
    limits::Limit,
    names::check_text,
    paging::Page,
    presented::digest,
    tokens::{NewToken, chosen_lifetime, chosen_scope, timestamp},
};

const KEY_PREFIX: &str = "tga_";
const DEFAULT_LIFETIME: Duration = Duration::from_mins(15);
const MAX_LIFETIME: Duration = Duration::from_hours(1);
const PER_KEY: Limit = Limit { what: "tokens from this app key", count: 1200, per: Duration::from_mins(1) };
const PER_USER: Limit = Limit { what: "tokens for this user", count: 60, per: Duration::from_mins(1) };

impl Records {
    pub(super) async fn create_app_key(
        &self,
        actor: &Actor,
        request: pb::CreateAppKeyRequest,
    ) -> Result<pb::CreateAppKeyResponse> {
        check_text("an app key's label", &request.label)?;
        let workspace = self.managed_workspace(actor, &request.workspace).await?.name;
        let secret = self.new_secret(KEY_PREFIX);
        let mut change = self.change(actor, &workspace).await?;
        let insert = sqlx::query(
            "INSERT INTO app_keys (sha256, id, workspace, label, created_at) VALUES ($1, $2, $3, $4, $5) RETURNING *",
        );
        let insert = insert.bind(digest(&secret)).bind(AppKeyId::new(self.clock.now()).to_string());
        let insert = insert.bind(&workspace).bind(&request.label).bind(self.clock.now_ms());
        let key = key_from(&insert.fetch_one(change.sql()).await?)?;
        change.record("app_key.create", json!({ "appKey": key.id, "label": key.label }));
        change.commit_addition().await?;
        Ok(pb::CreateAppKeyResponse { app_key: Some(key), secret })
    }

    pub(super) async fn list_app_keys(
        &self,
        actor: &Actor,
        request: pb::ListAppKeysRequest,
    ) -> Result<pb::ListAppKeysResponse> {
        let page = Page::new(request.page_size, &request.page_token)?;
        let workspace = self.managed_workspace(actor, &request.workspace).await?.name;
        let select = sqlx::query("SELECT * FROM app_keys WHERE workspace = $1 AND id > $2 ORDER BY id LIMIT $3");
        let select = select.bind(workspace).bind(page.after).bind(page.rows_to_fetch());
        let rows = select.fetch_all(self.database.reader()).await?;
        let mut app_keys = rows.iter().map(key_from).collect::<sqlx::Result<_>>()?;
        let next_page_token = page.cut(&mut app_keys, |key| &key.id);
        Ok(pb::ListAppKeysResponse { app_keys, next_page_token })
    }

    pub(super) async fn revoke_app_key(
        &self,
        actor: &Actor,
        request: pb::RevokeAppKeyRequest,
    ) -> Result<pb::RevokeAppKeyResponse> {
        check_text("an app key's id", &request.id)?;
        check_text("a workspace's name", &request.workspace)?;
        let select = sqlx::query("SELECT * FROM app_keys WHERE id = $1 AND $2 IN ('', workspace)");
        let row = select.bind(&request.id).bind(&request.workspace).fetch_optional(self.database.reader()).await?;
        let unknown = "no app key has this id; `toolgate app-key list` shows ids, which start `key_`";
        let mut key = key_from(&row.ok_or_else(|| Status::not_found(unknown))?)?;

        let now = self.clock.now_ms();
        let mut change = self.change(actor, &key.workspace).await?;
        let update = sqlx::query("UPDATE app_keys SET revoked_at = $2 WHERE id = $1 AND revoked_at IS NULL");
        if update.bind(&key.id).bind(now).execute(change.sql()).await?.rows_affected() > 0 {
            sqlx::query("DELETE FROM tokens WHERE parent_id = $1").bind(&key.id).execute(change.sql()).await?;
            change.record("app_key.revoke", json!({ "appKey": key.id }));
        }
        change.commit().await?;
        key.revoke_time.get_or_insert(timestamp(now));
        Ok(pb::RevokeAppKeyResponse { app_key: Some(key) })
    }

    pub(super) async fn live_app_key(&self, secret: &str) -> Result<AppKey> {
        let select = sqlx::query("SELECT * FROM app_keys WHERE sha256 = $1 AND revoked_at IS NULL");
        let row =
            self.find_presented(secret, select.bind(digest(secret)).fetch_optional(self.database.reader())).await?;
        Ok(key_from(&row.ok_or_else(no_key)?)?)
    }

    pub(super) async fn mint(
        &self,
        key: &AppKey,
        request: pb::MintAssistantTokenRequest,
    ) -> Result<pb::MintAssistantTokenResponse> {
        let lifetime = chosen_lifetime(request.lifetime_seconds, DEFAULT_LIFETIME, MAX_LIFETIME)
            .ok_or_else(|| Status::invalid_argument("a minted token lasts at most an hour"))?;
        let scope = if request.scope == 0 { Scope::Full } else { chosen_scope(request.scope)? };
        check_text("a user's name", &request.user)?;
        // The user's first, so that one busy page cannot use up the whole app's.
        self.limits.take(&PER_USER, &format!("{}/{}", key.id, request.user)).await?;
        self.limits.take(&PER_KEY, &key.id).await?;
        let actor = Actor::Person { workspace: key.workspace.clone(), user: request.user.clone() };
        let user = self.enabled_user(&actor, &key.workspace, &request.user).await?;
        let secret = self.new_secret(USER_TOKEN_PREFIX);
        let token = NewToken {
            secret: &secret,
            user: &user.name,
            kind: TokenKind::App,
            scope,
            surface: Surface::Assistant,
            label: &key.label,
            lifetime,
            parent_id: Some(&key.id),
            kept_for: Some(self.settings(&key.workspace).await?.limits.approval_ttl),
        };

        let mut change = self.change(&actor, &key.workspace).await?;
        // Locks the key, so that a revocation either comes first or sees this token.
        let lock = sqlx::query("UPDATE app_keys SET label = label WHERE id = $1 AND revoked_at IS NULL");
        if lock.bind(&key.id).execute(change.sql()).await?.rows_affected() == 0 {
            return Err(no_key().into());
        }
        let token = change.add_token(token).await?;
        change.record_routine("token.mint", json!({ "token": token.id, "appKey": key.id, "scope": scope.name() }));
        change.commit_addition().await?;
        Ok(pb::MintAssistantTokenResponse { token: secret, expire_time: token.expire_time, user_is_admin: user.admin })
    }
}

fn no_key() -> Status {
    Status::unauthenticated("this method takes a live app key; `toolgate app-key create` makes one")
}

fn key_from(row: &AnyRow) -> sqlx::Result<AppKey> {
    Ok(AppKey {
        id: row.try_get("id")?,
        workspace: row.try_get("workspace")?,
        label: row.try_get("label")?,
        create_time: Some(timestamp(row.try_get("created_at")?)),
        revoke_time: row.try_get::<Option<i64>, _>("revoked_at")?.map(timestamp),
    })
}
