//! Users' tokens. A token's text is shown once, and only its SHA-256 is kept.

use serde_json::json;
use sqlx::{Row, any::AnyRow};
use tonic::Status;
use toolgate_proto::{
    CreateTokenRequest, CreateTokenResponse, ListTokensRequest, ListTokensResponse, Named, RevokeTokenRequest,
    RevokeTokenResponse, Scope, Surface, Timestamp, Token, TokenKind,
};
use toolgate_serving::{
    clock::{from_unix_ms, unix_ms},
    ids::{USER_TOKEN_PREFIX, random_secret, sha256, sortable_id},
};

use crate::{Records, actor::Actor, failure::Result, names::check_text, paging::Page, users::disabled_user};

const DAY_SECONDS: u64 = 24 * 60 * 60;
const DEFAULT_DAYS: u64 = 30;
const MAX_DAYS: u64 = 3653;

impl Records {
    pub(crate) async fn create_token(&self, actor: &Actor, request: CreateTokenRequest) -> Result<CreateTokenResponse> {
        let (scope, surface) = (chosen_scope(request.scope)?, chosen_surface(request.surface)?);
        let lifetime_ms = lifetime_ms(request.lifetime_seconds)?;
        check_text("a token's label", &request.label)?;
        let user = self.managed_user(actor, &request.workspace, &request.user).await?;
        if user.disabled {
            return Err(disabled_user(&user.name).into());
        }

        let (secret, now) = (random_secret(USER_TOKEN_PREFIX), self.clock.now());
        let expires_at = unix_ms(now) + lifetime_ms;
        let mut change = self.change(actor, &user.workspace).await?;
        let row = sqlx::query(
            "INSERT INTO tokens (sha256, id, workspace, user_name, kind, scope, surface, label, created_at, expires_at)
             VALUES ($1, $2, $3, $4, 'api', $5, $6, $7, $8, $9) RETURNING *",
        )
        .bind(sha256(secret.as_bytes()).to_vec())
        .bind(sortable_id("tok", now))
        .bind(&user.workspace)
        .bind(&user.name)
        .bind(scope.name())
        .bind(surface.name())
        .bind(&request.label)
        .bind(unix_ms(now))
        .bind(expires_at)
        .fetch_one(change.sql())
        .await?;
        let token = token_from(&row)?;
        let details = json!({
            "token": token.id, "user": token.user, "scope": scope.name(), "surface": surface.name(),
            "label": token.label, "expires": timestamp(expires_at).to_string(),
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
        let select = sqlx::query(
            "SELECT t.*, u.disabled FROM tokens t JOIN users u ON u.workspace = t.workspace AND u.name = t.user_name
             WHERE t.workspace = $1 AND t.id > $2 AND $3 IN ('', t.user_name) ORDER BY t.id LIMIT $4",
        );
        let select = select.bind(workspace).bind(page.after).bind(&request.user).bind(page.rows_to_fetch());
        let rows = select.fetch_all(self.database.reader()).await?;
        let listed =
            |row: &AnyRow| Ok(Token { user_disabled: row.try_get::<i64, _>("disabled")? != 0, ..token_from(row)? });
        let mut tokens = rows.iter().map(listed).collect::<sqlx::Result<_>>()?;
        let next_page_token = page.cut(&mut tokens, |token| &token.id);
        Ok(ListTokensResponse { tokens, next_page_token })
    }

    pub(crate) async fn revoke_token(&self, actor: &Actor, request: RevokeTokenRequest) -> Result<RevokeTokenResponse> {
        let token = self.managed_token(actor, &request).await?;
        let mut change = self.change(actor, &token.workspace).await?;
        let update = sqlx::query("UPDATE tokens SET revoked_at = $2 WHERE id = $1 AND revoked_at IS NULL");
        if update.bind(&token.id).bind(self.clock.now_ms()).execute(change.sql()).await?.rows_affected() > 0 {
            change.record("token.revoke", json!({ "token": token.id, "user": token.user }));
        }
        let row = sqlx::query("SELECT * FROM tokens WHERE id = $1").bind(&token.id).fetch_one(change.sql()).await?;
        change.commit().await?;
        Ok(RevokeTokenResponse { token: Some(token_from(&row)?) })
    }

    async fn managed_token(&self, actor: &Actor, request: &RevokeTokenRequest) -> Result<Token> {
        check_text("a token's id", &request.id)?;
        let select = sqlx::query("SELECT * FROM tokens WHERE id = $1").bind(&request.id);
        let token = select.fetch_optional(self.database.reader()).await?.as_ref().map(token_from).transpose()?;
        let meant = |token: &Token| request.workspace.is_empty() || request.workspace == token.workspace;
        // The id is not quoted, because the token itself is easily pasted in its place.
        let unknown = || Status::not_found("no token has this id; `toolgate token list` shows ids, which start `tok_`");
        Ok(token.filter(|token| meant(token) && actor.manages(&token.workspace)).ok_or_else(unknown)?)
    }
}

fn chosen_scope(number: i32) -> Result<Scope, Status> {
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

fn lifetime_ms(seconds: u64) -> Result<i64, Status> {
    let seconds = if seconds == 0 { DEFAULT_DAYS * DAY_SECONDS } else { seconds };
    if seconds > MAX_DAYS * DAY_SECONDS {
        return Err(Status::invalid_argument(format!("a token lasts at most {MAX_DAYS} days (ten years)")));
    }
    Ok(seconds.cast_signed() * 1000)
}

fn timestamp(ms: i64) -> Timestamp {
    from_unix_ms(ms).into()
}

/// Reads an enum that is stored by its name.
pub(crate) fn named_column<T: Named + Into<i32>>(row: &AnyRow, column: &str) -> sqlx::Result<i32> {
    let name: String = row.try_get(column)?;
    T::from_name(&name).map(Into::into).ok_or_else(|| sqlx::Error::Decode(format!("unknown {column} `{name}`").into()))
}

fn token_from(row: &AnyRow) -> sqlx::Result<Token> {
    let time = |column| row.try_get::<Option<i64>, _>(column).map(|ms| ms.map(timestamp));
    Ok(Token {
        id: row.try_get("id")?,
        workspace: row.try_get("workspace")?,
        user: row.try_get("user_name")?,
        scope: named_column::<Scope>(row, "scope")?,
        surface: named_column::<Surface>(row, "surface")?,
        label: row.try_get("label")?,
        create_time: time("created_at")?,
        expire_time: time("expires_at")?,
        last_use_time: time("last_used_at")?,
        revoke_time: time("revoked_at")?,
        user_disabled: false,
        kind: named_column::<TokenKind>(row, "kind")?,
    })
}
