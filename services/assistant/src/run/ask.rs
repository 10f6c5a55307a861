//! Sending the chat to the model, and sending less of it if the provider refuses what it holds.

use toolgate_models::{Endpoint, ModelError, Prompt, Reply};

use super::Run;
use crate::{
    failure::Failure,
    transcript::{Entry, Refused, Replacement, Told, retries_without_files},
};

impl Run<'_> {
    /// Gives the reply, and what had to be withheld to get it.
    pub(super) async fn ask_model(&mut self, endpoint: &Endpoint) -> Result<(Reply, Vec<Replacement>), Failure> {
        if self.chat.is_full() {
            return Err(Failure::ChatFull);
        }
        let mut answer = self.send(endpoint, Vec::new()).await;
        if self.chat.files.bytes > 0 && may_be_for_a_file(&answer) {
            for withheld in retries_without_files(self.chat.told().await?) {
                answer = self.send(endpoint, withheld).await;
                if !may_be_for_a_file(&answer) {
                    break;
                }
            }
        }
        let retries = match &answer {
            Err(Failure::Model(ModelError::Declined)) => {
                Refused::chat(&self.chat.load().await?).retries_after_decline()
            }
            Err(Failure::Model(ModelError::Rejected(_))) => {
                Refused::chat(&self.chat.load().await?).retries_after_rejection()
            }
            _ => Vec::new(),
        };
        for withheld in retries {
            answer = self.send(endpoint, withheld).await;
            if !matches!(answer, Err(Failure::Model(ModelError::Declined))) {
                break;
            }
        }
        answer
    }

    /// The history is read for each request and dropped after it, so an open stream's memory does not grow with it.
    async fn send(
        &mut self,
        endpoint: &Endpoint,
        withheld: Vec<Replacement>,
    ) -> Result<(Reply, Vec<Replacement>), Failure> {
        let turns = Told::turns(self.chat.told().await?.into_iter().chain([Told::Withheld(withheld.clone())]));
        self.client.check_cancelled().await?;
        let (system, tools) = (&self.preamble.system, &self.preamble.tools);
        let max_output_tokens = self.person.settings.model.max_output_tokens();
        let prompt = Prompt { system, tools, turns: &turns, max_output_tokens };
        // An abandoned request counts as sent: it may have cost tokens, so repeating it must take a new message.
        self.has_unsent = false;
        let reply = self.client.unless_cancelled(self.context.models.start(endpoint, prompt)).await?;
        let answered_badly = [ModelError::TooLong, ModelError::Declined, ModelError::CutOff, ModelError::TimedOut];
        self.has_unsent = reply.as_ref().is_err_and(|error| !answered_badly.contains(error));
        Ok((reply.map_err(Failure::Model)?, withheld))
    }

    /// Keeps what the model or a filter has declined out of all later requests.
    pub(super) async fn withhold_suspects(&mut self) -> Result<(), Failure> {
        let suspects = Refused::chat(&self.chat.load().await?).all_suspects();
        self.save(vec![Entry::withheld(suspects)]).await
    }
}

fn may_be_for_a_file<T>(answer: &Result<T, Failure>) -> bool {
    matches!(answer, Err(Failure::Model(error)) if error.may_be_for_a_file())
}
