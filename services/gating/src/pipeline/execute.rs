//! Runs a permit: slot, the tool's limit, record or claim, send, outcome. Every kind of upstream and every release
//! takes this one path.

use toolgate_domain::ActionStatus;
use toolgate_policy::{Permit, Refusal, Release, Request, Terms};

use super::{Call, Completion, Failure, Pipeline, built_in::BuiltInCall, dry_run};
use crate::{
    approvals::HeldAction,
    identity::Credential,
    peers::service_deadline,
    records::NotRecorded,
    results::{Answer, MOST_STORED_BYTES, Outcome, list_limit, present},
    upstream::{Prepared, logs},
};

/// `approved` is the parked call that this releases, if it is one. The result is stored on that call's card.
pub(super) async fn execute<'a>(
    call: &mut Call<'a>,
    permit: Permit<'a, Credential>,
    approved: Option<&HeldAction>,
) -> Result<Completion<'a>, Failure> {
    let (Pipeline { limiter, recorder, .. }, context) = (call.pipeline, call.context);
    let (caller, upstreams) = (&context.caller, context.upstreams());
    let list_bytes = || list_limit(caller, context.catalog());
    let (terms, request) = permit.split();

    // The slot comes before anything that the call uses up, and is kept until the outcome is recorded.
    let slot;
    let prepared: Box<dyn Prepared> = match request {
        Request::Http(request) => {
            let app = upstreams.app(&request.route.upstream)?;
            slot = app.slot(caller, call.deadline).await?;
            Box::new(app.prepare(*request, &terms, &slot))
        }
        Request::Sql(request) => Box::new(upstreams.database(request.database)?.prepare(request, list_bytes())),
        Request::Log(request) => Box::new(logs::prepare(request, list_bytes())?),
        Request::BuiltIn(request) => Box::new(BuiltInCall::new(call, request)),
    };
    // The tool's limit is taken this late so that a call which cannot run uses none of it. A dry run uses none either.
    if terms.release() != Release::DryRun {
        limiter.admit_tool(caller, terms.tool(), call.deadline).await?;
    }
    let recorded = match recorder.before_send(&terms, &mut call.record, prepared.timeout(), call.deadline).await {
        Ok(recorded) => recorded,
        Err(NotRecorded::ClaimLost) => return Err(Failure::ClaimLost),
        Err(NotRecorded::Unavailable(refusal)) => return Err(Failure::Unrecorded(refusal)),
    };
    let outcome = prepared.send(recorded).await.outcome(terms.tool().effect);
    record_outcome(call, &terms, outcome, approved).await
}

async fn record_outcome<'a>(
    call: &Call<'a>,
    terms: &Terms<'a>,
    mut outcome: Outcome,
    approved: Option<&HeldAction>,
) -> Result<Completion<'a>, Failure> {
    let (Pipeline { recorder, approvals, .. }, tool) = (call.pipeline, terms.tool());
    let success = match terms.release() {
        Release::AtOnce => ActionStatus::AutoRun,
        Release::DryRun => ActionStatus::Previewed,
        Release::Confirmed(_) => ActionStatus::Confirmed,
        Release::Approved(_) => ActionStatus::Approved,
    };
    if let (Release::DryRun, Ok(output)) = (terms.release(), &outcome.answer) {
        match dry_run::envelope(output) {
            Some(envelope) => return Box::pin(call.hold_dry_run(tool, &outcome, envelope)).await,
            None => outcome = Box::pin(call.switch_off(&outcome)).await,
        }
    }

    let ended = call.record.ended(&outcome, success);
    let completion = match (approved, outcome.answer) {
        (None, Ok(mut output)) => {
            output.skip = terms.skip();
            Ok(Completion::Ran { tool, output })
        }
        (None, Err(refusal)) => Err(call.recorded(refusal)),
        // The card is stored before the record, so that a client who sees the new status also finds the result.
        (Some(held), answer) => {
            let answer = answer.map_or_else(Answer::Refusal, |output| call.answer(tool, output, MOST_STORED_BYTES));
            let card = Box::new(held.card.ended(&ended, Some(present(answer))));
            Box::pin(approvals.keep_ending(held, &card)).await;
            Ok(Completion::Parked(card))
        }
    };
    if terms.is_recorded_first() {
        recorder.close(ended).await.map_err(|_| call.recorded(outcome_not_recorded()))?;
    } else {
        recorder.record(ended, service_deadline()).await.map_err(Failure::Unrecorded)?;
    }
    completion
}

pub(super) fn outcome_not_recorded() -> Refusal {
    Refusal::OutcomeUnknown("the call was sent to the app, but its outcome could not be recorded".into())
}
