//! Signing in at the provider. An attempt is a row, so any replica can finish what another began.

use std::time::Duration;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use tonic::Status;
use toolgate_ids::USER_TOKEN_PREFIX;
use toolgate_ids::{random_secret, sha256};
use url::Url;

use super::{SIGN_INS, SignIn, provider::Attempt, sessions::NewSession};
use crate::{failure::Result, limits::Limit, names::check_text, people::Subject};

const ATTEMPT_LIFETIME_MS: i64 = 10 * 60 * 1000;
const MIN_SECRET_BYTES: usize = 32;
const MAX_NEXT_BYTES: usize = 8 << 10;
/// From all addresses together. It bounds the table of attempts.
const ALL_SIGN_INS: Limit = Limit { what: "people signing in", count: 3000, per: Duration::from_mins(1) };

/// The parameters with which the provider sends a browser back. One that is absent is empty.
pub(crate) struct Callback {
    pub state: String,
    pub code: String,
    pub issuer: String,
    pub error: String,
}

pub(crate) enum SignInOutcome {
    Session(NewSession),
    /// The provider vouches for this subject, but no enabled user is linked to it, for these causes.
    UnknownSubject(String, Vec<String>),
}

impl SignIn {
    /// Returns the provider's URL to send the browser to.
    pub(crate) async fn begin(&self, client_address: &str, browser_secret: &str, next: &str) -> Result<Url> {
        let provider = self.provider()?;
        if browser_secret.len() < MIN_SECRET_BYTES {
            return Err(Status::invalid_argument("the browser's secret needs 32 characters or more").into());
        }
        if next.len() > MAX_NEXT_BYTES || next.contains(char::is_control) {
            return Err(Status::invalid_argument("the page to return to must be one line of at most 8 KiB").into());
        }
        self.state.limits.take_for_address(&SIGN_INS, client_address).await?;
        self.state.limits.take(&ALL_SIGN_INS, "").await?;
        self.state.require_serving().await?;

        let ((key, attempt), now) = (self.attempt(browser_secret, random_secret("")), self.state.clock.now_ms());
        let url = provider.authorization_url(&attempt, &self.scopes().await?, now).await.map_err(provider_failed)?;
        let insert = sqlx::query("INSERT INTO sign_in_attempts (sha256, next, expires_at) VALUES ($1, $2, $3)");
        insert.bind(key).bind(next).bind(now + ATTEMPT_LIFETIME_MS).execute(self.state.database.writer()).await?;
        Ok(url)
    }

    /// Also returns the `next` page that was given to [`Self::begin`].
    pub(crate) async fn finish(
        &self,
        client_address: &str,
        browser_secret: &str,
        callback: Callback,
    ) -> Result<(SignInOutcome, String)> {
        let Callback { state, code, issuer, error } = callback;
        let provider = self.provider()?;
        self.state.limits.take_for_address(&SIGN_INS, client_address).await?;
        self.state.require_serving().await?;

        let ((key, attempt), now) = (self.attempt(browser_secret, state), self.state.clock.now_ms());
        let claim =
            sqlx::query_scalar("DELETE FROM sign_in_attempts WHERE sha256 = $1 AND expires_at > $2 RETURNING next");
        let next = claim.bind(key).bind(now).fetch_all(self.state.database.writer()).await?.pop().ok_or_else(|| {
            Status::failed_precondition(
                "this sign-in is used up, has expired, or began in another browser; start again",
            )
        })?;
        if !issuer.is_empty() && issuer != provider.issuer() {
            return Err(Status::failed_precondition("the answer is from another provider; start again").into());
        }
        if !error.is_empty() {
            check_text("the provider's error", &error)?;
            return Err(Status::failed_precondition(format!("the provider did not sign you in ({error})")).into());
        }

        let claims = provider.claims(&attempt, &code, now).await.map_err(provider_failed)?;
        check_text("a subject", &claims.subject)?;
        let subject = Subject { issuer: provider.issuer().into(), id: claims.subject.clone() };
        let mut causes = self.update_accounts(&subject, &claims).await?;
        let select = sqlx::query_as(
            "SELECT workspace, name, subject FROM users
             WHERE issuer = $1 AND subject = $2 AND disabled = 0 ORDER BY workspace",
        );
        let memberships =
            select.bind(&subject.issuer).bind(&subject.id).fetch_all(self.state.database.reader()).await?;
        let session = self.start_session(&self.state.new_secret(USER_TOKEN_PREFIX), &memberships, "oidc").await?;
        let linked = sqlx::query("SELECT 1 FROM users WHERE issuer = $1 AND subject = $2");
        let linked = linked.bind(&subject.issuer).bind(&subject.id).fetch_optional(self.state.database.reader());
        if session.is_none() && linked.await?.is_some() {
            causes.insert(0, "your account is disabled".into());
        }
        Ok((session.map_or(SignInOutcome::UnknownSubject(subject.id, causes), SignInOutcome::Session), next))
    }

    /// Gives the attempt's key too. Nonce and verifier follow from the browser's secret, so neither is stored.
    fn attempt(&self, browser_secret: &str, state: String) -> (Vec<u8>, Attempt) {
        let derived = |purpose: &str| sha256(format!("{purpose} {} {state}{browser_secret}", state.len()).as_bytes());
        let [nonce, verifier] = ["nonce", "verifier"].map(|purpose| URL_SAFE_NO_PAD.encode(derived(purpose)));
        (derived("key").to_vec(), Attempt { redirect_uri: self.sign_in_url("callback"), state, nonce, verifier })
    }
}

fn provider_failed(error: anyhow::Error) -> Status {
    tracing::error!(error = format!("{error:#}"), "the OpenID Connect provider failed");
    Status::unavailable("the sign-in provider gave no usable answer; the registry's log has the cause")
}
