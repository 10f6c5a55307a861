//! Limits the requests that are open to one upstream, and the memory of their answers, so that a hung app or a few
//! users' floods delay nobody else.

use std::{sync::LazyLock, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;
use toolgate_limits::{Budget, Charge, FairPermit, FairSemaphore};
use toolgate_policy::{Caller, Refusal};

/// The wait for a slot ends this long before the call's deadline, which leaves time for its record or claim.
const RECORDING_TIME: Duration = Duration::from_secs(2);
/// An answer is held as it came and as it is passed on.
pub(crate) const COPIES: usize = 2;
const LARGE_ANSWER_BYTES: usize = 128 << 20;

/// The bytes of all large answers in this process. A call waits for these, since a change's answer cannot be refused.
static LARGE_ANSWERS: LazyLock<FairSemaphore> = LazyLock::new(|| FairSemaphore::new(LARGE_ANSWER_BYTES));

pub(super) struct Slots {
    upstream: String,
    requests: FairSemaphore,
    /// This upstream's part of [`LARGE_ANSWERS`], so that an app which stalls inside its answers leaves room for
    /// others.
    large_answers: FairSemaphore,
}

/// The right to one open request, and to the memory of its answer.
pub(crate) struct Slot<'a> {
    slots: &'a Slots,
    pub(in crate::upstream) caller: &'a Caller,
    _request: FairPermit,
    small_answer: Mutex<Option<Charge>>,
    large_answer: Mutex<Option<LargeAnswer>>,
}

struct LargeAnswer {
    bytes: usize,
    _of_upstream: FairPermit,
    of_process: FairPermit,
}

impl Slots {
    pub(super) fn new(upstream: String, count: u32) -> Self {
        Self {
            upstream,
            requests: FairSemaphore::new(count as usize),
            large_answers: FairSemaphore::new(LARGE_ANSWER_BYTES / 4 * 3),
        }
    }

    pub(super) async fn acquire<'a>(&'a self, caller: &'a Caller, deadline: Instant) -> Result<Slot<'a>, Refusal> {
        let Some(permit) = self.requests.acquire(&caller.user, deadline - RECORDING_TIME).await else {
            tracing::warn!(workspace = caller.workspace, "upstream `{}` is too busy for a call", self.upstream);
            return Err(Refusal::UpstreamBusy(self.upstream.clone()));
        };
        Ok(Slot {
            slots: self,
            caller,
            _request: permit,
            small_answer: Mutex::default(),
            large_answer: Mutex::default(),
        })
    }
}

impl Slot<'_> {
    /// Counts an answer that is read without waiting, so that new calls are refused once such answers fill the budget.
    pub(super) fn count_small_answer(&self, bytes: usize) {
        let open = || Budget::of_process().open(self.caller.holder());
        self.small_answer.lock().get_or_insert_with(open).settle(bytes * COPIES);
    }

    /// Waits for room for an answer of `bytes`, which meanwhile stays in the connection. False at the deadline.
    pub(super) async fn allow_large_answer(&self, bytes: usize, deadline: Instant) -> bool {
        // Too little room is given up first, or two calls could each wait for the other's.
        drop(self.large_answer.lock().take_if(|held| held.bytes < bytes));
        if self.large_answer.lock().is_some() {
            return true;
        }
        let acquire =
            async |room: &FairSemaphore| room.acquire_many(self.caller.holder(), bytes * COPIES, deadline).await;
        let Some(_of_upstream) = acquire(&self.slots.large_answers).await else { return false };
        let Some(of_process) = acquire(&LARGE_ANSWERS).await else { return false };
        *self.large_answer.lock() = Some(LargeAnswer { bytes, _of_upstream, of_process });
        true
    }

    /// The room of a large answer, which is to be kept until the caller has that answer.
    pub(crate) fn take_answer_room(&self) -> Option<FairPermit> {
        self.large_answer.lock().take().map(|held| held.of_process)
    }
}
