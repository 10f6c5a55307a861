//! A number of places that holders share, first come first served. No holder gets more than its share, in the places
//! or in the queue for them.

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

pub struct Places {
    all: Arc<Semaphore>,
    share: usize,
    holders: Holders,
    names: RandomState,
}

type Holders = Arc<Mutex<HashMap<u64, Holder>>>;

struct Holder {
    share: Arc<Semaphore>,
    /// Those with a place, and those that wait.
    requests: usize,
}

/// Given back when dropped.
pub struct Place {
    _permits: [OwnedSemaphorePermit; 2],
    _ticket: Ticket,
}

/// Counts a request for its holder, who is forgotten with the last.
struct Ticket {
    holders: Holders,
    name: u64,
}

impl Places {
    /// One holder gets half of them, and at least one.
    pub fn new(count: usize) -> Self {
        Self::with_share(count, (count / 2).max(1))
    }

    pub fn with_share(count: usize, share: usize) -> Self {
        Self { all: Arc::new(Semaphore::new(count)), share, holders: Holders::default(), names: RandomState::new() }
    }

    /// `None` at once if the holder's queue is full, or else if no place is free `by` then.
    pub async fn take(&self, holder: impl Hash, by: Instant) -> Option<Place> {
        let (ticket, share) = self.join(self.names.hash_one(holder))?;
        // The share comes first, so that a holder's backlog stands in nobody else's way.
        let own = acquire(share, by).await?;
        Some(Place { _permits: [acquire(self.all.clone(), by).await?, own], _ticket: ticket })
    }

    fn join(&self, name: u64) -> Option<(Ticket, Arc<Semaphore>)> {
        let mut holders = self.holders.lock();
        let holder =
            holders.entry(name).or_insert_with(|| Holder { share: Semaphore::new(self.share).into(), requests: 0 });
        (holder.requests < self.share + QUEUE).then(|| {
            holder.requests += 1;
            (Ticket { holders: self.holders.clone(), name }, holder.share.clone())
        })
    }
}

async fn acquire(semaphore: Arc<Semaphore>, by: Instant) -> Option<OwnedSemaphorePermit> {
    match semaphore.clone().try_acquire_owned() {
        Ok(permit) => Some(permit),
        Err(_) => Box::pin(timeout_at(by, semaphore.acquire_owned())).await.ok()?.ok(),
    }
}

impl Drop for Ticket {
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
        let (places, by) = (Places::new(2), Instant::now() + Duration::from_secs(2));
        let noisy = places.take("noisy", by).await.unwrap();
        let mut backlog: Vec<_> = (0..QUEUE).map(|_| Box::pin(places.take("noisy", by))).collect();
        assert!(backlog.iter_mut().all(|waiting| waiting.now_or_never().is_none()));
        assert!(matches!(places.take("noisy", by).now_or_never(), Some(None)));
        let quiet = places.take("quiet", by).now_or_never().flatten().unwrap();

        let mut third = Box::pin(places.take("third", by));
        assert!((&mut third).now_or_never().is_none());
        drop(noisy);
        let third = third.now_or_never().flatten().unwrap();
        assert!(join_all(backlog).await.iter().all(Option::is_none));
        assert_eq!(Instant::now(), by);
        drop((quiet, third));
        assert_eq!((places.holders.lock().len(), places.all.available_permits()), (0, 2));
    }
}
