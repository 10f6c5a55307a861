//! Giving, changing and retiring names. The log and the apps know a user by name, so none ever has two holders.

use serde_json::json;
use sqlx::any::AnyRow;
use tonic::Status;
use toolgate_clock::unix_ms;
use toolgate_ids::UserId;
use toolgate_keys::Keyring;

use crate::{change::Change, db::Columns, failure::Result, state::State};

const REMOVALS_PER_PAGE: i64 = 200;

/// Each takes the workspace as `$1`, the old name as `$2` and the new one as `$3`.
const MOVES: [&str; 8] = [
    "UPDATE tokens SET made_by = $3 WHERE workspace = $1 AND kind = 'api' AND made_by = $2",
    "UPDATE tokens SET user_name = $3 WHERE workspace = $1 AND user_name = $2",
    "UPDATE oauth_codes SET user_name = $3 WHERE workspace = $1 AND user_name = $2",
    "UPDATE sign_in_links SET user_name = $3 WHERE workspace = $1 AND user_name = $2",
    "UPDATE credentials SET user_name = $3 WHERE workspace = $1 AND user_name = $2",
    "UPDATE vouched_destinations SET user_name = $3 WHERE workspace = $1 AND user_name = $2",
    "UPDATE remembered_destinations SET user_name = $3 WHERE workspace = $1 AND user_name = $2",
    "UPDATE users SET owner = $3 WHERE workspace = $1 AND owner = $2",
];

