//! A first-come, first-served semaphore that limits each holder's share of the permits, and of the queue for them.

use std::{
    collections::HashMap,
    hash::{BuildHasher, Hash, RandomState},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, timeout_at},
};

/// How many of one holder's requests may wait.
const QUEUE: usize = 256;

pub struct FairSemaphore {
    all: Arc<Semaphore>,
    share: usize,
    holders: Holders,
    names: RandomState,
}

type Holders = Arc<Mutex<HashMap<u64, Holder>>>;

struct Holder {
    share: Arc<Semaphore>,
    /// The holder's requests that have a permit or wait for one.
    requests: usize,
}

/// Released when dropped.
pub struct FairPermit {
    _permits: [OwnedSemaphorePermit; 2],
    _registration: Registration,
}

/// Counts one request of a holder. Dropping the holder's last one removes the holder.
struct Registration {
    holders: Holders,
    name: u64,
}

impl FairSemaphore {
    /// One holder gets half of the permits, and at least one.
    pub fn new(count: usize) -> Self {
        Self::with_share(count, (count / 2).max(1))
    }

    pub fn with_share(count: usize, share: usize) -> Self {
        Self { all: Arc::new(Semaphore::new(count)), share, holders: Holders::default(), names: RandomState::new() }
    }

    /// `None` at once if the holder's queue is full, or else if no permit is free by `deadline`.
    pub async fn acquire(&self, holder: impl Hash, deadline: Instant) -> Option<FairPermit> {
        let (registration, share) = self.join(self.names.hash_one(holder))?;
        // The holder's own share is acquired first, so that its backlog does not delay other holders.
        let own = acquire(share, deadline).await?;
        Some(FairPermit { _permits: [acquire(self.all.clone(), deadline).await?, own], _registration: registration })
    }

    fn join(&self, name: u64) -> Option<(Registration, Arc<Semaphore>)> {
        let mut holders = self.holders.lock();
        let holder =
            holders.entry(name).or_insert_with(|| Holder { share: Semaphore::new(self.share).into(), requests: 0 });
        (holder.requests < self.share + QUEUE).then(|| {
            holder.requests += 1;
            (Registration { holders: self.holders.clone(), name }, holder.share.clone())
        })
    }
}

async fn acquire(semaphore: Arc<Semaphore>, deadline: Instant) -> Option<OwnedSemaphorePermit> {
    match semaphore.clone().try_acquire_owned() {
        Ok(permit) => Some(permit),
        Err(_) => Box::pin(timeout_at(deadline, semaphore.acquire_owned())).await.ok()?.ok(),
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut holders = self.holders.lock();
        let Some(holder) = holders.get_mut(&self.name) else { return };
        holder.requests -= 1;
        if holder.requests == 0 {
            holders.remove(&self.name);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures::{FutureExt, future::join_all};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_backlog_is_bounded_and_stands_in_nobody_elses_way() {
        let (semaphore, deadline) = (FairSemaphore::new(2), Instant::now() + Duration::from_secs(2));
        let noisy = semaphore.acquire("noisy", deadline).await.unwrap();
        let mut backlog: Vec<_> = (0..QUEUE).map(|_| Box::pin(semaphore.acquire("noisy", deadline))).collect();
        assert!(backlog.iter_mut().all(|waiting| waiting.now_or_never().is_none()));
        assert!(matches!(semaphore.acquire("noisy", deadline).now_or_never(), Some(None)));
        let quiet = semaphore.acquire("quiet", deadline).now_or_never().flatten().unwrap();

        let mut third = Box::pin(semaphore.acquire("third", deadline));
        assert!((&mut third).now_or_never().is_none());
        drop(noisy);
        let third = third.now_or_never().flatten().unwrap();
        assert!(join_all(backlog).await.iter().all(Option::is_none));
        assert_eq!(Instant::now(), deadline);
        drop((quiet, third));
        assert_eq!((semaphore.holders.lock().len(), semaphore.all.available_permits()), (0, 2));
    }
}
