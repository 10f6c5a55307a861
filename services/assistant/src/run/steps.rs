//! The loop: ask the model, pass its words on, make its calls, and ask again.

use toolgate_ids::MessageId;
use toolgate_models::{Endpoint, ModelError, ModelTurn, Piece, Prompt, Reply, ToolCall};

use super::Run;
use crate::{
    event::Event,
    failure::Failure,
    limits::{RUN_TOKENS, STEP_OUTPUT_TOKENS, STEPS},
    telemetry::ModelSpan,
    transcript::{Entry, Label, OpenCall},
};

impl Run<'_> {
    /// Ends when the model makes no call, or one parks.
    pub(super) async fn converse(&mut self) -> Result<(), Failure> {
        let endpoint = self.person.settings.model.endpoint()?;
        let mut tokens = 0_u64;
        for _ in 0..STEPS {
            if tokens >= RUN_TOKENS {
                return Err(Failure::TokenLimit);
            }
            let span = ModelSpan::open(&endpoint);
            let reply = Box::pin(self.ask_model(&endpoint)).await.inspect_err(|failure| span.fail(failure))?;
            let id = MessageId::new(self.context.clock.now());
            let turn = self.pass_on(reply, id).await.inspect_err(|failure| span.fail(failure))?;
            span.finish(turn.usage);
            tokens = tokens.saturating_add(turn.tokens_used);
            let calls = self.save_turn(id, turn).await?;
            if calls.is_empty() || Box::pin(self.make_calls(&calls)).await? {
                return Ok(());
            }
        }
        Err(Failure::StepLimit)
    }

    /// The history is read for each request and dropped after it, so an open stream's memory does not grow with it.
    async fn ask_model(&mut self, endpoint: &Endpoint) -> Result<Reply, Failure> {
        if self.chat.is_full() {
            return Err(Failure::ChatFull);
        }
        let turns = self.chat.turns().await?;
        self.client.check_cancelled().await?;
        let (system, tools) = (&self.preamble.system, &self.preamble.tools);
        let prompt = Prompt { system, tools, turns: &turns, max_output_tokens: STEP_OUTPUT_TOKENS };
        // An abandoned request counts as sent: it may have cost tokens, so repeating it must take a new message.
        self.has_unsent = false;
        let reply = self.client.unless_cancelled(self.context.models.start(endpoint, prompt)).await?;
        let answered_badly = [ModelError::TooLong, ModelError::Declined, ModelError::CutOff, ModelError::TimedOut];
        self.has_unsent = reply.as_ref().is_err_and(|error| !answered_badly.contains(error));
        reply.map_err(Failure::Model)
    }

    /// Streams the model's text to the client. If the turn is cut short, that text is saved and its calls are not.
    async fn pass_on(&mut self, mut reply: Reply, id: MessageId) -> Result<ModelTurn, Failure> {
        let mut said = String::new();
        let failure = loop {
            match self.client.unless_cancelled(reply.next()).await {
                Ok(Ok(Piece::Text(text))) => {
                    said.push_str(&text);
                    self.client.send(Event::Text { message_id: id, text }).await;
                }
                Ok(Ok(Piece::Done(turn))) => return Ok(turn),
                Ok(Err(error)) => break Failure::Model(error),
                Err(cut_short) => break cut_short,
            }
        };
        drop(reply);
        self.save_turn(id, ModelTurn::from_text(said)).await?;
        Err(failure)
    }

    /// An empty turn is left out, because model APIs refuse one in a history.
    async fn save_turn(&mut self, id: MessageId, turn: ModelTurn) -> Result<Vec<OpenCall>, Failure> {
        if turn.calls.is_empty() && turn.text.trim().is_empty() {
            return Ok(Vec::new());
        }
        let labels = Box::pin(self.labels(&turn.calls)).await;
        let entry = Entry::model(id, turn, labels);
        let calls = entry.calls();
        self.save(vec![entry]).await?;
        Ok(calls)
    }

    /// A wrapped call is shown as the tool inside it. If the gate cannot say which that is, it is shown as it came.
    async fn labels(&self, calls: &[ToolCall]) -> Vec<Label> {
        let targets: Vec<_> = calls.iter().map(|call| self.preamble.unlisted_target(call)).collect();
        let names = targets.iter().flatten().cloned().collect();
        let found = self.context.gate.labels(&self.person, names).await.unwrap_or_default();
        let labels = calls.iter().zip(targets).map(|(call, target)| {
            target.and_then(|target| found.get(&target).cloned()).unwrap_or_else(|| self.preamble.label(&call.name))
        });
        labels.collect()
    }
}
