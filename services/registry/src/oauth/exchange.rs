//! The token endpoint: a code or a refresh token buys new tokens, once. A second use revokes the grant.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::json;
use sqlx::{Row, any::AnyRow};
use toolgate_ids::TokenId;
use toolgate_proto::IssueTokensResponse;
use url::Url;

use super::{
    grants::{Secrets, family_of, lock_user},
    parameters::{Parameters, refusal},
};
use crate::{
    Records,
    actor::Actor,
    change::Change,
    failure::{Failure, Result},
    limits::Limit,
    presented::digest,
};

const REFRESHES: Limit = Limit { what: "refreshes", count: 60, per: Duration::from_secs(60) };

const CODE: &str = "SELECT * FROM oauth_codes WHERE sha256 = $1";
const LIVE_GRANT: &str = "
    SELECT t.id, t.workspace, t.user_name, t.scope, g.client_id, g.resource
    FROM oauth_grants g JOIN tokens t ON t.id = g.token_id
    WHERE g.family_sha256 = $1 AND t.revoked_at IS NULL AND t.expires_at > $2";

fn invalid_grant(cause: &str) -> Failure {
    refusal("invalid_grant", format!("{cause}; connect again")).into()
}

fn text(row: &AnyRow, column: &str) -> sqlx::Result<String> {
    row.try_get(column)
}

/// A code and a grant are each bound to one client and one resource.
fn check_binding(row: &AnyRow, parameters: &Parameters) -> Result<()> {
    if parameters.required("client_id")? != text(row, "client_id")? {
        return Err(invalid_grant("it was issued to another client"));
    }
    Ok(parameters.check_resource(&text(row, "resource")?)?)
}

fn check_proof(code: &AnyRow, parameters: &Parameters) -> Result<()> {
    let verifier = parameters.required("code_verifier")?;
    if !(43..=128).contains(&verifier.len()) {
        return Err(invalid_grant("a code_verifier has 43 to 128 characters"));
    }
    if BASE64_URL_SAFE_NO_PAD.encode(digest(verifier)) != text(code, "challenge")? {
        return Err(invalid_grant("code_verifier does not fit the code_challenge"));
    }
    let sent_to = text(code, "redirect_uri")?;
    match parameters.optional("redirect_uri")? {
        Some(uri) if !Url::parse(uri).is_ok_and(|uri| uri.as_str() == sent_to) => {
            Err(invalid_grant("redirect_uri is not the one that the code was sent to"))
        }
        _ => Ok(()),
    }
}

impl Records {
    pub(super) async fn issue_tokens(&self, form: &str) -> Result<IssueTokensResponse> {
        let parameters = Parameters::parse(form)?;
        match parameters.required("grant_type")? {
            "authorization_code" => self.redeem_code(&parameters).await,
            "refresh_token" => self.refresh(&parameters).await,
            _ => {
                Err(refusal("unsupported_grant_type", "grant_type must be authorization_code or refresh_token").into())
            }
        }
    }

    async fn redeem_code(&self, parameters: &Parameters) -> Result<IssueTokensResponse> {
        let unknown = || invalid_grant("the code is unknown or expired");
        let presented = parameters.required("code")?;
        let key = digest(presented);
        let select = sqlx::query(CODE).bind(&key).fetch_optional(self.database.reader());
        let code = self.find_presented(presented, select).await?.ok_or_else(unknown)?;
        // First, so that someone who has only seen a code can neither spend it nor end its grant.
        check_binding(&code, parameters)?;
        check_proof(&code, parameters)?;

        let (workspace, user) = (text(&code, "workspace")?, text(&code, "user_name")?);
        let person = Actor::Person { workspace: workspace.clone(), user: user.clone() };
        let mut change = self.change(&person, &workspace).await?;
        lock_user(change.sql(), &workspace, &user).await?;
        let code = sqlx::query(CODE).bind(&key).fetch_optional(change.sql()).await?.ok_or_else(unknown)?;
        if let Some(id) = code.try_get::<Option<String>, _>("token_id")? {
            drop(change);
            self.end_grant(&workspace, &id, "its code was used twice").await?;
            return Err(invalid_grant("the code was used before, so its grant is revoked"));
        }
        if code.try_get::<i64, _>("expires_at")? <= self.clock.now_ms() {
            return Err(unknown());
        }
        self.check_room_for_grant(change.sql(), &workspace, &user).await?;
        let secrets = self.make_grant(&mut change, &key, &code).await?;
        change.commit_addition().await?;
        secrets.hand_out(&code)
    }

