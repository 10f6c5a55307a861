//! The users of a workspace, as operators and administrators see them.

use std::time::SystemTime;

use sqlx::any::AnyRow;
use tonic::Status;
use toolgate_manifest::{Manifest, Role};

use super::callers::Session;
use super::memberships::{Membership, membership_columns};
use crate::{
    actor::Actor,
    db::{Columns, Page, PageRequest},
    failure::Result,
    names::check_text,
    state::State,
};

pub(crate) struct User {
    pub workspace: String,
    pub name: String,
    pub membership: Membership,
    pub role: Role,
    /// Set for an agent.
    pub owner: Option<String>,
    pub disabled: bool,
    pub deactivated: bool,
    pub owner_stopped: bool,
    pub created_at: SystemTime,
    /// The upstreams for which a usable credential is stored.
    pub credentials: Vec<String>,
    /// The upstreams whose stored credential is not sent, because they have moved, are gone, or take none.
    pub stale_credentials: Vec<String>,
    pub subject: Option<Subject>,
    /// Live API tokens and grants.
    pub connections: u32,
    pub last_used_at: Option<SystemTime>,
}

/// Who a person is at an OpenID Connect provider.
#[derive(Clone, PartialEq)]
pub(crate) struct Subject {
    pub issuer: String,
    /// The `sub` claim.
    pub id: String,
}

/// A flag of `users.disabled`. Each is cleared only by whoever sets it, so that neither undoes the other's stop.
#[derive(Clone, Copy)]
pub(crate) enum Stop {
    Disabled = 1,
    Deactivated = 2,
}

impl Stop {
    pub(crate) fn is_set(self, row: &impl Columns) -> sqlx::Result<bool> {
        Ok(row.column::<i64>("disabled")? & self as i64 != 0)
    }
}

/// Whether the user `u` is an agent whose owner is disabled or removed.
macro_rules! owner_is_stopped {
    () => {
        "(u.owner IS NOT NULL AND NOT EXISTS (
             SELECT 1 FROM users o WHERE o.workspace = u.workspace AND o.name = u.owner AND o.disabled = 0
         ))"
    };
}
pub(super) use owner_is_stopped;

/// Takes the workspace as `$1` and the time as `$2`. White space separates upstreams and origins, which hold none.
macro_rules! select_users {
    ($rest:literal) => {
        concat!(
            "SELECT u.workspace, u.name, u.owner, u.disabled, u.created_at, u.issuer, u.subject, ",
            membership_columns!(),
            ", CAST(CASE WHEN ",
            owner_is_stopped!(),
            " THEN 1 ELSE 0 END AS BIGINT) AS owner_stopped, COALESCE((
                 SELECT string_agg(upstream || ' ' || origin, '\n' ORDER BY upstream) FROM credentials c
                 WHERE c.workspace = u.workspace AND c.user_name = u.name
             ), '') AS credentials, (
                 SELECT COUNT(*) FROM tokens t WHERE t.workspace = u.workspace AND t.user_name = u.name
                 AND (t.kind = 'api' OR t.kind = 'grant') AND t.revoked_at IS NULL AND t.expires_at > $2
             ) AS connections, (
                 SELECT MAX(t.last_used_at) FROM tokens t WHERE t.workspace = u.workspace AND t.user_name = u.name
             ) AS last_used_at
             FROM users u JOIN workspaces w ON w.name = u.workspace WHERE u.workspace = $1 AND ",
            $rest
        )
    };
}

fn user_from(row: &AnyRow, settings: &Manifest, now: i64) -> sqlx::Result<User> {
    let (mut credentials, mut stale_credentials) = (Vec::new(), Vec::new());
    for (name, binding) in row.text("credentials")?.lines().filter_map(|line| line.split_once(' ')) {
        let present = settings.upstreams.get(name).and_then(|upstream| upstream.credential_binding());
        if present.as_deref() == Some(binding) { &mut credentials } else { &mut stale_credentials }
            .push(name.to_owned());
    }
    let (membership, subject) = (Membership::from_row(row, now)?, row.column::<Option<String>>("subject")?);
    Ok(User {
        workspace: row.column("workspace")?,
        name: row.column("name")?,
        role: settings.groups.role_of(&membership.groups, membership.admin),
        membership,
        owner: row.column("owner")?,
        disabled: Stop::Disabled.is_set(row)?,
        deactivated: Stop::Deactivated.is_set(row)?,
        owner_stopped: row.column::<i64>("owner_stopped")? != 0,
        created_at: row.time("created_at")?,
        credentials,
        stale_credentials,
        subject: row.column::<Option<String>>("issuer")?.zip(subject).map(|(issuer, id)| Subject { issuer, id }),
        connections: row.column::<i64>("connections")?.try_into().unwrap_or(u32::MAX),
        last_used_at: row.optional_time("last_used_at")?,
    })
}

