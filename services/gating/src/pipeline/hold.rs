//! Calls that send nothing yet: a local preview, a call that parks, and the repeat of a parked call.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use toolgate_domain::{ActionStatus, Surface};
use toolgate_ids::random_secret;
use toolgate_manifest::Arguments;
use toolgate_policy::{Refusal, Tool};

use super::{Call, Completion, Failure, Pipeline};
use crate::{
    approvals::{CallKey, HeldAction, HoldError, Repeat, wording},
    limits::Spending,
    peers::service_deadline,
    records::{Record, Stream},
};

const MOST_ARGUMENT_BYTES: usize = 512 << 10;
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// Any replica may take the decision, so a waiting call has to poll the log for it.
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(500);

impl<'a> Call<'a> {
    pub(super) fn hold_lifetime(&self) -> Duration {
        self.context.catalog().definitions.limits.approval_ttl
    }

    pub(super) fn held_action(&self, record: Record, stream: Stream, tool: Option<&Tool>) -> HeldAction {
        HeldAction::new(record, stream, tool, self.pipeline.clock.now() + self.hold_lifetime())
    }

    pub(super) async fn preview(&self, tool: &Tool, arguments: &Arguments) -> Result<Completion<'a>, Failure> {
        let mut held = self.held_action(self.record.with_status(ActionStatus::Previewed), Stream::Others, Some(tool));
        wording::describe(&mut held.card, tool, arguments);
        self.hold(&held, Some(&self.key(tool))).await?;
        Ok(Completion::Previewed {
            envelope: wording::local_preview(&held.card, arguments),
            expires: held.card.expires,
        })
    }

    /// `tool` is `None` for a name that step 2 refused. Such a call can never be released.
    pub(super) async fn park(&self, tool: Option<&Tool>, arguments: &Arguments) -> Result<Completion<'a>, Failure> {
        let (Pipeline { recorder, approvals, limiter, .. }, caller) = (self.pipeline, &self.context.caller);
        let arguments_json = arguments.as_value().to_string();
        if arguments_json.len() > MOST_ARGUMENT_BYTES {
            return Err(Refusal::invalid("a call that a person approves may have at most 512 KiB of arguments").into());
        }
        let stream = if tool.is_some() { Stream::Changes } else { Stream::Others };
        let mut held = self.held_action(self.record.with_status(ActionStatus::Pending), stream, tool);
        held.card.arguments_json = arguments_json;
        held.card.client = self.context.token.label.clone();
        held.card.approval_token = random_secret("tga_");
        if let Some(tool) = tool {
            let (limits, spending) =
                (&self.context.catalog().definitions.limits, (Spending::RecordOnly, Some(self.record.id)));
            limiter.admit_user((caller, limits), tool, spending, self.deadline).await?;
            let _turn = self.pipeline.view_permit(caller, self.deadline).await?;
            held.card.last_run = approvals.last_run(&self.record, self.deadline).await?;
            wording::describe(&mut held.card, tool, arguments);
        }

        // Only an MCP client follows a parked call by repeating it.
        let key = tool.filter(|_| caller.surface == Surface::Mcp).map(|tool| self.key(tool));
        let is_first = self.hold(&held, key.as_ref()).await?;
        let Some(key) = key.filter(|_| !is_first) else { return Ok(Completion::Parked(Box::new(held.card))) };
        // The same call was parked at the same moment. This action ends, and the call becomes a repeat of the other.
        let other = async {
            recorder.end_hold(held.record.with_status(ActionStatus::Expired), stream, self.deadline).await?;
            approvals.repeat_of_duplicate(caller, self.context.catalog(), key, self.deadline).await
        };
        Ok(self.follow(other.await.map_err(|refusal| self.recorded(refusal))?).await)
    }

    /// Reports on a parked call, after waiting for its decision as long as the client asked. It adds nothing to the log.
    pub(super) async fn follow(&self, Repeat { key, mut card, ran }: Repeat) -> Completion<'a> {
        let (Pipeline { approvals, shutdown, .. }, context) = (self.pipeline, self.context);
        if let Some(run) = ran {
            return Completion::RanEarlier(card, run);
        }
        let (started, was_open) = (Instant::now(), card.is_open());
        while card.is_open() && started.elapsed() < self.options.decision_wait.min(LONGEST_WAIT) {
            if shutdown.run_until_cancelled(sleep(POLL_INTERVAL)).await.is_none() {
                break;
            }
            // A failed poll is not a refusal, because the call may be running by now.
            if let Ok(Some(now)) = approvals.find(&context.caller, context.catalog(), card.id, service_deadline()).await
            {
                *card = now;
            }
        }
        if was_open && !card.is_open() {
            approvals.mark_reported(&key, card.id).await;
        }
        Completion::Parked(card)
    }

    /// False if another action is already parked under `key`.
    async fn hold(&self, held: &HeldAction, key: Option<&CallKey>) -> Result<bool, Failure> {
        let approvals = &self.pipeline.approvals;
        match approvals.hold(held, key, self.hold_lifetime(), self.deadline).await {
            Ok(()) => Ok(true),
            Err(HoldError::Duplicate) => Ok(false),
            Err(HoldError::NotRecorded(refusal @ Refusal::TooManyParked(_))) => Err(refusal.into()),
            Err(HoldError::NotRecorded(refusal)) => Err(Failure::Unrecorded(refusal)),
            Err(HoldError::NotStored(refusal)) => {
                approvals.withdraw(held, &refusal).await;
                Err(self.recorded(refusal))
            }
        }
    }
}
