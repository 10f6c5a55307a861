//! Audit's background jobs: ending overdue actions, counting calls, indexing, signing, and trimming full streams. Any
//! number of replicas may run them at once.

use tonic::{Code, Status};
use toolgate_clock::SharedClock;
use toolgate_proto::{ActionStatus, Event, Reason};

use crate::{
    entry::{Entry, Step},
    keys::ActionKey,
    metrics::{self, METRICS},
    signer::CheckpointSigner,
    store::{Overdue, Store},
    writer::Writer,
};

/// Few enough that, with the largest arguments recorded, they fit in the writer's queue.
const LAPSES_PER_STEP: usize = 8;

#[derive(Clone)]
pub struct Upkeep {
    pub store: Store,
    pub writer: Writer,
    pub signer: CheckpointSigner,
    pub clock: SharedClock,
}

impl Upkeep {
    pub async fn sweep(&self) -> Result<(), Status> {
        let now_ms = self.clock.now_ms();
        loop {
            let overdue = self.store.overdue(now_ms, LAPSES_PER_STEP).await?;
            if overdue.is_empty() {
                return Ok(());
            }
            let mut verdicts = Vec::new();
            for Overdue { key, is_doubted, latest } in overdue {
                match latest.and_then(|event| lapse(event, is_doubted)).filter(|entry| entry.key.to_bytes() == key) {
                    Some(entry) => verdicts.push((self.writer.submit(entry)?, key)),
                    None => self.set_aside(key).await?,
                }
            }
            for (verdict, key) in verdicts {
                match verdict.await {
                    Err(status) if status.code() == Code::FailedPrecondition => self.set_aside(key).await?,
                    verdict => _ = verdict?,
                }
            }
        }
    }

    async fn set_aside(&self, key: Vec<u8>) -> Result<(), Status> {
        let action = ActionKey::from_bytes(&key).map(ActionKey::id);
        self.store.set_aside(key).await?;
        tracing::error!(action, "an open action's record is damaged, so it is set aside and gets no ending");
        METRICS.get().map(|metrics| metrics.set_aside.inc());
        Ok(())
    }

    pub async fn sign(&self) -> Result<(), Status> {
        let now_ms = self.clock.now_ms();
        self.signer.sign_all().await.inspect(|()| metrics::all_signed(now_ms))
    }

    pub async fn measure(&self) -> Result<(), Status> {
        if let Some(metrics) = METRICS.get() {
            metrics.open_approvals.set(self.store.count_pending().await?);
        }
        Ok(())
    }

    /// Like `index`, it leaves the streams that are at most `lag` events behind, unless trimming waits for them.
    pub async fn count(&self, lag: i64) -> Result<(), Status> {
        let mut more = true;
        while std::mem::take(&mut more) {
            for stream in self.store.uncounted_streams(lag).await? {
                more |= self.store.count_step(stream, self.clock.now_ms()).await?;
            }
        }
        Ok(())
    }

    pub async fn index(&self, lag: i64) -> Result<(), Status> {
        let mut more = true;
        while std::mem::take(&mut more) {
            more |= self.store.add_ranges().await?;
            for stream in self.store.unsearchable_streams(lag).await? {
                more |= self.store.add_terms_step(stream).await?;
            }
        }
        Ok(())
    }

    pub async fn trim(&self) -> Result<(), Status> {
        // One step for each stream in turn, so that one's long backlog or failure does not starve another.
        let (mut more, mut outcome) = (true, Ok(()));
        while std::mem::take(&mut more) {
            for stream in self.store.overfull_streams().await? {
                match self.store.trim_step(stream, self.clock.now_ms()).await {
                    Ok(full) => more |= full,
                    Err(error) => outcome = Err(error),
                }
            }
        }
        Ok(outcome?)
    }
}

fn lapse(latest: Event, is_doubted: bool) -> Option<Entry> {
    let (stream, step) = (latest.stream(), Step::Lapse { after: latest.sequence.cast_signed() });
    let mut action = latest.action?;
    match action.status() {
        ActionStatus::Previewed => {}
        ActionStatus::Pending if !is_doubted => action.set_status(ActionStatus::Expired),
        was => {
            if was == ActionStatus::Pending {
                action.result_summary = "it was waiting at the time that the log went back to, and may have run".into();
            }
            action.set_status(ActionStatus::Unknown);
            action.set_reason(Reason::OutcomeUnknown);
        }
    }
    Entry::new(stream, step, action).ok()
}
