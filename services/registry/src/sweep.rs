//! Removes what has run out, so that sign-ins and minted tokens leave nothing behind.

use std::time::Duration;

use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::{CHANGE_PATIENCE, Records};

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
                let swept = timeout(CHANGE_PATIENCE, self.sweep()).await;
                if let Err(error) = swept.unwrap_or_else(|late| Err(std::io::Error::from(late).into())) {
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
