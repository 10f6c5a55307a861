//! Ends a pause. Nobody knows which stops were lost, so by default everything that was issued earlier ends.

use std::time::Duration;

use serde_json::json;
use tokio::time::timeout;
use tonic::Status;
use toolgate_clock::unix_ms;
use toolgate_proto::ResumeLogRequest;

use crate::{actor::Actor, failure::Result, state::State};

const AUDIT_TIMEOUT: Duration = Duration::from_secs(20);

/// Each statement takes the time as `$1`. Sessions, grants and minted tokens are all rows of `tokens`.
const REVOCATIONS: [&str; 3] = [
    "UPDATE tokens SET revoked_at = $1 WHERE revoked_at IS NULL",
    "UPDATE app_keys SET revoked_at = $1 WHERE revoked_at IS NULL",
    "UPDATE scim_keys SET revoked_at = $1 WHERE revoked_at IS NULL",
];
/// These serve once, and may have done so since, so they go even if tokens are kept.
const ONE_TIME_SECRETS: [&str; 2] = ["DELETE FROM sign_in_links", "DELETE FROM oauth_codes WHERE token_id IS NULL"];

impl State {
    /// Returns why it was paused.
    pub(crate) async fn resume(&self, actor: &Actor, keeps_tokens: bool) -> Result<String> {
        // A loss that has not been noticed yet would pause it again at once.
        self.check_revision().await?;
        self.check_log().await?;
        let not_paused = || Status::failed_precondition("toolgate is not paused, so nothing was changed");
        let cause = self.installation().await?.pause_cause.ok_or_else(not_paused)?;
        let asking = timeout(AUDIT_TIMEOUT, self.audit.resume_log(self.service.request(ResumeLogRequest {}))).await;
        if !matches!(asking, Ok(Ok(_))) {
            return Err(Status::unavailable("audit does not answer, so toolgate is still paused; try again").into());
        }

        let mut change = self.change(actor, "").await?;
        let now = unix_ms(change.now());
        for revoke in REVOCATIONS.into_iter().filter(|_| !keeps_tokens) {
            sqlx::query(revoke).bind(now).execute(change.sql()).await?;
        }
        for delete in ONE_TIME_SECRETS {
            sqlx::query(delete).execute(change.sql()).await?;
        }
        change.switch_read_only_on_everywhere().await?;
        change.expose_everyone().await?;
        if sqlx::query("UPDATE installation SET pause_cause = '' WHERE pause_cause <> ''")
            .execute(change.sql())
            .await?
            .rows_affected()
            == 0
        {
            return Err(not_paused().into());
        }
        change.record_everywhere("data.resume", json!({ "keptTokens": keeps_tokens, "readOnly": true })).await?;
        change.commit().await?;
        Ok(cause)
    }
}
