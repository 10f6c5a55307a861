//! What is remembered of tokens between look-ups, so that neither a busy token nor dead ones exhaust the registry.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;
use tonic::Status;
use toolgate_limits::FairSemaphore;

use crate::call::PATIENCE;

const MOST_TOKENS: usize = 4096;
/// Look-ups at once for tokens that were not good when last seen. Those that were never wait behind them.
const DOUBTFUL_LOOK_UPS: usize = 32;
const LOOK_UPS_OF_ONE_SECRET: usize = 2;
const RECENT: Duration = Duration::from_secs(60);

/// The registry's word on a token, which is `None` if it is not live, and for how long that word holds.
pub(crate) type Verdict<T> = (Option<Arc<T>>, Duration);

pub(crate) struct Leases<T> {
    tokens: Mutex<HashMap<[u8; 32], Entry<T>>>,
    doubtful: FairSemaphore,
}

struct Entry<T> {
    ends: Instant,
    live: Option<Arc<T>>,
    /// Held during a look-up, which then serves all who asked before it began.
    turn: Arc<tokio::sync::Mutex<()>>,
}

impl<T> Leases<T> {
    pub(crate) fn new() -> Self {
        Self {
            tokens: Mutex::default(),
            doubtful: FairSemaphore::with_share(DOUBTFUL_LOOK_UPS, LOOK_UPS_OF_ONE_SECRET),
        }
    }

    /// The verdict on a token, if a lease covers the moment at which it was `asked` for.
    pub(crate) fn current(&self, digest: &[u8; 32], asked: Instant) -> Option<Option<Arc<T>>> {
        self.tokens.lock().get(digest).filter(|entry| asked < entry.ends).map(|entry| entry.live.clone())
    }

    /// `look_up` is polled only if no other request's look-up serves. Tokens that were made from one `issued` secret,
    /// by changing what follows it, share their turns.
    pub(crate) async fn renew(
        &self,
        digest: [u8; 32],
        issued: &str,
        asked: Instant,
        look_up: impl Future<Output = Result<Verdict<T>, Status>>,
    ) -> Result<Option<Arc<T>>, Status> {
        let turn = self.with_entry(digest, asked, |entry| entry.turn.clone());
        let _turn = turn.lock().await;
        if let Some(verdict) = self.current(&digest, asked) {
            return Ok(verdict);
        }
        let was_good = self.with_entry(digest, asked, |entry| entry.live.is_some());
        let busy = || Status::unavailable("too many new tokens wait to be looked up");
        let _place =
            if was_good { None } else { Some(self.doubtful.acquire(issued, asked + PATIENCE).await.ok_or_else(busy)?) };
        let began = Instant::now();
        let (live, lease) = look_up.await?;
        self.with_entry(digest, asked, |entry| (entry.ends, entry.live) = (began + lease, live.clone()));
        Ok(live)
    }

    fn with_entry<R>(&self, digest: [u8; 32], asked: Instant, work: impl FnOnce(&mut Entry<T>) -> R) -> R {
        let mut tokens = self.tokens.lock();
        if tokens.len() >= MOST_TOKENS && !tokens.contains_key(&digest) {
            tokens.retain(|_, entry| entry.live.is_some() && asked < entry.ends + RECENT);
            // Room for many, so that the sweep is rare.
            let mut room = MOST_TOKENS * 3 / 4;
            tokens.retain(|_, _| room.checked_sub(1).map(|left| room = left).is_some());
        }
        work(tokens.entry(digest).or_insert_with(|| Entry { ends: asked, live: None, turn: Arc::default() }))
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
        assert_eq!(look_ups.get(), DOUBTFUL_LOOK_UPS);
        assert!(leases.tokens.lock().len() <= MOST_TOKENS);
    }
}
