//! Lets one release at a time act on an object, so that each reads its target after the one before has changed it.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep};
use toolgate_ids::random_secret;
use toolgate_policy::Refusal;

use super::{Approvals, KEEP_TIMEOUT, PathKey, store::HeldStore};
use crate::peers::service_deadline;

const MOST_WAIT: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(25);

/// Dropping it unlocks the object.
pub(crate) struct TargetLock {
    store: Arc<HeldStore>,
    object: PathKey,
    holder: String,
}

impl Approvals {
    /// The lock ends by itself after `ttl`, in case its replica dies.
    pub(crate) async fn lock_target(&self, object: PathKey, ttl: Duration) -> Result<TargetLock, Refusal> {
        // Made first, so that a lock is also removed if the store took it and its answer was lost.
        let lock = TargetLock { store: self.store.clone(), object, holder: random_secret("") };
        let until = Instant::now() + MOST_WAIT;
        while !self.store.lock(&lock.object, &lock.holder, ttl, service_deadline()).await? {
            if Instant::now() >= until {
                return Err(Refusal::TargetBusy);
            }
            sleep(PAUSE).await;
        }
        Ok(lock)
    }
}

impl Drop for TargetLock {
    fn drop(&mut self) {
        let (store, object, holder) = (self.store.clone(), self.object.clone(), std::mem::take(&mut self.holder));
        tokio::spawn(async move { store.unlock(&object, &holder, Instant::now() + KEEP_TIMEOUT).await });
    }
}
