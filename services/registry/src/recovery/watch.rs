//! Looks every second for signs that either database has gone back, and stores the pause if one has.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use toolgate_proto::CheckLogRequest;
use toolgate_store::Dialect;

use crate::{actor::Actor, failure::Result, installation::LOST_RECORDS, state::State};

const INTERVAL: Duration = Duration::from_secs(1);
const ROUND_TIMEOUT: Duration = Duration::from_secs(5);

impl State {
    pub(crate) async fn watch_for_losses(&self, stop: &CancellationToken) {
        let both = async { tokio::join!(every_second(|| self.check_revision()), every_second(|| self.check_log())) };
        stop.run_until_cancelled(both).await;
    }

    /// While people are served, the revision also rises each second. That shows a restore which undid only calls.
    pub(super) async fn check_revision(&self) -> Result<()> {
        let highest = self.witness.highest().await;
        let found = self.installation().await?;
        self.witness.note(found.revision);
        let is_behind = found.revision < highest;
        if is_behind {
            // It may only be this connection that leads to a server which has been replaced.
            self.database.renew_connections();
        }
        if is_behind || (self.has_served.swap(false, Relaxed) && self.database.dialect() == Dialect::Postgres) {
            self.change(&Actor::Gate, "").await?.commit_revision().await?;
        }
        Ok(())
    }

    /// Audit keeps its answer until a resume, so it does not matter if it is away now.
    pub(super) async fn check_log(&self) -> Result<()> {
        let paused = self.installation().await?.pause_cause.is_some();
        let asking = self.audit.check_log(self.service.request(CheckLogRequest { paused }));
        match timeout(ROUND_TIMEOUT, asking).await {
            Ok(Ok(answer)) if answer.get_ref().lost_events && !paused => self.pause(&Actor::Gate, LOST_RECORDS).await,
            _ => Ok(()),
        }
    }
}

/// A failure is not logged, since the requests that meet the same one are.
async fn every_second<Round: Future<Output = Result<()>>>(round: impl Fn() -> Round) {
    loop {
        let _ = timeout(2 * ROUND_TIMEOUT, round()).await;
        sleep(INTERVAL).await;
    }
}
