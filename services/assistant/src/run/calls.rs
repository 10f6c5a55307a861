//! Making a turn's calls, in order and each once. Every call gets a result, whether or not it was made.

use super::{Run, not_made};
use crate::{
    failure::Failure,
    limits::STEP_CALLS,
    transcript::{Card, Entry, OpenCall},
    wording,
};

impl Run<'_> {
    /// Returns whether any of the calls parked.
    pub(super) async fn make_calls(&mut self, calls: &[OpenCall]) -> Result<bool, Failure> {
        let (waiting_before, mut rest) = (self.waiting.len(), calls);
        let mut progress = Ok(());
        for _ in 0..STEP_CALLS {
            let Some((open, later)) = rest.split_first() else { break };
            progress = progress.and(self.client.check_cancelled().await);
            if progress.is_err() {
                break;
            }
            let (mut answer, parked) =
                match self.context.gate.call(&self.person, (&self.input, &self.facts), &open.call).await {
                    Ok(answered) => answered,
                    Err(status) => {
                        progress = Err(Failure::Service(status));
                        break;
                    }
                };
            let card = parked.map(|action| Card { call_id: open.call.id.clone(), action });
            self.waiting.extend(card.clone());
            let files = self.files_entry(std::mem::take(&mut answer.files), Some(&open.model_id));
            self.save([Entry::result(open, answer)].into_iter().chain(files).chain(card.map(Entry::card)).collect())
                .await?;
            rest = later;
        }
        let why = if progress.is_ok() { wording::TOO_MANY_CALLS } else { wording::NOT_MADE };
        self.save(not_made(rest, why).collect()).await?;
        progress.map(|()| self.waiting.len() > waiting_before)
    }
}