    async fn make_grant(&self, change: &mut Change<'_>, key: &[u8], code: &AnyRow) -> Result<Secrets> {
        let (id, now) = (TokenId::new(self.clock.now()).to_string(), self.clock.now_ms());
        let secrets = Secrets::first(self, now);
        let token = sqlx::query(
            "INSERT INTO tokens
             (sha256, id, workspace, user_name, kind, scope, surface, label, created_at, expires_at, access_expires_at)
             SELECT $2, $3, workspace, user_name, 'grant', scope, 'mcp', client_name, $4, $5, $6
             FROM oauth_codes WHERE sha256 = $1",
        );
        let token = token.bind(key).bind(digest(&secrets.access)).bind(&id).bind(now);
        token.bind(secrets.expires_at).bind(secrets.access_expires_at).execute(change.sql()).await?;
        let grant = sqlx::query(
            "INSERT INTO oauth_grants (token_id, client_id, resource, family_sha256, refresh_sha256)
             SELECT $2, client_id, resource, $3, $4 FROM oauth_codes WHERE sha256 = $1",
        );
        let grant = grant.bind(key).bind(&id).bind(digest(&secrets.family)).bind(digest(&secrets.refresh));
        grant.execute(change.sql()).await?;
        let spend = sqlx::query("UPDATE oauth_codes SET token_id = $2 WHERE sha256 = $1");
        spend.bind(key).bind(&id).execute(change.sql()).await?;
        let details = json!({
            "token": id, "user": text(code, "user_name")?, "scope": text(code, "scope")?,
            "label": text(code, "client_name")?, "client": text(code, "client_id")?,
            "redirect": text(code, "redirect_uri")?.split('?').next(),
        });
        change.record("grant.create", details);
        Ok(secrets)
    }

    /// A `scope` is ignored: a grant has one, and the answer names it.
    async fn refresh(&self, parameters: &Parameters) -> Result<IssueTokensResponse> {
        let ended = || invalid_grant("the refresh token is unknown, expired or revoked");
        let (presented, now) = (parameters.required("refresh_token")?, self.clock.now_ms());
        let family = family_of(presented);
        let select = sqlx::query(LIVE_GRANT).bind(digest(family)).bind(now).fetch_optional(self.database.reader());
        let grant = self.find_presented(family, select).await?.ok_or_else(ended)?;
        check_binding(&grant, parameters)?;
        let (id, workspace) = (text(&grant, "id")?, text(&grant, "workspace")?);
        // Heeded later, so that a second use is noticed even when the window is full.
        let paced = self.limits.take(&REFRESHES, &id).await;

        let secrets = Secrets::of_family(self, family, now);
        let mut change = self.change(&Actor::Oauth, &workspace).await?;
        lock_user(change.sql(), &workspace, &text(&grant, "user_name")?).await?;
        let rotate =
            sqlx::query("UPDATE oauth_grants SET refresh_sha256 = $3 WHERE token_id = $1 AND refresh_sha256 = $2");
        let rotate = rotate.bind(&id).bind(digest(presented)).bind(digest(&secrets.refresh));
        if rotate.execute(change.sql()).await?.rows_affected() == 0 {
            drop(change);
            self.end_grant(&workspace, &id, "a refresh token was used twice").await?;
            return Err(invalid_grant("the refresh token was used before, so its grant is revoked"));
        }
        paced?;
        let renew = sqlx::query(
            "UPDATE tokens SET sha256 = $2, expires_at = $3, access_expires_at = $4 WHERE id = $1 AND revoked_at IS NULL",
        );
        let renew =
            renew.bind(&id).bind(digest(&secrets.access)).bind(secrets.expires_at).bind(secrets.access_expires_at);
        if renew.execute(change.sql()).await?.rows_affected() == 0 {
            return Err(ended());
        }
        change.commit().await?;
        secrets.hand_out(&grant)
    }
}
