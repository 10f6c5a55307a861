//! Users' tokens. A token's text is shown once, and only its SHA-256 is kept.

use std::time::Duration;

use serde_json::json;
use sqlx::{Row, any::AnyRow};
use tonic::Status;
use toolgate_clock::{from_unix_ms, unix_ms};
use toolgate_ids::{TokenId, USER_TOKEN_PREFIX};
use toolgate_proto::{
    CreateTokenRequest, CreateTokenResponse, ListTokensRequest, ListTokensResponse, Named, RevokeTokenRequest,
    RevokeTokenResponse, Scope, Surface, Timestamp, Token, TokenKind,
};

use crate::{
    Records, actor::Actor, change::Change, columns::Columns, failure::Result, names::check_text, paging::Page,
    presented::digest,
};

const DEFAULT_LIFETIME: Duration = Duration::from_hours(30 * 24);
const MAX_LIFETIME: Duration = Duration::from_hours(3653 * 24);

pub(crate) struct NewToken<'a> {
    pub secret: &'a str,
    pub user: &'a str,
    pub kind: TokenKind,
    pub scope: Scope,
    pub surface: Surface,
    pub label: &'a str,
    pub lifetime: Duration,
    pub parent_id: Option<&'a str>,
    /// How long the row outlives the token, if not for ever. Approving a call that it parked needs the row.
    pub kept_for: Option<Duration>,
}

impl Change<'_> {
    pub(crate) async fn add_token(&mut self, new: NewToken<'_>) -> Result<Token> {
        let now = self.now();
        let insert = sqlx::query(
            "INSERT INTO tokens (
                 sha256, id, workspace, user_name, kind, scope, surface, label, created_at, expires_at, parent_id,
                 forget_at
             ) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, NULLIF($11, ''), NULLIF($12, 0)) RETURNING *",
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
        .bind(new.parent_id.unwrap_or_default())
        .bind(new.kept_for.map_or(0, |kept_for| unix_ms(now + new.lifetime + kept_for)));
        Ok(token_from(&insert.fetch_one(self.sql()).await?)?)
    }

    /// Only the first revocation of a token is recorded.
    pub(crate) async fn revoke_token(&mut self, id: &str, cause: Option<&str>) -> Result<()> {
        let update = sqlx::query_scalar::<_, String>(
            "UPDATE tokens SET revoked_at = $2 WHERE id = $1 AND revoked_at IS NULL RETURNING user_name",
        );
        if let Some(user) = update.bind(id).bind(unix_ms(self.now())).fetch_optional(self.sql()).await? {
            let details = [("token", id), ("user", &user)].into_iter().chain(cause.map(|cause| ("cause", cause)));
            self.record("token.revoke", details.collect());
        }
        Ok(())
    }
}

impl Records {
    pub(crate) async fn create_token(&self, actor: &Actor, request: CreateTokenRequest) -> Result<CreateTokenResponse> {
        let (scope, surface) = (chosen_scope(request.scope)?, chosen_surface(request.surface)?);
        let lifetime = chosen_lifetime(request.lifetime_seconds, DEFAULT_LIFETIME, MAX_LIFETIME)
            .ok_or_else(|| Status::invalid_argument("a token lasts at most 3653 days (ten years)"))?;
        check_text("a token's label", &request.label)?;
        let user = self.enabled_user(actor, &request.workspace, &request.user).await?;
        // An assistant token approves, and nobody approves for someone else.
        if surface == Surface::Assistant && matches!(actor, Actor::Person { user: own, .. } if *own != user.name) {
            return Err(Status::permission_denied("a token for someone else can only be for the mcp surface").into());
        }

        let secret = self.new_secret(USER_TOKEN_PREFIX);
        let new = NewToken {
            secret: &secret,
            user: &user.name,
            kind: TokenKind::Api,
            scope,
            surface,
            label: &request.label,
            lifetime,
            parent_id: None,
            kept_for: None,
        };
        let mut change = self.change(actor, &user.workspace).await?;
        let token = change.add_token(new).await?;
        let details = json!({
            "token": token.id, "user": token.user, "scope": scope.name(), "surface": surface.name(),
            "label": token.label, "expires": token.expire_time.map(|time| time.to_string()),
        });
        change.record("token.create", details);
        change.commit_addition().await?;
        Ok(CreateTokenResponse { token: Some(token), secret, user_is_admin: user.admin })
    }

