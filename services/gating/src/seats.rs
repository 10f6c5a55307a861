//! How many requests one upstream has open, so that an app that hangs, or a user who floods it, holds up nobody else.

use std::time::Duration;

use tokio::{sync::OnceCell, time::Instant};
use toolgate_limits::{FairPermit, FairSemaphore};

use crate::{caller::Caller, refusal::Refusal};

/// Kept back from a call's patience, for the record or claim that follows a wait.
const FOR_THE_RECORD: Duration = Duration::from_secs(2);
const LARGE_ANSWERS: usize = 16;

pub(crate) struct Seats {
    upstream: String,
    requests: FairSemaphore,
    large_answers: FairSemaphore,
}

/// The right to one open request. It is kept until the answer has been handed on, and so bounds those too.
pub(crate) struct Seat<'a> {
    seats: &'a Seats,
    user: &'a str,
    _request: FairPermit,
    large_answer: OnceCell<FairPermit>,
}

impl Seats {
    pub(crate) fn new(upstream: String, count: u32) -> Self {
        Self {
            upstream,
            requests: FairSemaphore::new(count as usize),
            large_answers: FairSemaphore::new(LARGE_ANSWERS),
        }
    }

    /// Comes before anything that a call uses up: its tool's limit, a `running` record or a claim.
    pub(crate) async fn take<'a>(&'a self, caller: &'a Caller, by: Instant) -> Result<Seat<'a>, Refusal> {
        let Some(place) = self.requests.acquire(&caller.user, by - FOR_THE_RECORD).await else {
            tracing::warn!(workspace = caller.workspace, "upstream `{}` is too busy for a call", self.upstream);
            return Err(Refusal::UpstreamBusy(self.upstream.clone()));
        };
        Ok(Seat { seats: self, user: &caller.user, _request: place, large_answer: OnceCell::new() })
    }
}

impl Seat<'_> {
    /// Whether a large answer may be read. Until then it waits in the app's connection.
    pub(crate) async fn widen(&self, by: Instant) -> bool {
        let take = async || self.seats.large_answers.acquire(self.user, by).await.ok_or(());
        self.large_answer.get_or_try_init(take).await.is_ok()
    }
}
