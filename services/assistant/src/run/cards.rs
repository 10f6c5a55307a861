//! Open cards: carrying out the person's decisions, and telling the model once how each card ended, wherever it did.

use tonic::Code;
use toolgate_proto::{self as pb, ActionStatus, run_response::Event};

use super::Run;
use crate::{
    entry::{self, Entry},
    failure::Failure,
    person::ask,
};

impl Run<'_> {
    /// A decision that is refused holds up none of the others.
    pub(super) async fn settle(&mut self, cards: Vec<(String, pb::OwnAction)>) -> Result<(), Failure> {
        let mut settled = Ok(());
        for (call_id, parked) in cards {
            let is_answered = self.asked.decisions.contains_key(&parked.id);
            let card = match self.decide(parked).await {
                Ok(action) => entry::card(&call_id, action),
                Err(refused @ Failure::DecisionRefused(_)) => {
                    settled = settled.and(Err(refused));
                    continue;
                }
                Err(failure) => return Err(failure),
            };
            match card.action.as_ref().map(pb::OwnAction::status) {
                Some(ActionStatus::Pending) => self.waiting.push(card),
                // Approved elsewhere a moment ago. A later run tells its result.
                Some(ActionStatus::Running) if is_answered => self.client.send(Event::Card(card)).await,
                Some(ActionStatus::Running) => {}
                _ => {
                    self.save(vec![Entry::card(card)]).await?;
                    self.unheard = true;
                }
            }
        }
        settled
    }

    /// The action as it stands after this request's decision on it, if there is one.
    async fn decide(&self, parked: pb::OwnAction) -> Result<pb::OwnAction, Failure> {
        let (gating, id) = (&self.parts.gating, parked.id.clone());
        let looking = gating.get_own_action(self.person.request(pb::GetOwnActionRequest { id: id.clone() }));
        let mut action = match ask("gate", looking).await {
            Ok(found) => found.action,
            // The log has been trimmed since.
            Err(status) if status.code() == Code::NotFound => None,
            Err(status) => return Err(Failure::Service(status)),
        };
        if let Some(&decision) = self.asked.decisions.get(&id)
            && let Some(pending) = action.take_if(|action| action.status() == ActionStatus::Pending)
        {
            let request =
                pb::DecideActionRequest { id, approval_token: pending.approval_token, decision: decision.into() };
            let decided = gating.decide_action(self.person.request(request)).await;
            let decided = decided.map_err(|status| match status.code() {
                Code::PermissionDenied | Code::ResourceExhausted => Failure::DecisionRefused(status),
                Code::Unauthenticated => Failure::Service(status),
                _ => Failure::DecisionLost,
            });
            action = decided?.into_inner().action;
        }
        // The rest comes from the transcript, which outlasts gating's copy of the arguments.
        Ok(match action {
            Some(pb::OwnAction { status, reason, ending, .. }) => pb::OwnAction { status, reason, ending, ..parked },
            None => pb::OwnAction { status: ActionStatus::Unknown.into(), ..parked },
        })
    }
}
