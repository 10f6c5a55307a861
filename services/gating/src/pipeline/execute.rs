//! Runs a permit: slot, the tool's limit, record or claim, send, outcome. Every kind of upstream and every release
//! takes this one path.

use toolgate_domain::{ActionStatus, Surface};
use toolgate_ids::ActionId;
use toolgate_policy::{Permit, Refusal, Release, Request, Terms};

use super::{Call, Completion, Failure, Pipeline, built_in::BuiltInCall, dry_run};
use crate::{
    approvals::{HeldAction, PathKey},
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
    let (Pipeline { limiter, recorder, approvals, .. }, context) = (call.pipeline, call.context);
    let (caller, upstreams) = (&context.caller, context.upstreams());
    let list_bytes = || list_limit(caller, context.catalog());
    let (terms, request) = permit.split();
    let changed_path = ChangedPath::of(call, &terms, &request);

    // The slot comes before anything that the call uses up, and is kept until the outcome is recorded.
    let mut slot = None;
    let prepared: Box<dyn Prepared> = match request {
        Request::Http(request) => {
            let app = upstreams.app(&request.route.upstream)?;
            Box::new(app.prepare(*request, &terms, slot.insert(app.slot(caller, call.deadline).await?)))
        }
        Request::Sql(request) => Box::new(upstreams.database(request.database)?.prepare(request, list_bytes())),
        Request::Log(request) => Box::new(logs::prepare(request, list_bytes())?),
        Request::BuiltIn(request) => Box::new(BuiltInCall::new(call, request)),
    };
    // The tool's limit is taken this late so that a call which cannot run uses none of it. A dry run uses none either.
    if terms.release() != Release::DryRun {
        limiter.admit_tool(caller, terms.tool(), terms.release().held(), call.deadline).await?;
    }
    let recorded = recorder.before_send(&terms, &mut call.record, prepared.timeout(), call.deadline).await;
    if let (Release::Confirmed(preview), Some(_)) = (terms.release(), terms.tool().calls_per_minute)
        && !matches!(recorded, Err(NotRecorded::Unavailable(_)))
    {
        Box::pin(approvals.drop_preview(&call.key(terms.tool()), preview)).await;
    }
    let recorded = match recorded {
        Ok(recorded) => recorded,
        Err(NotRecorded::ClaimLost) => return Err(Failure::ClaimLost),
        Err(NotRecorded::Unavailable(refusal)) => return Err(Failure::Unrecorded(refusal)),
    };
    let sending = prepared.send(recorded);
    let delivery = match changed_path {
        // Noted while the app works, so that the change does not wait for the store.
        Some(ChangedPath { key, awaited }) => {
            tokio::join!(sending, Box::pin(approvals.note_change(&key, awaited, call.hold_lifetime()))).0
        }
        None => sending.await,
    };
    let mut outcome = delivery.outcome(terms.tool().effect);
    if let (Some(check), Some(slot)) = (&call.credential_check, &slot) {
        outcome = Box::pin(check.review(terms.tool(), outcome, slot)).await;
    }
    record_outcome(call, &terms, outcome, approved).await
}

/// Where a change is sent. That outdates the result of an earlier approved call to the same object.
struct ChangedPath {
    key: PathKey,
    /// The change's own id, if a repeat will ask for its result and a later change would outdate that.
    awaited: Option<ActionId>,
}

impl ChangedPath {
    fn of(Call { pipeline, context, .. }: &Call, terms: &Terms, request: &Request<Credential>) -> Option<Self> {
        let Request::Http(request) = request else { return None };
        let awaited = match terms.release() {
            _ if !terms.tool().effect.changes_state() || !context.catalog().definitions.has_repeats => return None,
            Release::DryRun => return None,
            Release::Approved(id) if context.caller.surface == Surface::Mcp && request.route.names_object() => Some(id),
            Release::AtOnce | Release::Confirmed(_) | Release::Approved(_) => None,
        };
        Some(Self { key: PathKey::new(&context.caller, request.message.uri(), &pipeline.keyring), awaited })
    }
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
            None if output.says_dry_run == Some(false) => outcome = Box::pin(call.switch_off(&outcome)).await,
            None => outcome = dry_run::unreadable(&outcome),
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
