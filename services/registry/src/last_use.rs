//! When each token was last used: noted on a call's path, written off it, at most once a minute for each token.

use std::{collections::BTreeMap, mem, time::Duration};

use parking_lot::Mutex;
use tokio::{sync::Notify, time::sleep};
use tokio_util::sync::CancellationToken;
use toolgate_store::Database;

use crate::{CHANGE_PATIENCE, failure::within};

const PRECISION_MS: i64 = 60_000;
/// Past this a use goes unnoted, and the token's next one is noted instead.
const MAX_WAITING: usize = 10_000;
/// Few enough that a revocation never waits long behind them.
const WRITES_PER_COMMIT: usize = 100;
/// Lets uses gather, so that they share a commit.
const PAUSE: Duration = Duration::from_millis(250);

pub(crate) struct LastUse {
    database: Database,
    /// Ordered by token id, so that replicas lock rows in one order and cannot deadlock.
    waiting: Mutex<BTreeMap<String, i64>>,
    noted: Notify,
}

impl LastUse {
    pub(crate) fn new(database: Database) -> Self {
        Self { database, waiting: Mutex::default(), noted: Notify::new() }
    }

    pub(crate) fn note(&self, token_id: &str, stored: Option<i64>, now: i64) {
        if stored.is_some_and(|stored| now - stored < PRECISION_MS) {
            return;
        }
        let mut waiting = self.waiting.lock();
        if waiting.len() < MAX_WAITING {
            waiting.entry(token_id.to_owned()).or_insert(now);
            self.noted.notify_one();
        }
    }

    /// Writes uses as they are noted, and the last ones when stopped.
    pub(crate) async fn run(&self, stop: &CancellationToken) {
        let mut running = true;
        while running {
            running = stop.run_until_cancelled(self.noted.notified()).await.is_some();
            if let Err(error) = within(CHANGE_PATIENCE, self.write_waiting()).await {
                tracing::warn!(%error, "cannot store when tokens were last used");
            }
            stop.run_until_cancelled(sleep(PAUSE)).await;
        }
    }

    async fn write_waiting(&self) -> sqlx::Result<()> {
        let uses = Vec::from_iter(mem::take(&mut *self.waiting.lock()));
        for uses in uses.chunks(WRITES_PER_COMMIT) {
            let mut transaction = self.database.begin().await?;
            for (id, time) in uses {
                let update = sqlx::query(
                    "UPDATE tokens SET last_used_at = $2 WHERE id = $1 AND COALESCE(last_used_at, 0) <= $3",
                );
                update.bind(id).bind(time).bind(time - PRECISION_MS).execute(&mut *transaction).await?;
            }
            transaction.commit().await?;
        }
        Ok(())
    }
}
