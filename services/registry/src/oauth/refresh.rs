//! Refreshing a grant. Clients refresh once for each 401, with no lock, and repeat a refresh whose answer was lost.
//!
//! So for a short grace after a rotation, the spent refresh token and the new one both get that rotation's tokens again.
//! All answers are then equal, and it does not matter which one the client keeps. A later reuse revokes the grant.

use sqlx::any::AnyRow;
use toolgate_domain::TokenKind;
use toolgate_ids::TokenId;

use super::{
    AuthorizationServer,
    exchange::{check_binding, invalid_grant},
    grants::{ACCESS_MS, GrantTokens, Secrets, family_of, lock_user},
    parameters::Parameters,
};
use crate::{
    actor::Actor,
    db::Columns,
    failure::Result,
    people::{Membership, membership_columns},
    secrets::digest,
};

/// Longer than clients wait for a lost answer.
const GRACE_MS: i64 = 60 * 1000;

const LIVE_GRANT: &str = concat!(
    "SELECT t.id, t.workspace, t.user_name, t.scope, t.sha256, t.created_at, t.access_expires_at, u.disabled,
            g.client_id, g.resource, g.refresh_sha256, ",
    membership_columns!(),
    " FROM oauth_grants g
     JOIN tokens t ON t.id = g.token_id
     JOIN users u ON u.workspace = t.workspace AND u.name = t.user_name
     JOIN workspaces w ON w.name = u.workspace
     WHERE g.family_sha256 = $1 AND t.revoked_at IS NULL AND t.expires_at > $2"
);

impl AuthorizationServer {
    /// A `scope` is ignored: a grant has one, and the answer names it.
    pub(super) async fn refresh(&self, parameters: &Parameters) -> Result<GrantTokens> {
        let ended = || invalid_grant("the refresh token is unknown, expired or revoked");
        let (presented, now) = (parameters.required("refresh_token")?, self.state.clock.now_ms());
        let family = family_of(presented);
        let select = || sqlx::query(LIVE_GRANT).bind(digest(family)).bind(now);
        let found = self.state.find_presented(family, select().fetch_optional(self.state.database.reader()));
        let grant = found.await?.ok_or_else(ended)?;
        check_binding(&grant, parameters)?;
        if Membership::from_row(&grant, now)?.requires_new_sign_in(TokenKind::Grant, grant.column("created_at")?) {
            return Err(invalid_grant("the groups from the person's last sign-in have expired"));
        }
        // A repeat writes nothing, so a grant costs one transaction per grace however often it is refreshed.
        if let Some(tokens) = self.repeat(&grant, presented, now)? {
            return Ok(tokens);
        }

        let (id, workspace) = (grant.id::<TokenId>("id")?, grant.text("workspace")?);
        let mut change = self.state.change(&Actor::Oauth, workspace).await?;
        lock_user(change.sql(), workspace, grant.text("user_name")?).await?;
        let locked = select().fetch_optional(change.sql()).await?.ok_or_else(ended)?;
        if let Some(tokens) = self.repeat(&locked, presented, now)? {
            return Ok(tokens);
        }
        if locked.column::<Vec<u8>>("refresh_sha256")? != digest(presented) {
            drop(change);
            self.end_grant(workspace, id, "a refresh token was used twice").await?;
            return Err(invalid_grant("the refresh token was used before, so its grant is revoked"));
        }

        let secrets = Secrets::after(&self.state, presented, now);
        let rotate = sqlx::query("UPDATE oauth_grants SET refresh_sha256 = $2 WHERE token_id = $1");
        rotate.bind(id.to_string()).bind(digest(&secrets.refresh)).execute(change.sql()).await?;
        let renew = sqlx::query(
            "UPDATE tokens SET sha256 = $2, expires_at = $3, access_expires_at = $4 WHERE id = $1 AND revoked_at IS NULL",
        );
        let renew = renew
            .bind(id.to_string())
            .bind(digest(&secrets.access))
            .bind(secrets.expires_at)
            .bind(secrets.access_expires_at);
        if renew.execute(change.sql()).await?.rows_affected() == 0 {
            return Err(ended());
        }
        change.commit().await?;
        Ok(secrets.into_tokens(grant.scope()?, now))
    }

    /// The grant's present tokens, if `presented` was spent or issued by a rotation whose grace has not ended.
    fn repeat(&self, grant: &AnyRow, presented: &str, now: i64) -> Result<Option<GrantTokens>> {
        let rotated_at = grant.column::<i64>("access_expires_at")? - ACCESS_MS;
        if now >= rotated_at + GRACE_MS || grant.column::<i64>("disabled")? != 0 {
            return Ok(None);
        }
        let (access, scope) = (grant.column::<Vec<u8>>("sha256")?, grant.scope()?);
        let pairs = [
            Secrets::after(&self.state, presented, rotated_at),
            Secrets::around(&self.state, presented.into(), rotated_at),
        ];
        Ok(pairs.into_iter().find(|pair| digest(&pair.access) == access).map(|pair| pair.into_tokens(scope, now)))
    }
}
