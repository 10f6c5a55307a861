//! Calls that change nothing yet: a preview, and a call that parks.

use std::time::Duration;

use secrecy::ExposeSecret;
use serde_json::json;
use toolgate_domain::{ActionStatus, Surface};
use toolgate_ids::random_secret;
use toolgate_manifest::{Arguments, SKIP_ARGUMENT};
use toolgate_policy::{HeldCall, Question, Quorum, Refusal, Tool};

use super::{
    Call, Completion, Failure, Pipeline,
    execute::{Sequel, execute},
};
use crate::{
    approvals::{CallKey, HeldAction, HoldError, Reader, Shown, caution, wording},
    identity::Credential,
    limits::Spending,
    peers::ask,
    records::{Record, Stream},
    results::answer_limit,
};

fn show(held: &HeldCall<'_, Credential>, reader: Reader) -> Result<Shown, Refusal> {
    let secret = held.credential().and_then(Credential::secret);
    Shown::of(held, secret.as_ref().map(ExposeSecret::expose_secret), reader)
}

impl<'a> Call<'a> {
    pub(super) fn hold_lifetime(&self) -> Duration {
        self.context.catalog().definitions.limits.approval_ttl
    }

    pub(super) fn held_action(&self, record: Record, stream: Stream, tool: Option<&Tool>) -> HeldAction {
        HeldAction::new(record, stream, tool, self.pipeline.clock.now() + self.hold_lifetime())
    }

    pub(super) async fn preview(&mut self, mut call: Box<HeldCall<'a, Credential>>) -> Result<Completion<'a>, Failure> {
        let mut shown = show(&call, Reader::Model)?;
        shown.fit(answer_limit(&self.context.caller, self.context.catalog()) / 2);
        let (tool, pins) = (call.tool, call.seen.take().map(|seen| seen.pins).unwrap_or_default());
        if tool.has_untrusted_target() {
            self.pipeline.expose(self.context, self.options, &tool.name).await?;
        }
        if let Some(dry_run) = call.dry_run.take() {
            return execute(self, dry_run, Sequel::Preview(&shown, &pins)).await;
        }
        let mut held = self.held_action(self.record.with_status(ActionStatus::Previewed), Stream::Others, Some(tool));
        (held.card.shown, held.pins) = (shown, pins);
        wording::describe(&mut held.card, tool, &call.arguments);
        let envelope = wording::local_preview(&held.card, tool, &call.arguments).map_err(Refusal::invalid)?;
        self.hold(&held, Some(&self.key(tool))).await?;
        Ok(Completion::Previewed { envelope, expires: held.card.expires })
    }

    /// For a name that step 2 refused. Such a call can never be released.
    pub(super) async fn park_unknown(&self, arguments: &Arguments) -> Result<Completion<'a>, Failure> {
        let (held, _) = self.pending_action(None, arguments)?;
        self.hold(&held, None).await?;
        Ok(self.parked(held))
    }

    pub(super) async fn park(&mut self, mut call: Box<HeldCall<'a, Credential>>) -> Result<Completion<'a>, Failure> {
        let (Pipeline { recorder, approvals, limiter, .. }, context, tool) = (self.pipeline, self.context, call.tool);
        let (caller, shown) = (&context.caller, show(&call, Reader::Person)?);
        if call.skip > 0 {
            call.arguments.insert(SKIP_ARGUMENT, json!(call.skip));
        }
        let (mut held, exact_arguments) = self.pending_action(Some(tool), &call.arguments)?;
        (held.card.shown, held.pins) = (shown, call.seen.take().map(|seen| seen.pins).unwrap_or_default());
        held.card.is_untrusted = tool.is_untrusted();
        if let Some(caution) = call.caution.take() {
            held.card.caution = Some(caution::shown(*caution, self.untrusted_tools(), context.catalog()));
            held.record.note_exposure(held.card.caution.iter().flat_map(|caution| &caution.untrusted_tools));
            self.note_parking(tool).await?;
        }
        held.ask(self.quorum(std::mem::take(&mut call.questions)).await?);
        wording::describe(&mut held.card, tool, &call.arguments);
        let (limits, spending) = (&context.catalog().definitions.limits, (Spending::RecordOnly, Some(self.record.id)));
        limiter.admit_user((caller, limits), tool, spending, self.deadline).await?;
        {
            let _turn = self.pipeline.view_permit(caller, self.deadline).await?;
            held.card.last_run = approvals.last_run(&self.record, self.deadline).await?;
        }
        if let Some(dry_run) = call.dry_run.take() {
            Box::pin(self.add_dry_run(&mut held, dry_run)).await?;
        }
        if let Some(exact) = exact_arguments {
            Box::pin(approvals.put_arguments(&mut held, exact, self.hold_lifetime(), self.deadline)).await?;
        }

        // Only an MCP client follows a parked call by repeating it.
        let key = (caller.surface == Surface::Mcp).then(|| self.key(tool));
        let is_first = self.hold(&held, key.as_ref()).await?;
        if let Some(key) = key.as_ref().filter(|_| is_first && held.card.caution.is_some()) {
            self.watch(key, &held.card).await;
        }
        let Some(key) = key.filter(|_| !is_first) else { return Ok(self.parked(held)) };
        // The same call was parked at the same moment. This action ends, and the call becomes a repeat of the other.
        let other = async {
            recorder.end_hold(held.record.with_status(ActionStatus::Expired), held.stream, self.deadline).await?;
            approvals.repeat_of_duplicate(caller, context.catalog(), key, self.deadline).await
        };
        Ok(self.follow(other.await.map_err(|refusal| self.recorded(refusal))?).await)
    }

    fn parked(&self, held: HeldAction) -> Completion<'a> {
        Completion::Parked(Box::new(held.card.seen_by(&self.context.caller, Some(&held.quorum))))
    }

    /// Also gives the exact arguments, if the card only describes them.
    fn pending_action(
        &self,
        tool: Option<&Tool>,
        arguments: &Arguments,
    ) -> Result<(HeldAction, Option<String>), Refusal> {
        let stream = if tool.is_some() { Stream::Changes } else { Stream::Others };
        let mut held = self.held_action(self.record.with_status(ActionStatus::Pending), stream, tool);
        let exact_arguments = held.show_arguments(tool, arguments)?;
        held.card.client = self.context.token.label.clone();
        held.card.approval_token = random_secret("tga_");
        Ok((held, exact_arguments))
    }

    /// The token's maker matters only to a group, and takes a look-up.
    async fn quorum(&self, questions: Vec<Question>) -> Result<Quorum, Refusal> {
        let (caller, token) = (&self.context.caller, self.context.token.id);
        let quorum = Quorum::new(&caller.user, questions);
        if quorum.groups().next().is_none() {
            return Ok(quorum);
        }
        let asking = self.pipeline.directory.requester(&caller.workspace, &caller.user, token);
        let requester = ask("registry", self.deadline, asking).await?.ok_or(Refusal::RequesterStopped)?;
        Ok(quorum.excluding(&requester.caller, requester.token_maker.as_deref()))
    }

    /// False if another action is already parked under `key`.
    async fn hold(&self, held: &HeldAction, key: Option<&CallKey>) -> Result<bool, Failure> {
        let approvals = &self.pipeline.approvals;
        let holding = approvals.hold(held, key, self.hold_lifetime(), self.deadline).await;
        if holding.is_err() {
            approvals.drop_arguments(held).await;
        }
        match holding {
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
