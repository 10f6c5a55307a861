//! Limits the requests that are open to one upstream, so that a hung app or one user's flood delays nobody else.

use std::time::Duration;

use tokio::{sync::OnceCell, time::Instant};
use toolgate_limits::{FairPermit, FairSemaphore};
use toolgate_policy::{Caller, Refusal};

/// The wait for a slot ends this long before the call's deadline, which leaves time for its record or claim.
const RECORDING_TIME: Duration = Duration::from_secs(2);
const LARGE_ANSWERS: usize = 16;

pub(super) struct Slots {
    upstream: String,
    requests: FairSemaphore,
    large_answers: FairSemaphore,
}

/// The right to one open request. It is kept until the answer is recorded, so it also bounds answers in memory.
pub(crate) struct Slot<'a> {
    slots: &'a Slots,
    user: &'a str,
    _request: FairPermit,
    large_answer: OnceCell<FairPermit>,
}

impl Slots {
    pub(super) fn new(upstream: String, count: u32) -> Self {
        Self {
            upstream,
            requests: FairSemaphore::new(count as usize),
            large_answers: FairSemaphore::new(LARGE_ANSWERS),
        }
    }

    pub(super) async fn acquire<'a>(&'a self, caller: &'a Caller, deadline: Instant) -> Result<Slot<'a>, Refusal> {
        let Some(permit) = self.requests.acquire(&caller.user, deadline - RECORDING_TIME).await else {
            tracing::warn!(workspace = caller.workspace, "upstream `{}` is too busy for a call", self.upstream);
            return Err(Refusal::UpstreamBusy(self.upstream.clone()));
        };
        Ok(Slot { slots: self, user: &caller.user, _request: permit, large_answer: OnceCell::new() })
    }
}

impl Slot<'_> {
    /// Waits for the right to read a large answer, which meanwhile stays in the connection. False at the deadline.
    pub(super) async fn allow_large_answer(&self, deadline: Instant) -> bool {
        let acquire = async || self.slots.large_answers.acquire(self.user, deadline).await.ok_or(());
        self.large_answer.get_or_try_init(acquire).await.is_ok()
    }
}
