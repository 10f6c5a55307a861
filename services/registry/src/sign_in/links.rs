//! Links that sign one person in, once. Only a link's SHA-256 is kept.

use std::time::Duration;

use serde_json::json;
use tonic::Status;
use toolgate_clock::unix_ms;
use toolgate_proto::{
    CreateSignInLinkRequest, CreateSignInLinkResponse, RedeemSignInLinkRequest, RedeemSignInLinkResponse,
};

use super::SIGN_INS;
use crate::{Records, actor::Actor, failure::Result, presented::digest, tokens::chosen_lifetime};

const CODE_PREFIX: &str = "tgl_";
const DEFAULT_LIFETIME: Duration = Duration::from_mins(15);
const MAX_LIFETIME: Duration = Duration::from_hours(24);

impl Records {
    pub(super) async fn create_link(
        &self,
        actor: &Actor,
        request: CreateSignInLinkRequest,
    ) -> Result<CreateSignInLinkResponse> {
        let lifetime = chosen_lifetime(request.lifetime_seconds, DEFAULT_LIFETIME, MAX_LIFETIME)
            .ok_or_else(|| Status::invalid_argument("a sign-in link lasts at most 24 hours"))?;
        let user = self.enabled_user(actor, &request.workspace, &request.user).await?;
        let (code, expiry) = (self.new_secret(CODE_PREFIX), self.clock.now() + lifetime);

        let mut change = self.change(actor, &user.workspace).await?;
        sqlx::query("INSERT INTO sign_in_links (sha256, workspace, user_name, expires_at) VALUES ($1, $2, $3, $4)")
            .bind(digest(&code))
            .bind(&user.workspace)
            .bind(&user.name)
            .bind(unix_ms(expiry))
            .execute(change.sql())
            .await?;
        change.record("sign_in_link.create", json!({ "user": user.name }));
        change.commit_addition().await?;
        let url = self.sign_in_url(&format!("link?code={code}"));
        Ok(CreateSignInLinkResponse { url, expire_time: Some(expiry.into()) })
    }

    pub(super) async fn redeem_link(&self, request: RedeemSignInLinkRequest) -> Result<RedeemSignInLinkResponse> {
        self.limits.take_for_address(&SIGN_INS, &request.client_address).await?;
        let dead = || Status::failed_precondition("this link is used up or has expired; ask for a new one");
        let code = self.keyring.stamped_part(&request.code).ok_or_else(dead)?;
        let claim = sqlx::query_as(
            "DELETE FROM sign_in_links WHERE sha256 = $1 AND expires_at > $2 RETURNING workspace, user_name",
        );
        let claim = claim.bind(digest(code)).bind(self.clock.now_ms());
        let (workspace, user): (String, String) =
            claim.fetch_all(self.database.writer()).await?.pop().ok_or_else(dead)?;

        // The same name in another workspace may be someone else. Only a subject says that it is the same person.
        let select = sqlx::query_as(
            "SELECT same.workspace, same.name, COALESCE(same.subject, '') FROM users named JOIN users same
             ON (same.workspace = named.workspace AND same.name = named.name)
             OR (same.issuer = named.issuer AND same.subject = named.subject)
             WHERE named.workspace = $1 AND named.name = $2 AND named.disabled = 0 AND same.disabled = 0
             ORDER BY same.workspace <> $1",
        );
        let memberships = select.bind(workspace).bind(user).fetch_all(self.database.reader()).await?;
        let session = self.start_session(&memberships, "link").await?.ok_or_else(dead)?;
        Ok(RedeemSignInLinkResponse { session: Some(session) })
    }
}
