//! Users' tokens. A token's text is shown once, and only its SHA-256 is kept.

use std::time::{Duration, SystemTime};

use serde_json::json;
use sqlx::any::AnyRow;
use tonic::Status;
use toolgate_clock::unix_ms;
use toolgate_domain::{Scope, Surface, TokenKind};
use toolgate_ids::{KeyId, SignInId, TokenId, USER_TOKEN_PREFIX};
use toolgate_proto::Timestamp;

use super::users::owner_is_stopped;
use crate::{
    actor::Actor,
    change::Change,
    db::{Columns, Page, PageRequest},
    failure::Result,
    secrets::digest,
    state::State,
};

const BY_ID: &str = "SELECT * FROM tokens WHERE id = $1";
const REPEATED_WITHIN: Duration = Duration::from_mins(1);

pub(crate) struct Token {
    pub id: TokenId,
    pub workspace: String,
    pub user: String,
    pub kind: TokenKind,
    pub scope: Scope,
    pub surface: Surface,
    pub label: String,
    pub created_at: SystemTime,
    pub expires_at: SystemTime,
    pub last_used_at: Option<SystemTime>,
    pub revoked_at: Option<SystemTime>,
    /// Set only in an administrator's list.
    pub user_disabled: bool,
}

/// A token that was just made, with its text.
pub(crate) struct IssuedToken {
    pub token: Token,
    pub secret: String,
    pub user_is_admin: bool,
}

/// A checked request for an API token.
pub(crate) struct TokenRequest {
    pub workspace: String,
    pub user: String,
    pub scope: Scope,
    pub surface: Surface,
    pub lifetime: Duration,
    pub label: String,
    /// May be empty.
    pub request_id: String,
}

pub(crate) struct TokenFilter<'a> {
    pub workspace: &'a str,
    pub user: Option<&'a str>,
    pub newest_first: bool,
}

/// A row to insert.
pub(crate) struct NewToken<'a> {
    pub secret: &'a str,
    pub user: &'a str,
    pub kind: TokenKind,
    pub scope: Scope,
    pub surface: Surface,
    pub label: &'a str,
    pub lifetime: Duration,
    pub parent: Option<Parent>,
    /// How long the row outlives the token, if not for ever. Approving a call that it parked needs the row.
    pub kept_for: Option<Duration>,
    /// Empty unless a person made it in the console.
    pub made_by: &'a str,
}

/// What a token came from, and ends with.
pub(crate) enum Parent {
    SignIn(SignInId),
    AppKey(KeyId),
}

impl Change<'_> {
    pub(crate) async fn add_token(&mut self, new: NewToken<'_>) -> Result<Token> {
        let now = self.now();
        let insert = sqlx::query(
            "INSERT INTO tokens (
                 sha256, id, workspace, user_name, kind, scope, surface, label, created_at, expires_at, parent_id,
                 forget_at, made_by
             ) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, NULLIF($11, ''), NULLIF($12, 0), $13) RETURNING *",
        )
        .bind(digest(new.secret))
        .bind(TokenId::new(now).to_string())
        .bind(self.workspace())
        .bind(new.user)
        .bind(new.kind.name())
        .bind(new.scope.name())
        .bind(new.surface.name())
        .bind(new.label)
        .bind(unix_ms(now))
        .bind(unix_ms(now + new.lifetime))
        .bind(match new.parent {
            Some(Parent::SignIn(id)) => id.to_string(),
            Some(Parent::AppKey(id)) => id.to_string(),
            None => String::new(),
        })
        .bind(new.kept_for.map_or(0, |kept_for| unix_ms(now + new.lifetime + kept_for)))
        .bind(new.made_by);
        Ok(Token::from_row(&insert.fetch_one(self.sql()).await?)?)
    }

    pub(crate) async fn token_with_secret(&mut self, secret: &str) -> Result<Option<AnyRow>> {
        Ok(sqlx::query("SELECT * FROM tokens WHERE sha256 = $1")
            .bind(digest(secret))
            .fetch_optional(self.sql())
            .await?)
    }

    /// Only the first revocation of a token is recorded.
    pub(crate) async fn revoke_token(&mut self, id: TokenId, cause: Option<&str>) -> Result<()> {
        let id = id.to_string();
        let update = sqlx::query_scalar::<_, String>(
            "UPDATE tokens SET revoked_at = $2 WHERE id = $1 AND revoked_at IS NULL RETURNING user_name",
        );
        if let Some(user) = update.bind(&id).bind(unix_ms(self.now())).fetch_optional(self.sql()).await? {
            let details =
                [("token", id.as_str()), ("user", &user)].into_iter().chain(cause.map(|cause| ("cause", cause)));
            self.record("token.revoke", details.collect());
        }
        Ok(())
    }
}

