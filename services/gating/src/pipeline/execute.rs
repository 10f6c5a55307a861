//! Runs a permit: slot, limits, record or claim, a last look for stops, send, outcome. Every kind of upstream and every
//! release takes this one path.

use toolgate_domain::{ActionStatus, Surface};
use toolgate_ids::ActionId;
use toolgate_policy::{Permit, Quorum, Refusal, Release, Request, Terms, target::Pins};

use super::{Call, Completion, Failure, Pipeline, built_in::BuiltInCall, dry_run};
use crate::{
    approvals::{HeldAction, PathKey, Shown, wording},
    callers::Stops,
    identity::Credential,
    limits::Spending,
    peers::service_deadline,
    records::NotRecorded,
    results::{MOST_STORED_BYTES, Outcome, list_limit, present},
    upstream::{Delivery, Prepared, logs},
};

/// What becomes of the answer, besides being returned.
#[derive(Clone, Copy)]
pub(super) enum Sequel<'h> {
    None,
    /// It is a dry run's, and becomes a preview that shows and pins these.
    Preview(&'h Shown, &'h Pins),
    /// It is stored on the card of this parked call.
    Approved(&'h HeldAction, &'h Quorum),
}

pub(super) async fn execute<'a>(
    call: &mut Call<'a>,
    permit: Permit<'a, Credential>,
    sequel: Sequel<'_>,
) -> Result<Completion<'a>, Failure> {
    let (Pipeline { directory, recorder, approvals, .. }, context) = (call.pipeline, call.context);
    let (caller, upstreams) = (&context.caller, context.upstreams());
    let list_bytes = || list_limit(caller, context.catalog());
    let (terms, request) = permit.split();
    let changed_path = ChangedPath::of(call, &terms, &request);
    let mut stops = Stops::new(directory, context, &terms.tool().name, call.deadline);
    if let Sequel::Approved(_, quorum) = sequel {
        stops.watch_approvers(quorum, &call.record.approvers);
    }

    // The slot comes before anything that the call uses up, and is kept until the outcome is recorded.
    let mut slot = None;
    let prepared: Box<dyn Prepared> = match request {
        Request::Http(request) => {
            let app = upstreams.app(&request.route.upstream)?;
            let taken = match call.slot.take() {
                Some(taken) => taken,
                None => app.slot(caller, call.deadline).await?,
            };
            Box::new(app.prepare(*request, &terms, slot.insert(taken), &stops))
        }
        Request::Sql(request) => Box::new(upstreams.database(request.database)?.prepare(request, list_bytes())),
        Request::Log(request) => Box::new(logs::prepare(request, list_bytes())?),
        Request::BuiltIn(request) => Box::new(BuiltInCall::new(call, request)),
    };
    call.expose_before_sending(&terms).await?;
    take_limits(call, &terms).await?;
    let recorded = recorder.before_send(&terms, &mut call.record, prepared.timeout(), call.deadline).await;
    if let Release::Confirmed(preview) = terms.release()
        && (terms.tool().calls_per_minute.is_some() || terms.tool().target().is_some())
        && !matches!(recorded, Err(NotRecorded::Unavailable(_)))
    {
        Box::pin(approvals.drop_preview(&call.key(terms.tool()), preview)).await;
    }
    let recorded = match recorded {
        Ok(recorded) => recorded,
        Err(NotRecorded::ClaimLost) => return Err(Failure::ClaimLost),
        Err(NotRecorded::Unavailable(refusal)) => {
            // A held action keeps its slot for the next attempt.
            if terms.release().held().is_none() {
                Box::pin(refund(call, &terms)).await;
            }
            return Err(Failure::Unrecorded(refusal));
        }
    };
    let cleared = async {
        if let Some(held) = terms.release().held() {
            Box::pin(use_up(call, held, matches!(sequel, Sequel::Approved(..)))).await?;
        }
        stops.check_if_due().await
    };
    let delivery = match (cleared.await, changed_path) {
        (Err(refusal), _) => {
            drop(prepared);
            Delivery::Stopped(refusal)
        }
        // Noted while the app works, so that the change does not wait for the store.
        (Ok(()), Some(ChangedPath { key, awaited })) => {
            let noting = Box::pin(approvals.note_change(&key, awaited, call.hold_lifetime()));
            tokio::join!(prepared.send(recorded), noting).0
        }
        (Ok(()), None) => prepared.send(recorded).await,
    };
    // A held action may have been stopped because it has run before.
    if matches!((&delivery, terms.release().held()), (Delivery::NotSent(_), _) | (Delivery::Stopped(_), None)) {
        Box::pin(refund(call, &terms)).await;
    }
    let is_marked = terms.tool().is_untrusted() || !terms.tool().result().vouches.is_empty();
    let is_taken_in = is_marked && matches!(delivery, Delivery::Answered(_));
    let mut outcome = delivery.outcome(terms.tool().effect);
    if let (Some(check), Some(slot)) = (&call.credential_check, &slot) {
        outcome = Box::pin(check.review(terms.tool(), outcome, slot)).await;
    }
    if is_taken_in {
        outcome = Box::pin(call.take_in(&terms, outcome)).await;
    }
    call.answer_room = slot.as_ref().and_then(|slot| slot.take_answer_room());
    record_outcome(call, &terms, outcome, sequel).await
}

