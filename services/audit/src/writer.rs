//! The one task that commits. An entry that comes alone is committed at once; concurrent ones share a commit.

use std::{
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::{
    select,
    sync::{
        OwnedSemaphorePermit, Semaphore,
        mpsc::{self, error::TryRecvError},
        oneshot,
    },
    time::sleep,
};
use tokio_util::sync::CancellationToken;
use tonic::Status;
use toolgate_clock::SharedClock;

use crate::{
    batch::Verdict,
    entry::Entry,
    metrics::{self, Queued},
    store::{STORE_TIMEOUT, Store},
};

const QUEUE_ENTRIES: usize = 8192;
const QUEUE_BYTES: usize = 64 << 20;
const BATCH_ENTRIES: usize = 256;
const BATCH_BYTES: usize = 4 << 20;
const BATCH_WAIT: Duration = Duration::from_millis(1);

struct Waiter {
    reply: oneshot::Sender<Verdict>,
    _permit: OwnedSemaphorePermit,
    _counted: Option<Queued>,
}

#[derive(Clone)]
pub struct Writer {
    queue: mpsc::Sender<(Entry, Waiter)>,
    byte_budget: Arc<Semaphore>,
}

impl Writer {
    /// Also gives the task, which ends once `stop` is cancelled and the queue is empty.
    pub fn new(store: Store, clock: SharedClock, stop: CancellationToken) -> (Self, impl Future<Output = ()>) {
        let (queue, queued) = mpsc::channel(QUEUE_ENTRIES);
        (Self { queue, byte_budget: Arc::new(Semaphore::new(QUEUE_BYTES)) }, commit_batches(queued, store, clock, stop))
    }

    /// Queues the entry at once. It is committed even if the future, which waits for that, is dropped.
    pub fn submit(&self, entry: Entry) -> Result<impl Future<Output = Verdict> + use<>, Status> {
        let full = || Status::unavailable("the audit log has too many events waiting to be stored; try again shortly");
        let stopped = || Status::unavailable("the audit service is stopping");
        let bytes = u32::try_from(entry.bytes).unwrap_or(u32::MAX);
        let permit = self.byte_budget.clone().try_acquire_many_owned(bytes).map_err(|_| full())?;
        let (reply, verdict) = oneshot::channel();
        let waiter = Waiter { reply, _permit: permit, _counted: Queued::count() };
        self.queue.try_send((entry, waiter)).map_err(|error| match error {
            mpsc::error::TrySendError::Full(_) => full(),
            mpsc::error::TrySendError::Closed(_) => stopped(),
        })?;
        Ok(async move {
            let late = |_| Status::unavailable("the audit log's store did not answer in time");
            tokio::time::timeout(STORE_TIMEOUT, verdict).await.map_err(late)?.map_err(|_| stopped())?
        })
    }
}

async fn commit_batches(
    mut queued: mpsc::Receiver<(Entry, Waiter)>,
    store: Store,
    clock: SharedClock,
    stop: CancellationToken,
) {
    let mut expected = 1;
    while let Some(first) = next(&mut queued, &stop).await {
        let batch = gather(first, &mut queued, expected, |(entry, _)| entry.bytes).await;
        let (entries, waiters): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
        let started = Instant::now();
        let verdicts = store.append(entries, &clock).await;
        expected = waiters.len() + queued.len();
        metrics::commit_ended(started.elapsed(), verdicts.is_err());
        let verdicts = verdicts.unwrap_or_else(|error| vec![Err(error.into()); waiters.len()]);
        for (waiter, verdict) in waiters.into_iter().zip(verdicts) {
            // A caller that has gone needs no answer.
            let _ = waiter.reply.send(verdict);
        }
    }
}

/// Takes whatever is queued, and waits briefly if that is fewer than the `expected` entries that the last commit saw.
/// Without the wait a fast disk would commit constantly in small batches, and a commit costs far more than an entry.
async fn gather<T>(first: T, queued: &mut mpsc::Receiver<T>, expected: usize, size: fn(&T) -> usize) -> Vec<T> {
    let mut wait = pin!(sleep(BATCH_WAIT));
    let (mut bytes, mut batch) = (size(&first), vec![first]);
    while batch.len() < BATCH_ENTRIES && bytes < BATCH_BYTES {
        let next = match queued.try_recv() {
            Err(TryRecvError::Empty) if batch.len() < expected => select! {
                next = queued.recv() => next,
                () = &mut wait => None,
            },
            next => next.ok(),
        };
        let Some(next) = next else { break };
        bytes += size(&next);
        batch.push(next);
    }
    batch
}

async fn next<T>(queued: &mut mpsc::Receiver<T>, stop: &CancellationToken) -> Option<T> {
    if let Some(next) = stop.run_until_cancelled(queued.recv()).await {
        return next;
    }
    queued.close();
    queued.recv().await
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;

    /// How many entries of `bytes` each share a commit, and how long the first waited for the others.
    async fn gathered(expected: usize, already_queued: usize, bytes: usize) -> (usize, Duration) {
        let (queue, mut queued) = mpsc::channel(QUEUE_ENTRIES);
        (0..already_queued).for_each(|_| queue.try_send(bytes).unwrap());
        let started = Instant::now();
        (gather(bytes, &mut queued, expected, |&bytes| bytes).await.len(), started.elapsed())
    }

    #[tokio::test(start_paused = true)]
    async fn a_batch_waits_only_when_more_entries_are_expected() {
        assert_eq!(gathered(1, 0, 1).await, (1, Duration::ZERO));
        assert_eq!(gathered(3, 9, 1).await, (10, Duration::ZERO));
        assert_eq!(gathered(32, 9, 1).await, (10, BATCH_WAIT));
    }

    #[tokio::test(start_paused = true)]
    async fn a_full_batch_waits_for_nobody() {
        assert_eq!(gathered(1000, 999, 1).await, (BATCH_ENTRIES, Duration::ZERO));
        assert_eq!(gathered(1000, 9, BATCH_BYTES / 2).await, (2, Duration::ZERO));
    }
}