impl State {
    pub(crate) async fn create_token(&self, actor: &Actor, request: TokenRequest) -> Result<IssuedToken> {
        let TokenRequest { scope, surface, lifetime, .. } = request;
        let user = self.enabled_user(actor, &request.workspace, &request.user).await?;
        if surface == Surface::Assistant {
            user.require_person()?;
        }
        // An assistant token can approve calls, and nobody may approve for someone else.
        if surface == Surface::Assistant && matches!(actor, Actor::Person { user: own, .. } if *own != user.name) {
            return Err(Status::permission_denied("a token for someone else can only be for the mcp surface").into());
        }
        if let Actor::Person { workspace, user: own } = actor
            && self.managed_user(actor, workspace, own).await?.role.highest_scope < Some(scope)
        {
            return Err(Status::permission_denied("your own groups do not allow this scope; choose a lower one").into());
        }

        let (id, label) = (&request.request_id, &request.label);
        let asked = json!([actor.name(), user.workspace, user.name, scope.name(), surface.name(), lifetime, label]);
        let secret = self.secret_for_request(USER_TOKEN_PREFIX, id, &asked.to_string());
        let new = NewToken {
            secret: &secret,
            user: &user.name,
            kind: TokenKind::Api,
            scope,
            surface,
            label: &request.label,
            lifetime,
            parent: None,
            kept_for: None,
            made_by: if let Actor::Person { user, .. } = actor { user } else { "" },
        };
        let mut change = self.change(actor, &user.workspace).await?;
        change.lock_workspace().await?;
        if let Some(row) = change.token_with_secret(&secret).await? {
            let token = Token::from_row(&row)?;
            if token.revoked_at.is_some() || token.created_at + REPEATED_WITHIN < self.clock.now() {
                let words = "this request has already made a token, which is not shown again; make a new one";
                return Err(Status::already_exists(words).into());
            }
            return Ok(IssuedToken { token, secret, user_is_admin: user.role.admin });
        }
        let token = change.add_token(new).await?;
        let details = json!({
            "token": token.id.to_string(), "user": token.user, "scope": scope.name(), "surface": surface.name(),
            "label": token.label, "expires": Timestamp::from(token.expires_at).to_string(),
        });
        change.record("token.create", details);
        change.commit_addition().await?;
        Ok(IssuedToken { token, secret, user_is_admin: user.role.admin })
    }

    pub(crate) async fn list_tokens(
        &self,
        actor: &Actor,
        filter: TokenFilter<'_>,
        page: PageRequest<'_>,
    ) -> Result<Page<Token>> {
        let workspace = match filter.user {
            None => self.managed_workspace(actor, filter.workspace).await?.name,
            Some(user) => self.managed_user(actor, filter.workspace, user).await?.workspace,
        };
        // Every id starts `tok_`, and so sorts before `u`.
        let (beyond, order, after) = match (filter.newest_first, page.after) {
            (true, "") => ("<", "DESC", "u"),
            (true, after) => ("<", "DESC", after),
            (false, after) => (">", "ASC", after),
        };
        let select = sqlx::query(sqlx::AssertSqlSafe(format!(
            "SELECT t.*, CASE WHEN {} THEN 1 ELSE u.disabled END AS disabled
             FROM tokens t JOIN users u ON u.workspace = t.workspace AND u.name = t.user_name
             WHERE t.workspace = $1 AND t.kind IN ('api', 'grant') AND t.id {beyond} $2 AND $3 IN ('', t.user_name)
             ORDER BY t.id {order} LIMIT $4",
            owner_is_stopped!()
        )));
        let select =
            select.bind(workspace).bind(after).bind(filter.user.unwrap_or_default()).bind(page.rows_to_fetch());
        let rows = select.fetch_all(self.database.reader()).await?;
        let listed =
            |row: &AnyRow| Ok(Token { user_disabled: row.column::<i64>("disabled")? != 0, ..Token::from_row(row)? });
        let tokens = rows.iter().map(listed).collect::<sqlx::Result<_>>()?;
        Ok(page.cut(tokens, |token| token.id.to_string()))
    }

    /// An empty `workspace` means any that the actor manages.
    pub(crate) async fn revoke_token(&self, actor: &Actor, workspace: &str, id: TokenId) -> Result<Token> {
        let meant = |token: &Token| workspace.is_empty() || workspace == token.workspace;
        let token = self.find_token(id).await?.filter(|token| meant(token) && actor.manages(&token.workspace));
        self.revoke(actor, &token.ok_or_else(unknown_token)?).await
    }

    pub(super) async fn revoke(&self, actor: &Actor, token: &Token) -> Result<Token> {
        let mut change = self.change(actor, &token.workspace).await?;
        change.revoke_token(token.id, None).await?;
        let row = sqlx::query(BY_ID).bind(token.id.to_string()).fetch_one(change.sql()).await?;
        change.commit().await?;
        Ok(Token::from_row(&row)?)
    }

    pub(super) async fn find_token(&self, id: TokenId) -> Result<Option<Token>> {
        let row = sqlx::query(BY_ID).bind(id.to_string()).fetch_optional(self.database.reader()).await?;
        Ok(row.as_ref().map(Token::from_row).transpose()?)
    }
}

/// The message does not quote the id, because the token itself is easily pasted by mistake.
pub(crate) fn unknown_token() -> Status {
    Status::not_found("no token has this id; `toolgate token list` shows ids, which start `tok_`")
}

impl Token {
    pub(super) fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(Self {
            id: row.id("id")?,
            workspace: row.column("workspace")?,
            user: row.column("user_name")?,
            kind: row.token_kind()?,
            scope: row.scope()?,
            surface: row.surface()?,
            label: row.column("label")?,
            created_at: row.time("created_at")?,
            expires_at: row.time("expires_at")?,
            last_used_at: row.optional_time("last_used_at")?,
            revoked_at: row.optional_time("revoked_at")?,
            user_disabled: false,
        })
    }
}
