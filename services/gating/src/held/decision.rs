//! A person approves or skips a parked call. In order: check again, resolve the identity, claim, dispatch, record.

use std::time::Duration;

use tokio::time::Instant;
use tonic::Status;
use toolgate_ids::sha256;
use toolgate_manifest::Arguments;
use toolgate_proto::{self as pb, ActionStatus, Decision, own_action::Ending};

use super::{ParkedCall, own_actions, parked_key};
use crate::{
    Parts, answer,
    call::{PATIENCE, longest_run, unrecorded},
    directory::Standing,
    dispatch::dispatch,
    identity::Identified,
    outcome::Outcome,
    policy::{self, Admitted},
    record::Record,
    refusal::{Refusal, ask},
    rules,
    tool::{Kind, Route},
};

/// The least time for which the result of a last-minute approval can be fetched.
const RESULT_KEPT: Duration = Duration::from_secs(600);
const KEEPING_PATIENCE: Duration = Duration::from_secs(1);

pub(crate) async fn decide(
    gate: &Parts,
    person: &Standing,
    request: pb::DecideActionRequest,
) -> Result<pb::DecideActionResponse, Status> {
    let decision = Decision::try_from(request.decision).ok().filter(|decision| *decision != Decision::Unspecified);
    let decision = decision.ok_or_else(|| Status::invalid_argument("decision must be approve or skip"))?;
    let by = Instant::now() + PATIENCE;
    let parked: Option<ParkedCall> = gate.held.get(&parked_key(&person.caller.workspace, &request.id), by).await?;
    let ended = match parked.filter(|parked| parked.action.user == person.caller.user) {
        // Digests are compared, so that the time it takes says nothing of the token.
        Some(parked) if sha256(parked.card.approval_token.as_bytes()) != sha256(request.approval_token.as_bytes()) => {
            return Err(Status::permission_denied("this is not the action's approval token; list the action again"));
        }
        Some(parked) if decision == Decision::Approve => Deciding { gate, parked, by }.approve(person).await?,
        Some(parked) => Deciding { gate, parked, by }.end(None).await?,
        None => None,
    };
    let carried_out = ended.as_ref().is_some_and(|card| card.status() != ActionStatus::Refused);
    let action = match ended {
        Some(card) => pb::OwnAction { approval_token: String::new(), ..card },
        None => own_actions::require(gate, person, &request.id).await?,
    };
    Ok(pb::DecideActionResponse { action: Some(action), carried_out })
}

/// For the log, where the reason `disabled` alone would read like a tool's switch.
fn cause(refusal: &Refusal) -> &'static str {
    match refusal {
        // Not a disabled user: the one who approves is that same user.
        Refusal::RequesterStopped => "the client or token that asked had been revoked",
        Refusal::Redefined(_) => "the tool had been redefined since the call was parked",
        _ => "",
    }
}

/// Each method gives the ended action's card, or `None` if something else claimed it first.
struct Deciding<'a> {
    gate: &'a Parts,
    parked: ParkedCall,
    by: Instant,
}

