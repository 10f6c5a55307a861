//! The bearer keys of a workspace that belong to no user: app keys and SCIM keys. Only a key's SHA-256 is kept.

use std::time::SystemTime;

use serde_json::json;
use sqlx::{AssertSqlSafe, any::AnyRow};
use tonic::Status;
use toolgate_clock::from_unix_ms;
use toolgate_ids::KeyId;

use crate::{
    actor::Actor,
    db::{Columns, Page, PageRequest},
    failure::Result,
    names::check_text,
    secrets::digest,
    state::State,
};

#[derive(Clone, Copy)]
pub(crate) struct KeyKind {
    /// Its table is this in the plural, and its records begin with it.
    name: &'static str,
    /// What holds its id in a record.
    field: &'static str,
    words: &'static str,
    prefix: &'static str,
}

impl KeyKind {
    pub(crate) const APP: Self = Self { name: "app_key", field: "appKey", words: "app key", prefix: "tga_" };
    pub(crate) const SCIM: Self = Self { name: "scim_key", field: "scimKey", words: "SCIM key", prefix: "tgs_" };

    /// `statement`, with its table for `keys`.
    fn sql(self, statement: &str) -> AssertSqlSafe<String> {
        AssertSqlSafe(statement.replace(" keys ", &format!(" {}s ", self.name)))
    }

    fn unknown(self) -> Status {
        let (words, command) = (self.words, self.name.replace('_', "-"));
        Status::not_found(format!("no {words} has this id; `toolgate {command} list` shows ids, which start `key_`"))
    }

    pub(crate) fn missing(self) -> Status {
        let (words, command) = (self.words, self.name.replace('_', "-"));
        Status::unauthenticated(format!("this method takes a live {words}; `toolgate {command} create` makes one"))
    }
}

pub(crate) struct Key {
    pub id: KeyId,
    pub workspace: String,
    pub label: String,
    pub created_at: SystemTime,
    pub revoked_at: Option<SystemTime>,
}

impl State {
    /// Also returns the key's text.
    pub(crate) async fn create_key(
        &self,
        kind: KeyKind,
        actor: &Actor,
        workspace: &str,
        label: &str,
    ) -> Result<(Key, String)> {
        check_text("a key's label", label)?;
        let workspace = self.managed_workspace(actor, workspace).await?.name;
        let secret = self.new_secret(kind.prefix);
        let mut change = self.change(actor, &workspace).await?;
        let insert =
            "INSERT INTO keys (sha256, id, workspace, label, created_at) VALUES ($1, $2, $3, $4, $5) RETURNING *";
        let insert = sqlx::query(kind.sql(insert)).bind(digest(&secret)).bind(KeyId::new(self.clock.now()).to_string());
        let insert = insert.bind(&workspace).bind(label).bind(self.clock.now_ms());
        let key = key_from(&insert.fetch_one(change.sql()).await?)?;
        change.record(&format!("{}.create", kind.name), json!({ kind.field: key.id.to_string(), "label": key.label }));
        change.commit_addition().await?;
        Ok((key, secret))
    }

    pub(crate) async fn list_keys(
        &self,
        kind: KeyKind,
        actor: &Actor,
        workspace: &str,
        page: PageRequest<'_>,
    ) -> Result<Page<Key>> {
        let workspace = self.managed_workspace(actor, workspace).await?.name;
        let select = sqlx::query(kind.sql("SELECT * FROM keys WHERE workspace = $1 AND id > $2 ORDER BY id LIMIT $3"));
        let select = select.bind(workspace).bind(page.after).bind(page.rows_to_fetch());
        let keys = select.fetch_all(self.database.reader()).await?.iter().map(key_from).collect::<sqlx::Result<_>>()?;
        Ok(page.cut(keys, |key| key.id.to_string()))
    }

    /// Also ends the tokens that it minted. An empty `workspace` means any.
    pub(crate) async fn revoke_key(&self, kind: KeyKind, actor: &Actor, workspace: &str, id: &str) -> Result<Key> {
        check_text("a key's id", id)?;
        check_text("a workspace's name", workspace)?;
        let select = sqlx::query(kind.sql("SELECT * FROM keys WHERE id = $1 AND $2 IN ('', workspace)"));
        let row = select.bind(id).bind(workspace).fetch_optional(self.database.reader()).await?;
        let mut key = key_from(&row.ok_or_else(|| kind.unknown())?)?;

        let now = self.clock.now_ms();
        let mut change = self.change(actor, &key.workspace).await?;
        let update = sqlx::query(kind.sql("UPDATE keys SET revoked_at = $2 WHERE id = $1 AND revoked_at IS NULL"));
        if update.bind(id).bind(now).execute(change.sql()).await?.rows_affected() > 0 {
            sqlx::query("DELETE FROM tokens WHERE parent_id = $1").bind(id).execute(change.sql()).await?;
            change.record(&format!("{}.revoke", kind.name), json!({ kind.field: id }));
        }
        change.commit().await?;
        key.revoked_at.get_or_insert(from_unix_ms(now));
        Ok(key)
    }

    pub(crate) async fn live_key(&self, kind: KeyKind, secret: &str) -> Result<Key> {
        let select = sqlx::query(kind.sql("SELECT * FROM keys WHERE sha256 = $1 AND revoked_at IS NULL"));
        let row = self.find_presented(secret, select.bind(digest(secret)).fetch_optional(self.database.reader()));
        Ok(key_from(&row.await?.ok_or_else(|| kind.missing())?)?)
    }
}

fn key_from(row: &AnyRow) -> sqlx::Result<Key> {
    Ok(Key {
        id: row.id("id")?,
        workspace: row.column("workspace")?,
        label: row.column("label")?,
        created_at: row.time("created_at")?,
        revoked_at: row.optional_time("revoked_at")?,
    })
}