    pub(crate) async fn list_tokens(&self, actor: &Actor, request: ListTokensRequest) -> Result<ListTokensResponse> {
        let page = Page::new(request.page_size, &request.page_token)?;
        let workspace = match request.user.as_str() {
            "" => self.managed_workspace(actor, &request.workspace).await?.name,
            user => self.managed_user(actor, &request.workspace, user).await?.workspace,
        };
        // Every id starts `tok_`, and so sorts before `u`.
        let (beyond, order, after) = match (request.newest_first, page.after) {
            (true, "") => ("<", "DESC", "u"),
            (true, after) => ("<", "DESC", after),
            (false, after) => (">", "ASC", after),
        };
        let select = sqlx::query(sqlx::AssertSqlSafe(format!(
            "SELECT t.*, u.disabled FROM tokens t JOIN users u ON u.workspace = t.workspace AND u.name = t.user_name
             WHERE t.workspace = $1 AND t.kind IN ('api', 'grant') AND t.id {beyond} $2 AND $3 IN ('', t.user_name)
             ORDER BY t.id {order} LIMIT $4",
        )));
        let select = select.bind(workspace).bind(after).bind(&request.user).bind(page.rows_to_fetch());
        let rows = select.fetch_all(self.database.reader()).await?;
        let listed =
            |row: &AnyRow| Ok(Token { user_disabled: row.try_get::<i64, _>("disabled")? != 0, ..token_from(row)? });
        let mut tokens = rows.iter().map(listed).collect::<sqlx::Result<_>>()?;
        let next_page_token = page.cut(&mut tokens, |token| &token.id);
        Ok(ListTokensResponse { tokens, next_page_token })
    }

    pub(crate) async fn revoke_token(&self, actor: &Actor, request: RevokeTokenRequest) -> Result<RevokeTokenResponse> {
        let meant = |token: &Token| request.workspace.is_empty() || request.workspace == token.workspace;
        let token = self.find_token(&request.id).await?.filter(|token| meant(token) && actor.manages(&token.workspace));
        // The id is not quoted, because the token itself is easily pasted in its place.
        let unknown = || Status::not_found("no token has this id; `toolgate token list` shows ids, which start `tok_`");
        Ok(RevokeTokenResponse { token: Some(self.revoke(actor, &token.ok_or_else(unknown)?).await?) })
    }

    pub(crate) async fn revoke(&self, actor: &Actor, token: &Token) -> Result<Token> {
        let mut change = self.change(actor, &token.workspace).await?;
        change.revoke_token(&token.id, None).await?;
        let row = sqlx::query("SELECT * FROM tokens WHERE id = $1").bind(&token.id).fetch_one(change.sql()).await?;
        change.commit().await?;
        Ok(token_from(&row)?)
    }

    pub(crate) async fn find_token(&self, id: &str) -> Result<Option<Token>> {
        check_text("a token's id", id)?;
        let select = sqlx::query("SELECT * FROM tokens WHERE id = $1").bind(id);
        Ok(select.fetch_optional(self.database.reader()).await?.as_ref().map(token_from).transpose()?)
    }
}

pub(crate) fn chosen_scope(number: i32) -> Result<Scope, Status> {
    let scope = Scope::try_from(number).ok().filter(|&scope| scope != Scope::Unspecified);
    scope.ok_or_else(|| Status::invalid_argument("a token's scope must be read, content or full"))
}

fn chosen_surface(number: i32) -> Result<Surface, Status> {
    match Surface::try_from(number) {
        Ok(Surface::Unspecified) => Ok(Surface::Mcp),
        Ok(surface) => Ok(surface),
        Err(_) => Err(Status::invalid_argument("a token's surface must be mcp or assistant")),
    }
}

/// Zero asks for the default. Gives nothing for more than `max`.
pub(crate) fn chosen_lifetime(seconds: u64, default: Duration, max: Duration) -> Option<Duration> {
    Some(if seconds == 0 { default } else { Duration::from_secs(seconds) }).filter(|lifetime| *lifetime <= max)
}

pub(crate) fn timestamp(ms: i64) -> Timestamp {
    from_unix_ms(ms).into()
}

pub(crate) fn token_from(row: &AnyRow) -> sqlx::Result<Token> {
    let time = |column| row.try_get::<Option<i64>, _>(column).map(|ms| ms.map(timestamp));
    Ok(Token {
        id: row.try_get("id")?,
        workspace: row.try_get("workspace")?,
        user: row.try_get("user_name")?,
        scope: row.named::<Scope>("scope")?,
        surface: row.named::<Surface>("surface")?,
        label: row.try_get("label")?,
        create_time: time("created_at")?,
        expire_time: time("expires_at")?,
        last_use_time: time("last_used_at")?,
        revoke_time: time("revoked_at")?,
        user_disabled: false,
        kind: row.named::<TokenKind>("kind")?,
    })
}
