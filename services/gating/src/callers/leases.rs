//! Caches token look-ups for their lease, so that neither a busy token nor many dead ones overload the registry.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;
use tonic::Status;
use toolgate_limits::FairSemaphore;

use crate::peers::SERVICE_TIMEOUT;

const MOST_TOKENS: usize = 4096;
/// Concurrent look-ups of tokens that are new or were last refused. Tokens that were last accepted skip this limit.
const UNVERIFIED_LOOK_UPS: usize = 32;
const LOOK_UPS_OF_ONE_SECRET: usize = 2;
const RECENT: Duration = Duration::from_secs(60);

/// The registry's answer for a token, which is `None` if the token is not live, and how long it may be reused.
pub(super) type Lease<T> = (Option<Arc<T>>, Duration);

pub(super) struct Leases<T> {
    tokens: Mutex<HashMap<[u8; 32], Entry<T>>>,
    unverified: FairSemaphore,
}

struct Entry<T> {
    /// When the lease ends. `None` while there is no answer to reuse.
    ends: Option<Instant>,
    live: Option<Arc<T>>,
    /// When it was last found live, unless it has been refused since.
    good_at: Option<Instant>,
    /// Locked during a look-up, whose result then serves the requests that waited for it.
    look_up_lock: Arc<tokio::sync::Mutex<()>>,
}

impl<T> Leases<T> {
    pub(super) fn new() -> Self {
        Self {
            tokens: Mutex::default(),
            unverified: FairSemaphore::with_share(UNVERIFIED_LOOK_UPS, LOOK_UPS_OF_ONE_SECRET),
        }
    }

    /// The cached answer for a token, if its lease covers `asked_at`.
    pub(super) fn current(&self, digest: &[u8; 32], asked_at: Instant) -> Option<Option<Arc<T>>> {
        let covers = |entry: &&Entry<T>| entry.ends.is_some_and(|ends| asked_at < ends);
        self.tokens.lock().get(digest).filter(covers).map(|entry| entry.live.clone())
    }

    /// `look_up` is polled only if no other request's look-up can be reused. Tokens that differ only after their
    /// `issued` part share one limit, so that varying the rest gains nothing.
    pub(super) async fn renew(
        &self,
        digest: [u8; 32],
        issued: &str,
        asked_at: Instant,
        look_up: impl Future<Output = Result<Lease<T>, Status>>,
    ) -> Result<Option<Arc<T>>, Status> {
        let lock = self.with_entry(digest, asked_at, |entry| entry.look_up_lock.clone());
        let _guard = lock.lock().await;
        if let Some(cached) = self.current(&digest, asked_at) {
            return Ok(cached);
        }
        let was_good = self.with_entry(digest, asked_at, |entry| entry.good_at.is_some());
        let busy = || Status::unavailable("too many new tokens wait to be looked up");
        let _permit = if was_good {
            None
        } else {
            Some(self.unverified.acquire(issued, asked_at + SERVICE_TIMEOUT).await.ok_or_else(busy)?)
        };
        let began = Instant::now();
        let (live, lease) = look_up.await?;
        self.with_entry(digest, asked_at, |entry| {
            (entry.ends, entry.live, entry.good_at) = (Some(began + lease), live.clone(), live.as_ref().map(|_| began))
        });
        Ok(live)
    }

    /// Drops the answers that are outdated. Their tokens still count as good.
    pub(super) fn forget(&self, is_outdated: impl Fn(&T) -> bool) {
        for entry in self.tokens.lock().values_mut().filter(|entry| entry.live.as_deref().is_some_and(&is_outdated)) {
            (entry.ends, entry.live) = (None, None);
        }
    }