impl Change<'_> {
    /// Returns the user's id. A name that is or once was taken is ALREADY_EXISTS. `provider_id` is empty or free.
    pub(crate) async fn insert_user(&mut self, name: &str, admin: bool, provider_id: &str) -> Result<String> {
        let id = UserId::new(self.now()).to_string();
        let insert = sqlx::query(
            "INSERT INTO users (workspace, name, lower_case_name, admin, created_at, id, provider_id)
             VALUES ($1, $2, $3, $4, $5, $6, NULLIF($7, '')) ON CONFLICT DO NOTHING",
        );
        let insert = insert.bind(self.workspace()).bind(name).bind(name.to_lowercase()).bind(i64::from(admin));
        let added = insert.bind(unix_ms(self.now())).bind(&id).bind(provider_id).execute(self.sql()).await?;
        self.check_name_was_free(name, &id, added.rows_affected() > 0).await?;
        self.record("user.add", json!({ "user": name, "admin": admin }));
        Ok(id)
    }

    /// It follows the insert, which has waited for any removal of that name that was under way.
    async fn check_name_was_free(&mut self, name: &str, id: &str, is_inserted: bool) -> Result<()> {
        let (workspace, folded) = (self.workspace(), name.to_lowercase());
        if !is_inserted {
            let select = sqlx::query_scalar("SELECT name FROM users WHERE workspace = $1 AND lower_case_name = $2");
            let taken: String = select.bind(workspace).bind(folded).fetch_one(self.sql()).await?;
            let why = if taken == name { "" } else { ", and names must differ by more than case" };
            return Err(
                Status::already_exists(format!("workspace `{workspace}` already has a user `{taken}`{why}")).into()
            );
        }
        let select = sqlx::query_scalar::<_, String>(
            "SELECT name FROM retired_names
             WHERE workspace = $1 AND lower_case_name = $2 AND COALESCE(user_id, '') <> $3",
        );
        match select.bind(workspace).bind(folded).bind(id).fetch_optional(self.sql()).await? {
            Some(retired) => Err(Status::already_exists(format!(
                "`{retired}` was the name of a user who has been removed or renamed, and is never given out again; \
                 choose another"
            ))
            .into()),
            None => Ok(()),
        }
    }

    /// The user keeps everything but their chats and parked calls, which are sealed under the old name.
    pub(crate) async fn rename_user(&mut self, keyring: &Keyring, old: &str, new: &str) -> Result<()> {
        let workspace = self.workspace();
        let lock = sqlx::query("UPDATE users SET admin = admin WHERE workspace = $1 AND name = $2 RETURNING *");
        let user = lock.bind(workspace).bind(old).fetch_one(self.sql()).await?;
        // Other tables refer to the name, so both rows exist for a moment. No name has parentheses.
        let release = sqlx::query(
            "UPDATE users SET lower_case_name = '(' || id || ')', id = NULL, provider_id = NULL, subject = NULL
             WHERE workspace = $1 AND name = $2",
        );
        release.bind(workspace).bind(old).execute(self.sql()).await?;
        let copy = sqlx::query(
            "INSERT INTO users (
                 workspace, name, lower_case_name, id, provider_id, subject, issuer, admin, disabled, created_at, owner,
                 operator_groups, has_scim_groups, claimed_groups, claimed_at, provisioned_as,
                 untrusted_read_at, untrusted_tools, parked_calls, parked_until
             ) SELECT workspace, $3, $4, $5, NULLIF($6, ''), NULLIF($7, ''), issuer, admin, disabled, created_at, owner,
                 operator_groups, has_scim_groups, claimed_groups, claimed_at, provisioned_as,
                 untrusted_read_at, untrusted_tools, parked_calls, parked_until
             FROM users WHERE workspace = $1 AND name = $2 ON CONFLICT DO NOTHING",
        );
        let copy = copy.bind(workspace).bind(old).bind(new).bind(new.to_lowercase()).bind(user.text("id")?);
        let copy = copy.bind(user.text_or_empty("provider_id")?).bind(user.text_or_empty("subject")?);
        let copied = copy.execute(self.sql()).await?;
        self.check_name_was_free(new, user.text("id")?, copied.rows_affected() > 0).await?;
        for statement in MOVES {
            sqlx::query(statement).bind(workspace).bind(old).bind(new).execute(self.sql()).await?;
        }
        self.reseal_credentials(keyring, old, new).await?;
        let delete = sqlx::query("DELETE FROM users WHERE workspace = $1 AND name = $2");
        delete.bind(workspace).bind(old).execute(self.sql()).await?;
        self.retire_name(&user).await?;
        self.record("user.rename", json!({ "user": new, "before": old }));
        Ok(())
    }

    /// False if there is no such user. The caller has locked the workspace, and commits with a new revision.
    pub(crate) async fn delete_user(&mut self, name: &str) -> Result<bool> {
        let delete = sqlx::query("DELETE FROM users WHERE workspace = $1 AND name = $2 RETURNING *");
        let Some(user) = delete.bind(self.workspace()).bind(name).fetch_all(self.sql()).await?.pop() else {
            return Ok(false);
        };
        let id = user.text_or_empty("id")?;
        for statement in ["DELETE FROM scim_members WHERE user_id = $1", "DELETE FROM scim_users WHERE user_id = $1"] {
            sqlx::query(statement).bind(&id).execute(self.sql()).await?;
        }
        self.retire_name(&user).await?;
        // The row stays locked until the commit, so removals become visible in the order of their numbers.
        let lock = sqlx::query_scalar("UPDATE installation SET revision = revision RETURNING revision + 1");
        let revision: i64 = lock.fetch_one(self.sql()).await?;
        let mark = sqlx::query(
            "UPDATE retired_names SET removed_in = $4 WHERE user_id = $3 OR (workspace = $1 AND name = $2)",
        );
        mark.bind(self.workspace()).bind(name).bind(id).bind(revision).execute(self.sql()).await?;
        self.record("user.remove", json!({ "user": name }));
        Ok(true)
    }

    async fn retire_name(&mut self, user: &AnyRow) -> Result<()> {
        let mut insert = sqlx::query(
            "INSERT INTO retired_names (workspace, name, lower_case_name, user_id, issuer, subject, provider_id)
             VALUES ($1, $2, $3, NULLIF($4, ''), NULLIF($5, ''), NULLIF($6, ''), NULLIF($7, ''))
             ON CONFLICT (workspace, name) DO UPDATE
             SET issuer = excluded.issuer, subject = excluded.subject, provider_id = excluded.provider_id",
        );
        for column in ["workspace", "name", "lower_case_name", "id", "issuer", "subject", "provider_id"] {
            insert = insert.bind(user.text_or_empty(column)?);
        }
        Ok(insert.execute(self.sql()).await.map(drop)?)
    }
}

impl State {
    /// The workspaces and names of the next removals, and the number of the last. No removal is split between pages.
    pub(crate) async fn removed_users(&self, after: u64) -> Result<(Vec<(String, String)>, u64)> {
        let select = sqlx::query_as(
            "SELECT workspace, name, removed_in FROM retired_names WHERE removed_in IN (
                 SELECT removed_in FROM retired_names WHERE removed_in > $1 ORDER BY removed_in LIMIT $2
             ) ORDER BY removed_in",
        );
        let select = select.bind(after.cast_signed()).bind(REMOVALS_PER_PAGE);
        let rows: Vec<(String, String, i64)> = select.fetch_all(self.database.reader()).await?;
        let last = rows.last().map_or(after, |(.., number)| number.cast_unsigned());
        Ok((rows.into_iter().map(|(workspace, name, _)| (workspace, name)).collect(), last))
    }
}
