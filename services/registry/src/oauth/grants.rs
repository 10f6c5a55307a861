//! A grant's tokens, how many grants a user may have, and how one ends.

use sqlx::AnyConnection;
use tonic::Status;
use toolgate_domain::Scope;
use toolgate_ids::{TokenId, USER_TOKEN_PREFIX, random_secret};

use super::{
    AuthorizationServer,
    parameters::{Parameters, refusal},
};
use crate::{actor::Actor, db::Columns, failure::Result, secrets::digest, state::State};

const REFRESH_PREFIX: &str = "tgr_";
pub(super) const ACCESS_MS: i64 = 60 * 60 * 1000;
/// A grant ends when it has not been refreshed for this long.
const IDLE_MS: i64 = 30 * 24 * 60 * 60 * 1000;
/// A user has at most this many live grants, and as many ended ones on record.
const GRANTS_PER_USER: i64 = 100;

/// What the token endpoint gives a client.
pub(crate) struct GrantTokens {
    pub access: String,
    pub access_lifetime_seconds: u32,
    pub refresh: String,
    pub scope: Scope,
}

/// A grant's pair of tokens.
pub(super) struct Secrets {
    pub access: String,
    pub refresh: String,
    pub access_expires_at: i64,
    pub expires_at: i64,
}

impl Secrets {
    pub(super) fn first(state: &State, now: i64) -> Self {
        let refresh = random_secret(&format!("{}.", state.new_secret(REFRESH_PREFIX)));
        Self::issued_at(now, state.new_secret(USER_TOKEN_PREFIX), refresh)
    }

    /// The pair that replaces the refresh token `spent`. It is derived, so that any replica can give it again though
    /// only its hashes are stored.
    pub(super) fn after(state: &State, spent: &str, issued_at: i64) -> Self {
        Self::around(state, state.derive_secret(&format!("{}.", family_of(spent)), spent), issued_at)
    }

    /// The pair that `refresh` belongs to, if a refresh issued it.
    pub(super) fn around(state: &State, refresh: String, issued_at: i64) -> Self {
        Self::issued_at(issued_at, state.keyring.stamp(&state.derive_secret(USER_TOKEN_PREFIX, &refresh)), refresh)
    }

    fn issued_at(time: i64, access: String, refresh: String) -> Self {
        Self { access, refresh, access_expires_at: time + ACCESS_MS, expires_at: time + IDLE_MS }
    }

    pub(super) fn into_tokens(self, scope: Scope, now: i64) -> GrantTokens {
        let spent_seconds = (now - (self.access_expires_at - ACCESS_MS)).max(0) / 1000;
        let access_lifetime_seconds = (ACCESS_MS / 1000 - spent_seconds).try_into().unwrap_or_default();
        GrantTokens { access: self.access, access_lifetime_seconds, refresh: self.refresh, scope }
    }
}

/// What all the refresh tokens of one grant start with.
pub(super) fn family_of(refresh_token: &str) -> &str {
    refresh_token.split_once('.').unwrap_or_default().0
}

/// Makes every other change to this user's codes and grants wait, until the transaction ends.
pub(super) async fn lock_user(sql: &mut AnyConnection, workspace: &str, user: &str) -> Result<()> {
    let touch = sqlx::query("UPDATE users SET disabled = 0 WHERE workspace = $1 AND name = $2 AND disabled = 0");
    match touch.bind(workspace).bind(user).execute(sql).await?.rows_affected() {
        0 => Err(refusal(
            "invalid_grant",
            "this user is disabled; ask an administrator, who can enable them at /console/people",
        )
        .into()),
        _ => Ok(()),
    }
}

impl AuthorizationServer {
    /// Sweeps the user's oldest ended grants away, and refuses if they have too many live ones.
    pub(super) async fn check_room_for_grant(
        &self,
        sql: &mut AnyConnection,
        workspace: &str,
        user: &str,
    ) -> Result<()> {
        let now = self.state.clock.now_ms();
        let sweep = sqlx::query(
            "DELETE FROM tokens WHERE id IN (
                 SELECT id FROM tokens
                 WHERE workspace = $1 AND user_name = $2 AND kind = 'grant' AND (revoked_at IS NOT NULL OR expires_at <= $3)
                 ORDER BY id DESC LIMIT $4 OFFSET $4)",
        );
        sweep.bind(workspace).bind(user).bind(now).bind(GRANTS_PER_USER).execute(&mut *sql).await?;
        let count = sqlx::query_scalar(
            "SELECT COUNT(*) FROM tokens
             WHERE workspace = $1 AND user_name = $2 AND kind = 'grant' AND revoked_at IS NULL AND expires_at > $3",
        );
        let live: i64 = count.bind(workspace).bind(user).bind(now).fetch_one(sql).await?;
        if live >= GRANTS_PER_USER {
            let fix = "revoke one under Connections in the console";
            return Err(Status::failed_precondition(format!(
                "a user connects at most {GRANTS_PER_USER} clients; {fix}"
            ))
            .into());
        }
        Ok(())
    }

    /// Returns once the grant has stopped working everywhere.
    pub(super) async fn end_grant(&self, workspace: &str, id: TokenId, cause: &str) -> Result<()> {
        let mut change = self.state.change(&Actor::Oauth, workspace).await?;
        change.revoke_token(id, Some(cause)).await?;
        change.commit().await
    }

    /// Holding one of a grant's tokens is proof enough to end it.
    pub(crate) async fn revoke_for_client(&self, form: &str) -> Result<()> {
        let parameters = Parameters::parse(form)?;
        let token = parameters.required("token")?;
        let select = sqlx::query(
            "SELECT id, workspace FROM tokens WHERE sha256 = $1 AND kind = 'grant' UNION ALL
             SELECT t.id, t.workspace FROM oauth_grants g JOIN tokens t ON t.id = g.token_id WHERE g.family_sha256 = $2",
        );
        let select = select.bind(digest(token)).bind(digest(family_of(token)));
        if let Some(grant) =
            self.state.find_presented(token, select.fetch_optional(self.state.database.reader())).await?
        {
            self.end_grant(grant.text("workspace")?, grant.id("id")?, "the client asked").await?;
        }
        Ok(())
    }
}