    fn with_entry<R>(&self, digest: [u8; 32], asked_at: Instant, work: impl FnOnce(&mut Entry<T>) -> R) -> R {
        let mut tokens = self.tokens.lock();
        if tokens.len() >= MOST_TOKENS && !tokens.contains_key(&digest) {
            tokens.retain(|_, entry| entry.good_at.is_some_and(|good_at| asked_at < good_at + RECENT));
            // Frees a quarter of the map, so that this sweep is rare.
            let mut room = MOST_TOKENS * 3 / 4;
            tokens.retain(|_, _| room.checked_sub(1).map(|left| room = left).is_some());
        }
        work(tokens.entry(digest).or_insert_with(|| Entry {
            ends: None,
            live: None,
            good_at: None,
            look_up_lock: Arc::default(),
        }))
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures::{FutureExt, future::join_all};
    use toolgate_ids::sha256;

    use super::*;

    const LEASE: Duration = Duration::from_millis(100);

    #[tokio::test(start_paused = true)]
    async fn a_quiet_token_does_not_keep_an_outdated_catalog() {
        let (leases, catalogs) = (Leases::new(), [Arc::new("old"), Arc::new("new")]);
        for (token, catalog) in (0..).zip(&catalogs) {
            leases.renew([token; 32], "a", Instant::now(), async { Ok((Some(catalog.clone()), LEASE)) }).await.unwrap();
        }
        leases.forget(|catalog| *catalog == "old");
        assert_eq!(catalogs.each_ref().map(Arc::strong_count), [1, 2]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_crowd_shares_one_look_up_but_never_one_older_than_the_lease() {
        for live in [Some(Arc::new(())), None] {
            let (leases, look_ups) = (Leases::new(), Cell::new(0));
            let slow = async || {
                look_ups.set(look_ups.get() + 1);
                tokio::time::sleep(LEASE * 3).await;
                Ok((live.clone(), LEASE))
            };
            let ask_after = async |wait| {
                tokio::time::sleep(wait).await;
                assert_eq!(leases.renew([0; 32], "a", Instant::now(), slow()).await.unwrap(), live);
            };
            join_all([Duration::ZERO, LEASE / 2, LEASE * 2].repeat(50).into_iter().map(ask_after)).await;
            assert_eq!(look_ups.get(), 2);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_token_whose_first_look_up_has_not_returned_is_not_taken_for_dead() {
        let (leases, earlier) = (Leases::new(), Instant::now());
        tokio::time::advance(Duration::from_millis(1)).await;
        // A later request reaches the cache first, and its look-up fails.
        let failing = async { Err(Status::unavailable("the registry is away")) };
        leases.renew([0; 32], "a", Instant::now(), failing).await.unwrap_err();
        assert_eq!(leases.current(&[0; 32], earlier), None);
        let found = leases.renew([0; 32], "a", earlier, async { Ok((Some(Arc::new(())), LEASE)) }).await;
        assert!(found.unwrap().is_some());
    }

    #[tokio::test(start_paused = true)]
    async fn a_good_token_neither_waits_behind_dead_ones_nor_is_forgotten_for_them() {
        let (leases, look_ups) = (Leases::new(), Cell::new(0));
        let good = || leases.renew([0; 32], "a", Instant::now(), async { Ok((Some(Arc::new(())), LEASE)) });
        good().await.unwrap();
        tokio::time::advance(LEASE).await;
        let hanging = async || {
            look_ups.set(look_ups.get() + 1);
            std::future::pending().await
        };
        let dead: Vec<_> = (0..MOST_TOKENS * 2).map(|n| n.to_string()).collect();
        let mut flood: Vec<_> = dead
            .iter()
            .map(|token| Box::pin(leases.renew(sha256(token.as_bytes()), token, Instant::now(), hanging())))
            .collect();
        for request in &mut flood {
            assert!(tokio::task::unconstrained(request).now_or_never().is_none());
        }
        assert!(good().now_or_never().unwrap().unwrap().is_some());
        assert_eq!(look_ups.get(), UNVERIFIED_LOOK_UPS);
        assert!(leases.tokens.lock().len() <= MOST_TOKENS);
    }
}
