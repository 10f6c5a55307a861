//! Removes what has run out, so that sign-ins and minted tokens leave nothing behind.

use std::time::Duration;

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::{CHANGE_PATIENCE, Records, failure::within};

const PAUSE: Duration = Duration::from_mins(1);

/// Each takes the time, and removes few enough rows that a revocation never waits long behind it.
const DELETES: &[&str] = &[
    "DELETE FROM tokens WHERE id IN (SELECT id FROM tokens WHERE forget_at <= $1 LIMIT 500)",
    "DELETE FROM oauth_codes WHERE token_id IS NULL
     AND sha256 IN (SELECT sha256 FROM oauth_codes WHERE token_id IS NULL AND expires_at <= $1 LIMIT 500)",
    "DELETE FROM sign_in_links WHERE sha256 IN (SELECT sha256 FROM sign_in_links WHERE expires_at <= $1 LIMIT 500)",
    "DELETE FROM sign_in_attempts
     WHERE sha256 IN (SELECT sha256 FROM sign_in_attempts WHERE expires_at <= $1 LIMIT 500)",
];

impl Records {
    pub(crate) async fn keep_sweeping(&self, stop: &CancellationToken) {
        let rounds = async {
            loop {
                if let Err(error) = within(CHANGE_PATIENCE, self.sweep()).await {
                    tracing::warn!(%error, "cannot remove expired sessions and links");
                }
                sleep(PAUSE).await;
            }
        };
        stop.run_until_cancelled(rounds).await;
    }

    async fn sweep(&self) -> sqlx::Result<()> {
        let now = self.clock.now_ms();
        for &delete in DELETES {
            while sqlx::query(delete).bind(now).execute(self.database.writer()).await?.rows_affected() > 0 {}
        }
        Ok(())
    }
}