impl Deciding<'_> {
    async fn approve(mut self, person: &Standing) -> Result<Option<pb::OwnAction>, Status> {
        // Spares the app the rules' reads.
        if self.parked.card.status() != ActionStatus::Pending {
            return Ok(None);
        }
        let Some(requester) = ask("registry", self.by, self.gate.directory.requester_of(&self.parked.action)).await?
        else {
            return self.end(Some(Refusal::RequesterStopped)).await;
        };
        let (tool, route, request) = match self.check_again(&requester).await {
            Ok(checked) => checked,
            Err(refusal @ (Refusal::Unavailable(_) | Refusal::UpstreamBusy(_))) => return Err(refusal.into()),
            // Nothing is decided, so the person can approve again once the app is back.
            Err(refusal @ Refusal::RuleReadFailed(_)) => return Err(Status::unavailable(refusal.to_string())),
            Err(refusal) => return self.end(Some(refusal)).await,
        };
        if person.caller.scope < tool.least_scope {
            return Err(Status::permission_denied(format!(
                "approving this takes the scope {}",
                tool.least_scope.name()
            )));
        }
        let seat = route.upstream.seats.take(&requester.caller, self.by).await?;
        self.gate.limiter.admit_tool(&requester.caller, &tool, self.by).await?;

        let record =
            Record::resume(pb::Action { approved_by: person.caller.user.clone(), ..self.parked.action.clone() });
        let running = record.with_status(ActionStatus::Running);
        // A claim that is not acknowledged is left to lapse: closing the action could close another replica's run.
        if !self.gate.recorder.claim_to_run(&record.action.id, running, longest_run(route), self.by).await? {
            return Ok(None);
        }
        let outcome = dispatch(&self.gate.app, &seat, route, tool.effect, request).await;
        let ended = record.ended(&outcome, ActionStatus::Approved);
        let for_a_program = self.parked.action.source() == pb::Source::Grpc;
        let most = if for_a_program { usize::MAX } else { answer::room(&requester) }.min(answer::MOST_KEPT_BYTES);
        let result =
            outcome.answer.map(|output| answer::present(output, &tool, &self.parked.card.arguments_json, most));
        let mut card = self.ended_card(&ended, Some(result));
        self.keep(&card).await;
        if self.gate.recorder.close(ended, Instant::now() + PATIENCE).await.is_err() {
            card = self.ended_card(&record.ended(&unrecorded().into(), ActionStatus::Unknown), Some(Err(unrecorded())));
        }
        Ok(Some(card))
    }

    /// Steps 2 to 7, with the requester's scope and surface, on the workspace as it is now.
    async fn check_again<'r>(
        &mut self,
        requester: &'r Standing,
    ) -> Result<(Admitted<'r>, &'r Route, Identified), Refusal> {
        let name = &self.parked.action.tool;
        if self.parked.fingerprint.is_empty() {
            return Err(Refusal::UnknownTool(name.clone()));
        }
        let tool = policy::admit(&requester.catalog, &requester.caller, name)?;
        let (Kind::Route(route), true) = (&tool.get().kind, tool.fingerprint() == self.parked.fingerprint) else {
            return Err(Refusal::Redefined(name.clone()));
        };
        let arguments = Arguments::parse(&self.parked.card.arguments_json).map_err(Refusal::invalid)?;
        tool.check_schema(&arguments)?;
        rules::enforce(self.gate, requester, &tool, &arguments, &mut self.by).await?;
        Ok((tool, route, self.gate.identities.attach(requester, &route.upstream, tool.request(route, &arguments)?)?))
    }

    /// Ends it without a dispatch: refused, or else skipped.
    async fn end(&self, refusal: Option<Refusal>) -> Result<Option<pb::OwnAction>, Status> {
        let record = Record::resume(self.parked.action.clone());
        let ended = match &refusal {
            Some(refusal) => {
                record.ended(&Outcome::failed(refusal.clone(), cause(refusal).into()), ActionStatus::Refused)
            }
            None => record.with_status(ActionStatus::Skipped),
        };
        let card = self.ended_card(&ended, refusal.map(Err));
        if !self.gate.recorder.claim_to_end(ended, self.parked.stream(), self.by).await? {
            return Ok(None);
        }
        self.keep(&card).await;
        Ok(Some(card))
    }

    fn ended_card(&self, ended: &pb::Action, answer: Option<Result<pb::ToolResult, Refusal>>) -> pb::OwnAction {
        let ending = answer.map(|answer| match answer {
            Ok(result) => Ending::Result(result),
            Err(refusal) => Ending::Refusal(refusal.into()),
        });
        pb::OwnAction { status: ended.status, reason: ended.reason, ending, ..self.parked.card.clone() }
    }

    /// Keeps the ending for the client or the chat that asked. The log has the outcome even if this fails.
    async fn keep(&self, card: &pb::OwnAction) {
        let parked = ParkedCall { card: card.clone(), ..self.parked.clone() };
        let left = own_actions::time_of(card.expire_time).duration_since(self.gate.clock.now()).unwrap_or_default();
        let key = parked_key(&parked.action.workspace, &parked.action.id);
        let _ = self.gate.held.put(&key, &parked, left.max(RESULT_KEPT), Instant::now() + KEEPING_PATIENCE).await;
    }
}
