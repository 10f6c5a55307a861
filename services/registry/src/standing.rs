//! What gating asks about a caller. A token is resolved with one indexed query, and nothing is written on the way.

use std::time::Duration;

use sqlx::{Row, any::AnyRow};
use tonic::Status;
use toolgate_proto::{
    Caller, RETRY_AFTER_MS, ResolveTokenRequest, ResolveTokenResponse, ResolveUserRequest, ResolveUserResponse, Scope,
    SealedCredential, Standing, Surface, TokenKind,
};
use toolgate_serving::ids::sha256;

use crate::{
    Records,
    failure::{Failure, Result},
    names::check_text,
    tokens::named_column,
    users::{disabled_user, unknown_user},
};

const LEASE_MS: u32 = 100;
/// How long gating may reuse an answer, and so how long a change waits before it returns.
pub(crate) const LEASE: Duration = Duration::from_millis(LEASE_MS as u64);

const BY_TOKEN: &str = "
    SELECT u.workspace, u.name, u.admin, w.catalog_revision, c.upstream, c.origin, c.sealed,
           t.id, t.kind, t.scope, t.surface, t.label, t.last_used_at, COALESCE(g.resource, '') AS resource,
           COALESCE(t.access_expires_at, t.expires_at) AS expires_at
    FROM tokens t
    JOIN users u ON u.workspace = t.workspace AND u.name = t.user_name
    JOIN workspaces w ON w.name = u.workspace
    LEFT JOIN credentials c ON c.workspace = u.workspace AND c.user_name = u.name
    LEFT JOIN oauth_grants g ON g.token_id = t.id
    WHERE t.sha256 = $1 AND t.revoked_at IS NULL AND u.disabled = 0";

const BY_NAME: &str = "
    SELECT u.workspace, u.name, u.admin, w.catalog_revision, c.upstream, c.origin, c.sealed, u.disabled
    FROM users u
    JOIN workspaces w ON w.name = u.workspace
    LEFT JOIN credentials c ON c.workspace = u.workspace AND c.user_name = u.name
    WHERE u.workspace = $1 AND u.name = $2";

const UNREVOKED_TOKEN: &str = "
    SELECT id, kind, scope, surface, label FROM tokens
    WHERE id = $1 AND workspace = $2 AND user_name = $3 AND revoked_at IS NULL";

impl Records {
    pub(crate) async fn resolve_token(&self, request: ResolveTokenRequest) -> Result<ResolveTokenResponse> {
        let not_live = || {
            let mut status = Status::not_found("the token is unknown, expired or revoked, or its user is disabled");
            // Enabling a user waits out the lease too.
            status.metadata_mut().insert(RETRY_AFTER_MS, LEASE_MS.into());
            status
        };
        let rows = sqlx::query(BY_TOKEN).bind(request.token_sha256).fetch_all(self.database.reader()).await?;
        let row = rows.first().ok_or_else(not_live)?;
        let now = self.clock.now_ms();
        let left_ms = row.try_get::<i64, _>("expires_at")? - now;
        if left_ms <= 0 {
            return Err(not_live().into());
        }
        let caller = with_token(person(row)?, row)?;
        self.last_use.note(&caller.token_id, row.try_get("last_used_at")?, now);
        let lease_ms = LEASE_MS.min(u32::try_from(left_ms).unwrap_or(u32::MAX));
        let standing = Standing { resource: row.try_get("resource")?, ..standing(caller, &rows)? };
        Ok(ResolveTokenResponse { standing: Some(standing), lease_ms })
    }

    /// The person behind `bearer`, if it is a live session.
    pub(crate) async fn session_holder(&self, bearer: &str) -> Result<Option<Caller>> {
        let request = ResolveTokenRequest { token_sha256: sha256(bearer.as_bytes()).to_vec() };
        let look_up = async {
            match self.resolve_token(request).await {
                Err(Failure::Refused(_)) => Ok(None),
                answer => answer.map(|answer| answer.standing.and_then(|standing| standing.caller)),
            }
        };
        let caller = self.find_presented(bearer, look_up).await?;
        Ok(caller.filter(|caller| caller.kind() == TokenKind::Session))
    }

    pub(crate) async fn resolve_user(&self, request: ResolveUserRequest) -> Result<ResolveUserResponse> {
        check_text("a user's name", &request.name)?;
        check_text("a token's id", &request.token_id)?;
        let workspace = self.find_workspace(&request.workspace, |_| true).await?.name;
        let rows = sqlx::query(BY_NAME).bind(&workspace).bind(&request.name).fetch_all(self.database.reader()).await?;
        let row = rows.first().ok_or_else(|| unknown_user(&workspace, &request.name))?;
        if row.try_get::<i64, _>("disabled")? != 0 {
            return Err(disabled_user(&request.name).into());
        }
        let mut caller = person(row)?;
        if !request.token_id.is_empty() {
            let select = sqlx::query(UNREVOKED_TOKEN).bind(&request.token_id).bind(&workspace).bind(&request.name);
            let token = select.fetch_optional(self.database.reader()).await?;
            let stopped = || Status::failed_precondition("the token is revoked, or is not this user's");
            caller = with_token(caller, &token.ok_or_else(stopped)?)?;
        }
        Ok(ResolveUserResponse { standing: Some(standing(caller, &rows)?) })
    }
}

fn with_token(person: Caller, token: &AnyRow) -> sqlx::Result<Caller> {
    Ok(Caller {
        token_id: token.try_get("id")?,
        token_label: token.try_get("label")?,
        scope: named_column::<Scope>(token, "scope")?,
        surface: named_column::<Surface>(token, "surface")?,
        kind: named_column::<TokenKind>(token, "kind")?,
        ..person
    })
}

fn person(row: &AnyRow) -> sqlx::Result<Caller> {
    Ok(Caller {
        workspace: row.try_get("workspace")?,
        user: row.try_get("name")?,
        admin: row.try_get::<i64, _>("admin")? != 0,
        ..Caller::default()
    })
}

/// There is a row for each of the person's credentials, or one row with none.
fn standing(caller: Caller, rows: &[AnyRow]) -> sqlx::Result<Standing> {
    let mut standing = Standing { caller: Some(caller), ..Standing::default() };
    for row in rows {
        standing.catalog_revision = row.try_get::<i64, _>("catalog_revision")?.cast_unsigned();
        if let Some(upstream) = row.try_get("upstream")? {
            let (origin, sealed) = (row.try_get("origin")?, row.try_get("sealed")?);
            standing.credentials.push(SealedCredential { upstream, origin, sealed });
        }
    }
    Ok(standing)
}
