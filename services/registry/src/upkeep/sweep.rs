//! Removes expired rows, so that sign-ins and minted tokens leave nothing behind.

use std::time::Duration;

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use toolgate_clock::SharedClock;
use toolgate_store::Database;

use crate::db::{TRANSACTION_TIMEOUT, within};

const PAUSE: Duration = Duration::from_mins(1);

/// Each statement takes the time as `$1`, and removes few enough rows that a revocation never waits long behind it.
const DELETES: &[&str] = &[
    "DELETE FROM tokens WHERE id IN (SELECT id FROM tokens WHERE forget_at <= $1 LIMIT 500)",
    "DELETE FROM oauth_codes WHERE token_id IS NULL
     AND sha256 IN (SELECT sha256 FROM oauth_codes WHERE token_id IS NULL AND expires_at <= $1 LIMIT 500)",
    "DELETE FROM sign_in_links WHERE sha256 IN (SELECT sha256 FROM sign_in_links WHERE expires_at <= $1 LIMIT 500)",
    "DELETE FROM sign_in_attempts
     WHERE sha256 IN (SELECT sha256 FROM sign_in_attempts WHERE expires_at <= $1 LIMIT 500)",
    "DELETE FROM vouched_destinations WHERE (workspace, user_name, digest, voucher) IN (
         SELECT workspace, user_name, digest, voucher FROM vouched_destinations WHERE expires_at <= $1 LIMIT 500
     )",
];

pub(crate) async fn keep_sweeping(database: &Database, clock: &SharedClock, stop: &CancellationToken) {
    let rounds = async {
        loop {
            if let Err(error) = within(TRANSACTION_TIMEOUT, sweep(database, clock.now_ms())).await {
                tracing::warn!(%error, "cannot remove expired sessions and links");
            }
            sleep(PAUSE).await;
        }
    };
    stop.run_until_cancelled(rounds).await;
}

async fn sweep(database: &Database, now: i64) -> sqlx::Result<()> {
    for &delete in DELETES {
        while sqlx::query(delete).bind(now).execute(database.writer()).await?.rows_affected() > 0 {}
    }
    Ok(())
}