pub(super) fn unknown_user(workspace: &str, name: &str) -> Status {
    Status::not_found(format!("workspace `{workspace}` has no user `{name}`; `toolgate user list` shows its users"))
}

impl User {
    pub(crate) fn require_enabled(&self) -> Result<(), Status> {
        let Self { name, owner, .. } = self;
        Err(Status::failed_precondition(match owner {
            _ if self.deactivated => format!("user `{name}` is deactivated by SCIM; only the provider can undo that"),
            _ if self.disabled => format!("user `{name}` is disabled; `toolgate user enable` lets them go on"),
            Some(owner) if self.owner_stopped => format!(
                "agent `{name}` is stopped, because its owner `{owner}` is disabled or removed; `toolgate user owner` \
                 hands it to someone else"
            ),
            _ => return Ok(()),
        }))
    }

    /// For whatever would let them sign in or approve.
    pub(crate) fn require_person(&self) -> Result<(), Status> {
        match &self.owner {
            Some(owner) => Err(Status::failed_precondition(format!(
                "`{}` is an agent, which cannot sign in, approve or own another; its owner is `{owner}`",
                self.name
            ))),
            None => Ok(()),
        }
    }
}

impl State {
    /// `search` is a part of the name, in any case of letters.
    pub(crate) async fn list_users(
        &self,
        actor: &Actor,
        workspace: &str,
        search: &str,
        page: PageRequest<'_>,
    ) -> Result<Page<User>> {
        check_text("a search", search)?;
        let (workspace, now) = (self.managed_workspace(actor, workspace).await?.name, self.clock.now_ms());
        let settings = self.settings(&workspace).await?;
        let select =
            sqlx::query(select_users!("u.name > $3 AND u.lower_case_name LIKE $4 ESCAPE '!' ORDER BY u.name LIMIT $5"));
        let select = select.bind(workspace).bind(now).bind(page.after).bind(containing(search));
        let rows = select.bind(page.rows_to_fetch()).fetch_all(self.database.reader()).await?;
        let users = rows.iter().map(|row| user_from(row, &settings, now)).collect::<sqlx::Result<_>>()?;
        Ok(page.cut(users, |user| user.name.clone()))
    }

    /// With the names of removed and renamed users, which the log still has.
    pub(crate) async fn find_user_names(&self, session: &Session, search: &str) -> Result<Vec<String>> {
        if !session.role.admin && !session.role.auditor {
            return Err(Status::permission_denied("only an administrator or an auditor can look names up").into());
        }
        check_text("a name", search)?;
        let select = sqlx::query_scalar(
            "SELECT name FROM (
                 SELECT name, lower_case_name FROM users WHERE workspace = $1
                 UNION ALL SELECT name, lower_case_name FROM retired_names WHERE workspace = $1
             ) AS names WHERE lower_case_name LIKE $2 ESCAPE '!' ORDER BY lower_case_name <> $3, name LIMIT 500",
        );
        let select = select.bind(&session.person.workspace).bind(containing(search)).bind(search.to_lowercase());
        Ok(select.fetch_all(self.database.reader()).await?)
    }

    pub(crate) async fn enabled_user(&self, actor: &Actor, workspace: &str, name: &str) -> Result<User> {
        let user = self.managed_user(actor, workspace, name).await?;
        user.require_enabled()?;
        Ok(user)
    }

    pub(crate) async fn enabled_person(&self, actor: &Actor, workspace: &str, name: &str) -> Result<User> {
        let user = self.enabled_user(actor, workspace, name).await?;
        user.require_person()?;
        Ok(user)
    }

    pub(crate) async fn managed_user(&self, actor: &Actor, workspace: &str, name: &str) -> Result<User> {
        check_text("a user's name", name)?;
        let (workspace, now) = (self.managed_workspace(actor, workspace).await?.name, self.clock.now_ms());
        let select = sqlx::query(select_users!("u.name = $3")).bind(&workspace).bind(now).bind(name);
        let row = select.fetch_optional(self.database.reader()).await?.ok_or_else(|| unknown_user(&workspace, name))?;
        Ok(user_from(&row, &self.settings(&workspace).await?, now)?)
    }
}

/// A pattern for `LIKE … ESCAPE '!'` on a name in lower case.
fn containing(search: &str) -> String {
    format!("%{}%", search.to_lowercase().replace('!', "!!").replace('%', "!%").replace('_', "!_"))
}
