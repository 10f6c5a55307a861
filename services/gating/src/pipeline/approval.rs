//! A person approves or skips a parked call. An approved one is decided again, as its requester is now, and executed.

use tokio::time::Instant;
use toolgate_domain::{ActionStatus, Reason, Source};
use toolgate_ids::{ActionId, sha256};
use toolgate_policy::{self as policy, Approval, Caller, Refusal, Verdict};

use super::{Call, CallOptions, Completion, Failure, Pipeline, execute::execute};
use crate::{
    approvals::{Card, HeldAction},
    callers::CallerContext,
    peers::{ask, service_deadline},
    results::{Answer, present},
};

#[derive(Clone, Copy)]
pub(crate) enum Choice {
    Approve,
    Skip,
}

pub(crate) struct Decided {
    pub card: Card,
    /// Whether this decision ran or skipped the call.
    pub carried_out: bool,
}

/// Each of these leaves the action as it was.
pub(crate) enum DecisionError {
    NotFound,
    WrongToken,
    Refused(Refusal),
}

impl From<Refusal> for DecisionError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl Pipeline {
    pub(crate) async fn decide_action(
        &self,
        person: &CallerContext,
        id: ActionId,
        approval_token: &str,
        choice: Choice,
    ) -> Result<Decided, DecisionError> {
        let (caller, deadline) = (&person.caller, service_deadline());
        let turn = self.view_permit(caller, deadline).await?;
        let held = self.approvals.parked(&caller.workspace, id, deadline).await?;
        let _memory = self
            .memory
            .take(caller.holder(), held.as_ref().map_or(0, |held| held.card.size()))
            .ok_or(Refusal::MemoryLimit)?;
        drop(turn);
        let ended = match (held.filter(|held| caller.answers_for(&held.record.user)), choice) {
            // Digests are compared, so that the time taken says nothing about the token.
            (Some(held), _) if sha256(held.card.approval_token.as_bytes()) != sha256(approval_token.as_bytes()) => {
                return Err(DecisionError::WrongToken);
            }
            (Some(held), Choice::Approve) => self.approve(&held, caller, deadline).await?,
            (Some(held), Choice::Skip) => self.end(&held, None, deadline).await?,
            (None, _) => None,
        };
        match ended {
            Some(card) => {
                let carried_out = card.status != ActionStatus::Refused;
                Ok(Decided { card: Card { approval_token: String::new(), ..card }, carried_out })
            }
            None => {
                let card = self.approvals.find(caller, person.catalog(), id, service_deadline()).await?;
                Ok(Decided { card: card.ok_or(DecisionError::NotFound)?, carried_out: false })
            }
        }
    }

    /// The ended action's card, or `None` if something else has claimed the action first.
    async fn approve(&self, held: &HeldAction, approver: &Caller, deadline: Instant) -> Result<Option<Card>, Refusal> {
        let (record, arguments_json) = (&held.record, held.card.arguments_json.as_str());
        // The claim would fail anyway. Stopping here saves the rules' reads and the tool's limit.
        let events = self.recorder.history(&record.workspace, record.id, deadline).await?;
        if events.last().is_none_or(|(_, latest)| latest.status != ActionStatus::Pending) {
            return Ok(None);
        }
        let requester = match record.provenance.token {
            Some(token) => {
                ask("registry", deadline, self.directory.requester(&record.workspace, &record.user, token)).await?
            }
            None => None,
        };
        let Some(context) = &requester else { return self.end(held, Some(Refusal::RequesterStopped), deadline).await };

        // A program gets as much of the answer as can be stored, and a model as much as it would get at once.
        let options = &CallOptions { cut_long_answer: record.provenance.source != Source::Grpc, ..Default::default() };
        let mut call = Call {
            pipeline: self,
            context,
            options,
            arguments_json,
            wrapper: None,
            record: record.clone(),
            deadline,
            memory: None,
            answer_room: None,
            credential_check: None,
        };
        call.take_memory()?;
        let approval = Approval { action: record.id, fingerprint: &held.fingerprint, approver };
        let permit = match call.decide(&policy::Call::approved(&record.tool, arguments_json, approval)).await {
            Verdict::Run(permit) => permit,
            Verdict::Refuse(refusal) if leaves_it_pending(&refusal) => return Err(refusal),
            Verdict::Refuse(refusal) => return self.end(held, Some(refusal), call.deadline).await,
            // An approved call is never held again.
            Verdict::Preview(_) | Verdict::Ask(_) | Verdict::Repeat(_) => return Ok(None),
        };
        call.record = record.approved_by(&approver.user);
        match execute(&mut call, permit, Some(held)).await {
            Ok(Completion::Parked(card)) => Ok(Some(*card)),
            Ok(Completion::Ran { .. } | Completion::Previewed { .. } | Completion::RanEarlier(..))
            | Err(Failure::ClaimLost) => Ok(None),
            Err(Failure::Refused(refusal) | Failure::Unrecorded(refusal)) => Err(refusal),
            // It was sent, and its outcome could not be recorded.
            Err(Failure::Recorded(_, refusal)) => {
                Ok(Some(held.card.ended(&record.failed(&refusal, ""), Some(present(Answer::Refusal(refusal))))))
            }
        }
    }

    /// Ends the action without sending it: as refused if there is a refusal, and otherwise as skipped.
    async fn end(
        &self,
        held: &HeldAction,
        refusal: Option<Refusal>,
        deadline: Instant,
    ) -> Result<Option<Card>, Refusal> {
        let ended = match &refusal {
            Some(refusal) => held.record.failed(refusal, summary(refusal)),
            None => held.record.with_status(ActionStatus::Skipped),
        };
        let card = held.card.ended(&ended, refusal.map(|refusal| present(Answer::Refusal(refusal))));
        if !self.recorder.end_hold(ended, held.stream, deadline).await? {
            return Ok(None);
        }
        self.approvals.keep_ending(held, &card).await;
        Ok(Some(card))
    }
}

/// These say nothing against the call itself, so the person can approve it again later.
fn leaves_it_pending(refusal: &Refusal) -> bool {
    refusal.reason() == Reason::Unavailable
        || matches!(
            refusal,
            Refusal::RuleReadFailed(_)
                | Refusal::RenewalFailed { .. }
                | Refusal::ApproverScope(_)
                | Refusal::ApproverRole
        )
}

/// For the log, where the reason `disabled` alone would suggest the tool's switch.
fn summary(refusal: &Refusal) -> &'static str {
    match refusal {
        // An agent that is disabled counts as such a client. A person cannot be, as they are approving.
        Refusal::RequesterStopped => "the client or token that asked had been revoked",
        Refusal::Redefined(_) => "the tool had been redefined since the call was parked",
        _ => "",
    }
}
