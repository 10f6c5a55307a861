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
    names::check_text,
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
            u.untrusted_read_at, u.untrusted_tools, u.parked_calls, u.parked_until, u.destinations_revision,
            t.id, t.kind, t.scope, t.surface, t.label, CASE WHEN t.kind = 'api' THEN t.made_by ELSE '' END AS made_by,
            i.revision, i.pause_cause, ",
    membership_columns!(),
    " FROM installation i
     JOIN users u ON u.workspace = $1 AND u.name = $2
     JOIN workspaces w ON w.name = u.workspace
     LEFT JOIN credentials c ON c.workspace = u.workspace AND c.user_name = u.name
     LEFT JOIN tokens t ON t.id = $3 AND t.workspace = u.workspace AND t.user_name = u.name AND t.revoked_at IS NULL
     WHERE i.id = 1 AND u.disabled = 0 AND NOT ",
    owner_is_stopped!()
);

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

/// A user who is not disabled, with the token that was asked for if it is theirs and not revoked.
struct FoundUser {
    context: CallerContext,
    installation: Installation,
}

/// What a look-up's query takes.
enum Key {
    Hash(Vec<u8>),
    Names([String; 3]),
}

trait FromRows: Sized + Send + 'static {
    fn with_row(found: Option<Self>, row: &impl Columns, now: i64) -> Result<Option<Self>>;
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
            self.look_up(BY_TOKEN, Key::Hash(sha256)).await?.ok_or_else(not_live)?;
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

    /// Runs a query that gives a row for each of a person's credentials.
    async fn look_up<T: FromRows>(&self, query: &'static str, key: Key) -> Result<Option<T>> {
        let now = self.clock.now_ms();
        let Some(sqlite) = self.database.direct_reader() else {
            let select = match key {
                Key::Hash(sha256) => sqlx::query(query).bind(sha256),
                Key::Names(names) => names.into_iter().fold(sqlx::query(query), |select, name| select.bind(name)),
            };
            let rows = select.fetch_all(self.database.reader()).await?;
            return rows.iter().try_fold(None, |found, row| T::with_row(found, row, now));
        };
        let finding = sqlite.look_up(move |connection| {
            let connection = connection.lock();
            let (mut select, mut found) = (connection.prepare_cached(query)?, None);
            let mut rows = match key {
                Key::Hash(sha256) => select.query([sha256])?,
                Key::Names(names) => select.query(names)?,
            };
            while let Some(row) = rows.next()? {
                found = T::with_row(found, row, now)?;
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
        let (highest, mut workspace) = (self.witness.highest().await, workspace.to_owned());
        if workspace.is_empty() {
            self.require_serving().await?;
            workspace = self.find_workspace("", |_| true).await?.name;
        }
        check_text("a workspace's name", &workspace)?;
        let names = [workspace.clone(), name.into(), token_id.map(|id| id.to_string()).unwrap_or_default()];
        let Some(FoundUser { context, installation }) = self.look_up(BY_NAME, Key::Names(names)).await? else {
            // These look-ups say what is unknown, or how the user is stopped.
            self.require_serving().await?;
            self.find_workspace(&workspace, |_| true).await?;
            self.enabled_user(&Actor::Gate, &workspace, name).await?;
            return Err(unknown_user(&workspace, name).into());
        };
        self.refuse_if_paused(&installation, highest)?;
        if token_id.is_some() && context.token.is_none() {
            return Err(revoked_token().into());
        }
        Ok(context)
    }
}

impl FromRows for FoundUser {
    fn with_row(found: Option<Self>, row: &impl Columns, now: i64) -> Result<Option<Self>> {
        let mut found = match found {
            Some(found) => found,
            None => {
                let mut context = CallerContext::from_row(row, Membership::from_row(row, now)?)?;
                if row.column::<Option<String>>("id")?.is_some() {
                    (context.token, context.token_maker) = (Some(CallerToken::from_row(row)?), row.column("made_by")?);
                }
                Self { context, installation: Installation::from_row(row)? }
            }
        };
        found.context.add_credential(row)?;
        Ok(Some(found))
    }
}

impl FromRows for Found {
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
