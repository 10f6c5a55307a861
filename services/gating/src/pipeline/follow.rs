//! A client follows its parked call: by repeating it, or by its id. Neither adds anything to the log.

use std::time::{Duration, SystemTime};

use tokio::time::{Instant, timeout_at};
use toolgate_domain::ActionStatus;
use toolgate_ids::ActionId;
use toolgate_policy::admit;

use super::{Call, CallOptions, Completion, DecisionError, Pipeline, Response, approval::Step};
use crate::{
    approvals::{CallKey, Repeat},
    callers::CallerContext,
    peers::service_deadline,
    records::Event,
};

pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// A waiting call is told of a decision. This is for a message that was lost, and an ending that no replica made.
const RECHECK_INTERVAL: Duration = Duration::from_secs(10);

/// The message `GetParkedCallResponse` in `gating.proto` describes the fields.
pub(crate) struct Standing {
    pub response: Response,
    pub time: SystemTime,
    pub updated: SystemTime,
    pub expires: Option<SystemTime>,
    pub link_was_shown: bool,
    pub was_withdrawn: bool,
}

impl<'a> Call<'a> {
    /// Reports on a parked call, after waiting for its decision as long as the client asked.
    pub(super) async fn follow(&self, Repeat { key, mut card, ran }: Repeat) -> Completion<'a> {
        let (Pipeline { approvals, shutdown, clock, .. }, context) = (self.pipeline, self.context);
        if let Some(run) = ran {
            return Completion::RanEarlier(card, run);
        }
        if !card.is_open() || self.options.decision_wait.is_zero() {
            return Completion::Parked(card);
        }
        let (end, mut watch) =
            (Instant::now() + self.options.decision_wait.min(LONGEST_WAIT), approvals.decisions.watch(card.id));
        // The first look is for a decision that was made before the watch began.
        loop {
            // A failed look is not a refusal, because the call may be running by now.
            if let Ok(Some(now)) = approvals.find(&context.caller, context.catalog(), card.id, service_deadline()).await
            {
                *card = now;
            }
            if !card.is_open() {
                approvals.mark_reported(&key, card.id).await;
                break;
            }
            let left = card.expires.and_then(|expires| expires.duration_since(clock.now()).ok());
            let next_look = end.min(Instant::now() + left.unwrap_or(RECHECK_INTERVAL).min(RECHECK_INTERVAL));
            if Instant::now() >= end
                || shutdown.run_until_cancelled(timeout_at(next_look, watch.changed())).await.is_none()
            {
                break;
            }
        }
        Completion::Parked(card)
    }
}

impl Pipeline {
    pub(crate) async fn parked_call(
        &self,
        context: &CallerContext,
        id: ActionId,
        public_url: &str,
    ) -> Result<Standing, DecisionError> {
        let (caller, catalog, deadline) = (&context.caller, context.catalog(), service_deadline());
        let Event { record, time: updated, .. } = self.latest_of_own(context, id).await?;
        let mut card = self.approvals.card(caller, catalog, &record, deadline).await?;
        match admit(catalog, caller, &record.tool) {
            Ok(_) if card.is_open() => {}
            Ok(tool) => {
                self.approvals.mark_reported(&CallKey::new(context.token.id, &tool, &record, &self.keyring), id).await
            }
            // The app's answer goes only to a caller who may still call the tool.
            Err(_) => card.ending = card.ending.filter(|ending| ending.is_err()),
        }
        let options = CallOptions::default();
        self.expose_to_card(context, &options, &mut card).await;
        let untrusted_tool = options.untrusted_tool.into_inner();
        Ok(Standing {
            time: card.time,
            updated,
            expires: card.expires,
            link_was_shown: card.is_open() && self.approvals.store.link_was_shown(id, deadline).await?,
            was_withdrawn: card.status == ActionStatus::Skipped && card.skipped_by.is_empty(),
            response: Response { untrusted_tool, ..self.report(caller, public_url, Box::new(card), None) },
        })
    }

    pub(crate) async fn note_link(
        &self,
        context: &CallerContext,
        id: ActionId,
        was_shown: bool,
    ) -> Result<(), DecisionError> {
        self.latest_of_own(context, id).await?;
        if was_shown {
            let lifetime = context.catalog().definitions.limits.approval_ttl;
            self.approvals.store.put_link_shown(id, lifetime, service_deadline()).await?;
        }
        Ok(())
    }

    /// A call that no longer waits is left as it is.
    pub(crate) async fn withdraw(&self, context: &CallerContext, id: ActionId) -> Result<(), DecisionError> {
        let (Event { record, .. }, deadline) = (self.latest_of_own(context, id).await?, service_deadline());
        let _turn = self.view_permit(&context.caller, deadline).await?;
        if let Some(held) = self.approvals.parked(&record.workspace, id, deadline).await?
            && self.take_step(&held, Step::Skip(""), context, deadline).await?.is_some()
            && let Some(tool) = context.catalog().tool(&record.tool)
        {
            self.approvals.mark_reported(&CallKey::new(context.token.id, tool, &record, &self.keyring), id).await;
        }
        Ok(())
    }

    /// The latest event of an action that this very token parked.
    async fn latest_of_own(&self, context: &CallerContext, id: ActionId) -> Result<Event, DecisionError> {
        let mut events = self.recorder.history(&context.caller.workspace, id, service_deadline()).await?;
        let is_own = events.first().is_some_and(|Event { record, .. }| {
            record.status == ActionStatus::Pending && record.provenance.token == Some(context.token.id)
        });
        events.pop().filter(|_| is_own).ok_or(DecisionError::NotFound)
    }
}
