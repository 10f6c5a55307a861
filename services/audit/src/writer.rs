//! The one task that commits. Whatever has queued during a commit goes into the next, so nothing waits on a timer.

use std::{sync::Arc, time::Instant};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use tonic::Status;
use toolgate_serving::clock::SharedClock;

use crate::{
    batch::Verdict,
    entry::Entry,
    metrics::{self, Queued},
    store::{PATIENCE, Store},
};

const QUEUE_ENTRIES: usize = 8192;
const QUEUE_BYTES: usize = 64 << 20;
const BATCH_ENTRIES: usize = 256;
const BATCH_BYTES: usize = 4 << 20;

struct Waiter {
    reply: oneshot::Sender<Verdict>,
    _room: OwnedSemaphorePermit,
    _counted: Option<Queued>,
}

#[derive(Clone)]
pub struct Writer {
    queue: mpsc::Sender<(Entry, Waiter)>,
    room: Arc<Semaphore>,
}

impl Writer {
    /// Also gives the task, which ends once `stop` is cancelled and the queue is empty.
    pub fn new(store: Store, clock: SharedClock, stop: CancellationToken) -> (Self, impl Future<Output = ()>) {
        let (queue, queued) = mpsc::channel(QUEUE_ENTRIES);
        (Self { queue, room: Arc::new(Semaphore::new(QUEUE_BYTES)) }, commit_batches(queued, store, clock, stop))
    }

    /// Queues the entry at once. It is committed even if the future, which waits for that, is dropped.
    pub fn submit(&self, entry: Entry) -> Result<impl Future<Output = Verdict> + use<>, Status> {
        let full = || Status::unavailable("the audit log has too many events waiting to be stored; try again shortly");
        let stopped = || Status::unavailable("the audit service is stopping");
        let bytes = u32::try_from(entry.bytes).unwrap_or(u32::MAX);
        let room = self.room.clone().try_acquire_many_owned(bytes).map_err(|_| full())?;
        let (reply, verdict) = oneshot::channel();
        let waiter = Waiter { reply, _room: room, _counted: Queued::count() };
        self.queue.try_send((entry, waiter)).map_err(|error| match error {
            mpsc::error::TrySendError::Full(_) => full(),
            mpsc::error::TrySendError::Closed(_) => stopped(),
        })?;
        Ok(async move {
            let late = |_| Status::unavailable("the audit log's store did not answer in time");
            tokio::time::timeout(PATIENCE, verdict).await.map_err(late)?.map_err(|_| stopped())?
        })
    }
}

async fn commit_batches(
    mut queued: mpsc::Receiver<(Entry, Waiter)>,
    store: Store,
    clock: SharedClock,
    stop: CancellationToken,
) {
    while let Some(first) = next(&mut queued, &stop).await {
        let mut bytes = 0;
        let waiting = std::iter::once(first).chain(std::iter::from_fn(|| queued.try_recv().ok()));
        let (mut entries, mut waiters) = (Vec::new(), Vec::new());
        for (entry, waiter) in waiting {
            bytes += entry.bytes;
            entries.push(entry);
            waiters.push(waiter);
            if entries.len() == BATCH_ENTRIES || bytes >= BATCH_BYTES {
                break;
            }
        }
        let started = Instant::now();
        let verdicts = store.append(&entries, &clock).await;
        metrics::commit_ended(started.elapsed(), verdicts.is_err());
        let verdicts = verdicts.unwrap_or_else(|error| vec![Err(error.into()); entries.len()]);
        for (waiter, verdict) in waiters.into_iter().zip(verdicts) {
            // A caller that has gone needs no answer.
            let _ = waiter.reply.send(verdict);
        }
    }
}

async fn next<T>(queued: &mut mpsc::Receiver<T>, stop: &CancellationToken) -> Option<T> {
    if let Some(next) = stop.run_until_cancelled(queued.recv()).await {
        return next;
    }
    queued.close();
    queued.recv().await
}
