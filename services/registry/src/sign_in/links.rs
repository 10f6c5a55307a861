//! Links that sign one person in, once. Only a link's SHA-256 is kept.

use std::time::{Duration, SystemTime};

use serde_json::json;
use tonic::Status;
use toolgate_clock::unix_ms;

use super::{SIGN_INS, SignIn, sessions::NewSession};
use crate::{actor::Actor, failure::Result, secrets::digest};

const CODE_PREFIX: &str = "tgl_";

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

    pub(crate) async fn redeem_link(&self, client_address: &str, code: &str) -> Result<NewSession> {
        self.state.limits.take_for_address(&SIGN_INS, client_address).await?;
        let dead = || Status::failed_precondition("this link is used up or has expired; ask for a new one");
        let code = self.state.keyring.stamped_part(code).ok_or_else(dead)?;
        self.state.require_serving().await?;
        let claim = sqlx::query_as(
            "DELETE FROM sign_in_links WHERE sha256 = $1 AND expires_at > $2 RETURNING workspace, user_name",
        );
        let claim = claim.bind(digest(code)).bind(self.state.clock.now_ms());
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
        Ok(self.start_session(&memberships, "link").await?.ok_or_else(dead)?)
    }
}
