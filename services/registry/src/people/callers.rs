//! What gating asks about a caller. A token is resolved with one indexed query, and nothing is written on the way.

use tonic::{Code, Status};
use toolgate_domain::{Scope, Surface, TokenKind};
use toolgate_ids::TokenId;
use toolgate_manifest::Role;
use toolgate_proto::RETRY_AFTER_MS;

use super::{
    credentials::SealedCredential,
    exposure::Exposure,
    memberships::{Membership, membership_columns},
    users::{owner_is_stopped, unknown_user},
};
use crate::{
    actor::{Actor, Person},
    db::Columns,
    failure::{Failure, Result},
    installation::Installation,
    lease::LEASE_MS,
    secrets::digest,
    state::State,
};

const BY_TOKEN: &str = concat!(
    "SELECT u.workspace, u.name, u.owner, w.catalog_revision, c.upstream, c.origin, c.sealed,
            u.untrusted_read_at, u.untrusted_tools, u.parked_calls, u.parked_until, u.destinations_revision,
            t.id, t.kind, t.scope, t.surface, t.label, t.created_at, t.last_used_at,
            COALESCE(g.resource, '') AS resource,
            COALESCE(t.access_expires_at, t.expires_at) AS expires_at, i.revision, i.pause_cause,
            CASE WHEN t.surface = 'assistant' THEN (
                SELECT string_agg(a.name, '\n') FROM users a WHERE a.workspace = u.workspace AND a.owner = u.name
            ) END AS agents, ",
    membership_columns!(),
    " FROM tokens t
     JOIN installation i ON i.id = 1
     JOIN users u ON u.workspace = t.workspace AND u.name = t.user_name
     JOIN workspaces w ON w.name = u.workspace
     LEFT JOIN credentials c ON c.workspace = u.workspace AND c.user_name = u.name
     LEFT JOIN oauth_grants g ON g.token_id = t.id
     WHERE t.sha256 = $1 AND t.revoked_at IS NULL AND u.disabled = 0 AND NOT ",
    owner_is_stopped!()
);

const BY_NAME: &str = concat!(
    "SELECT u.workspace, u.name, u.owner, w.catalog_revision, c.upstream, c.origin, c.sealed,
            u.untrusted_read_at, u.untrusted_tools, u.parked_calls, u.parked_until, u.destinations_revision, ",
    membership_columns!(),
    " FROM users u
     JOIN workspaces w ON w.name = u.workspace
     LEFT JOIN credentials c ON c.workspace = u.workspace AND c.user_name = u.name
     WHERE u.workspace = $1 AND u.name = $2 AND u.disabled = 0 AND NOT ",
    owner_is_stopped!()
);

const UNREVOKED_TOKEN: &str = "
    SELECT id, kind, scope, surface, label, CASE WHEN kind = 'api' THEN made_by ELSE '' END AS made_by FROM tokens
    WHERE id = $1 AND workspace = $2 AND user_name = $3 AND revoked_at IS NULL";

/// All that gating needs to know of a caller.
pub(crate) struct CallerContext {
    pub person: Person,
    /// `None` for a person who was looked up by name alone.
    pub token: Option<CallerToken>,
    pub catalog_revision: u64,
    pub credentials: Vec<SealedCredential>,
    /// For a grant's access token, the URL of the MCP endpoint for which it was issued. Otherwise empty.
    pub resource: String,
    /// Set if the person is an agent.
    pub owner: Option<String>,
    /// For a token that can approve.
    pub agents: Vec<String>,
    /// As in the message `CallerContext`.
    pub token_maker: Option<String>,
    pub exposure: Exposure,
    pub destinations_revision: u64,
}

pub(crate) struct CallerToken {
    pub id: TokenId,
    pub kind: TokenKind,
    pub scope: Scope,
    pub surface: Surface,
    pub label: String,
}

/// A person who is signed in to the console.
pub(crate) struct Session {
    pub person: Person,
    pub token: CallerToken,
    pub role: Role,
}

impl Session {
    /// For a scope that the person gives to a client.
    pub(crate) fn require_scope(&self, scope: Scope) -> Result<(), Status> {
        Err(Status::permission_denied(match self.role.highest_scope {
            Some(highest) if scope <= highest => return Ok(()),
            Some(highest) => format!("your groups allow no more than the scope {}", highest.name()),
            None => "you are in no group that has access; ask an administrator".into(),
        }))
    }
}

/// A token that is not revoked, of a user who is not disabled.
struct Found {
    context: CallerContext,
    last_used_at: Option<i64>,
    expires_at: i64,
    requires_new_sign_in: bool,
    installation: Installation,
}

pub(crate) fn revoked_token() -> Status {
    Status::failed_precondition("the token is revoked, or is not this user's")
}

impl State {
    /// Also returns the lease: for how many milliseconds the answer may be reused.
    pub(crate) async fn resolve_token(&self, sha256: Vec<u8>) -> Result<(CallerContext, u32)> {
        let not_live = || {
            let mut status = Status::not_found("the token is unknown, expired or revoked, or its user is disabled");
            // Gating may reuse a refusal for the lease too, because enabling a user waits that long.
            status.metadata_mut().insert(RETRY_AFTER_MS, LEASE_MS.into());
            status
        };
        let highest = self.witness.highest().await;
        let Found { context, last_used_at, expires_at, requires_new_sign_in, installation } =
            self.token_by_hash(sha256).await?.ok_or_else(not_live)?;
        self.refuse_if_paused(&installation, highest)?;
        let now = self.clock.now_ms();
        if expires_at <= now || requires_new_sign_in {
            return Err(not_live().into());
        }
        if let Some(token) = &context.token {
            self.last_use.note(token.id, last_used_at, now);
        }
        Ok((context, LEASE_MS.min(u32::try_from(expires_at - now).unwrap_or(u32::MAX))))
    }

