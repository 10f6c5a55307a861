//! A person approves or skips a parked call. An approved one is decided again, as its requester is now, and executed
//! once it has every approval that it needs.

use tokio::time::Instant;
use toolgate_domain::{ActionStatus, Reason, Source};
use toolgate_ids::{ActionId, sha256};
use toolgate_policy::{self as policy, Approval, Caller, Refusal, Verdict};

use super::{
    Call, CallOptions, Completion, Failure, Pipeline,
    execute::{Sequel, execute},
};
use crate::{
    approvals::{Card, HeldAction},
    callers::CallerContext,
    peers::{ask, service_deadline},
    records::Record,
    results::{Answer, present},
};

#[derive(Clone, Copy)]
pub(crate) enum Choice {
    /// `remembers` makes the card's new destinations known.
    Approve {
        remembers: bool,
    },
    Skip,
}

pub(crate) struct Decided {
    pub card: Card,
    /// Whether this decision ran or skipped the call, or added an approval to it.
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

/// What is done with a parked call.
#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Approve {
        approver: &'a Caller,
        remembers: bool,
    },
    /// By this person. The name is empty for the client that made the call.
    Skip(&'a str),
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
        let _memory =
            self.memory.take(caller.holder(), held.as_ref().map_or(0, HeldAction::size)).ok_or(Refusal::MemoryLimit)?;
        drop(turn);
        let decided = match (held.filter(|held| held.quorum.is_open_to(caller)), choice) {
            // Digests are compared, so that the time taken says nothing about the token.
            (Some(held), _) if sha256(held.card.approval_token.as_bytes()) != sha256(approval_token.as_bytes()) => {
                return Err(DecisionError::WrongToken);
            }
            (Some(held), Choice::Approve { remembers }) => {
                self.take_step(&held, Step::Approve { approver: caller, remembers }, person, deadline).await?
            }
            (Some(held), Choice::Skip) => self.take_step(&held, Step::Skip(&caller.user), person, deadline).await?,
            (None, _) => None,
        };
        match decided {
            Some(card) => Ok(Decided { carried_out: card.status != ActionStatus::Refused, card }),
            None => {
                let card = self.approvals.find(caller, person.catalog(), id, service_deadline()).await?;
                Ok(Decided { card: card.ok_or(DecisionError::NotFound)?, carried_out: false })
            }
        }
    }

    /// The action's card afterwards, or `None` if it has ended or expired, or the step adds nothing.
    ///
    /// Each claim is on the latest event, so of two approvals at once, one is made again and counts the other.
    pub(super) async fn take_step(
        &self,
        held: &HeldAction,
        step: Step<'_>,
        person: &CallerContext,
        mut deadline: Instant,
    ) -> Result<Option<Card>, Refusal> {
        let (workspace, id, mut tried) = (&held.record.workspace, held.record.id, None);
        loop {
            let latest = self.recorder.history(workspace, id, deadline).await?.pop();
            let latest = latest.filter(|it| it.record.status == ActionStatus::Pending && tried != Some(it.sequence));
            let Some(latest) = latest else { return Ok(None) };
            let record = held.record.following(&latest, person.catalog());
            let card = match step {
                Step::Approve { approver, remembers } => {
                    self.approve(held, record, (approver, remembers), deadline).await?
                }
                Step::Skip(user) => self.end(held, record.skipped_by(user), None, deadline).await?,
            };
            if let Some(card) = card {
                if !card.is_open() {
                    self.approvals.decisions.announce(id).await;
                }
                return Ok(Some(card.seen_by(&person.caller, Some(&held.quorum))));
            }
            (tried, deadline) = (Some(latest.sequence), service_deadline());
        }
    }

    /// `None` if something else has claimed the action first, or this person had approved it already.
    async fn approve(
        &self,
        held: &HeldAction,
        mut record: Record,
        (approver, remembers): (&Caller, bool),
        deadline: Instant,
    ) -> Result<Option<Card>, Refusal> {
        held.quorum.admit(approver)?;
        let is_new = record.add_approver(&approver.user);
        let requester = match record.provenance.token {
            Some(token) => {
                ask("registry", deadline, self.directory.requester(&record.workspace, &record.user, token)).await?
            }
            None => None,
        };
        let Some(context) = &requester else {
            return self.end(held, record, Some(Refusal::RequesterStopped), deadline).await;
        };
        let quorum = held.quorum.clone().excluding(&context.caller, context.token_maker.as_deref());
        let others = record.approvers.iter().filter(|name| **name != approver.user);
        let mut approvers = ask("registry", deadline, self.directory.approvers(&context.caller, others)).await?;
        approvers.push(approver.clone());
        let counts = |name: &String| approvers.iter().any(|it| it.user == *name && quorum.admit(it).is_ok());
        record.lapsed_approvers = record.approvers.iter().filter(|name| !counts(name)).cloned().collect();

        let arguments_json = &*match self.approvals.exact_arguments(held, deadline).await? {
            Ok(exact) => exact,
            Err(gone) => return self.end(held, record, Some(gone), deadline).await,
        };
        // A program gets as much of the answer as can be stored, and a model as much as it would get at once.
        let options = &CallOptions { cut_long_answer: record.provenance.source != Source::Grpc, ..Default::default() };
        let mut call = Call::new(self, context, options, (arguments_json, None), record.clone(), deadline);
        call.take_memory()?;
        let HeldAction { fingerprint, pins, .. } = held;
        let approval =
            Approval { action: record.id, fingerprint, pins, quorum: &quorum, approver, approvers: &approvers };
        let verdict = call.decide(&policy::Call::approved(&record.tool, arguments_json, approval)).await;
        // Someone who approves for a group does not choose what is known to the requester.
        if let (Verdict::Run(_) | Verdict::Wait, Some(caution)) = (&verdict, &held.card.caution)
            && remembers
            && approver.answers_for(&record.user)
        {
            self.directory.remember(context, (&approver.user, record.id), &caution.destinations, call.deadline).await?;
        }
        let permit = match verdict {
            Verdict::Run(permit) => permit,
            Verdict::Wait if is_new => {
                let card = held.card.with_record(&record, None);
                return Ok(self.recorder.amend(record, held.stream, call.deadline).await?.then_some(card));
            }
            Verdict::Refuse(refusal) if leaves_it_pending(&refusal) => return Err(refusal),
            Verdict::Refuse(refusal) => return self.end(held, record, Some(refusal), call.deadline).await,
            // An approved call is never held again.
            Verdict::Wait | Verdict::Preview(_) | Verdict::Ask(_) | Verdict::Repeat(_) => return Ok(None),
        };
        call.record = record.approved_by(&approver.user);
        match execute(&mut call, permit, Sequel::Approved(held, &quorum)).await {
            Ok(Completion::Parked(card)) => Ok(Some(*card)),
            Ok(Completion::Ran { .. } | Completion::Previewed { .. } | Completion::RanEarlier(..))
            | Err(Failure::ClaimLost) => Ok(None),
            Err(Failure::Refused(refusal) | Failure::Unrecorded(refusal)) => Err(refusal),
            // It was sent, and its outcome could not be recorded.
            Err(Failure::Recorded(_, refusal)) => {
                Ok(Some(held.card.with_record(&record.failed(&refusal, ""), Some(present(call.refusal(refusal))))))
            }
        }
    }

    /// Ends the action without sending it: as refused if there is a refusal, and otherwise as `record` has it.
    async fn end(
        &self,
        held: &HeldAction,
        record: Record,
        refusal: Option<Refusal>,
        deadline: Instant,
    ) -> Result<Option<Card>, Refusal> {
        let ended = refusal.as_ref().map(|refusal| record.failed(refusal, summary(refusal))).unwrap_or(record);
        let pages = self.pages(&held.record.workspace, "");
        let card =
            held.card.with_record(&ended, refusal.map(|refusal| present(Answer::RefusalWithLinks(refusal, pages))));
        if !self.recorder.end_hold(ended, held.stream, deadline).await? {
            return Ok(None);
        }
        self.approvals.keep_ending(held, &card).await;
        Ok(Some(card))
    }
}

/// These say nothing against the call itself, so it can be approved again later.
fn leaves_it_pending(refusal: &Refusal) -> bool {
    refusal.reason() == Reason::Unavailable
        || matches!(
            refusal,
            Refusal::RuleReadFailed(_)
                | Refusal::TargetUnreadable(_)
                | Refusal::ListingFailed(_)
                | Refusal::RenewalFailed { .. }
                | Refusal::ApproverScope(_)
                | Refusal::ApproverRole
                | Refusal::NotAnApprover(_)
        )
}

/// For the log, where the reason alone would suggest something else, such as the tool's switch.
fn summary(refusal: &Refusal) -> &str {
    match refusal {
        Refusal::RequesterStopped => "the client or token that asked had been revoked",
        Refusal::Redefined(_) => "the tool had been redefined since the call was parked",
        Refusal::Changed(_) => "the object had changed since the call was parked",
        other => other.summary(),
    }
}