/// They are taken this late so that a call which cannot run uses none. A dry run uses none of the tool's limit.
async fn take_limits(call: &Call<'_>, terms: &Terms<'_>) -> Result<(), Refusal> {
    let (limiter, caller, held) = (&call.pipeline.limiter, &call.context.caller, terms.release().held());
    let spending = if terms.release() == Release::DryRun { Spending::RecordOnly } else { Spending::Effect };
    if spending == Spending::Effect {
        limiter.admit_tool(caller, terms.tool(), held, call.deadline).await?;
    }
    let limits = &call.context.catalog().definitions.limits;
    // Only a call with an id can be refunded, and each id takes room in the rate limiter.
    let id = held.or(limits.budgets_for(terms.tool().effect).next().map(|_| call.record.id));
    limiter.admit_user((caller, limits), terms.tool(), (spending, id), call.deadline).await
}

async fn refund(call: &Call<'_>, terms: &Terms<'_>) {
    let user = (&call.context.caller, &call.context.catalog().definitions.limits);
    call.pipeline.limiter.refund(user, terms.tool(), terms.release().held().unwrap_or(call.record.id)).await;
}

/// Audit's claim is repeated in the store of held actions, so that a rollback of either revives nothing.
async fn use_up(call: &Call<'_>, held: ActionId, is_parked: bool) -> Result<(), Refusal> {
    match call.pipeline.approvals.use_up(held, call.hold_lifetime(), call.deadline).await? {
        true => Ok(()),
        false if is_parked => {
            Err(Refusal::OutcomeUnknown("this call has been approved before, and was not sent again".into()))
        }
        false => Err(Refusal::NotPreviewed(call.record.tool.clone())),
    }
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
        let has_repeats =
            || context.catalog().definitions.has_repeats || !context.parked_calls(pipeline.clock.now()).is_empty();
        let awaited = match terms.release() {
            _ if !terms.tool().effect.changes_state() || !has_repeats() => return None,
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
    sequel: Sequel<'_>,
) -> Result<Completion<'a>, Failure> {
    let (Pipeline { recorder, approvals, .. }, tool) = (call.pipeline, terms.tool());
    let success = match terms.release() {
        Release::AtOnce => ActionStatus::AutoRun,
        Release::DryRun => ActionStatus::Previewed,
        Release::Confirmed(_) => ActionStatus::Confirmed,
        Release::Approved(_) => ActionStatus::Approved,
    };
    if let (Release::DryRun, Ok(output)) = (terms.release(), &outcome.answer) {
        match (output.says_dry_run, sequel) {
            (Some(true), Sequel::Preview(shown, pins)) => {
                match wording::route_preview(output.body(), &output.notes, shown) {
                    Ok(envelope) => return Box::pin(call.hold_dry_run(tool, &outcome, envelope, pins)).await,
                    Err(_) => outcome = dry_run::unreadable(&outcome),
                }
            }
            (Some(true), _) => {}
            (Some(false), _) => outcome = Box::pin(call.switch_off(&outcome)).await,
            (None, _) => outcome = dry_run::unreadable(&outcome),
        }
    }

    let ended = call.record.ended(&outcome, success);
    let answer = outcome.answer.map(|mut output| {
        output.skip = terms.skip();
        output
    });
    let completion = match sequel {
        Sequel::None | Sequel::Preview(..) => {
            answer.map(|output| Completion::Ran { tool, output }).map_err(|refusal| call.recorded(refusal))
        }
        // The card is stored before the record, so that a client who sees the new status also finds the result.
        Sequel::Approved(held, _) => {
            let answer = answer
                .map_or_else(|refusal| call.refusal(refusal), |output| call.answer(tool, output, MOST_STORED_BYTES));
            let card = Box::new(held.card.with_record(&ended, Some(present(answer))));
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