    async fn token_by_hash(&self, sha256: Vec<u8>) -> Result<Option<Found>> {
        let now = self.clock.now_ms();
        let Some(sqlite) = self.database.direct_reader() else {
            let rows = sqlx::query(BY_TOKEN).bind(sha256).fetch_all(self.database.reader()).await?;
            return rows.iter().try_fold(None, |found, row| Found::with_row(found, row, now));
        };
        let finding = sqlite.look_up(move |connection| {
            let mut select = connection.prepare_cached(BY_TOKEN)?;
            let (mut rows, mut found) = (select.query([sha256])?, None);
            while let Some(row) = rows.next()? {
                found = Found::with_row(found, row, now)?;
            }
            Ok(found)
        });
        finding.await
    }

    /// `None` unless `bearer` is a live session's token.
    pub(crate) async fn find_session(&self, bearer: &str) -> Result<Option<Session>> {
        let look_up = async {
            match self.resolve_token(digest(bearer)).await {
                Ok((CallerContext { person, token, .. }, _)) => Ok(token.map(|token| (person, token))),
                Err(Failure::Refused(status)) if status.code() == Code::NotFound => Ok(None),
                Err(failure) => Err(failure),
            }
        };
        let found = self.find_presented(bearer, look_up).await?;
        let Some((person, token)) = found.filter(|(_, token)| token.kind == TokenKind::Session) else {
            return Ok(None);
        };
        let role = self.settings(&person.workspace).await?.groups.role_of(&person.groups, person.admin);
        Ok(Some(Session { person, token, role }))
    }

    /// A token that is named must be the user's and not revoked. It may have expired.
    pub(crate) async fn resolve_user(
        &self,
        workspace: &str,
        name: &str,
        token_id: Option<TokenId>,
    ) -> Result<CallerContext> {
        self.require_serving().await?;
        let workspace = self.find_workspace(workspace, |_| true).await?.name;
        let rows = sqlx::query(BY_NAME).bind(&workspace).bind(name).fetch_all(self.database.reader()).await?;
        let Some(row) = rows.first() else {
            // That look-up says whether they are unknown, or how they are stopped.
            self.enabled_user(&Actor::Gate, &workspace, name).await?;
            return Err(unknown_user(&workspace, name).into());
        };
        let mut context = CallerContext::from_row(row, Membership::from_row(row, self.clock.now_ms())?)?;
        if let Some(id) = token_id {
            let select = sqlx::query(UNREVOKED_TOKEN).bind(id.to_string()).bind(&workspace).bind(name);
            let token = select.fetch_optional(self.database.reader()).await?.ok_or_else(revoked_token)?;
            (context.token, context.token_maker) = (Some(CallerToken::from_row(&token)?), token.column("made_by")?);
        }
        rows.iter().try_for_each(|row| context.add_credential(row))?;
        Ok(context)
    }
}

impl Found {
    fn with_row(found: Option<Self>, row: &impl Columns, now: i64) -> Result<Option<Self>> {
        let mut found = match found {
            Some(found) => found,
            None => {
                let (membership, token) = (Membership::from_row(row, now)?, CallerToken::from_row(row)?);
                Self {
                    requires_new_sign_in: membership.requires_new_sign_in(token.kind, row.column("created_at")?),
                    context: CallerContext {
                        token: Some(token),
                        resource: row.column("resource")?,
                        agents: row.text_or_empty("agents")?.lines().map(String::from).collect(),
                        ..CallerContext::from_row(row, membership)?
                    },
                    last_used_at: row.column("last_used_at")?,
                    expires_at: row.column("expires_at")?,
                    installation: Installation::from_row(row)?,
                }
            }
        };
        found.context.add_credential(row)?;
        Ok(Some(found))
    }
}

impl CallerToken {
    fn from_row(row: &impl Columns) -> sqlx::Result<Self> {
        Ok(Self {
            id: row.id("id")?,
            kind: row.token_kind()?,
            scope: row.scope()?,
            surface: row.surface()?,
            label: row.column("label")?,
        })
    }
}

impl CallerContext {
    /// Reads the person and the catalog's revision, with no token or credentials yet.
    fn from_row(row: &impl Columns, Membership { admin, groups, .. }: Membership) -> sqlx::Result<Self> {
        Ok(Self {
            person: Person { workspace: row.column("workspace")?, user: row.column("name")?, admin, groups },
            token: None,
            catalog_revision: row.column::<i64>("catalog_revision")?.cast_unsigned(),
            credentials: Vec::new(),
            resource: String::new(),
            owner: row.column("owner")?,
            agents: Vec::new(),
            token_maker: None,
            exposure: Exposure::from_row(row)?,
            destinations_revision: row.column::<i64>("destinations_revision")?.cast_unsigned(),
        })
    }

    /// A query gives one row for each of the person's credentials, or a single row with none.
    fn add_credential(&mut self, row: &impl Columns) -> sqlx::Result<()> {
        if let Some(upstream) = row.column("upstream")? {
            let (origin, sealed) = (row.column("origin")?, row.column("sealed")?);
            self.credentials.push(SealedCredential { upstream, origin, sealed });
        }
        Ok(())
    }
}
