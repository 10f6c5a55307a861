//! A semaphore that shares its permits among holders. Of those who wait, the one who holds least goes first.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    hash::{BuildHasher, Hash, RandomState},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::{
    sync::oneshot,
    time::{Instant, timeout_at},
};

use crate::share::may_take;

/// How many of one holder's requests may wait.
const QUEUE: usize = 256;

pub struct FairSemaphore {
    state: Arc<Mutex<State>>,
    names: RandomState,
}

struct State {
    total: usize,
    share: usize,
    free: usize,
    holders: HashMap<u64, Holder>,
    /// Each holder that waits: what it holds, since when it has waited in tickets, and its name.
    turns: BTreeSet<(usize, u64, u64)>,
    next_ticket: u64,
}

#[derive(Default)]
struct Holder {
    own: usize,
    /// The ticket at its last release, which sends its backlog behind the others who wait.
    released_at: u64,
    /// By ticket: how many permits are wanted, and whom to tell.
    waiting: BTreeMap<u64, (usize, oneshot::Sender<()>)>,
}

/// Released when dropped.
pub struct FairPermit {
    state: Arc<Mutex<State>>,
    name: u64,
    ticket: u64,
    count: usize,
}

impl FairSemaphore {
    pub fn new(count: usize) -> Self {
        Self::with_share(count, count)
    }

    /// One holder gets at most `share` permits, however many are free.
    pub fn with_share(total: usize, share: usize) -> Self {
        let state =
            State { total, share, free: total, holders: HashMap::new(), turns: BTreeSet::new(), next_ticket: 0 };
        Self { state: Arc::new(Mutex::new(state)), names: RandomState::new() }
    }

    /// `None` at once if the holder's queue is full, or else if it gets no permit by `deadline`.
    pub async fn acquire(&self, holder: impl Hash, deadline: Instant) -> Option<FairPermit> {
        self.acquire_many(holder, 1, deadline).await
    }

    pub async fn acquire_many(&self, holder: impl Hash, count: usize, deadline: Instant) -> Option<FairPermit> {
        let name = self.names.hash_one(holder);
        let (ticket, granted) = self.state.lock().request(name, count)?;
        // Made before the wait, so that giving up leaves the queue.
        let permit = FairPermit { state: self.state.clone(), name, ticket, count };
        if let Some(granted) = granted {
            Box::pin(timeout_at(deadline, granted)).await.ok()?.ok()?;
        }
        Some(permit)
    }
}

impl State {
    /// Gives the request's ticket, and what to wait for unless it is granted at once.
    fn request(&mut self, name: u64, count: usize) -> Option<(u64, Option<oneshot::Receiver<()>>)> {
        let (own, waiting) = self.holders.get(&name).map_or((0, 0), |holder| (holder.own, holder.waiting.len()));
        self.next_ticket += 1;
        let ticket = self.next_ticket;
        if self.turns.first().is_none_or(|&(least, ..)| own < least) && self.has_room(own, count) {
            self.free -= count;
            self.change(name, |holder| holder.own += count);
            return Some((ticket, None));
        }
        let (grant, granted) = (waiting < QUEUE).then(oneshot::channel)?;
        self.change(name, |holder| holder.waiting.insert(ticket, (count, grant)));
        Some((ticket, Some(granted)))
    }

    fn has_room(&self, own: usize, count: usize) -> bool {
        own + count <= self.share && may_take(self.total, self.free, own, count)
    }

    fn release(&mut self, name: u64, count: usize) {
        self.free += count;
        self.next_ticket += 1;
        let now = self.next_ticket;
        self.change(name, |holder| (holder.own, holder.released_at) = (holder.own - count, now));
        while let Some(&(own, _, name)) = self.turns.first() {
            let wanted = self.holders.get(&name).and_then(|holder| holder.waiting.values().next());
            let Some(&(count, _)) = wanted.filter(|(count, _)| self.has_room(own, *count)) else { return };
            self.free -= count;
            let request = self.change(name, |holder| {
                holder.own += count;
                holder.waiting.pop_first()
            });
            // If its request has just given up, that releases the permits again.
            let _ = request.map(|(_, (_, grant))| grant.send(()));
        }
    }

    /// Keeps `turns` in step, and forgets a holder who neither holds nor waits.
    fn change<T>(&mut self, name: u64, change: impl FnOnce(&mut Holder) -> T) -> T {
        let holder = self.holders.entry(name).or_default();
        let turn = |holder: &Holder| {
            holder.waiting.keys().next().map(|&ticket| (holder.own, ticket.max(holder.released_at), name))
        };
        if let Some(before) = turn(holder) {
            self.turns.remove(&before);
        }
        let outcome = change(holder);
        self.turns.extend(turn(holder));
        if holder.own == 0 && holder.waiting.is_empty() {
            self.holders.remove(&name);
        }
        outcome
    }
}

impl FairPermit {
    /// Releases all but `count` of its permits.
    pub fn shrink_to(&mut self, count: usize) {
        let spare = self.count.saturating_sub(count);
        self.count -= spare;
        self.state.lock().release(self.name, spare);
    }
}

impl Drop for FairPermit {
    fn drop(&mut self) {
        let mut state = self.state.lock();
        let was_waiting = state.change(self.name, |holder| holder.waiting.remove(&self.ticket)).is_some();
        state.release(self.name, if was_waiting { 0 } else { self.count });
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
        let state = semaphore.state.lock();
        assert_eq!((state.holders.len(), state.turns.len(), state.free), (0, 0, 2));
    }

    #[tokio::test(start_paused = true)]
    async fn whatever_is_asked_and_given_up_no_permit_is_lost_or_given_twice() {
        let (semaphore, mut random) = (FairSemaphore::new(40), fastrand::Rng::with_seed(9));
        let (deadline, mut waiting, mut held) = (Instant::now() + Duration::from_secs(1), Vec::new(), Vec::new());
        let mut granted = 0;
        for _ in 0..5000 {
            match random.u8(..8) {
                0..3 => waiting.push(Box::pin(semaphore.acquire_many(random.u8(..5), random.usize(1..8), deadline))),
                3 if !waiting.is_empty() => drop(waiting.swap_remove(random.usize(..waiting.len()))),
                4 if !held.is_empty() => FairPermit::shrink_to(&mut held[0], 1),
                5.. if !held.is_empty() => drop(held.swap_remove(random.usize(..held.len()))),
                _ => {}
            }
            waiting.retain_mut(|request| match tokio::task::unconstrained(request).now_or_never() {
                Some(permit) => {
                    granted += 1;
                    held.push(permit.unwrap());
                    false
                }
                None => true,
            });
            let taken: usize = held.iter().map(|permit| permit.count).sum();
            assert_eq!(taken + semaphore.state.lock().free, 40);
            assert!(taken > 0 || waiting.is_empty(), "somebody waits although all is free");
        }
        assert!(granted > 1000, "{granted}");
    }
}
