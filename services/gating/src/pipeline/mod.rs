//! The order of things. Every call is decided by `toolgate_policy::decide`, run by `execute`, and answered through
//! `results::present`.
//!
//! `call` takes a client's call through the three, and `approval` a parked call that a person has approved.

use std::{
    sync::{Arc, OnceLock},
    time::{Duration, SystemTime},
};

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use toolgate_clock::SharedClock;
use toolgate_ids::ActionId;
use toolgate_keys::Keyring;
use toolgate_limits::{Budget, Charge, FairPermit, FairSemaphore};
use toolgate_policy::{Caller, ConsolePages, Refusal, Tool, Wrapper};
use url::Url;

use self::credential_check::CredentialCheck;
use crate::{
    approvals::{Approvals, CallKey, Card, Run, TargetLock},
    callers::{CallerContext, Directory},
    identity::{Holder, Identities},
    limits::CallLimiter,
    records::{Record, Recorder},
    results::{Answer, Asked, Output, answer_limit},
    upstream::http::Slot,
};

mod approval;
mod built_in;
mod call;
mod connect;
mod credential_check;
mod dry_run;
mod execute;
mod facts;
mod follow;
mod hold;
mod obstacle;
mod response;
mod trust;

pub(crate) use approval::{Choice, Decided, DecisionError};
pub(crate) use connect::ConnectError;
pub(crate) use follow::Standing;
pub(crate) use response::{Hold, Response};
pub(crate) use trust::Chat;

/// Everything that calls depend on.
pub(crate) struct Pipeline {
    pub directory: Directory,
    pub limiter: CallLimiter,
    /// The memory of the calls in flight, by user.
    pub memory: Budget,
    /// Turns at evaluating rules on small values. Each takes a thread, and a thread keeps a few MiB for itself.
    pub small_evaluations: FairSemaphore,
    /// Turns at evaluating rules on large values.
    pub large_evaluations: FairSemaphore,
    /// Turns at reading lists and cards, whose size is not known beforehand.
    pub views: FairSemaphore,
    pub identities: Identities,
    pub recorder: Recorder,
    pub approvals: Approvals,
    pub keyring: Arc<Keyring>,
    pub public_url: Url,
    pub clock: SharedClock,
    /// Ends the waits for a person's decision.
    pub shutdown: CancellationToken,
}

/// What a client asks for besides the tool and its arguments. `CallToolRequest` describes the fields.
#[derive(Default)]
pub(crate) struct CallOptions {
    pub view_url: String,
    pub public_url: String,
    pub decision_wait: Duration,
    pub cut_long_answer: bool,
    pub chat: Option<Chat>,
    /// Set by the call, or by a read inside it, once its response may hold that tool's untrusted text.
    pub untrusted_tool: OnceLock<String>,
}

/// One call in flight.
struct Call<'a> {
    pipeline: &'a Pipeline,
    context: &'a CallerContext,
    options: &'a CallOptions,
    arguments_json: &'a str,
    wrapper: Option<Wrapper>,
    record: Record,
    /// When the steps before sending must be done.
    deadline: Instant,
    /// Held until the call has been answered.
    memory: Option<Charge>,
    /// The memory of a large answer.
    answer_room: Option<FairPermit>,
    /// Set once the user's credential has been checked with the app.
    credential_check: Option<Box<CredentialCheck<'a>>>,
    /// A release has these from the read of its target on.
    target_lock: Option<Box<TargetLock>>,
    slot: Option<Slot<'a>>,
}

/// A call that was not refused. It is on record.
enum Completion<'a> {
    Ran {
        tool: &'a Tool,
        output: Output,
    },
    Previewed {
        envelope: String,
        expires: Option<SystemTime>,
    },
    /// A parked call, which may have ended since.
    Parked(Box<Card>),
    /// A parked call that had run before this repeat of it came.
    RanEarlier(Box<Card>, Run),
}

/// Why a call has no completion, and what the log has of that.
enum Failure {
    /// Nothing was sent or used up, and nothing is on record yet.
    Refused(Refusal),
    /// The same, because the held action that it would release was already claimed or has expired.
    ClaimLost,
    /// The log has the call under this id.
    Recorded(ActionId, Refusal),
    /// The log did not answer, so there is no id to give.
    Unrecorded(Refusal),
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl Pipeline {
    /// The start of a link: the one that the request names, or else gating's own.
    fn base_url<'a>(&'a self, named: &'a str) -> &'a str {
        if named.is_empty() { self.public_url.as_str() } else { named }.trim_end_matches('/')
    }

    pub(crate) fn pages<'a>(&'a self, workspace: &'a str, public_url: &'a str) -> ConsolePages<'a> {
        ConsolePages { base_url: self.base_url(public_url), workspace }
    }

    pub(crate) fn holder<'a, T>(&'a self, context: &'a CallerContext<T>, public_url: &'a str) -> Holder<'a> {
        Holder { caller: &context.caller, credentials: &context.credentials, public_url: self.base_url(public_url) }
    }

    pub(crate) async fn view_permit(&self, caller: &Caller, deadline: Instant) -> Result<FairPermit, Refusal> {
        self.views.acquire(caller.holder(), deadline).await.ok_or(Refusal::MemoryLimit)
    }
}

impl<'a> Call<'a> {
    fn new(
        pipeline: &'a Pipeline,
        context: &'a CallerContext,
        options: &'a CallOptions,
        (arguments_json, wrapper): (&'a str, Option<Wrapper>),
        record: Record,
        deadline: Instant,
    ) -> Self {
        let (memory, answer_room, credential_check) = (None, None, None);
        Self {
            target_lock: None,
            slot: None,
            pipeline,
            context,
            options,
            arguments_json,
            wrapper,
            record,
            deadline,
            memory,
            answer_room,
            credential_check,
        }
    }

    fn holder(&self) -> Holder<'a> {
        self.pipeline.holder(self.context, &self.options.public_url)
    }

    fn pages(&self) -> ConsolePages<'a> {
        self.pipeline.pages(&self.context.caller.workspace, &self.options.public_url)
    }

    /// `refusal` as this call's answer.
    fn refusal(&self, refusal: Refusal) -> Answer<'a> {
        Answer::RefusalWithLinks(refusal, self.pages())
    }

    fn key(&self, tool: &Tool) -> CallKey {
        CallKey::new(self.context.token.id, tool, &self.record, &self.pipeline.keyring)
    }

    /// A refusal of a call that is already on record.
    fn recorded(&self, refusal: Refusal) -> Failure {
        Failure::Recorded(self.record.id, refusal)
    }

    /// `output` as this call's answer. It is cut at `most_bytes`, or earlier if the client asked for that.
    fn answer(&self, tool: &'a Tool, output: Output, mut most_bytes: usize) -> Answer<'a> {
        if self.options.cut_long_answer {
            most_bytes = most_bytes.min(answer_limit(&self.context.caller, self.context.catalog()));
        }
        let asked = Asked { tool, arguments_json: self.arguments_json, wrapper: self.wrapper };
        Answer::Output { output, asked, most_bytes }
    }
}
