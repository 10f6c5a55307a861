//! Stores that a user has read untrusted text. The registry gives it back with each look-up of any of their tokens.
//!
//! The stored time lies a little ahead, so that a busy user costs one write a minute. Before the first such text is
//! released, every look-up from before the write has to run out of its lease.

use std::{
    collections::HashMap,
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use toolgate_clock::{from_unix_ms, unix_ms};
use toolgate_policy::Refusal;
use toolgate_proto as pb;

use super::{CallerContext, Directory};
use crate::peers::{ask, service_deadline};

const MOST_AHEAD: Duration = Duration::from_mins(1);
/// A stored time that is about to run out is treated as if it had.
const MARGIN: Duration = Duration::from_secs(1);
/// For how long after a parked call has expired its repeat is still recognised.
const LATE_REPEAT: Duration = Duration::from_hours(72);
/// In the year 4199.
const FAR_AHEAD_MS: i64 = 1 << 46;
const MOST_NAMED: usize = 5;
const MOST_USERS: usize = 16_384;

/// A user's exposure as their look-up found it. The message `Exposure` in `registry.proto` describes the fields.
pub(crate) struct Exposure {
    read_at: SystemTime,
    tools: Vec<String>,
    parked_calls: Vec<String>,
    parked_until: SystemTime,
}

/// What this replica has stored, by user.
#[derive(Default)]
pub(super) struct Raised(Mutex<HashMap<String, Write>>);

#[derive(Clone)]
struct Write {
    read_at: SystemTime,
    /// The tools that have been stored since the time was last moved, the latest first.
    tools: Vec<String>,
    /// From then on, every look-up that is in use has this write.
    lease_ends: Instant,
    /// From then on, every look-up that is in use has the user as exposed.
    holds_from: Instant,
}

impl From<Option<pb::Exposure>> for Exposure {
    /// A user of whom the registry does not say counts as exposed.
    fn from(exposure: Option<pb::Exposure>) -> Self {
        let pb::Exposure { read_time_ms, tools, parked_calls, parked_until_ms } =
            exposure.unwrap_or(pb::Exposure { read_time_ms: FAR_AHEAD_MS, ..Default::default() });
        Self { read_at: from_unix_ms(read_time_ms), tools, parked_calls, parked_until: from_unix_ms(parked_until_ms) }
    }
}

impl<T> CallerContext<T> {
    pub(crate) fn is_exposed(&self, now: SystemTime) -> bool {
        self.exposure.read_at > SystemTime::UNIX_EPOCH
            && now < self.exposure.read_at + self.catalog().definitions.trust.forget_after
    }

    /// The digests of the calls that have lately parked because of an exposure.
    pub(crate) fn parked_calls(&self, now: SystemTime) -> &[String] {
        if now < self.exposure.parked_until { &self.exposure.parked_calls } else { &[] }
    }

    /// The last few untrusted tools that the user has read, the latest first.
    pub(crate) fn untrusted_tools(&self, now: SystemTime) -> Vec<String> {
        let raised = self.workspace.manifest.raised.0.lock();
        let lately = raised.get(&self.caller.user).filter(|write| now <= write.read_at);
        let earlier = self.exposure.tools.iter().filter(|_| self.is_exposed(now));
        first_few(lately.into_iter().flat_map(|write| &write.tools).chain(earlier))
    }
}

pub(crate) fn first_few<'a>(tools: impl Iterator<Item = &'a String>) -> Vec<String> {
    tools.fold(Vec::new(), |mut few, tool| {
        few.extend((few.len() < MOST_NAMED && !few.contains(tool)).then(|| tool.clone()));
        few
    })
}

impl Directory {
    /// Returns from when the text of `tool` may be released.
    pub(crate) async fn expose(
        &self,
        context: &CallerContext,
        tool: &str,
        now: SystemTime,
    ) -> Result<Instant, Refusal> {
        let (raised, user) = (&context.workspace.manifest.raised.0, &context.caller.user);
        let forget_after = context.catalog().definitions.trust.forget_after;
        // A look-up that came after a write and lacks it shows that the registry has lost that write.
        let is_kept =
            |write: &&Write| context.exposure.read_at >= write.read_at || context.token.lease_ends <= write.lease_ends;
        let last = match raised.lock().get(user).filter(is_kept) {
            Some(write) if now <= write.read_at && write.tools.iter().any(|it| it == tool) => {
                return Ok(write.holds_from);
            }
            last => last.filter(|write| now + MARGIN < write.read_at + forget_after).cloned(),
        };

        let (read_at, mut tools) = match &last {
            Some(write) if now <= write.read_at => (write.read_at, write.tools.clone()),
            _ => (from_unix_ms(unix_ms(now + MOST_AHEAD.min(forget_after / 32)) + 1), Vec::new()),
        };
        tools.insert(0, tool.into());
        let named = first_few(tools.iter().chain(&context.untrusted_tools(now)));
        let exposure = pb::Exposure { read_time_ms: unix_ms(read_at), tools: named, ..Default::default() };
        let lease_ends = match (self.raise(context, exposure).await, &last) {
            (Ok(lease), _) => Instant::now() + lease,
            // The user stays exposed, and only the end of that has not been put off.
            (Err(_), Some(write)) if now < write.read_at + forget_after / 2 => return Ok(write.holds_from),
            (Err(refusal), _) => return Err(refusal),
        };
        let holds_from = last.map_or(lease_ends, |write| write.holds_from);
        let mut raised = raised.lock();
        if raised.len() >= MOST_USERS {
            raised.clear();
        }
        raised.insert(user.clone(), Write { read_at, tools, lease_ends, holds_from });
        Ok(holds_from)
    }

    /// Returns once every replica will recognise a repeat of the call with this digest.
    pub(crate) async fn note_parking(
        &self,
        context: &CallerContext,
        call: String,
        now: SystemTime,
    ) -> Result<(), Refusal> {
        let parked_until_ms = unix_ms(now + context.catalog().definitions.limits.approval_ttl + LATE_REPEAT);
        let exposure = pb::Exposure { parked_calls: vec![call], parked_until_ms, ..Default::default() };
        sleep(self.raise(context, exposure).await?).await;
        Ok(())
    }

    /// Returns the lease of earlier look-ups.
    async fn raise(&self, context: &CallerContext, exposure: pb::Exposure) -> Result<Duration, Refusal> {
        let (workspace, user) = (context.caller.workspace.clone(), context.caller.user.clone());
        let request = self.service.request(pb::RaiseExposureRequest { workspace, user, exposure: Some(exposure) });
        let answer = ask("registry", service_deadline(), self.registry.raise_exposure(request)).await?;
        Ok(Duration::from_millis(answer.get_ref().lease_ms.into()))
    }
}
