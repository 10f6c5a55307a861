//! The token endpoint: a code is exchanged for a grant's first tokens, once. A second use revokes the grant.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::json;
use sqlx::any::AnyRow;
use toolgate_ids::TokenId;
use url::Url;

use super::{
    AuthorizationServer,
    grants::{GrantTokens, Secrets, family_of, lock_user},
    parameters::{Parameters, refusal},
};
use crate::{
    actor::Actor,
    change::Change,
    db::Columns,
    failure::{Failure, Result},
    secrets::digest,
};

const CODE: &str = "SELECT * FROM oauth_codes WHERE sha256 = $1";

pub(super) fn invalid_grant(cause: &str) -> Failure {
    refusal("invalid_grant", format!("{cause}; connect again")).into()
}

/// A code and a grant are each bound to one client and one resource.
pub(super) fn check_binding(row: &AnyRow, parameters: &Parameters) -> Result<()> {
    if parameters.required("client_id")? != row.text("client_id")? {
        return Err(invalid_grant("it was issued to another client"));
    }
    Ok(parameters.check_resource(row.text("resource")?)?)
}

fn check_proof(code: &AnyRow, parameters: &Parameters) -> Result<()> {
    let verifier = parameters.required("code_verifier")?;
    if !(43..=128).contains(&verifier.len()) {
        return Err(invalid_grant("a code_verifier has 43 to 128 characters"));
    }
    if BASE64_URL_SAFE_NO_PAD.encode(digest(verifier)) != code.text("challenge")? {
        return Err(invalid_grant("code_verifier does not fit the code_challenge"));
    }
    let sent_to = code.text("redirect_uri")?;
    match parameters.optional("redirect_uri")? {
        Some(uri) if !Url::parse(uri).is_ok_and(|uri| uri.as_str() == sent_to) => {
            Err(invalid_grant("redirect_uri is not the one that the code was sent to"))
        }
        _ => Ok(()),
    }
}

impl AuthorizationServer {
    pub(crate) async fn issue_tokens(&self, form: &str) -> Result<GrantTokens> {
        let parameters = Parameters::parse(form)?;
        match parameters.required("grant_type")? {
            "authorization_code" => self.redeem_code(&parameters).await,
            "refresh_token" => self.refresh(&parameters).await,
            _ => {
                Err(refusal("unsupported_grant_type", "grant_type must be authorization_code or refresh_token").into())
            }
        }
    }

    async fn redeem_code(&self, parameters: &Parameters) -> Result<GrantTokens> {
        let unknown = || invalid_grant("the code is unknown or expired");
        let presented = parameters.required("code")?;
        let key = digest(presented);
        let select = sqlx::query(CODE).bind(&key).fetch_optional(self.state.database.reader());
        let code = self.state.find_presented(presented, select).await?.ok_or_else(unknown)?;
        // Checked first, so that someone who has only seen a code can neither spend it nor end its grant.
        check_binding(&code, parameters)?;
        check_proof(&code, parameters)?;

        let (workspace, user) = (code.text("workspace")?, code.text("user_name")?);
        let person = Actor::Person { workspace: workspace.to_owned(), user: user.to_owned() };
        let mut change = self.state.change(&person, workspace).await?;
        lock_user(change.sql(), workspace, user).await?;
        let code = sqlx::query(CODE).bind(&key).fetch_optional(change.sql()).await?.ok_or_else(unknown)?;
        if code.column::<Option<String>>("token_id")?.is_some() {
            drop(change);
            self.end_grant(workspace, code.id("token_id")?, "its code was used twice").await?;
            return Err(invalid_grant("the code was used before, so its grant is revoked"));
        }
        if code.column::<i64>("expires_at")? <= self.state.clock.now_ms() {
            return Err(unknown());
        }
        self.check_room_for_grant(change.sql(), workspace, user).await?;
        let secrets = self.make_grant(&mut change, &key, &code).await?;
        change.commit_addition().await?;
        Ok(secrets.into_tokens(code.scope()?, self.state.clock.now_ms()))
    }

    async fn make_grant(&self, change: &mut Change<'_>, key: &[u8], code: &AnyRow) -> Result<Secrets> {
        let (id, now) = (TokenId::new(self.state.clock.now()).to_string(), self.state.clock.now_ms());
        let secrets = Secrets::first(&self.state, now);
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
        let grant = grant.bind(key).bind(&id).bind(digest(family_of(&secrets.refresh))).bind(digest(&secrets.refresh));
        grant.execute(change.sql()).await?;
        let spend = sqlx::query("UPDATE oauth_codes SET token_id = $2 WHERE sha256 = $1");
        spend.bind(key).bind(&id).execute(change.sql()).await?;
        let details = json!({
            "token": id, "user": code.text("user_name")?, "scope": code.text("scope")?,
            "label": code.text("client_name")?, "client": code.text("client_id")?,
            "redirect": code.text("redirect_uri")?.split('?').next(),
        });
        change.record("grant.create", details);
        Ok(secrets)
    }
}
