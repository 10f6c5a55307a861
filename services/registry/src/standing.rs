//! What gating asks about a caller. A token is resolved with one indexed query, and nothing is written on the way.

use std::time::Duration;

use tonic::Status;
use toolgate_ids::sha256;
use toolgate_proto::{
    Caller, RETRY_AFTER_MS, ResolveTokenRequest, ResolveTokenResponse, ResolveUserRequest, ResolveUserResponse, Scope,
    SealedCredential, Standing, Surface, TokenKind,
};

use crate::{
    Records,
    columns::Columns,
    failure::{Failure, Result},
    names::check_text,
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

/// A token that is not revoked, of a user who is not disabled.
struct Found {
    standing: Standing,
    last_used_at: Option<i64>,
    expires_at: i64,
}

impl Records {
    pub(crate) async fn resolve_token(&self, request: ResolveTokenRequest) -> Result<ResolveTokenResponse> {
        let not_live = || {
            let mut status = Status::not_found("the token is unknown, expired or revoked, or its user is disabled");
            // Enabling a user waits out the lease too.
            status.metadata_mut().insert(RETRY_AFTER_MS, LEASE_MS.into());
            status
        };
        let Found { standing, last_used_at, expires_at } =
            self.token_by_hash(request.token_sha256).await?.ok_or_else(not_live)?;
        let now = self.clock.now_ms();
        if expires_at <= now {
            return Err(not_live().into());
        }
        if let Some(caller) = &standing.caller {
            self.last_use.note(&caller.token_id, last_used_at, now);
        }
        let lease_ms = LEASE_MS.min(u32::try_from(expires_at - now).unwrap_or(u32::MAX));
        Ok(ResolveTokenResponse { standing: Some(standing), lease_ms })
    }

    async fn token_by_hash(&self, sha256: Vec<u8>) -> Result<Option<Found>> {
        let Some(sqlite) = self.database.direct_reader() else {
            let rows = sqlx::query(BY_TOKEN).bind(sha256).fetch_all(self.database.reader()).await?;
            return rows.iter().try_fold(None, Found::with_row);
        };
        let finding = sqlite.look_up(move |connection| {
            let mut select = connection.prepare_cached(BY_TOKEN)?;
            let (mut rows, mut found) = (select.query([sha256])?, None);
            while let Some(row) = rows.next()? {
                found = Found::with_row(found, row)?;
            }
            Ok(found)
        });
        finding.await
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
        if row.column::<i64>("disabled")? != 0 {
            return Err(disabled_user(&request.name).into());
        }
        let mut caller = person(row)?;
        if !request.token_id.is_empty() {
            let select = sqlx::query(UNREVOKED_TOKEN).bind(&request.token_id).bind(&workspace).bind(&request.name);
            let token = select.fetch_optional(self.database.reader()).await?;
            let stopped = || Status::failed_precondition("the token is revoked, or is not this user's");
            caller = with_token(caller, &token.ok_or_else(stopped)?)?;
        }
        let mut standing = standing(caller, row)?;
        rows.iter().try_for_each(|row| add_credential(&mut standing, row))?;
        Ok(ResolveUserResponse { standing: Some(standing) })
    }
}

impl Found {
    fn with_row(found: Option<Self>, row: &impl Columns) -> Result<Option<Self>> {
        let mut found = match found {
            Some(found) => found,
            None => Self {
                standing: Standing {
                    resource: row.column("resource")?,
                    ..standing(with_token(person(row)?, row)?, row)?
                },
                last_used_at: row.column("last_used_at")?,
                expires_at: row.column("expires_at")?,
            },
        };
        add_credential(&mut found.standing, row)?;
        Ok(Some(found))
    }
}

fn with_token(person: Caller, token: &impl Columns) -> sqlx::Result<Caller> {
    Ok(Caller {
        token_id: token.column("id")?,
        token_label: token.column("label")?,
        scope: token.named::<Scope>("scope")?,
        surface: token.named::<Surface>("surface")?,
        kind: token.named::<TokenKind>("kind")?,
        ..person
    })
}

fn person(row: &impl Columns) -> sqlx::Result<Caller> {
    Ok(Caller {
        workspace: row.column("workspace")?,
        user: row.column("name")?,
        admin: row.column::<i64>("admin")? != 0,
        ..Caller::default()
    })
}

fn standing(caller: Caller, row: &impl Columns) -> sqlx::Result<Standing> {
    let catalog_revision = row.column::<i64>("catalog_revision")?.cast_unsigned();
    Ok(Standing { caller: Some(caller), catalog_revision, ..Standing::default() })
}

/// There is a row for each of the person's credentials, or one row with none.
fn add_credential(standing: &mut Standing, row: &impl Columns) -> sqlx::Result<()> {
    if let Some(upstream) = row.column("upstream")? {
        let (origin, sealed) = (row.column("origin")?, row.column("sealed")?);
        standing.credentials.push(SealedCredential { upstream, origin, sealed });
    }
    Ok(())
}
