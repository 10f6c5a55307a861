//! The lease: how long gating may reuse an answer, and so how long a change waits before it returns.

use std::time::Duration;

pub(crate) const LEASE_MS: u32 = 100;
pub(crate) const LEASE: Duration = Duration::from_millis(LEASE_MS as u64);

/// How a change waits out the lease. Tests pass one that they release by hand.
#[async_trait::async_trait]
pub(crate) trait Timer: Send + Sync {
    async fn sleep(&self, duration: Duration);
}

pub(crate) struct TokioTimer;

#[async_trait::async_trait]
impl Timer for TokioTimer {
    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_real_timer_waits_as_long_as_it_is_asked_to() {
        let start = Instant::now();
        TokioTimer.sleep(LEASE).await;
        assert_eq!(start.elapsed(), LEASE);
    }
}
