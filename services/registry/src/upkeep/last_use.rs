//! When each token was last used: noted in memory on a call's path, and written later, at most once a minute.

use std::{collections::BTreeMap, mem, time::Duration};

use parking_lot::Mutex;
use sqlx::AssertSqlSafe;
use tokio::{sync::Notify, time::sleep};
use tokio_util::sync::CancellationToken;
use toolgate_ids::TokenId;
use toolgate_store::Database;

use crate::db::{TRANSACTION_TIMEOUT, within};

const PRECISION_MS: i64 = 60_000;
/// When this many uses wait to be written, a further one is dropped. The token's next use is noted instead.
const MAX_WAITING: usize = 10_000;
/// Few enough that a revocation never waits long behind them.
const WRITES_PER_COMMIT: usize = 100;
/// Lets uses gather, so that they share a commit.
const PAUSE: Duration = Duration::from_millis(250);

pub(crate) struct LastUse {
    database: Database,
    /// Ordered by token id, so that replicas tend to lock rows in one order. The query plan has the last say.
    waiting: Mutex<BTreeMap<TokenId, i64>>,
    noted: Notify,
}

impl LastUse {
    pub(crate) fn new(database: Database) -> Self {
        Self { database, waiting: Mutex::default(), noted: Notify::new() }
    }

    pub(crate) fn note(&self, token_id: TokenId, stored: Option<i64>, now: i64) {
        if stored.is_some_and(|stored| now - stored < PRECISION_MS) {
            return;
        }
        let mut waiting = self.waiting.lock();
        if waiting.len() < MAX_WAITING {
            waiting.entry(token_id).or_insert(now);
            self.noted.notify_one();
        }
    }

    /// Writes uses as they are noted, and the last ones when stopped.
    pub(crate) async fn run(&self, stop: &CancellationToken) {
        let mut running = true;
        while running {
            running = stop.run_until_cancelled(self.noted.notified()).await.is_some();
            if let Err(error) = within(TRANSACTION_TIMEOUT, self.write_waiting()).await {
                tracing::warn!(%error, "cannot store when tokens were last used");
            }
            stop.run_until_cancelled(sleep(PAUSE)).await;
        }
    }

    async fn write_waiting(&self) -> sqlx::Result<()> {
        let uses = Vec::from_iter(mem::take(&mut *self.waiting.lock()));
        for uses in uses.chunks(WRITES_PER_COMMIT) {
            let rows: Vec<_> = (1..=uses.len()).map(|row| format!("(${}, ${})", 2 * row - 1, 2 * row)).collect();
            let update = sqlx::query(AssertSqlSafe(format!(
                "WITH uses (id, time) AS (VALUES {}) UPDATE tokens SET last_used_at = uses.time FROM uses
                 WHERE tokens.id = uses.id AND COALESCE(last_used_at, 0) <= uses.time - {PRECISION_MS}",
                rows.join(",")
            )));
            let update =
                uses.iter().fold(update.persistent(false), |update, (id, time)| update.bind(id.to_string()).bind(time));
            update.execute(self.database.writer()).await?;
        }
        Ok(())
    }
}
