//! Open cards: carrying out the person's decisions, and telling the model once how each card ended, wherever it did.

use toolgate_domain::ActionStatus;

use super::Run;
use crate::{
    event::Event,
    failure::Failure,
    transcript::{Card, Entry},
};

impl Run<'_> {
    /// A decision that is refused holds up none of the others.
    pub(super) async fn settle(&mut self, mut cards: Vec<Card>) -> Result<(), Failure> {
        // The cards that are decided now come last, so that the model's reply follows them.
        cards.sort_by_key(|card| self.input.decisions.on(card.action.id()).is_some());
        let mut settled = Ok(());
        for Card { call_id, action } in cards {
            let decision = self.input.decisions.on(action.id());
            let mut card = match self.context.gate.settle(&self.person, action, decision).await {
                Ok(action) => Card { call_id, action },
                Err(refused @ Failure::DecisionRefused(_)) => {
                    settled = settled.and(Err(refused));
                    continue;
                }
                Err(failure) => return Err(failure),
            };
            let files = card.action.take_files();
            match card.action.status() {
                ActionStatus::Pending => self.waiting.push(card),
                // The action was approved elsewhere a moment ago. A later run tells the model its result.
                ActionStatus::Running if decision.is_some() => self.client.send(Event::Card(card.into())).await,
                ActionStatus::Running => {}
                _ => {
                    self.save([Entry::card(card)].into_iter().chain(self.files_entry(files, None)).collect()).await?;
                    self.has_unsent = true;
                }
            }
        }
        settled
    }
}
