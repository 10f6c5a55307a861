//! Links that sign one person in, once. Only a link's SHA-256 is kept.

use std::time::{Duration, SystemTime};

use serde_json::json;
use tonic::Status;
use toolgate_clock::unix_ms;
use toolgate_ids::USER_TOKEN_PREFIX;

use super::{SIGN_INS, SignIn, sessions::NewSession};
use crate::{actor::Actor, failure::Result, secrets::digest};

const CODE_PREFIX: &str = "tgl_";
const REPEATED_WITHIN_MS: i64 = 30_000;

impl SignIn {
    /// Returns the link, and when it expires.
    pub(crate) async fn create_link(
        &self,
        actor: &Actor,
        workspace: &str,
        user: &str,
        lifetime: Duration,
    ) -> Result<(String, SystemTime)> {
        let user = self.state.enabled_person(actor, workspace, user).await?;
        let (code, expiry) = (self.state.new_secret(CODE_PREFIX), self.state.clock.now() + lifetime);

        let mut change = self.state.change(actor, &user.workspace).await?;
        sqlx::query("INSERT INTO sign_in_links (sha256, workspace, user_name, expires_at) VALUES ($1, $2, $3, $4)")
            .bind(digest(&code))
            .bind(&user.workspace)
            .bind(&user.name)
            .bind(unix_ms(expiry))
            .execute(change.sql())
            .await?;
        change.record("sign_in_link.create", json!({ "user": user.name }));
        change.commit_addition().await?;
        Ok((self.sign_in_url(&format!("link?code={code}")), expiry))
    }

    pub(crate) async fn redeem_link(&self, client_address: &str, code: &str, request_id: &str) -> Result<NewSession> {
        self.state.limits.take_for_address(&SIGN_INS, client_address).await?;
        let dead = || Status::failed_precondition("this link is used up or has expired; ask for a new one");
        let code = self.state.keyring.stamped_part(code).ok_or_else(dead)?;
        self.state.require_serving().await?;
        // The link becomes one that only this request can use, for a moment. A double click loses the first answer.
        let secret = self.state.secret_for_request(USER_TOKEN_PREFIX, request_id, code);
        let claim = sqlx::query_as(
            "UPDATE sign_in_links SET sha256 = $2, expires_at = CASE WHEN sha256 = $1 THEN $4 ELSE expires_at END
             WHERE sha256 IN ($1, $2) AND expires_at > $3 RETURNING workspace, user_name",
        );
        let (claimed, now) = (digest(&format!("claimed {secret}")), self.state.clock.now_ms());
        let claim = claim.bind(digest(code)).bind(claimed).bind(now).bind(now + REPEATED_WITHIN_MS);
        let (workspace, user): (String, String) =
            claim.fetch_all(self.state.database.writer()).await?.pop().ok_or_else(dead)?;

        // The same name in another workspace may be someone else. Only a subject says that it is the same person.
        let select = sqlx::query_as(
            "SELECT same.workspace, same.name, COALESCE(same.subject, '') FROM users named JOIN users same
             ON (same.workspace = named.workspace AND same.name = named.name)
             OR (same.issuer = named.issuer AND same.subject = named.subject)
             WHERE named.workspace = $1 AND named.name = $2 AND named.disabled = 0 AND same.disabled = 0
             ORDER BY same.workspace <> $1",
        );
        let memberships = select.bind(workspace).bind(user).fetch_all(self.state.database.reader()).await?;
        Ok(self.start_session(&secret, &memberships, "link").await?.ok_or_else(dead)?)
    }
}
